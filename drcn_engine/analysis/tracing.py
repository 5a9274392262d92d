"""Follow the cells of a run of frames through the shot, all together, to the frames that show them.

Each hypothesis of the motion gives a candidate from behind and one from ahead. The judge's takes the nearest
sighting. The surface's takes the second nearest, and only of the background, so that the two do not fail together.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from drcn_engine.analysis.camera import BLOCK
from drcn_engine.analysis.clean_frames import with_clean_frames
from drcn_engine.analysis.markers import colour_ranges
from drcn_engine.analysis.measuring import Marks
from drcn_engine.analysis.motion import JUDGED, ShotMotion
from drcn_engine.analysis.points import CLEAR, PARTLY, Found, Points
from drcn_engine.device import upload
from drcn_engine.fields import Fields
from drcn_engine.imaging import columns
from drcn_engine.scene.sources import Kind, source_of
from drcn_engine.scene.trace import Cells

DISTANCE_PER_STRIDE = 4  # while frames keep showing something new
CHECK_EVERY = 3  # single steps between looks at what is left, each of which waits for the device
MOST_STOPS = 96  # each way
DARKEST = -6 * math.log(2)  # a source with less light than this, against the frame's, is mostly noise
BURNT = 0.5 * math.log(2)  # with this much more, its brightest cells are taken to be clipped
OTHER_LIGHT = 0.45  # in log light: a ring cell that differs by more, once relit, shows something else
TAINTED = 0.02  # the same, where the way leads into a dissolve from a frame that is clear of it
OTHER_SCENE = 0.55  # the share of such cells at which a source has dissolved into another picture
LEAST_RING = 40  # cells that it takes to tell
FAR_OLDER = 3, 2  # a sighting older than so many times the other side's age, and so many frames, would never be used

Kept = TypeVar("Kept", bound=Fields)


@dataclass(frozen=True)
class Sought(Fields):
    """What a sweep knows of the N cells that it still follows."""

    number: Tensor  # (N,) among all the run's cells
    anchor: Tensor  # (N,) among these
    in_hole: Tensor  # (1, 1, N)
    own_light: Tensor  # (1, 1, N): a ring cell's in its own frame
    on_ring: Tensor  # (1, 1, N): 1 where its own frame shows it
    unmixed: Tensor  # (1, 1, N) bool: whether that frame is clear of any dissolve
    colours: Tensor  # (2, 2, N): the least and the most log light and tint that a sighting may have
    wary: Tensor  # (H, 1, N): 1 where a foreign sighting will not do
    needs: Tensor  # (H, 1, N): how many more clear sightings


def _is_mixed(motion: ShotMotion, index: int) -> bool:
    """Whether a frame lies within a dissolve. The first and the last of one do not."""
    steps = {max(index - 1, 0), min(index, motion.steps - 1)}
    return all(motion.measured(step // BLOCK).light[step % BLOCK, -1, 0] for step in steps)


def sought_of(motion: ShotMotion, cells: Cells, frames: range, hypotheses: int) -> Sought:
    device = motion.pictures.device
    stack = torch.cat([motion.marks(index) for index in frames])
    frame, y, x, anchor = (upload(field, device).long() for field in (cells.frame, cells.y, cells.x, cells.anchor))
    own = Marks.of(stack[frame - frames[0], :, y, x].T[None])
    number = torch.arange(len(cells), device=device)
    in_hole = (anchor == number).float().view(1, 1, -1)
    # What stands around the hole in the frame itself may well stand in it too.
    wary = torch.cat([1 - own.foreign, torch.ones_like(in_hole)][:hypotheses])
    needs = torch.cat([in_hole, 2 * in_hole][:hypotheses])
    mixed = np.array([_is_mixed(motion, index) for index in frames])
    unmixed = upload(~mixed[cells.frame - frames[0]], device).view(1, 1, -1)
    on_ring, colours = own.seen.floor() * (1 - in_hole), upload(colour_ranges(motion, cells, frames), device)
    return Sought(number, anchor, in_hole, own.log_light, on_ring, unmixed, colours, wary, needs)


def _on_surface(marks: Marks, points: Points, sought: Sought) -> Tensor:
    """(H, 1, N) bool: False where a marker's cell has slipped off its surface."""
    colour = torch.cat([marks.log_light - points.gains.mean(1, keepdim=True), marks.tint], 1)
    return (colour.clamp(*sought.colours) == colour).all(1, keepdim=True) | (marks.seen <= PARTLY)


def usable(marks: Marks, points: Points, sought: Sought, frames: range) -> Tensor:
    """(H, 1, N) bool: whether the frame that the points have reached shows the same scene, in a light that will do."""
    gain = points.gains.mean(1, keepdim=True)
    compared = sought.on_ring * (marks.seen[-1:] > CLEAR)
    tolerance = OTHER_LIGHT + (TAINTED - OTHER_LIGHT) * (points.dissolved & sought.unmixed)
    unlike = compared * ((marks.log_light[-1:] - sought.own_light - gain).abs() > tolerance)
    frame = (points.frame.flatten() - frames[0]).long()
    # Whole numbers, so the order in which a card adds them does not matter.
    total, differing = gain.new_zeros((2, len(frames))).index_add_(1, frame, torch.cat([compared, unlike])[:, 0])
    same_scene: Tensor = (differing <= OTHER_SCENE * total.clamp_min(LEAST_RING)).index_select(0, frame)
    lit: Tensor = (gain > DARKEST) & ((gain < BURNT) | (marks.clipped < 0.5))
    return lit & _on_surface(marks, points, sought) & same_scene


