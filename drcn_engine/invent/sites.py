"""Cut what is missing into sites: holes that are filled one at a time, each from its own surroundings."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.filters import TINY, Box, Image, Mask, bounds, distance_to, grow, resize, times, widen

CELL = 4  # pixels; what is missing in neighbouring cells is one hole
SPECK = 4  # cells; smaller holes are filled together with those near them
TILE = 32  # cells; the least length of the pieces that a long thin hole is cut into
LONGEST = 14  # the length of those pieces, in depths


@dataclass(frozen=True)
class Site:
    """A hole in a crop of the picture."""

    picture: Image  # (H, W, C), 0 where not valid
    valid: Mask
    hole: Mask
    depth: float  # pixels from the hole's edge to its middle

    def box(self, margin: float) -> Box:
        return widen(bounds(self.hole), round(margin), self.hole.shape)

    def crop(self, box: Box) -> "Site":
        return Site(self.picture[box], self.valid[box], self.hole[box], self.depth)

    def reduced(self, factor: float) -> "Site":
        """A smaller copy, whose valid pixels were wholly valid."""
        if factor <= 1:
            return self
        size = tuple(max(round(n / factor), 1) for n in self.hole.shape)
        valid = resize(self.valid, size) > 0.999
        return Site(
            times(resize(self.picture, size), valid), valid, resize(self.hole, size) > TINY, self.depth / factor
        )


def depth_of(hole: Mask) -> float:
    return float(distance_to(~np.pad(hole, 1)).max())


def pieces(missing: Mask) -> Iterator[tuple[Box, Mask]]:
    """Boxes of the picture, and the part of `missing` in each. Every missing pixel is in exactly one."""
    top, left = (side.start for side in bounds(missing))
    missing = missing[bounds(missing)]
    cells = grow_forwards(missing)[::CELL, ::CELL]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(cells))
    specks = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) <= SPECK
    specks[0] = False
    groups = [(np.s_[0 : len(cells), 0 : cells.shape[1]], specks[labels])] if specks.any() else []
    for label in np.flatnonzero(~specks[1:count]) + 1:
        x, y, width, height = stats[label, :4].tolist()
        box = np.s_[y : y + height, x : x + width]
        groups.append((box, labels[box] == label))
    for (rows, columns), group in groups:
        length = max(TILE, round(LONGEST * depth_of(group)))
        edges = [np.linspace(0, n, -(-n // length) + 1).astype(int).tolist() for n in group.shape]
        for (y0, y1), (x0, x1) in itertools.product(*map(itertools.pairwise, edges)):
            if (tile := group[y0:y1, x0:x1]).any():
                y, x = (rows.start + y0) * CELL, (columns.start + x0) * CELL
                part = missing[y : y + (y1 - y0) * CELL, x : x + (x1 - x0) * CELL]
                part = part & tile.repeat(CELL, 0).repeat(CELL, 1)[: part.shape[0], : part.shape[1]]
                tight = bounds(part)
                y, x, part = top + y + tight[0].start, left + x + tight[1].start, part[tight]
                yield np.s_[y : y + part.shape[0], x : x + part.shape[1]], part


def grow_forwards(mask: Mask) -> Image:
    """Whether the cell that starts at each pixel holds any of the mask."""
    return cv2.dilate(mask.view(np.uint8), np.ones((CELL, CELL), np.uint8), anchor=(0, 0))


def site_of(picture: Image, valid: Mask, hole: Mask, depth: float, gap: int) -> Site:
    """The hole takes in what is not valid within `gap` of it, so that it reaches the pixels that it must meet."""
    kept = np.zeros(picture.shape, np.float32)
    cv2.copyTo(picture, valid.view(np.uint8), kept)
    return Site(kept, valid, grow(hole, gap) & ~valid, depth)
