"""Plans and summaries as a person reads them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import click

from drcn_engine.cli.progress import duration
from drcn_engine.files.sequence import describe_frames

if TYPE_CHECKING:
    from drcn_engine import Plan, Summary


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)


def print_rows(heading: str, rows: Mapping[str, object]) -> None:
    """Rows with an empty value are left out."""
    click.echo(heading)
    for label, value in rows.items():
        if value:
            click.echo(f"  {label:<17}{value}")


def _frames(numbers: list[int], remark: str = "") -> str:
    return f"{describe_frames(numbers)}{remark}" if numbers else ""


def print_plan(plan: "Plan") -> None:
    warn(plan.warnings)
    rows = {
        "Render": _frames(plan.render) or "nothing",
        "Already done": _frames(plan.skip),
        "Copy from base": _frames(plan.copy),
        "Overwrite": _frames(plan.replace),
        "Read": _frames(plan.context),
        "Plate": f"{plan.size[0]}x{plan.size[1]}, channels {', '.join(plan.colour_channels)}",
        "Matte": f"channel {'+'.join(plan.matte_channels)}",
        "Clean frames": _frames(plan.clean_frames),
        "Encoding": f"{plan.encoding} ({plan.encoding_reason})",
        "Movie": plan.movie,
        "Analysis in": plan.cache,
    }
    print_rows(f"Plan for {plan.output}: the inputs are in order, and nothing has been rendered.", rows)


def _shot_rows(summary: "Summary") -> dict[str, str]:
    stages = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in summary.seconds.items())
    bars = zip(summary.bars, ("top", "bottom", "left", "right"), strict=False)
    return {
        "Motion": summary.motion,
        "Bars": ", ".join(f"{depth} px {side}" for depth, side in bars if depth),
        "Cuts": _frames(summary.cuts, ": a new take starts, and nothing is pulled across"),
        "Encoding": f"{summary.encoding} ({summary.encoding_reason})",
        "Time": f"{duration(sum(summary.seconds.values()))}{summary.device and f' on {summary.device}'} ({stages})",
    }


def print_analysis(summary: "Summary") -> None:
    warn(summary.warnings)
    print_rows(f"Analysed the shot for {summary.output}", _shot_rows(summary))


def print_summary(summary: "Summary") -> None:
    warn(summary.warnings)
    rows = {
        "Wrote": _frames(summary.written),
        "Already done": _frames(summary.skipped),
        "Copied from base": _frames(summary.copied),
    }
    if summary.hole_pixels:
        rows["Fill"] = f"{1 - summary.invented:.1%} recovered from the shot, {summary.invented:.1%} invented"
        rows["Confidence"] = f"{summary.confidence:.0%}; lowest on {', '.join(map(str, summary.least_confident))}"
    if summary.paint_frame is not None:
        rows["To improve it"] = f"paint a clean frame on {summary.paint_frame} and give it to --clean-frame"
    if summary.holdout_overlap:
        rows["Holdout"] = f"kept {summary.holdout_overlap:,} matted pixels on {_frames(summary.holdout_frames)}"
    print_rows(f"Clean plate: {summary.output}", rows | _shot_rows(summary))
