"""How the ground near the object moves from frame to frame.

The engine's own motion is that of what lies behind the hole, and a moving shadow drags dense flow along with it. A
plane fitted to the corners around the object does not follow the shadow, and is good enough to compare brightness.
"""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Mask
from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.proxies import Proxies, Proxy, blurred, grown, luma

Matrix = NDArray[np.float64]  # (3, 3), on x, y, 1

CORNERS = 300
WINDOW = 13
CONTRAST = 160  # 8-bit codes for an e-fold of local contrast
ROUND_TRIP_PX = 0.5
INLIER_PX = 0.7
FEWEST_CORNERS = 12
CUT = 0.25  # the median difference, in e-folds, between frames that are not of one take
SAMPLE_STEP = 4


def _texture(proxy: Proxy) -> NDArray[np.uint8]:
    """The picture less its shading."""
    grey = luma(proxy.light)
    around = blurred(grey, 3) / (blurred(proxy.seen, 3) + 1e-6)
    return np.asarray((128 + CONTRAST * (grey - around) * proxy.seen).clip(0, 255), np.uint8)


def _fitted(first: Proxy, second: Proxy) -> Matrix:
    textures = _texture(first), _texture(second)
    clear = ~grown(~(first.seen & second.seen), WINDOW // 2)
    spacing = np.sqrt(clear.size / CORNERS) * 0.8
    starts = cv2.goodFeaturesToTrack(textures[0], CORNERS, 0.002, spacing, mask=clear.view(np.uint8))
    if starts is None:
        return np.eye(3)
    ends = cv2.calcOpticalFlowPyrLK(*textures, starts, None, winSize=(WINDOW, WINDOW))[0]
    back = cv2.calcOpticalFlowPyrLK(*textures[::-1], ends, None, winSize=(WINDOW, WINDOW))[0]
    good = np.abs(back - starts).max((1, 2)) < ROUND_TRIP_PX
    if good.sum() < FEWEST_CORNERS:
        return np.eye(3)
    plane = cv2.findHomography(starts[good], ends[good], cv2.USAC_MAGSAC, INLIER_PX)[0]
    return np.eye(3) if plane is None else np.asarray(plane, np.float64)


def warped(image: NDArray[np.generic], plane: Matrix) -> Floats:
    """`plane` leads from the result's pixels to the image's. What lies off it is 0."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(image.astype(np.float32, copy=False), plane, image.shape[1::-1], flags=flags))


def aligned(frame: Proxy, light: Floats, seen: Mask, plane: Matrix) -> tuple[Floats, Mask]:
    """Another frame's light and what it shows, laid over this frame and given its exposure."""
    light, seen = warped(light, plane), warped(seen, plane) > 0.999
    few = np.s_[::SAMPLE_STEP, ::SAMPLE_STEP]
    both = seen[few] & frame.seen[few]
    if both.any():
        light = cv2.add(light, (*np.median((frame.light[few] - light[few])[both], 0).tolist(), 0))
    return light, seen


def step_after(proxies: Proxies, index: int) -> Matrix | None:
    """From this frame's pixels to the next one's. None at a cut, and at the end of the shot."""
    if index + 1 == len(proxies):
        return None
    first, second = proxies[index], proxies[index + 1]
    plane = _fitted(first, second)
    light, seen = aligned(first, second.light, second.seen, plane)
    apart = np.abs(luma(light - first.light))[seen & first.seen][:: SAMPLE_STEP**2]
    return plane if apart.size and np.median(apart) < CUT else None


class Ground:
    def __init__(self, steps: Sequence[Matrix | None]) -> None:
        """From each frame's `step_after`."""
        self._steps = [np.eye(3) if step is None else step for step in steps]
        ends = [index + 1 for index, step in enumerate(steps) if step is None]
        self.takes = [range(*span) for span in itertools.pairwise([0, *ends])]

    def take_of(self, index: int) -> range:
        return next(take for take in self.takes if index in take)

    def reachable(self, index: int, offsets: Sequence[int]) -> list[int]:
        """The other frames at these offsets, with the ends of the take for those beyond it."""
        take = self.take_of(index)
        return sorted({min(max(index + offset, take[0]), take[-1]) for offset in offsets} - {index})

    def between(self, start: int, end: int) -> Matrix:
        """From one frame's pixels to those of another in its take."""
        plane = np.eye(3)
        for step in self._steps[min(start, end) : max(start, end)]:
            plane = step @ plane
        return plane if start <= end else np.linalg.pinv(plane)
