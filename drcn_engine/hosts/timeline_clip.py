"""Cleans a clip of Resolve's timeline, with its handles: from a node's exports, or from its own file and a matte's."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import drcn_engine
from drcn_engine.errors import InputError
from drcn_engine.files.sequence import describe_frames, find_sequence
from drcn_engine.hosts.orders import Order, Outcome, Progress
from drcn_engine.job import Job, frame_range
from drcn_engine.movies import is_movie

NUMBERED = re.compile(r"\[(\d+)-\d+\](?=[^\[]*$)")  # as Resolve shows a sequence: plate.[1001-1100].exr
WRITTEN_AS = {".jpg": ".png", ".jpeg": ".png"}  # frames that drcn reads, and does not write


@dataclass(frozen=True, kw_only=True)
class ClipOutcome(Outcome):
    """`first` and `last` are the numbers of the result's files."""

    file: str  # as Resolve imports it
    movie: bool
    same_format: bool  # as the clip's own file, so that it is to be read in the same way
    source_index: int  # of the result's first frame, counting the clip's media from 0


def _sequence_path(path: str) -> Path:
    return Path(NUMBERED.sub(lambda match: "#" * len(match[1]), path))


def _matte_offset(matte: range, source: range, cut: range, name: str) -> int:
    """A matte has the media's own numbers, or else spans all of the media, or just the cut."""
    for frames in (source, cut):
        if len(matte) == len(frames):
            return frames[0] - matte[0]
    if cut[0] in matte and cut[-1] in matte:
        return 0
    raise InputError(
        f"The matte {name} has {describe_frames(matte)}, but the clip shows {describe_frames(cut)} "
        f"of {describe_frames(source)}. Give a matte for one or the other."
    )


def _from_files(take: Path, fields: dict[str, Any], left: int, duration: int) -> tuple[Job, range]:
    """The job, and the cut in the plate's frame numbers."""
    numbered, plate = NUMBERED.search(fields["plate"]), _sequence_path(fields["plate"])
    start, reach = int(numbered[1]) if numbered else 1, int(fields["reach"])
    source = range(start, start + int(fields["source_frames"]))
    cut = source[left : left + duration]
    matte = find_sequence(_sequence_path(fields["matte"]))
    numbers = source if matte.still else range(min(matte.paths), max(matte.paths) + 1)
    offset = _matte_offset(numbers, source, cut, matte.name)
    first = max(source[0], cut[0] - reach, numbers[0] + offset)
    last = min(source[-1], cut[-1] + reach, numbers[-1] + offset)
    name = "clean.mov" if is_movie(plate) else f"clean.####{WRITTEN_AS.get(plate.suffix.lower(), plate.suffix)}"
    job = Job(
        plate=plate,
        matte=_sequence_path(fields["matte"]),
        matte_offset=None if matte.still else offset,
        output=take / "clean" / name,
        context=f"{first}-{last}",
    )
    return job, cut


def clean_clip(order: Order, progress: Progress) -> ClipOutcome:
    fields = order.fields
    left, duration, from_node = int(fields.pop("left")), int(fields.pop("duration")), "cut" in fields
    if from_node:
        cut = frame_range(fields.pop("cut"))
        job = Job(**fields)
    else:
        job, cut = _from_files(order.take, fields, left, duration)
    job.save(order.job_file)
    summary, frames = drcn_engine.inpaint(job, progress), frame_range(str(job.context))
    return ClipOutcome(
        "\n".join(summary.warnings),
        frames[0],
        frames[-1],
        file=job.output.with_name(job.output.name.replace("####", "%04d")).as_posix(),
        movie=is_movie(job.output),
        same_format=not from_node,
        source_index=left - (cut[0] - frames[0]),
    )
