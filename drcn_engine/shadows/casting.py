"""The shadow as a copy of the object's silhouette, sheared, squashed and blurred, as a flat surface would take it.

It is fitted to the change between nearby frames, so it needs no frame that shows the surface in full light, and it
holds where things move under the shadow.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.ground import Ground, Matrix
from drcn_engine.shadows.pairs import Pair, Pairs, View, inside_of
from drcn_engine.shadows.proxies import Proxies, Proxy, blurred, luma

# The object's size in pixels when all castings are tried, when the best few are refined, and when the best one is.
SEARCH_SIZE, SIFTING_SIZE, FINAL_SIZE = 32, 40, 100
SHEARS = (-2, -1.5, -1.1, -0.7, -0.35, 0, 0.35, 0.7, 1.1, 1.5, 2)
SQUASHES = (-1, -0.5, -0.22, 0.22, 0.5, 0.8, 1.1)
GUESSES = 4
TYPICAL_DEPTH = 0.3  # e-folds
STEPS = 5
POINTS = 800  # in a pair
DAMPING = 1e-3
NOISE = 0.02  # e-folds
SHARPEST = 0.5  # pixels of blur
SHRINK = (-2, 12)  # proxy pixels
BLOCKED = (0.02, 0.95)
HOPELESS = 0.05  # a fit that explains less is not refined
CONVINCING = 0.2  # of the change where the shadow should have come or gone. With no shadow there it is about 0.01
PLAUSIBLE = 0.1  # beside a span that was convincing
SPAN = 12  # frames that share a casting
HARD = 0.012  # the most blur that a hard shadow has, of the object's size
TOO_DARK = 0.85  # of the light: dividing would bring up the noise
SMALLEST = 0.02  # of the hole's area: the least that must show the shadow coming or going


@dataclass(frozen=True)
class Cast:
    place: Matrix  # from the object's proxy pixels to the shadow's
    blur: float  # proxy pixels
    shrink: float  # proxy pixels by which the hole is larger than the object
    blocked: tuple[float, ...]  # the share of red, green and blue that the full shadow takes
    explained: float = 0.0

    def shade(self, inside: Floats, view: View) -> Floats:
        """(h, w) from 0 to 1, given the distance inside the hole."""
        silhouette = ((inside - self.shrink) / view.scale + 0.5).clip(0, 1)
        shadow = cv2.warpAffine(silhouette, view.of(self.place)[:2], inside.shape[::-1])
        return blurred(shadow, max(self.blur / view.scale, SHARPEST))

    def depth(self, shade: Floats) -> Floats:
        """(..., 3): the e-folds of light that are lost."""
        return np.asarray(-np.log1p(-shade[..., None] * np.array(self.blocked, np.float32)))


def _guesses(pairs: Sequence[Pair], view: View) -> list[Cast]:
    """The castings that best match the change, of all shears, squashes and places."""
    pairs, (height, width) = pairs[::2], pairs[0].seen.shape
    size = np.array([cv2.getOptimalDFTSize(3 * side // 2) for side in (width, height)])
    silhouettes = [[(inside / view.scale + 0.5).clip(0, 1) for inside in pair.insides] for pair in pairs]
    if not np.any(silhouettes):
        return []
    centre = np.argwhere(np.any(silhouettes, (0, 1))).mean(0)[::-1]
    drifts = [pair.move.of_points(centre[None])[0] - centre for pair in pairs]
    changes = np.fft.rfft2(
        [np.tanh(luma(pair.change) / TYPICAL_DEPTH) * pair.seen for pair in pairs], size[::-1].tolist()
    )
    scored = []
    for shear, squash in itertools.product(SHEARS, SQUASHES):
        linear = np.array([[1, shear], [0, squash]])
        start = size // 2 - linear @ centre
        expected = np.array(
            [
                cv2.warpAffine(first, np.column_stack([linear, start]), size.tolist())
                - cv2.warpAffine(second, np.column_stack([linear, start - drift]), size.tolist())
                for (first, second), drift in zip(silhouettes, drifts, strict=True)
            ]
        )
        match = np.fft.irfft2((changes * np.fft.rfft2(expected).conj()).sum(0), size[::-1].tolist())
        shift = (np.unravel_index(match.argmax(), match.shape)[::-1] + size // 2) % size - size // 2
        place = np.vstack([np.column_stack([linear, start + shift]), [0, 0, 1]])
        scored.append((match.max() / np.sqrt(np.vdot(expected, expected) + 1), view.to_proxy(place)))
    scored.sort(key=lambda entry: -entry[0])
    return [Cast(place, view.scale / 2, 0, (TYPICAL_DEPTH,) * 3) for _, place in scored[:GUESSES]]


@dataclass(frozen=True)
class _Samples:
    """N points where the shadow should have come or gone."""

    change: Floats  # (N, 3)
    shades: Floats  # (2, N): on each frame of the pair
    slopes: Floats  # (2, N, 8): of the shade, by the place's six numbers, the blur's logarithm and the shrink
    area: float  # pixels where it has come or gone for the most part


def _samples(cast: Cast, pairs: Sequence[Pair], view: View) -> _Samples:
    changes, shades, slopes, area = [], [], [], 0
    linear, sigma = cast.place[:2, :2], max(cast.blur / view.scale, SHARPEST)
    around = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)], np.float32)
    for pair in pairs:
        first, second = (cast.shade(inside, view) for inside in pair.insides)
        moved = np.abs(first - pair.move.pulled(second))
        area += int(np.count_nonzero(moved * pair.seen > 0.25))
        y, x = np.divmod(np.flatnonzero(moved * pair.seen > 0.02), first.shape[1])
        y, x = y[:: 1 + len(y) // POINTS], x[:: 1 + len(y) // POINTS]
        if not len(y):
            continue
        here = np.column_stack([x, y]).astype(np.float32)
        points = np.stack([here, pair.move.of_points(here)])[:, :, None]
        read = [
            cv2.remap(shade, at + around, None, cv2.INTER_LINEAR)
            for shade, at in zip((first, second), points, strict=True)
        ]
        middle, right, left, below, above = np.moveaxis(np.array(read), 2, 0)
        rise = np.stack([right - left, below - above], -1) / 2  # (2, N, 2)
        spots = np.concatenate([points[:, :, 0] - np.array(first.shape[::-1]) / 2, np.ones_like(rise[..., :1])], -1)
        by_place = -(rise[..., None] * spots[..., None, :]).reshape(2, -1, 6)
        by_blur = sigma**2 * (right + left + below + above - 4 * middle)
        by_shrink = -np.linalg.norm(rise @ linear, axis=-1) / view.scale
        changes.append(pair.change[y, x])
        shades.append(middle)
        slopes.append(np.dstack([by_place, by_blur, by_shrink]))
    if not changes:
        return _Samples(np.zeros((0, 3), np.float32), np.zeros((2, 0), np.float32), np.zeros((2, 0, 8), np.float32), 0)
    return _Samples(np.concatenate(changes), np.concatenate(shades, 1), np.concatenate(slopes, 1), area)


def _refined(cast: Cast, pairs: Sequence[Pair], view: View) -> Cast:
    """By Gauss-Newton steps that give little weight to what the shadow does not explain."""
    height, width = pairs[0].seen.shape
    centring = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    hole_area = sum(np.count_nonzero(pair.insides[0] > 0) for pair in pairs)
    for step in range(STEPS + 1):
        samples = _samples(cast, pairs, view)
        if samples.area <= SMALLEST * hole_area:
            return replace(cast, explained=0) if step else cast  # an object that stands still keeps its shadow
        depths = cast.depth(samples.shades)
        expected = depths[0] - depths[1]
        miss = samples.change - expected
        if step == STEPS:
            break
        apart = np.abs(miss).mean(1)
        weight = 1 / (1 + (apart / (NOISE + np.median(apart))) ** 2)
        blocked = np.array(cast.blocked)
        by_blocked = np.subtract(*(samples.shades[..., None] * np.exp(depths)))  # (N, 3)
        by_shape = np.subtract(*(samples.slopes * (blocked.mean() * np.exp(luma(depths)))[..., None]))
        slopes = np.column_stack([by_shape, by_blocked.mean(1)])
        normal = slopes.T @ (slopes * weight[:, None])
        normal += np.diag(DAMPING * normal.diagonal() + 1e-9)
        *move, blur, shrink, darker = np.linalg.solve(normal, slopes.T @ (weight * luma(miss)))
        tint = weight @ (by_blocked * (miss - luma(miss)[:, None])) / (weight @ by_blocked**2 + 1e-9)
        nudge = np.eye(3) + np.vstack([np.reshape(move, (2, 3)) @ centring, np.zeros(3)])
        cast = Cast(
            view.to_proxy(nudge) @ cast.place,
            max(cast.blur, SHARPEST * view.scale) * float(np.exp(np.clip(blur, -0.5, 0.5))),
            float(np.clip(cast.shrink + np.clip(shrink, -view.scale, view.scale), *SHRINK)),
            tuple((blocked + np.clip(darker, -0.2, 0.2) + tint).clip(*BLOCKED).tolist()),
        )
    return replace(cast, explained=_explained(samples.change, expected))


def _explained(change: Floats, expected: Floats) -> float:
    """How much nearer the change is to what was expected than to none, from -1 to 1; by where most was expected."""
    before, after = np.abs(change).mean(1) + NOISE, np.abs(change - expected).mean(1) + NOISE
    return float(np.average((before - after) / np.maximum(before, after), weights=np.abs(expected).mean(1) + 1e-9))


def _best(*casts: Cast | None) -> Cast | None:
    return max(filter(None, casts), key=lambda cast: cast.explained, default=None)


def _searched(pairs: Pairs) -> Cast | None:
    sifting = pairs.at_size(SIFTING_SIZE)
    best = _best(*(_refined(guess, *sifting) for guess in _guesses(*pairs.at_size(SEARCH_SIZE))))
    if best is None or best.explained < HOPELESS:
        return None
    # A long, thin shadow looks much the same with its head and feet swapped.
    _, top, _, height = pairs.box
    swapped = replace(best, place=best.place @ np.array([[1, 0, 0], [0, -1, 2 * top + height], [0, 0, 1]]), explained=0)
    best = _best(_continued(best, pairs), _continued(swapped, pairs))
    return best if best and best.explained > CONVINCING else None


def _continued(cast: Cast, pairs: Pairs) -> Cast | None:
    """A casting that is nearly right, such as a neighbouring span's, fitted to this one."""
    if pairs:
        cast = _refined(_refined(cast, *pairs.at_size(SIFTING_SIZE)), *pairs.at_size(FINAL_SIZE))
    return cast if cast.explained > PLAUSIBLE else None


