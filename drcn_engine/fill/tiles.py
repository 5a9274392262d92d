"""Boxes around the hole, so that the cost follows the matte's area and not its extent. Units are cells."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from drcn_engine.device import Batching
from drcn_engine.footage import Mask
from drcn_engine.scene.grid import Box, Size

OVERHEAD = 100  # what one more box costs, as an area
DENSE = 0.6  # a box with more of the hole in it than this is not worth cutting
CUT_COST = 4  # times the squared thickness of the hole there: each side loses the ring beyond the cut
OFF_CENTRE = 16  # how much a cut is drawn to the middle


@dataclass(frozen=True)
class Tile:
    frame: int
    core: Box  # the part of the frame that it answers for
    box: Box  # with its context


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
    cut = 1 + int(np.argmin(np.where(profile > 0, (profile + 4) * (1 + OFF_CENTRE * offsets**2), offsets)))
    top, left, height, width = box.top, box.left, box.height, box.width
    first = Box(top, left, cut, width) if tall else Box(top, left, height, cut)
    second = Box(top + cut, left, height - cut, width) if tall else Box(top, left + cut, height, width - cut)
    return [first, second], int(profile[cut - 1])


def cover(mask: Mask, margin: int) -> list[Box]:
    """Disjoint boxes that hold all of the mask, split where that saves work."""

    def split(within: Box) -> tuple[list[Box], float]:
        box = bounds(mask, within)
        if box is None:
            return [], 0
        area = (box.height + 2 * margin) * (box.width + 2 * margin)
        if max(box.height, box.width) <= 2 * margin or mask[box.slices].mean() > DENSE:
            return [box], area + OVERHEAD
        halves, thickness = _halves(mask, box)
        (first, first_cost), (second, second_cost) = map(split, halves)
        cost = first_cost + second_cost + CUT_COST * thickness**2
        return (first + second, cost) if cost < area else ([box], area + OVERHEAD)

    return split(Box(0, 0, *mask.shape))[0]


def around(core: Box, size: Size, limits: Size) -> Box:
    """A box of this size about `core`, moved and cut to stay within `limits`."""
    height, width = min(size[0], limits[0]), min(size[1], limits[1])
    top = min(max(core.top - (height - core.height) // 2, 0), limits[0] - height)
    left = min(max(core.left - (width - core.width) // 2, 0), limits[1] - width)
    return Box(top, left, height, width)


def batches(holes: Mapping[int, Mask], margin: int, batching: Batching) -> list[list[Tile]]:
    """The tiles of some frames' holes, in batches of one size that stay within the device's share if they can."""
    limits = next(iter(holes.values())).shape

    def size(cores: list[tuple[int, Box]]) -> Size:
        sides = max(core.height for _, core in cores), max(core.width for _, core in cores)
        # Small tiles round up by less, so that markers are not mostly padding.
        steps = (min(batching.side_multiple, max(2, 1 << (side // 4).bit_length())) for side in sides)
        height, width = (-(-(side + 2 * margin) // step) * step for side, step in zip(sides, steps, strict=True))
        return min(height, limits[0]), min(width, limits[1])

    def area(cores: list[tuple[int, Box]]) -> int:
        return math.prod(size(cores)) * len(cores)

    cores = [(frame, core) for frame, hole in holes.items() for core in cover(hole, margin)]
    groups: list[list[tuple[int, Box]]] = []
    for core in sorted(cores, key=lambda item: -item[1].area):
        added = [
            (area([*group, core]) - area(group), group) for group in groups if area([*group, core]) <= batching.cells
        ]
        cost, best = min(added, key=lambda item: item[0], default=(math.inf, []))
        if cost <= area([core]) + batching.overhead_cells / max(len(best), 1):
            best.append(core)
        else:
            groups.append([core])
    return [[Tile(frame, core, around(core, size(group), limits)) for frame, core in group] for group in groups]
