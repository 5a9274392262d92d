"""Cut what is missing into sites: holes that are filled one at a time, each from its own surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from drcn_engine.invent.filters import TINY, Box, Image, Mask, bounds, distance_to, grow, resize, times, widen

CELL = 4  # pixels; what is missing in neighbouring cells is one hole
SPECK = 4  # cells; smaller holes are filled together with those near them
TILE = 160  # pixels; a longer hole is cut in two if it is also thin:
LONGEST = 16  # longer than this many depths
RING = 0.7  # the width of the ring round a hole that candidates are judged on, in depths
LEAST_RING = 8  # pixels
WIDEST_GAP = 32  # pixels; more than this of what is not valid beside a hole is not bridged


@dataclass(frozen=True)
class Site:
    """A hole in a crop of the picture."""

    picture: Image  # (H, W, C), finite but meaningless where not valid
    valid: Mask
    hole: Mask
    depth: float  # pixels from the hole's edge to its middle
    ring_depths: float = RING

    @property
    def ring_width(self) -> float:
        return max(self.ring_depths * self.depth, LEAST_RING)

    def ring(self) -> Mask:
        ring, box = np.zeros_like(self.hole), self.box(self.ring_width)
        ring[box] = self.valid[box] & (distance_to(self.hole[box]) <= self.ring_width)
        return ring

    def box(self, margin: float) -> Box:
        return widen(bounds(self.hole), round(margin), self.hole.shape)

    def crop(self, box: Box) -> "Site":
        return replace(self, picture=self.picture[box], valid=self.valid[box], hole=self.hole[box])

    def reduced(self, factor: float) -> "Site":
        """A smaller copy, whose valid pixels were wholly valid."""
        if factor < 1.01:
            return self
        size = tuple(max(round(n / factor), 1) for n in self.hole.shape)
        valid, hole = resize(self.valid, size) > 0.999, resize(self.hole, size) > TINY
        valid &= ~hole
        return Site(times(resize(self.picture, size), valid), valid, hole, self.depth / factor, self.ring_depths)


@dataclass(frozen=True)
class Piece:
    """Part of what is missing."""

    box: Box  # its bounds in the picture
    mask: Mask  # over that box
    depth: float


def depth_of(hole: Mask) -> float:
    return float(distance_to(~np.pad(hole, 1)).max())


def cut(mask: Mask, top: int, left: int) -> Iterator[Piece]:
    """Halve a mask, whose corner is given, until no piece is both long and thin."""
    if not (area := np.count_nonzero(mask)):
        return
    rows, columns = bounds(mask)
    mask, top, left = mask[rows, columns], top + rows.start, left + columns.start
    (height, width), length = mask.shape, max(mask.shape)
    depth = depth_of(mask) if length <= max(TILE, LONGEST * area**0.5) else 0  # too little area needs no measuring
    if length <= max(TILE, LONGEST * depth):
        yield Piece(np.s_[top : top + height, left : left + width], mask, depth)
    elif height > width:
        yield from cut(mask[: height // 2], top, left)
        yield from cut(mask[height // 2 :], top + height // 2, left)
    else:
        yield from cut(mask[:, : width // 2], top, left)
        yield from cut(mask[:, width // 2 :], top, left + width // 2)


def pieces(missing: Mask) -> Iterator[Piece]:
    """Every missing pixel is in exactly one."""
    if not missing.any():
        return
    rows, columns = bounds(missing)
    missing = missing[rows, columns]
    cells = cv2.dilate(missing.view(np.uint8), np.ones((CELL, CELL), np.uint8), anchor=(0, 0))[::CELL, ::CELL]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cells)

    def pieces_of(group: Mask, top: int, left: int) -> Iterator[Piece]:
        pixels = missing[top * CELL : (top + group.shape[0]) * CELL, left * CELL : (left + group.shape[1]) * CELL]
        group = group.repeat(CELL, 1).repeat(CELL, 0)[: pixels.shape[0], : pixels.shape[1]]
        return cut(pixels & group, rows.start + top * CELL, columns.start + left * CELL)

    large = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > SPECK
    for label in np.flatnonzero(large[1:]) + 1:
        left, top, width, height = stats[label, :4].tolist()
        yield from pieces_of(labels[top : top + height, left : left + width] == label, top, left)
    if not large[1:].all():
        yield from pieces_of(~large[labels], 0, 0)


def site_of(picture: Image, valid: Mask, hole: Mask, depth: float) -> Site:
    """The hole takes in any margin that is not valid, so that it reaches the pixels that it must meet."""
    kept = np.zeros(picture.shape, np.float32)
    cv2.copyTo(picture, valid.view(np.uint8), kept)
    box = widen(bounds(hole), WIDEST_GAP, hole.shape)
    gaps = distance_to(valid[box])[grow(hole[box], 1) & ~hole[box]]
    gap = int(np.quantile(gaps.clip(max=WIDEST_GAP), 0.4)) if len(gaps) else 0
    wider = np.zeros_like(hole)
    wider[box] = (distance_to(hole[box]) <= gap + 2) & ~valid[box]
    return Site(kept, valid, wider, depth + gap)
