"""One report for a whole batch, from its tasks' attempts."""

import datetime
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from drcn_engine.farm.attempts import Attempt, attempts_at, inputs_by_frame
from drcn_engine.farm.plan import FORMAT_VERSION, Plan, PlannedShot, frame_list
from drcn_engine.files.disk import write_whole
from drcn_engine.run.summary import figures_of

MIXED_REMEDY = "Submit the shot again with --overwrite."

State = Literal["waiting", "unfinished", "done", "failed"]


@dataclass(frozen=True)
class ShotReport:
    shot: str
    state: State
    reasons: list[str]  # why it failed, or what has started and not ended
    frames_done: int
    frames: int
    seconds: float  # summed over its tasks, retries included
    invented: float | None  # the share of the holes' pixels; None until a frame is done
    least_confident: list[int]
    published: str | None
    warnings: list[str]


def shot_report(folder: Path, plan: Plan, shot: PlannedShot) -> ShotReport:
    attempts = attempts_at(folder, plan, shot)
    done = [attempt for attempt in attempts if attempt.state == "done"]
    rendered = {number for attempt in done for number in attempt.frames}
    published = next((attempt.published for attempt in reversed(done) if attempt.published), None)

    def is_made_good(attempt: Attempt) -> bool:
        if attempt.step == "analyse":
            return any(other.step != "publish" for other in done)
        return bool(published) or (attempt.step == "render" and rendered >= set(attempt.frames))

    latest = {(attempt.step, *attempt.frames): attempt for attempt in attempts}
    open_attempts = [attempt for attempt in latest.values() if not is_made_good(attempt)]
    state: State = "unfinished" if attempts else "waiting"
    if published or (not plan.publishing and rendered >= shot.frames.keys()):
        state, open_attempts = "done", []
    elif any(attempt.state == "failed" for attempt in open_attempts):
        state = "failed"
    reasons = [_reason(attempt) for attempt in open_attempts]
    if not published and (mixture := _mixture(inputs_by_frame(attempts))):
        state, reasons = "failed", [*reasons, mixture]
    figures = figures_of({record.frame: record for attempt in done for record in attempt.records}.values())
    return ShotReport(
        shot=shot.name,
        state=state,
        reasons=reasons,
        frames_done=len(rendered),
        frames=len(shot.frames),
        seconds=round(sum(attempt.seconds for attempt in attempts), 1),
        invented=figures["invented"] if rendered else None,
        least_confident=figures["least_confident"],
        published=published,
        warnings=list(dict.fromkeys(warning for attempt in done for warning in attempt.warnings)),
    )


def _mixture(inputs: Mapping[int, str]) -> str | None:
    """Chunks that run at once cannot see that they were given different inputs."""
    groups = [[number for number in inputs if inputs[number] == digest] for digest in dict.fromkeys(inputs.values())]
    if len(groups) < 2:
        return None
    return f"Frames {' and '.join(map(frame_list, groups))} were made from different inputs. {MIXED_REMEDY}"


def _reason(attempt: Attempt) -> str:
    task = f"{attempt.step} {frame_list(attempt.frames)}".strip()
    if attempt.state == "failed":
        return f"{task} failed on {attempt.host}: {attempt.error}"
    start = datetime.datetime.fromtimestamp(attempt.started)
    return f"{task} began on {attempt.host} at {start:%Y-%m-%d %H:%M}, and is still running or was killed."


def batch_report(folder: Path, plan: Plan) -> list[ShotReport]:
    return [shot_report(folder, plan, shot) for shot in plan.shots]


def write_report(folder: Path, plan: Plan) -> None:
    """Writes again if another shot ended meanwhile, so that of two workers the one with old news is not the last."""
    written = None
    while (ended := _ended(shots := batch_report(folder, plan))) != written:
        for name, text in (("report.json", as_json(shots)), ("report.txt", as_text(shots))):
            write_whole(folder / name, f"{text}\n".encode(errors="backslashreplace"))
        written = ended


def _ended(shots: Sequence[ShotReport]) -> list[ShotReport]:
    return [shot for shot in shots if shot.state in ("done", "failed")]


def as_json(shots: Sequence[ShotReport]) -> str:
    return json.dumps({"version": FORMAT_VERSION, "shots": [asdict(shot) for shot in shots]}, indent=2)


def as_text(shots: Sequence[ShotReport]) -> str:
    counts = Counter(shot.state for shot in shots)
    rows = [("shot", "state", "frames", "time", "invented", "least confident"), *map(_row, shots)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    lines = [", ".join(f"{count} {state}" for state, count in sorted(counts.items())), "", heading]
    for shot, line in zip(shots, table, strict=True):
        lines += [line, *(f"    {note}" for note in _notes(shot))]
    return "\n".join(lines)


def _row(shot: ShotReport) -> tuple[str, ...]:
    return (
        shot.shot,
        shot.state,
        f"{shot.frames_done}/{shot.frames}",
        str(datetime.timedelta(seconds=round(shot.seconds))),
        "" if shot.invented is None else f"{shot.invented:.1%}",
        ", ".join(map(str, shot.least_confident)),
    )


def _notes(shot: ShotReport) -> Iterator[str]:
    if shot.published:
        yield f"Published {shot.published}"
    for reason in shot.reasons:
        yield from reason.splitlines()
    yield from (f"Warning: {warning}" for warning in shot.warnings)
