"""Finding the object's shadow on every frame of a shot."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from drcn_engine.footage import Footage, Mask
from drcn_engine.screening.sampling import Floats, evenly
from drcn_engine.shadows.casting import Casting
from drcn_engine.shadows.darkness import Darkness, darkness_of
from drcn_engine.shadows.following import Following
from drcn_engine.shadows.ground import Ground, step_after
from drcn_engine.shadows.patches import Patches
from drcn_engine.shadows.proxies import Grid, Proxies, Proxy, blurred, grown, luma
from drcn_engine.storage.spill import Arrays, Spill

Progress = Callable[[str, int, int], None]  # stage, done, total
Result = TypeVar("Result")

VISIBLE = 0.05  # e-folds
MATCH = 0.35  # of the expected depth: within it, the frame bears the casting out, or shows no shadow at all
WRONGLY_LIT = 0.3  # of a casting's shadow
VERDICT_BLUR = 0.03  # of the object's size
MARGIN = 2  # proxy pixels around a hard shadow that was found by its darkness, for its penumbra
GAP = 3  # proxy pixels: gaps in it of twice this width are closed
JOIN = 5  # proxy pixels that it runs on into the hole's feather and the unseen rim around it
BATCH = 8  # frames
PASSES = 3


@dataclass(frozen=True)
class Shade:
    """One frame's shadow, on the proxy."""

    hard: Mask  # (h, w): to be replaced
    depth: Floats  # (h, w, 3): the e-folds of light to give back


def _verdicts(expected: Floats, darkness: Darkness) -> tuple[Mask, Mask]:
    """Where a shadow is expected: the pixels that plainly have it, and those that plainly do not."""
    grey, found = luma(expected), luma(darkness.depth)
    telling = darkness.known & (grey > 2 * VISIBLE)
    return telling & (np.abs(found - grey) < MATCH * grey), telling & (np.abs(found) < MATCH * grey)


def _borne_out(expected: Floats, darkness: Darkness, size: float) -> Floats:
    """The expected depth, but not where the frame is as bright as the others: a wall ends somewhere."""
    shaded, lit = (blurred(pixels, VERDICT_BLUR * size) for pixels in _verdicts(expected, darkness))
    return np.asarray(expected * (3 - 4 * lit / (shaded + lit + 0.1)).clip(0, 1)[..., None])


class _Take:
    """The frames between two cuts. What is worked out for each waits in temporary files."""

    def __init__(self, proxies: Proxies, ground: Ground, indices: range) -> None:
        self.proxies, self.ground, self.size = proxies, ground, proxies.grid.object_size
        self.casting, self._trusted = Casting(proxies, ground, indices), True
        self._trusted = self._has_the_shape([index for index in indices if self._expected(index)])

    def _has_the_shape(self, indices: list[int]) -> bool:
        """A casting may follow a shadow of another shape, and would then take in what is lit."""
        counts = np.zeros(2)
        for index in evenly(indices):
            darkness = darkness_of(index, self.proxies[index], self._source, self.ground, self.size)
            counts += np.count_nonzero(_verdicts(self._expected(index)[0], darkness), axis=(1, 2))
        return bool(counts[1] <= WRONGLY_LIT * counts.sum())

    def _expected(self, index: int) -> Arrays:
        """The depth that the casting gives, and the light and the mask of a source frame that is rid of it."""

        def make() -> Arrays:
            proxy = self.proxies[index]
            if (depth := self.casting.depth(index, proxy)) is None:
                return []
            return [
                depth,
                proxy.light + depth,
                proxy.seen & (luma(depth) < VISIBLE) if self.casting.hard else proxy.seen,
            ]

        return self.proxies.spill.get(("expected", index), make) if self._trusted else []

    def _source(self, index: int) -> Proxy:
        proxy, expected = self.proxies[index], self._expected(index)
        return Proxy(expected[1], expected[2], proxy.cover) if expected else proxy

    def _compared(self, index: int) -> Arrays:
        """The casting's depth as other frames bear it out, and the patches of darkness that remain."""

        def make() -> Arrays:
            proxy, expected = self.proxies[index], self._expected(index)
            darkness = darkness_of(index, proxy, self._source, self.ground, self.size)
            cast = _borne_out(expected[0], darkness, self.size) if expected else np.zeros_like(proxy.light)
            # Where a hard shadow is found twice it is replaced once. A soft one would be divided out twice.
            divided = 0 * cast if self.casting.hard else cast
            rest = replace(darkness, depth=darkness.depth - divided, least=darkness.least - luma(divided))
            patches = Patches.of(rest, proxy.hole, self.size)
            return [cast, patches.labels, patches.sharp, patches.calm, patches.depth, patches.known, patches.hole]

        return self.proxies.spill.get(("compared", index), make)

    def prepare(self, index: int) -> bool:
        """Compare the frame with the others if it has a hole, and say whether it has."""
        return bool(self.proxies[index].cover.any() and self._compared(index))

    def patches(self, index: int) -> Patches:
        return Patches(*self._compared(index)[1:])

    def shade(self, index: int, following: Following) -> Shade:
        proxy = self.proxies[index]
        if not proxy.cover.any():
            return Shade(proxy.hole, np.zeros_like(proxy.light))
        cast, (hard, depth) = self._compared(index)[0], following.shade(index)
        hard = ~grown(~grown(hard, MARGIN + GAP), GAP)
        if self.casting.hard:
            hard |= grown(luma(cast) > VISIBLE, 1)
        else:
            depth = depth + cast
        return Shade(hard | grown(hard, JOIN) & ~proxy.seen, depth)


def find_shades(footage: Footage, grid: Grid, progress: Progress) -> Iterator[Shade]:
    """One for each frame, in order."""
    proxies, done = Proxies(footage, grid, Spill()), itertools.count(1)

    def each(work: Callable[[int], Result], indices: Sequence[int]) -> Iterator[Result]:
        """A few frames at a time, so that few results wait in memory."""
        for start in range(0, len(indices), BATCH):
            for result in pool.map(work, indices[start : start + BATCH]):
                progress("shadows", next(done), PASSES * len(proxies))
                yield result

    with ThreadPoolExecutor(min(os.cpu_count() or 1, BATCH), "drcn-shadows") as pool:
        ground = Ground(list(each(partial(step_after, proxies), range(len(proxies)))))
        for indices in ground.takes:
            take = _Take(proxies, ground, indices)
            filled = list(itertools.compress(indices, list(each(take.prepare, indices))))
            following = Following(proxies, ground, filled, take.patches)
            yield from each(partial(take.shade, following=following), indices)
