"""What may be shadow on one frame: patches of darkness that has no colour and no texture of its own."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Mask
from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.darkness import Darkness
from drcn_engine.shadows.proxies import blurred, disc, grown, luma

DARK = 0.2  # e-folds
TINT, TINT_NOISE = 0.3, 0.06  # how far a channel may be from the others: a share of the depth, and e-folds
SKYLIGHT = 0.25  # of its depth, a shadow takes less blue. Blue is often near black, and counts for little
EVEN = 0.15  # of the depth: ripples below it are not misalignment
ROUGH = 0.12  # of a patch's depth. A shadow keeps the surface's texture, and a dark thing has its own
RESAMPLING = 0.04  # e-folds: the ripples that warping leaves on fine texture
SMALLEST = 0.03  # of the object's size
PENUMBRA, PENUMBRA_PX = 0.02, 3.0  # the widest that a hard shadow has: of the object's size, and proxy pixels more
AROUND_PX = 7
SMOOTHING_PX = 1.5
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Patches:
    labels: NDArray[np.uint16]  # (h, w); 0 is none
    sharp: Mask  # by label: it has the edge of a hard shadow
    calm: Floats  # by label: the share of what lies around it that is as other frames show it
    depth: Floats  # (h, w, 3) in e-folds, smoothed over all that has no colour of its own
    known: Mask  # (h, w): other frames agree on it
    hole: Mask  # (h, w)

    @classmethod
    def of(cls, darkness: Darkness, hole: Mask, size: float) -> Self:
        grey, eased = luma(darkness.depth), cv2.medianBlur(darkness.depth, 3)
        level = luma(eased)
        red, green, blue = cv2.split(eased)
        tint = np.maximum(np.abs(red - green), np.abs((red + green) / 2 - blue - SKYLIGHT * level) / 3)
        plain = darkness.known & (tint < TINT * np.abs(level) + TINT_NOISE)
        bumps = np.abs(grey - level) - RESAMPLING
        even = (level > DARK) & (cv2.blur(bumps, (5, 5)) < EVEN * level) & (cv2.medianBlur(grey, 5) > DARK)
        dark = cv2.medianBlur((plain & ((darkness.least > DARK) | even)).view(np.uint8), 3)
        count, labels = cv2.connectedComponents(dark)

        def summed(values: Floats | None, where: Mask) -> NDArray[np.float64]:
            return np.bincount(labels[where], None if values is None else values[where], count).astype(np.float64)

        dark, core = labels > 0, ~grown(labels == 0, 1)
        areas, depths = summed(None, dark), summed(level, dark)
        kept = (areas >= (SMALLEST * size) ** 2) & (summed(bumps, core) <= ROUGH * summed(level, core))
        rim = dark & ~core & ~grown(~darkness.known, 2)
        slopes = cv2.dilate(cv2.magnitude(*(cv2.Sobel(level, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1))), _SQUARE)
        typical = summed(level**2, dark) / (depths + 1e-6)  # leans to the patch's darkest part
        steep = slopes * (PENUMBRA * size + PENUMBRA_PX) > typical[labels]
        sharp = 2 * summed(None, rim & steep) >= summed(None, rim)
        weight = blurred(plain, SMOOTHING_PX)[..., None] + 1e-3
        smooth = blurred(darkness.depth * plain[..., None], SMOOTHING_PX) / weight
        nearest = cv2.dilate(labels.astype(np.uint16), disc(AROUND_PX))
        around = ~grown(dark | hole, 2)
        agrees = plain & (np.abs(level) < DARK) & (bumps < DARK / 2)
        calm = np.bincount(nearest[around], agrees[around], count) / (np.bincount(nearest[around], None, count) + 1)
        renumbered = (np.cumsum(kept) * kept).astype(np.uint16)[labels]
        return cls(
            renumbered,
            np.append(False, sharp[kept]),
            np.append(0, calm[kept]).astype(np.float32),
            smooth,
            darkness.known,
            hole,
        )
