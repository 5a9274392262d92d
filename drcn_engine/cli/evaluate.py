"""`drcn evaluate`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from drcn_engine.cli.options import job_flags
from drcn_engine.cli.progress import show_progress

MASK_KINDS = ("curve", "stationary", "object")
COLUMNS = {  # by measure: heading, scale and decimals
    "psnr": ("PSNR dB", 1, 2),
    "ssim": ("SSIM", 1, 4),
    "warp": ("Warp x1e-3", 1e3, 3),
    "truth_warp": ("Truth's warp", 1e3, 3),
    "lpips": ("LPIPS", 1, 4),
}
SEQUENCE_OPTIONS = ("matte", "matte_channel", "matte_id", "matte_threshold", "encoding")
DATASET_OPTIONS = ("clip_list", "masks", "size", "max_frames", "seed", "quality", "device", "weights")
_PATH = click.Path(path_type=Path)


def _size(ctx: click.Context, option: click.Parameter, text: str) -> tuple[int, int] | None:
    if text == "native":
        return None
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match or not all(32 <= int(side) <= 4096 for side in match.groups()):
        raise click.BadParameter("write native, or WIDTHxHEIGHT with sides from 32 to 4096, such as 432x240.")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("result", required=False, type=_PATH)
@click.option("--truth", type=_PATH, help="What RESULT should have been.")
@job_flags(*SEQUENCE_OPTIONS)
@click.option("--dataset", type=_PATH, help="A DAVIS or YouTube-VOS folder, or any folder with a folder for each clip.")
@click.option("--list", "clip_list", type=_PATH, help="A text file naming the clips to use, one a line.")
@click.option("--masks", type=click.Choice(MASK_KINDS), multiple=True, help="Mask kinds to use. Default: all three.")
@click.option("--size", default="256x256", show_default=True, callback=_size, help="WIDTHxHEIGHT, or native.")
@click.option("--max-frames", type=click.IntRange(1), help="Use only the start of each clip.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the masks.")
@job_flags("quality", "device", "weights")
@click.option("--lpips", is_flag=True, help="Also measure LPIPS, which needs the lpips extra.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON, unscaled.")
def evaluate(
    result: Path | None, truth: Path | None, dataset: Path | None, lpips: bool, as_json: bool, **options: Any
) -> None:
    """Measure PSNR, SSIM, warping error and LPIPS.

    \b
        drcn evaluate clean.####.exr --truth truth.####.exr --matte matte.####.exr
        drcn evaluate --dataset DAVIS
    """
    if not (result and truth and not dataset) and not (dataset and not result and not truth):
        raise click.UsageError("Give RESULT with --truth, or else --dataset.")
    ctx, allowed = click.get_current_context(), DATASET_OPTIONS if dataset else SEQUENCE_OPTIONS
    for option in ctx.command.params:
        typed = ctx.get_parameter_source(str(option.name)) is click.core.ParameterSource.COMMANDLINE
        if typed and option.name in options and option.name not in allowed:
            raise click.UsageError(f"{option.opts[0]} does not apply to {'--dataset' if dataset else 'a RESULT'}.")
    given = {name: options[name] for name in allowed if options[name] not in (None, ())}

    from drcn_engine.evaluate.datasets import score_dataset
    from drcn_engine.evaluate.metrics import average, load_lpips
    from drcn_engine.evaluate.sequences import score_sequences

    perceptual = load_lpips() if lpips else None
    report: dict[str, Any]
    with show_progress("bar", shares={}) as progress:
        if dataset:
            kinds = given.pop("masks", MASK_KINDS)
            clips = score_dataset(dataset, kinds, perceptual=perceptual, progress=progress, **given)
            rows = {kind: average(figures.values()) for kind, figures in clips.items()}
            rows["mean"] = average(list(rows.values()))
            report = {"means": rows, "clips": clips}
            heading = f"{dataset} (clips: {len(clips[kinds[0]])})"
        else:
            assert result and truth
            figures, encoding = score_sequences(result, truth, perceptual=perceptual, progress=progress, **given)
            rows, report = {"": figures}, {"encoding": encoding, **figures}
            heading = f"{result} against {truth}, as {encoding} values"
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        click.echo(heading)
        _print_table(rows)


def _print_table(rows: Mapping[str, Mapping[str, float]]) -> None:
    columns = {name: column for name, column in COLUMNS.items() if any(name in figures for figures in rows.values())}
    click.echo(" " * 25 + "".join(f"{heading:>14}" for heading, _, _ in columns.values()))
    for suffix, region in (("", "whole frame"), ("_matte", "in the matte")):
        for label, figures in rows.items():
            cells = [
                f"{figures[name + suffix] * scale:.{decimals}f}" if name + suffix in figures else "-"
                for name, (_, scale, decimals) in columns.items()
            ]
            if set(cells) != {"-"}:
                click.echo(f"{region:<14}{label:<11}" + "".join(f"{cell:>14}" for cell in cells))
