"""Motion between small grey pictures."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Flow = NDArray[np.float32]  # (h, w, 2): (x, y) in cells of its own grid


def flow_between(grey: NDArray[Any], other: NDArray[Any], shift: ArrayLike = (0, 0)) -> Flow:
    """Where each pixel of `grey` is in `other`. The search starts from an (x, y) `shift`."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(1)
    return np.asarray(matcher.calc(grey, other, np.full((*grey.shape, 2), shift, np.float32)), np.float32)


def pulled(grid: NDArray[Any], flow: Flow) -> NDArray[Any]:
    """What `grid` holds where the flow leads."""
    rows, columns = np.indices(flow.shape[:2], np.float32)
    return cv2.remap(grid, flow + np.dstack([columns, rows]), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
