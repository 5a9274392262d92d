"""Between stored samples and floating point."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Pixels


def to_float(samples: NDArray[Any]) -> Pixels:
    """Half and float stay as they are. 8- and 16-bit code values become 0..1, and an EXR's integer IDs numbers."""
    if samples.dtype.kind == "f":
        return samples
    scale = np.iinfo(samples.dtype).max if samples.dtype in (np.uint8, np.uint16) else 1
    return np.asarray(np.divide(samples, scale, dtype=np.float32))


def to_stored(values: NDArray[np.float32], dtype: np.dtype[Any], bits: int = 0) -> NDArray[Any]:
    """The nearest finite samples. With `bits`, the 10 or 12 bits of a 16-bit sample that the file keeps."""
    if dtype.kind == "f":
        limit = np.finfo(dtype).max
        return np.clip(values, -limit, limit).astype(dtype)
    width = 8 * dtype.itemsize
    bits = bits or width
    codes: NDArray[Any] = np.rint(np.clip(values, 0, 1) * (2**bits - 1)).astype(dtype)
    return codes if bits == width else codes << (width - bits) | codes >> (2 * bits - width)


def differs(before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.bool_]:
    """By bits, so that a NaN equals itself and -0 is not 0."""
    if before.dtype != after.dtype:  # code values written to an EXR
        before, after = (to_float(plane).astype(np.float32) for plane in (before, after))
    return np.asarray(before.view(f"u{before.itemsize}") != after.view(f"u{after.itemsize}"))


def above(samples: Pixels, level: float) -> NDArray[np.bool_]:
    """`samples > level`, for a level of 0 or more."""
    if samples.dtype != np.float16:
        return samples > level
    # Positive halves sort as their bits do, and integers compare forty times faster. Past infinity lies NaN.
    nearest = np.float16(level)
    codes, lowest = samples.view(np.uint16), int(nearest.view(np.uint16)) + (float(nearest) <= level)
    return (codes >= lowest) & (codes <= 0x7C00)
