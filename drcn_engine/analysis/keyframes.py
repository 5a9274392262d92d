"""What no frame shows is invented once, on as few keyframes as will cover it. The other frames pull it from there."""

import dataclasses
import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from drcn_engine.analysis.measuring import Marks
from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.analysis.points import CLEAR, PARTLY, Found, Points, travel
from drcn_engine.analysis.tracing import sought_of, usable
from drcn_engine.device import download, upload
from drcn_engine.footage import Mask
from drcn_engine.imaging import columns, dilate, halve
from drcn_engine.scene.grid import Size
from drcn_engine.scene.sources import Kind, source_of
from drcn_engine.scene.trace import Cells, Sightings

NEAREST_KEYFRAMES = 8  # that a frame may draw on
SLIVERS = 0.25  # of a hole: if less than this is missing, and nowhere three cells across, the networks fill it
MIDDLE_BONUS = 0.3  # near ties go to the middle of the shot, from which a fill has least far to travel


@dataclass(frozen=True)
class Gap:
    """The cells of a run of frames that are still to be filled."""

    frames: range
    cells: Cells
    missing: Mask  # (N,)


def never_seen(cells: Cells, sightings: Sightings) -> Mask:
    return np.asarray(cells.in_hole & (sightings.shown.max((0, 1), initial=0) <= CLEAR))


def _filtered(gap: Gap, size: Size, change: Callable[[cv2.typing.MatLike], cv2.typing.MatLike]) -> Mask:
    """(N,): the missing cells after a change to each frame's picture of them."""
    result = np.zeros_like(gap.missing)
    for index in gap.frames:
        own, picture = gap.cells.of_frame(index), np.zeros(size, np.uint8)
        if gap.missing[own].any():
            picture[gap.cells.y[own], gap.cells.x[own]] = gap.missing[own]
            result[own] = change(picture)[gap.cells.y[own], gap.cells.x[own]]
    return result


def pull_from_keyframes(motion: ShotMotion, gap: Gap, keys: Sequence[int], ring: int, reach: float) -> Found:
    """One candidate, on the missing cells and `ring` around. The earliest made comes first: later ones copy it."""
    pictures, frames, cells = motion.pictures, gap.frames, gap.cells
    start = Points.at(cells, 1, pictures)
    found = Found.nothing(1, start)
    if not (keys and gap.missing.any()):
        return found
    around = _filtered(gap, pictures.grid.cells, lambda mask: cv2.dilate(mask, np.ones((2 * ring + 1,) * 2, np.uint8)))
    wanted, missing = (upload(mask, pictures.device).float() for mask in (around & cells.in_hole, gap.missing))
    anchor = upload(cells.anchor, pictures.device).long()
    sought = sought_of(motion, cells, frames, 1) if motion.steps else None
    nearest = sorted(keys, key=lambda index: abs(index - frames[len(frames) // 2]))[:NEAREST_KEYFRAMES]
    for index in (index for index in keys if index in nearest):
        points, arrived = travel(motion, start, frames, index)
        proxy = pictures.proxy(index)
        invented = upload(proxy.hole, pictures.device).float()[None, None]
        seen = halve(upload(proxy.image[None, 3:], pictures.device).float()).maximum(dilate(invented, 1))
        shown = points.read(seen)
        if sought:
            marks = Marks.of(points.read(motion.marks(index)))
            shown = shown * usable(marks, points, sought, frames)
            # Out of the plate's reach, only what was invented there may be taken.
            far = ((points.frame - index).abs() > reach) * sought.in_hole
            shown = shown * torch.lerp(torch.ones_like(far), points.read(invented), far)
        shown = shown * arrived
        taken = (shown > PARTLY) * wanted
        found = found.taking(source_of(index, Kind.KEYFRAME), points, shown, columns(taken, anchor))
        wanted = wanted - taken
        if not (wanted * missing).any():
            break
    return found


def _need(gap: Gap, count: int, size: Size) -> tuple[float, int]:
    """The frame of a run that has most left to invent, after how much that is. The shot has `count` frames."""
    solid = _filtered(gap, size, lambda mask: cv2.erode(mask, np.ones((3, 3), np.uint8)))
    in_hole, needs = gap.cells.in_hole, []
    for index in gap.frames:
        own = gap.cells.of_frame(index)
        amount = int(gap.missing[own].sum())
        matters = solid[own].any() or amount > SLIVERS * in_hole[own].sum()
        needs.append((float(amount * matters) * (1 - MIDDLE_BONUS * abs(index / count - 0.5)), -index))
    need, earliness = max(needs)
    return need, -earliness


@dataclass(frozen=True, order=True)
class Claim:
    """A run's claim to hold the next keyframe. The most pressing sorts first."""

    rank: float
    frame: int
    frames: range = dataclasses.field(compare=False)
    missing: bytes = dataclasses.field(compare=False)  # packed bits
    keys_tried: int = dataclasses.field(compare=False)


def claim_of(gap: Gap, count: int, size: Size, keys_tried: int = 0) -> Claim | None:
    amount, frame = _need(gap, count, size)
    return Claim(-amount, frame, gap.frames, np.packbits(gap.missing).tobytes(), keys_tried) if amount else None


def choose_keyframes(
    motion: ShotMotion, claims: list[Claim], cells_of: Callable[[range], Cells], reach: float
) -> list[int]:
    """Greedily, the frame with the most left to invent; in the order in which they are to be filled."""
    keys: list[int] = []
    queue = sorted(claims)
    while queue:
        claim = heapq.heappop(queue)
        # Need only falls as keyframes are added, so a claim that is up to date and still first is the greatest.
        if claim.keys_tried == len(keys):
            keys.append(claim.frame)
        cells = cells_of(claim.frames)
        missing = np.unpackbits(np.frombuffer(claim.missing, np.uint8), count=len(cells)).view(bool)
        gap = Gap(claim.frames, cells, missing & ~np.isin(cells.frame, keys))
        found = pull_from_keyframes(motion, gap, keys[claim.keys_tried :], 0, reach)
        left = Gap(gap.frames, cells, gap.missing & download(found.source[0, 0] < 0))
        if renewed := claim_of(left, len(motion.pictures), motion.pictures.grid.cells, len(keys)):
            heapq.heappush(queue, renewed)
    return keys
