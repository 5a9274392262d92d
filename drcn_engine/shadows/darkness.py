"""How much darker a frame is than other frames show the same spots."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.footage import Mask
from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.ground import Ground, aligned
from drcn_engine.shadows.proxies import Proxy, luma

OFFSETS = (-32, -18, -10, -5, -2, 2, 5, 10, 18, 32)  # frames
LIT_RANK = 0.3  # from the brightest: a shadow may lie on most of them, and a pale passer-by on a few
CELL = 0.25  # of the object's size
DRIFT = 0.4  # e-folds, at most
AGREE = 0.15  # e-folds


@dataclass(frozen=True)
class Darkness:
    depth: Floats  # (h, w, 3) in e-folds; 0 where it is not known
    least: Floats  # (h, w): the mean of those, if the frames are a pixel out in the way that lessens it most
    known: Mask  # (h, w): two other frames agree on it


def _drift(depth: Floats, known: Mask, size: float) -> Floats:
    """The part of the depth that is wider than the object: vignetting, sheen or cloud."""
    height, width = known.shape
    cells = max(1, round(width / (CELL * size))), max(1, round(height / (CELL * size)))
    slight = (known & (np.abs(luma(depth)) < DRIFT)).astype(np.float32)
    sums, shares = (
        cv2.resize(part, cells, interpolation=cv2.INTER_AREA) for part in (depth * slight[..., None], slight)
    )
    return np.asarray(cv2.resize(cv2.medianBlur(sums / (shares[..., None] + 0.01), 5), (width, height)), np.float32)


def darkness_of(index: int, frame: Proxy, proxy_of: Callable[[int], Proxy], ground: Ground, size: float) -> Darkness:
    """`proxy_of` gives the other frames, and `size` is the object's."""
    lights, greys = [], []
    for other in ground.reachable(index, OFFSETS):
        source, move = proxy_of(other), ground.between(index, other)
        light, seen = aligned(frame, source.light, source.seen, move)
        lights.append(light)
        greys.append(np.where(seen, luma(light), np.float32(np.nan)))
    if not lights:
        return Darkness(0 * frame.light, 0 * luma(frame.light), np.zeros_like(frame.seen))
    ranked = np.sort(np.stack(greys, 2))  # NaN comes last
    count = sum(~np.isnan(grey) for grey in greys)
    rank = (count - 1 - np.maximum(LIT_RANK * count, count > 2).astype(np.intp)).clip(0)
    level = np.take_along_axis(ranked, rank[..., None], 2)[..., 0]
    total, votes = np.zeros_like(frame.light), np.zeros(frame.seen.shape, np.uint8)
    for light, grey in zip(lights, greys, strict=True):
        agrees = (np.abs(grey - level) < AGREE).view(np.uint8)
        cv2.accumulate(light, total, agrees)
        votes += agrees
    lit, known = np.divide(total, np.maximum(votes, 1)[..., None], dtype=np.float32), frame.seen & (votes >= 2)
    dimmest = cv2.erode(np.where(votes > 0, luma(lit), np.float32(np.inf)), np.ones((3, 3), np.uint8))
    shown = frame.light + _drift(lit - frame.light, known, size)
    return Darkness((lit - shown) * known[..., None], np.where(known, dimmest - luma(shown), 0), known)
