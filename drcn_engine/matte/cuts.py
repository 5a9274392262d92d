"""Where tracking must stop.

The engine's own test sees the object masked out, and calls violent action a cut because that is safe for a fill. Here a
false cut would leave the rest of the take without a matte.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.matte.flow import flow_between, pulled

LIKENESS = 0.24  # the mean correlation of the patches. Few cuts reach 0.2, and even violent action seldom falls to 0.3
PATCHES = 8  # a side
FINE, BROAD = 1, 6  # blurs in pixels, between which lies the detail that is compared
STIFFNESS = 41  # pixels over which the flow is averaged: a free one can bend any picture into any other
FLAT = 1.0  # code values: less detail than this says nothing
LEAST_DETAILED = 0.1  # of the patches. A black or burnt-out frame has fewer, and is no cut


def is_cut(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> bool:
    """Whether two small (h, w, 3) pictures have little detail in common, even when aligned. Each patch has one vote."""
    first, second = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (before, after))
    rows, columns = (_between_bars(np.maximum(first.std(axis), second.std(axis))) for axis in (1, 0))
    first, second = first[rows, columns].copy(), second[rows, columns].copy()
    if min(first.shape) < STIFFNESS:
        return False
    flow = cv2.blur(cv2.medianBlur(flow_between(first, second), 5), (STIFFNESS, STIFFNESS))
    pair = np.dstack([first, pulled(second, np.asarray(flow, np.float32))]).astype(np.float32)
    a, b = cv2.split(cv2.GaussianBlur(pair, (0, 0), FINE) - cv2.GaussianBlur(pair, (0, 0), BROAD))
    aa, bb, ab = (cv2.resize(a_b, (PATCHES, PATCHES), interpolation=cv2.INTER_AREA) for a_b in (a * a, b * b, a * b))
    detailed = np.minimum(aa, bb) > FLAT**2
    return bool(detailed.mean() > LEAST_DETAILED and np.mean(ab[detailed] / np.sqrt(aa * bb)[detailed]) < LIKENESS)


def _between_bars(spread: NDArray[np.floating]) -> slice:
    """The rows or columns that are picture. The edge of a letterbox would match across any cut."""
    live = np.flatnonzero(spread > FLAT)
    return slice(live[0] + 1, live[-1]) if live.size else slice(0)
