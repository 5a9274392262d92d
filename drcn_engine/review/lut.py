"""A viewer's transform baked into a 3D LUT, for movies that must keep pace with a render."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Encoding, Pixels
from drcn_engine.review.viewer import Screen, Viewer

NODES = 49  # along each side of the cube
# The nodes lie evenly in log(value + toe), from 0 to the top. A long toe spaces them almost evenly in the value.
_TOE_AND_TOP = {"linear": (1 / 512, 128.0), "log": (16.0, 1.0), "display": (16.0, 1.0)}


class Lut:
    """Shows values below 0 and NaN as black, and those past the top as the top."""

    def __init__(self, viewer: Viewer, encoding: Encoding) -> None:
        self._toe, self._top = _TOE_AND_TOP[encoding]
        self._step = float(np.log1p(self._top / self._toe)) / (NODES - 1)
        values = self._toe * np.expm1(self._step * np.arange(NODES, dtype=np.float32))
        blue, green, red = np.meshgrid(values, values, values, indexing="ij")
        # One picture, in which the cube's slices of equal blue lie one below another.
        self._slices = viewer.show(np.stack([red, green, blue], axis=-1).reshape(-1, NODES, 3))

    def show(self, pixels: Pixels) -> Screen:
        """(H, W, 3) in the plate's values to the same on the monitor."""
        red, green, blue = map(self._position, cv2.split(np.asarray(pixels, np.float32)))
        lower = np.floor(blue)
        share, row = blue - lower, lower * NODES + green
        below, above = (
            cv2.remap(self._slices, red, row + offset, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for offset in (0, NODES)
        )
        return np.asarray(cv2.blendLinear(below, above, 1 - share, share))

    def _position(self, channel: NDArray[Any]) -> Pixels:
        """Along a side of the cube, in nodes."""
        return np.asarray(np.log(1 + np.minimum(np.fmax(channel, 0), self._top) / self._toe) / self._step)
