"""Boxes around the hole, so that the cost follows the matte's area and not its extent. Units are motion cells."""

import math

import numpy as np

from drcn_engine.footage import Mask
from drcn_engine.imaging import Size
from drcn_engine.pipeline.frames import Box

OVERHEAD = 100  # what one more box costs, as an area
BATCH_OVERHEAD = 4000  # and one more batch


def bounds(mask: Mask, box: Box) -> Box | None:
    part = mask[box.slices]
    rows, columns = np.flatnonzero(part.any(1)), np.flatnonzero(part.any(0))
    if not len(rows):
        return None
    top, left = int(rows[0]), int(columns[0])
    return Box(box.top + top, box.left + left, int(rows[-1]) - top + 1, int(columns[-1]) - left + 1)


def _halves(mask: Mask, box: Box) -> tuple[list[Box], int]:
    """Cut across the longer side, where the mask is thinnest near the middle. Also says how thick it is there."""
    tall = box.height > box.width
    profile = mask[box.slices].sum(int(tall))[1:]
    offsets = np.abs(np.arange(1, len(profile) + 1) / (len(profile) + 1) - 0.5)
    cut = 1 + int(np.argmin(np.where(profile > 0, (profile + 4) * (1 + 16 * offsets**2), offsets)))
    top, left, height, width = box.top, box.left, box.height, box.width
    first = Box(top, left, cut, width) if tall else Box(top, left, height, cut)
    second = Box(top + cut, left, height - cut, width) if tall else Box(top, left + cut, height, width - cut)
    return [first, second], int(profile[cut - 1])


def cover(mask: Mask, margin: int, largest: float = np.inf) -> list[Box]:
    """Disjoint boxes that hold all of the mask, split where that saves work or one would exceed `largest`."""

    def split(within: Box) -> tuple[list[Box], float]:
        box = bounds(mask, within)
        if box is None:
            return [], 0
        area = (box.height + 2 * margin) * (box.width + 2 * margin)
        if max(box.height, box.width) <= 2 * margin or (area <= largest and mask[box.slices].mean() > 0.6):
            return [box], area + OVERHEAD
        halves, thickness = _halves(mask, box)
        (first, first_cost), (second, second_cost) = map(split, halves)
        # A cut through thick hole leaves each side without the ring beyond it.
        cost = first_cost + second_cost + 4 * thickness**2
        return (first + second, cost) if area > largest or cost < area else ([box], area + OVERHEAD)

    return split(Box(0, 0, *mask.shape))[0]


def around(core: Box, size: Size, limits: Size) -> Box:
    """A box of this size about `core`, moved and cut to stay within `limits`."""
    height, width = min(size[0], limits[0]), min(size[1], limits[1])
    top = min(max(core.top - (height - core.height) // 2, 0), limits[0] - height)
    left = min(max(core.left - (width - core.width) // 2, 0), limits[1] - width)
    return Box(top, left, height, width)


def batches(cores: list[Box], margin: int, limits: Size, largest: int) -> list[list[tuple[Box, Box]]]:
    """Pairs of a core and its tile. A batch's tiles share one size, and together stay under `largest` if they can."""

    def size(members: list[Box]) -> Size:
        height, width = max(box.height for box in members), max(box.width for box in members)
        return height + height % 2 + 2 * margin, width + width % 2 + 2 * margin  # even, as the networks need

    def area(members: list[Box]) -> int:
        return math.prod(size(members)) * len(members)

    groups: list[list[Box]] = []
    for core in sorted(cores, key=lambda box: -box.area):
        fitting = [group for group in groups if area([*group, core]) <= largest]
        best = min(fitting, key=lambda group: area([*group, core]) - area(group), default=[])
        if best and area([*best, core]) - area(best) <= area([core]) + BATCH_OVERHEAD / len(best):
            best.append(core)
        else:
            groups.append([core])
    return [[(core, around(core, size(group), limits)) for core in group] for group in groups]
