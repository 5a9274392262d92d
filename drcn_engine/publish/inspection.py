"""All that publishing asks of a render, found in one pass so that each frame is decoded once."""

import contextlib
import itertools
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files.disk import sha256_of, stamp_of
from drcn_engine.files.frames import read_header
from drcn_engine.files.samples import to_float
from drcn_engine.footage import Mask
from drcn_engine.job import Job
from drcn_engine.ordered import in_order
from drcn_engine.publish.comparison import Difference, compare, describe_pixels, layout_faults
from drcn_engine.publish.preview import Preview
from drcn_engine.review.movie import save_movie
from drcn_engine.review.result import DEFAULT_FPS
from drcn_engine.review.viewer import Screen
from drcn_engine.run.inputs import Picture, picture_at
from drcn_engine.run.record import Record, hole_digest
from drcn_engine.run.shot import Shot, open_shot

Concern = Literal["frames", "layout", "pixels", "fill", "nan", "provenance"]

RENDER_AGAIN = "Delete these frames and render them again."

_THREADS = min(os.cpu_count() or 1, 4)  # each holds a plate and a result, with all the channels of one part
_ORIGINS = {
    "stale": "was rendered from other inputs, settings or weights, or by another version of drcn",
    "foreign": "was not written by drcn",
}


@dataclass
class Frame:
    number: int
    path: Path
    from_base: bool
    sha256: str = ""
    record: Record | None = None
    is_plate: bool = False  # no pixel's colour has changed
    earlier_matte: bool = False  # from a base with another hole and no checksum, so checked by its area alone
    faults: list[tuple[Concern, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Inspection:
    frames: list[Frame]
    context: range
    fps: float | None
    colorspace: str  # as the plate is tagged
    engine_version: str
    weights_sha256: str
    input_sha256: dict[Path, str]
    movie: Path  # before and after, of the frames that could be read

    @property
    def records(self) -> list[Record]:
        return [frame.record for frame in self.frames if frame.record]

    def require(self, concern: Concern, remedy: str) -> None:
        """Raise with a line for every fault of this kind."""
        lines = [f"{frame.path}: {text}." for frame in self.frames for kind, text in frame.faults if kind == concern]
        if lines:
            raise DrcnError("\n".join([*lines, remedy]))


def inspect(job: Job, movie: Path) -> Inspection:
    """Check the job's output, and write its review movie on the way.

    Raises InputError if the job's inputs are unusable. Faults of the output are noted, not raised.
    """
    with open_shot(job) as shot:
        numbers, preview = shot.inputs.numbers, Preview(shot)
        first = shot.inputs.plates[numbers[0]].header
        frames: list[Frame] = []

        def pictures() -> Generator[Screen, None, None]:
            inspected = in_order(partial(_inspect_frame, shot, preview), shot.outputs.paths, _THREADS)
            with contextlib.closing(inspected):
                for frame, picture in inspected:
                    frames.append(frame)
                    if picture is not None:
                        yield picture

        with contextlib.closing(pictures()) as shown:
            if opening := list(itertools.islice(shown, 1)):
                save_movie(itertools.chain(opening, shown), first.fps or DEFAULT_FPS, movie)
        digests = shot.footage.file_digests | shot.base_digests
        context = range(numbers[0], numbers[-1] + 1)
        return Inspection(frames, context, first.fps, first.colorspace, shot.version, shot.weights, digests, movie)


def _inspect_frame(shot: Shot, preview: Preview, number: int) -> tuple[Frame, Screen | None]:
    frame = Frame(number, shot.outputs.paths[number], number in shot.outputs.copies)
    if not frame.path.exists():
        frame.faults.append(("frames", "is missing"))
        return frame, None
    plate = shot.inputs.plates.get(number) or picture_at(shot.inputs.plate_paths[number], shot.job)
    aovs = shot.job.aovs or frame.from_base
    try:
        header = read_header(frame.path)
        frame.sha256, frame.record = sha256_of(frame.path), Record.of(header)
        frame.faults += [("layout", text) for text in layout_faults(plate.header, header, aovs=aovs)]
        difference = compare(plate, header, aovs=aovs)
    except InputError as error:
        frame.faults.append(("frames", str(error).removeprefix(f"{frame.path} ").rstrip(".")))
        return frame, None
    frame.faults += [("nan", text) for text in difference.new_nan]
    frame.faults += [("pixels", text) for text in _beyond_the_hole(shot, frame, plate, difference)]
    if (state := shot.state(number)) != "current":
        origin = f"is not the frame of the base {shot.job.base}" if frame.from_base else _ORIGINS.get(state, state)
        frame.faults.append(("provenance", origin))
    # Any of those faults would upset the checksum too, and says more.
    if not frame.faults and frame.record and frame.record.checksum not in ("", difference.checksum):
        frame.faults.append(("fill", "has been changed inside the hole since it was rendered"))
    if stamp_of(frame.path) != header.stamp:
        frame.faults.append(("frames", "changed while it was being checked"))
    if not difference.plate:
        return frame, None
    frame.is_plate = not difference.index.size
    return frame, preview.before_after(number, plate, difference, frame.record)


def _beyond_the_hole(shot: Shot, frame: Frame, plate: Picture, difference: Difference) -> Iterator[str]:
    """The changes that the frame's hole does not account for."""
    hole, record = _hole(shot, frame, plate), frame.record
    changed, numbers = difference.index, shot.inputs.numbers
    alpha = plate.part, shot.footage.erased_alpha(frame.number if frame.number in shot.inputs.plates else numbers[0])
    for change in difference.other:
        if (change.part, change.channel) == alpha and (to_float(change.values) == 1).all():
            changed = np.union1d(changed, change.index)  # made solid under the fill, so held to the hole as colour is
        else:
            window = plate.header.parts[change.part].window
            yield f"{change.label} differs from the plate in {describe_pixels(change.index, window)}"
    for name in difference.other_parts:
        yield f"the part {name} differs from the plate"

    outside = changed[~hole.take(changed)]
    if not outside.size:
        return
    if not (frame.from_base and record and record.hole != hole_digest(hole)):
        yield f"differs from the plate outside the hole in {describe_pixels(outside, plate.window)}"
    elif changed.size > record.pixels:
        yield f"differs from the plate in {changed.size} pixels, and its hole had only {record.pixels}"
    else:
        frame.earlier_matte = not record.checksum


def _hole(shot: Shot, frame: Frame, plate: Picture) -> Mask:
    """(H, W), the plate's data window: the matte's hole, and any shadow that the frame says it was grown by."""
    hole = np.zeros(plate.window.shape, bool)  # a base frame may lie outside the context, where there is no matte
    held = None
    if frame.number in shot.inputs.plates:
        masks, inside = shot.footage.masks(frame.number), shot.inputs.canvas.overlap(plate.window)
        hole, held = masks.hole[inside], None if masks.holdout is None else masks.holdout[inside]
    carried = frame.record.carried_hole(plate.window.shape) if frame.record else None
    if carried is None:
        return hole
    if frame.from_base:
        return carried
    if shot.job.shadows == "keep":
        return hole
    return carried if held is None else carried & ~held
