"""From a matte and a holdout to the pixels that change, and how much."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.mattes import THRESHOLD_JPEG, Matte
from drcn_engine.footage import Mask, Masks
from drcn_engine.job import Job

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Hole:
    """One frame's hole, with its feather."""

    masks: Masks
    weight: NDArray[np.float32]  # (N,) in (0, 1], in the order of `image[masks.hole]`: the fill's share
    overlap: int  # pixels of the matte that the holdout covers


def make_hole(job: Job, matte: Matte, holdout: Matte | None = None, no_data: Mask | None = None) -> Hole:
    """`no_data` is the canvas outside this frame's data window."""
    matte = matte.inverted() if job.invert_matte else matte
    mix, hole = job.matte_mode == "mix", matte.mask()
    soft = matte.values if mix else None
    if job.grow or job.feather:
        hole, soft = _spread(hole, soft, job.grow, job.feather)
    if no_data is not None:
        hole &= ~no_data

    held, overlap = no_data, 0
    if holdout is not None:
        covered = holdout.mask()
        overlap = int(np.count_nonzero(hole & covered))
        hole &= ~(Matte(holdout.values, 1 - holdout.threshold).mask() if mix else covered)
        covered &= ~hole
        held = covered if no_data is None else covered | no_data

    weight = np.ones(np.count_nonzero(hole), np.float32)
    if soft is not None:
        index = np.flatnonzero(hole)
        weight = _unit(soft.take(index), matte.threshold)
        if mix and holdout is not None:
            weight *= _unit(1 - np.nan_to_num(holdout.values.take(index)), holdout.threshold)
    return Hole(Masks(hole, held), weight, overlap)


def _unit(values: NDArray[Any], threshold: float) -> NDArray[np.float32]:
    """A matte a little under 1 is solid."""
    return np.where(values >= 1 - min(threshold, THRESHOLD_JPEG), 1, values).astype(np.float32)


def _spread(mask: Mask, values: NDArray[Any] | None, grow: int, feather: int) -> tuple[Mask, NDArray[Any] | None]:
    """The mask grown and feathered, and its weights: None where they are all 1."""
    reach = grow + feather
    wider = np.zeros(mask.shape, bool)
    weight = np.zeros(mask.shape, np.float32) if feather or values is not None else None
    for tile, padded, inner in _tiles(mask, reach):
        distance = cv2.distanceTransform((~mask[padded]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[inner]
        wider[tile] = distance <= reach + 1e-3
        if weight is None:
            continue
        if values is None:
            ramp = np.clip((reach + 1 - distance) / (feather + 1), 0, 1)
            weight[tile] = ramp * ramp * (3 - 2 * ramp)
        else:
            weight[tile] = _spread_values(np.where(mask[padded], values[padded], 0), grow, feather)[inner]
            wider[tile] &= weight[tile] > 1e-5
    return wider, weight


def _spread_values(values: NDArray[Any], grow: int, feather: int) -> NDArray[Any]:
    """A soft matte keeps its profile as it grows, and its feather is a blur that only ever adds."""

    def disc(radius: int) -> NDArray[np.uint8]:
        rows, columns = np.ogrid[-radius : radius + 1, -radius : radius + 1]
        return np.asarray(rows**2 + columns**2 <= radius**2, np.uint8)

    grown = cv2.dilate(np.minimum(values, 1).astype(np.float32), disc(grow))
    blur = disc(feather - feather // 2).astype(np.float32)
    return np.asarray(np.maximum(grown, cv2.filter2D(cv2.dilate(grown, disc(feather // 2)), -1, blur / blur.sum())))


def _tiles(mask: Mask, reach: int) -> Iterator[tuple[Box, Box, Box]]:
    """Each tile within reach of the mask, the tile with its margin, and its place in that. Cost follows area."""
    side = max(192, 4 * reach)
    for top in range(0, mask.shape[0], side):
        rows = slice(max(top - reach, 0), top + side + reach)
        used = np.asarray(mask[rows].any(axis=0))
        for left in range(0, mask.shape[1], side):
            columns = slice(max(left - reach, 0), left + side + reach)
            if used[columns].any():
                down, across = top - rows.start, left - columns.start
                inner = slice(down, down + side), slice(across, across + side)
                yield (slice(top, top + side), slice(left, left + side)), (rows, columns), inner
