"""How a matte's files are to be read, judged once from every frame of the shot."""

import contextlib
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.channels import Channel, Stored, listed
from drcn_engine.files.header import Header
from drcn_engine.files.matte_ids import describe_ids, picked
from drcn_engine.files.matte_levels import Codes, Haze, Levels
from drcn_engine.files.matte_shapes import Shapes, shapes_in
from drcn_engine.files.mattes import Matte, joined, read_stored, threshold_of
from drcn_engine.job import Job
from drcn_engine.ordered import in_order
from drcn_engine.run.driver import spread
from drcn_engine.run.inputs import MatteFiles

Decode = Callable[[Header, Sequence[Channel]], Stored]
Labels = tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    labels: list[str]  # the channels to join
    is_id_mask: bool = False  # every value above 0 is solid


def judge_matte(job: Job, files: MatteFiles, decode: Decode = read_stored, threads: int = 1) -> Reading:
    """Raises InputError where the files could mean two things."""
    headers = list(
        {files.headers[number].path: files.headers[number] for number in spread(list(files.headers))}.values()
    )
    if files.ids:
        return _judge_ids(files, headers, decode)
    invert = job.invert_matte and files.role == "matte"

    def look(index: int) -> tuple[list[Shapes], Labels, Levels]:
        header, groups = headers[index], files.options(headers[index])
        stored = decode(header, [channel for group in groups for channel in group])
        shapes = [
            shapes_in(header, {channel: stored[channel] for channel in group}, name)
            for name, group in zip(files.channels or [None], groups, strict=True)
        ]
        used = {channel: stored[channel] for found in shapes for channel in found.matte}
        return shapes, tuple(channel.label for channel in used), _levels(header, used, invert)

    def look_again(index: int) -> Levels:
        return _levels(headers[index], decode(headers[index], files.labelled(headers[index], labels)), invert)

    # Levels are measured as the channels are chosen, so only frames that disagree with the outcome are read twice.
    shot: list[Shapes] = []
    levels, indices = defaultdict[Labels, Levels](Levels), defaultdict[Labels, list[int]](list)
    with contextlib.closing(in_order(look, range(len(headers)), threads)) as looks:
        for index, (shapes, used, measured) in enumerate(looks):
            shot = [new.after(old, files.option) for new, old in zip(shapes, shot or shapes, strict=True)]
            levels[used] |= measured
            indices[used].append(index)
    labels = tuple(dict.fromkeys(channel.label for found in shot for channel in found.outcome(files.option)))
    others = [index for used, among in indices.items() if used != labels for index in among]
    whole = reduce(operator.or_, in_order(look_again, others, threads), levels[labels])
    threshold = job.matte_threshold if files.role == "matte" else None
    subject, mix = f"The {files.role} {files.name}", job.matte_mode == "mix"
    return Reading(list(labels), whole.are_ids(subject, files.role, mix=mix, chosen_threshold=threshold))


def _levels(header: Header, stored: Stored, invert: bool) -> Levels:
    if not stored:
        return Levels()
    part = next(iter(stored)).part
    matte = Matte(joined(header, stored, header.display), threshold_of(header, part, invert))
    could_be_ids = header.bits and not header.parts[part].lossy
    codes = Codes.of(reduce(np.maximum, stored.values())) if could_be_ids else Codes()
    return Levels(codes, Haze.of(matte.inverted() if invert else matte), matte.threshold)


def _judge_ids(files: MatteFiles, headers: list[Header], decode: Decode) -> Reading:
    """An id that no frame shows is a slip, and would leave its object in the plate."""

    def read(header: Header) -> Stored:
        return decode(header, [channel for group in files.options(header) for channel in group])

    unseen = set(files.ids)
    for header in headers:
        stored = read(header)
        unseen -= picked(header, stored, files.ids)[1]
        if not unseen:
            return Reading([channel.label for channel in stored])
    stored = read(headers[0])
    raise InputError(
        f"No frame of {files.name} shows --matte-id {', '.join(sorted(unseen))} in {listed(list(stored))}. "
        f"{headers[0].path.name} has {describe_ids(headers[0], stored)}."
    )