def _passing(marks: Marks, points: Points, sought: Sought) -> Tensor:
    """(H, 1, N) bool: where a cell of the background has come to lie behind something else.

    One that has moved otherwise than the background belongs to a subject, and is rightly foreign.
    """
    with_background = (points.way[:, :2] - points.way[-1:, :2]).square().sum(1, keepdim=True) < 1
    return with_background & (marks.foreign * sought.wary > 0.5)


def _sweep(motion: ShotMotion, start: Points, sought: Sought, frames: range, direction: int, reach: float) -> Found:
    """The sightings in one direction.

    Past the run, strides grow with distance and land on round indices, which neighbouring runs then share. A stride
    is cut short if it would pass over the only sighting of a cell.
    """
    hypotheses = slice(len(start.way))
    points, found = start, Found.nothing(len(start.way), start)
    result = found.map(torch.clone)
    index, last = (frames[0], frames[-1])[::direction]
    limit, left = 1, math.inf
    for _ in range(len(frames) + MOST_STOPS):
        distance = (index - last) * direction
        stride = motion.longest_stride(index, direction, 1 if distance < 0 else min(limit, reach - distance))
        started = ((index - points.frame) * direction >= 0).float()
        if not stride and distance >= 0:
            break
        if not stride:  # a cut within the run ends the search of the frames before it
            sought, index = dataclasses.replace(sought, needs=sought.needs * (1 - started)), index + direction
            continue
        leg = motion.leg(index, stride)
        moved = points.moved(leg, hypotheses, started if distance < 0 else None)
        marks = Marks.of(moved.read(leg.marks))
        offered = marks.seen * usable(marks, moved, sought, frames)
        shown = offered * started * ~_passing(marks, moved, sought)
        if reach < math.inf:
            shown = shown * ((index + stride - points.frame).abs() <= reach)
        clear = (shown > CLEAR).float()
        if abs(stride) > 1:
            passed = points.read(leg.glimpse)[JUDGED] > 0.9
            if (passed * (offered[JUDGED] < CLEAR) * sought.needs[JUDGED]).any():
                limit = abs(stride) // 2
                continue
        points, index = moved, index + stride
        # A ring cell follows its anchor's source: only then does its mismatch speak for the hole.
        wanted = columns(sought.needs.sign(), sought.anchor)
        first_part = (shown > PARTLY) * (found.source < 0) * sought.in_hole
        found = found.taking(source_of(index, Kind.PLATE), points, shown, wanted * clear.maximum(first_part))
        sought = dataclasses.replace(sought, needs=(sought.needs - clear).clamp_min_(0))

        if distance >= 0 and (abs(stride) > 1 or distance % CHECK_EVERY == 1):
            _write(result, found, sought.number)
            kept = sought.needs.amax((0, 1)).index_select(0, sought.anchor).nonzero()[:, 0]
            if not len(kept):
                break
            progress, left = len(kept) < left, len(kept)
            points, found, sought = _kept(points, kept), _kept(found, kept), _renumbered(sought, kept)
            limit = max(1, (distance + abs(stride)) // (DISTANCE_PER_STRIDE if progress else 1))
    _write(result, found, sought.number)
    return result


def _kept(fields: Kept, kept: Tensor) -> Kept:
    return fields.map(lambda field: columns(field, kept))


def _renumbered(sought: Sought, kept: Tensor) -> Sought:
    places = torch.empty_like(sought.anchor).index_copy_(0, kept, torch.arange(len(kept), device=kept.device))
    rest = _kept(sought, kept)
    return dataclasses.replace(rest, anchor=places.index_select(0, rest.anchor))


def _write(result: Found, found: Found, numbers: Tensor) -> None:
    for whole, part in zip(vars(result).values(), vars(found).values(), strict=True):
        whole.index_copy_(2, numbers, part)


def trace(motion: ShotMotion, cells: Cells, frames: range, hypotheses: int, reach: float) -> Found:
    """2 * `hypotheses` candidates: behind and ahead under each. `reach` limits how far the plate is searched."""
    start = Points.at(cells, hypotheses, motion.pictures)
    sides = [Found.nothing(hypotheses, start)] * 2
    if reach and motion.steps and len(cells):
        frames = range(cells.frame[0], cells.frame[-1] + 1)
        sought = sought_of(motion, cells, frames, hypotheses)
        sides = [_sweep(motion, start, sought, frames, direction, reach) for direction in (-1, 1)]
        ages = [columns(side.ages(start), sought.anchor) for side in sides]
        nearest = ages[0][JUDGED].minimum(ages[1][JUDGED]).maximum(torch.ones_like(start.frame))
        oldest = FAR_OLDER[0] * nearest + FAR_OLDER[1]
        sides = [side.without(((age > oldest) | age.isinf()).float()) for side, age in zip(sides, ages, strict=True)]
    if len(cells) and motion.pictures.painted:
        sides = with_clean_frames(motion, cells, frames, sides)
    return Found.combine(sides, lambda fields: torch.stack(fields, 1).flatten(0, 1))
