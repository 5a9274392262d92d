"""Pairs of nearby frames, laid over each other, around the object and at any coarseness."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.screening.sampling import Floats, evenly
from drcn_engine.shadows.ground import Ground, Matrix, Move, aligned
from drcn_engine.shadows.proxies import REACH, Proxies, Proxy

GAP = 3  # frames between the two of a pair
PAIRS = 7
FAR = 99.0  # proxy pixels
SEEN_SHARE = 0.7


@dataclass(frozen=True)
class View:
    """A coarser part of the proxy."""

    left: int = 0
    top: int = 0
    scale: int = 1

    @property
    def _matrix(self) -> Matrix:
        half = (self.scale - 1) / 2
        return np.array([[self.scale, 0, self.left + half], [0, self.scale, self.top + half], [0, 0, 1]])

    def of(self, mapping: Matrix) -> Matrix:
        """A mapping between proxy pixels as one between this view's."""
        return np.asarray(np.linalg.inv(self._matrix) @ mapping @ self._matrix)

    def of_move(self, move: Move) -> Move:
        row = None if move.floor_row is None else (move.floor_row - self.top) / self.scale
        return Move(self.of(move.scenery), self.of(move.floor), row)

    def to_proxy(self, mapping: Matrix) -> Matrix:
        return np.asarray(self._matrix @ mapping @ np.linalg.inv(self._matrix))


@dataclass(frozen=True)
class Pair:
    change: Floats  # (h, w, 3): how much darker the first frame is, on its pixels
    seen: Floats  # (h, w): 1 where both show the surface
    insides: tuple[Floats, ...]  # each frame's `inside_of`, on its own pixels
    move: Move  # from the first to the second


def inside_of(proxy: Proxy) -> Floats:
    """(h, w): the distance inside the hole's outline, negative outside it."""
    solid = (proxy.cover > 127).view(np.uint8)
    inwards, outwards = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (solid, 1 - solid))
    whole = np.where(solid, inwards - 0.5, 0.5 - outwards).clip(-FAR, FAR)
    return np.where(proxy.hole & (proxy.cover < 255), proxy.cover / np.float32(255) - 0.5, whole)


class Pairs:
    """A few from a span of frames."""

    def __init__(self, proxies: Proxies, ground: Ground, indices: Sequence[int]) -> None:
        self._size, self._pairs = proxies.grid.object_size, []
        take = ground.take_of(indices[0])
        gap = min(GAP, len(take) - 1)
        usable = [i for i in indices if i + gap in take and proxies[i].cover.any() and proxies[i + gap].cover.any()]
        for index in evenly(usable if gap else [], PAIRS):
            first, second, move = proxies[index], proxies[index + gap], ground.between(index, index + gap)
            light, shown = aligned(first, second.light, second.seen, move)
            seen = (shown & first.seen).astype(np.float32)
            change = (light - first.light) * seen[..., None]
            self._pairs.append(Pair(change, seen, (inside_of(first), inside_of(second)), move))

    def __bool__(self) -> bool:
        return bool(self._pairs)

    @functools.cached_property
    def box(self) -> Sequence[int]:
        """Around all their holes: left, top, width and height."""
        holes = np.any([inside > -0.5 for pair in self._pairs for inside in pair.insides], 0)
        return cv2.boundingRect(holes.view(np.uint8))

    def at_size(self, object_size: float) -> tuple[list[Pair], View]:
        """The pairs, within a shadow's reach, at about the coarseness that gives the object this size."""
        left, top, width, height = self.box
        reach = round(REACH * self._size)
        part = np.s_[max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach]
        rows, columns = self._pairs[0].seen[part].shape
        view = View(part[1].start, part[0].start, min(max(1, round(self._size / object_size)), rows, columns))
        size = columns // view.scale, rows // view.scale

        def shrunk(image: Floats) -> Floats:
            whole = image[part][: size[1] * view.scale, : size[0] * view.scale]
            return np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA))

        def coarser(pair: Pair) -> Pair:
            share = shrunk(pair.seen)
            change, seen = shrunk(pair.change) / (share[..., None] + 1e-6), (share > SEEN_SHARE).astype(np.float32)
            return Pair(change, seen, tuple(map(shrunk, pair.insides)), view.of_move(pair.move))

        return [coarser(pair) for pair in self._pairs], view
