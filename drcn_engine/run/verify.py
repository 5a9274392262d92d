"""Checking frames on disk by their pixels: that a result is as it was written, and that a base is of this plate."""

from collections.abc import Mapping

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.frames import read_colour, read_part
from drcn_engine.files.header import Header
from drcn_engine.files.samples import differs
from drcn_engine.files.sequence import describe_frames
from drcn_engine.job import Job
from drcn_engine.ordered import in_order
from drcn_engine.run.digests import digests_of
from drcn_engine.run.file_footage import IO_THREADS
from drcn_engine.run.inputs import Inputs, Picture, picture_at
from drcn_engine.run.record import Record, change_checksum
from drcn_engine.storage.store import Store, key_of

RESAVED_ERROR = 0.01  # what lossy compression by another program may have done to a value near 1


def is_intact(plate: Picture, result: Header, alpha: str | None) -> bool:
    """Whether a frame that drcn wrote from this plate is still whole. `alpha` is a channel that it also filled."""
    record, colour = Record.of(result), [channel.name for channel in plate.channels]
    windows = [[part.window for part in header.parts] for header in (plate.header, result)]
    if not record or windows[0] != windows[1] or not np.isclose(result.pixel_aspect, plate.header.pixel_aspect, 0.01):
        return False
    for number in (number for number, part in enumerate(plate.header.parts) if not part.unreadable):
        before = read_part(plate.header, number)
        try:
            after = read_part(result, number)
        except InputError:
            return False
        if not before.keys() <= after.keys():
            return False
        filled = [*colour, alpha] if number == plate.part else []
        kept = (name for name in before if name not in filled and not name.startswith("drcn."))
        if any(differs(before[name], after[name]).any() for name in kept):
            return False
        if filled and record.checksum:
            index = np.flatnonzero(np.logical_or.reduce([differs(before[name], after[name]) for name in colour]))
            old, new = ([planes[name].flat[index] for name in colour] for planes in (before, after))
            if change_checksum(index, old, new) != record.checksum:
                return False
    return True


def check_base(job: Job, inputs: Inputs, base: Mapping[int, Picture], cache: Store) -> None:
    """Frames of another shot, take or grade would be copied into the result as they are."""
    plates = {number: inputs.plates.get(number) or picture_at(inputs.plate_paths[number], job) for number in base}
    digests = [list(digests_of((each.header for each in group.values()), cache).values()) for group in (plates, base)]
    key = key_of("base", digests, job.view, job.layer)
    if cache.recall(key):
        return
    verdicts = in_order(lambda number: _is_result_of(plates[number], base[number]), base, IO_THREADS)
    if wrong := [number for number, fits in zip(base, verdicts, strict=True) if not fits]:
        raise InputError(
            f"The base {job.base} is not a result of this plate: outside its matte, {base[wrong[0]].header.path.name} "
            f"differs from {plates[wrong[0]].header.path} ({describe_frames(wrong)} in all). "
            "Give an earlier result of this plate, or render the whole range without --base."
        )
    cache.remember(key, True)


def _is_result_of(plate: Picture, result: Picture) -> bool:
    before, after = (read_colour(picture.header, picture.channels, plate.window) for picture in (plate, result))
    record = Record.of(result.header)
    if record and not result.header.parts[result.part].lossy:
        return bool(np.count_nonzero(differs(before, after).any(axis=2)) <= record.pixels)
    # Another program has saved it, perhaps with some paint, so where its matte lay is not known.
    alike = np.isclose(after.astype(np.float32), before.astype(np.float32), RESAVED_ERROR, RESAVED_ERROR / 10, True)
    return bool(alike.mean() > 0.5)
