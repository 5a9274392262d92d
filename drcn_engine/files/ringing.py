"""Taking a video codec's noise out of a matte.

Ringing round a hard edge reaches 0.25 in H.264 at its default quality, so no one threshold both clears it and keeps a
soft edge. But ringing is speckled and faint, where a matte is either broad or somewhere bright.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

FAINT = 0.03  # the least that counts, where it is broad
BROAD_PX = 5
NARROW = 0.2  # the least that counts elsewhere, and only if it is joined to something bright
BRIGHT = 0.5


def without_ringing(matte: NDArray[np.float32]) -> NDArray[np.float32]:
    """(H, W) in 0..1, with the noise on black made 0 and that on white 1."""
    cleared = (matte > BRIGHT).astype(np.float32)
    x, y, width, height = cv2.boundingRect(((matte > FAINT) & (matte < 1 - FAINT)).view(np.uint8))
    if width:
        box = np.s_[max(y - BROAD_PX, 0) : y + height + BROAD_PX, max(x - BROAD_PX, 0) : x + width + BROAD_PX]
        values = matte[box]
        cleared[box] = np.where(_is_real(1 - values), values * _is_real(values), 1)
    return cleared


def _is_real(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    broad = cv2.morphologyEx((values > FAINT).view(np.uint8), cv2.MORPH_OPEN, np.ones((BROAD_PX, BROAD_PX), np.uint8))
    count, found = cv2.connectedComponents((values > NARROW).view(np.uint8))
    labels, is_bright = np.asarray(found, np.int32), np.zeros(count, bool)
    is_bright[labels[values > BRIGHT]] = True
    return np.asarray(broad.view(bool) | is_bright.take(labels))