class Casting:
    """The castings of one take, a span of frames at a time."""

    def __init__(self, proxies: Proxies, ground: Ground, take: range) -> None:
        spans = [span.tolist() for span in np.array_split(take, max(1, round(len(take) / SPAN)))]
        self._middles = [float(np.mean(span)) for span in spans]
        self._casts: list[Cast | None] = [None] * len(spans)
        for at, span in enumerate(spans):
            earlier, search = self._casts[max(at - 1, 0)], at % 2 == 0 or len(spans) == 2
            if not (earlier or search):
                continue
            pairs = Pairs(proxies, ground, span)
            cast = earlier and _continued(earlier, pairs)
            doubtful = not cast or (search and cast.explained < 2 * CONVINCING)
            self._casts[at] = _best(cast, _searched(pairs)) if doubtful and pairs else cast
        for at in reversed(range(len(spans) - 1)):
            cast, later = self._casts[at : at + 2]
            if later and (not cast or cast.explained < later.explained / 2):
                self._casts[at] = _best(cast, _continued(later, Pairs(proxies, ground, spans[at])))
        found = [cast for cast in self._casts if cast]
        if len(found) == 1 and found[0].explained < 2 * CONVINCING:  # it may be chance, and would come and go
            self._casts, found = [None] * len(spans), []
        self.hard = bool(found) and bool(
            np.median([cast.blur for cast in found]) < max(HARD * proxies.grid.object_size, 2 * SHARPEST)
            or np.median([cast.blocked for cast in found]) > TOO_DARK
        )

    def depth(self, index: int, proxy: Proxy) -> Floats | None:
        """(h, w, 3): the e-folds of light that the object takes from this frame."""
        place = float(np.interp(index, self._middles, range(len(self._middles))))
        if not self._casts[round(place)] or not proxy.cover.any():
            return None
        near = [(self._casts[at], 1 - abs(at - place)) for at in {math.floor(place), math.ceil(place)}]
        inside, total = inside_of(proxy), sum(share for cast, share in near if cast)
        parts = [cast.depth(cast.shade(inside, View())) * (share / total) for cast, share in near if cast]
        return sum(parts[1:], parts[0])
