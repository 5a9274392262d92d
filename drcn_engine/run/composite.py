"""Laying a fill over the plate. Only the hole's N pixels pass through here, so no other can change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.samples import to_stored
from drcn_engine.footage import Fill, Pixels

AOV_NAMES = ("matte", "confidence", "invented")


def composite(plate: Pixels, fill: NDArray[np.float32], weight: NDArray[np.float32]) -> NDArray[np.float32]:
    """(N, 3) from the plate's and the fill's (N, 3) and the fill's share, (N,)."""
    soft = np.flatnonzero(weight < 1)
    if not soft.size:
        return fill
    result, under = fill.copy(), plate[soft].astype(np.float32)
    share = weight[soft, None]
    with np.errstate(invalid="ignore"):
        result[soft] = under * (1 - share) + fill[soft] * share
    return result


def stored_channels(
    colour: NDArray[np.float32], plate: Pixels, weight: NDArray[np.float32], types: list[np.dtype[Any]], bits: int = 0
) -> list[NDArray[Any]]:
    """The composite's (N, 3) as one (N,) for each of the plate's colour channels, of which grey has one."""
    columns = list(colour.T) if len(types) == 3 else [colour.mean(axis=1)]
    channels = [to_stored(column, dtype, bits) for column, dtype in zip(columns, types, strict=True)]
    soft = np.flatnonzero(weight < 1)
    for channel, under in zip(channels, plate[soft].T, strict=False):
        broken = ~np.isfinite(under)  # NaN and infinity in the feather stay as they were
        channel[soft[broken]] = under[broken]
    return channels


def aovs_of(fill: Fill, weight: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """In the order of AOV_NAMES."""
    return [weight, fill.confidence, fill.invented]
