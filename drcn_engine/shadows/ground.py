"""How the surfaces that may take a shadow move from frame to frame.

The engine's own motion is that of what lies behind the hole, and a moving shadow drags dense flow along with it. Two
planes fitted to corners, the scenery's and the floor's, do not follow the shadow, and serve to compare brightness.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Mask
from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.proxies import Proxies, Proxy, blurred, grown, luma

Matrix = NDArray[np.float64]  # (3, 3), on x, y, 1

CORNERS = 450  # about, at most
WINDOW = 13
CONTRAST = 160  # 8-bit codes for an e-fold of local contrast
ROUND_TRIP_PX = 0.5
INLIER_PX = 0.7
FEWEST_CORNERS = 12
FLOOR_ABOVE_FEET = 0.1  # of the object's size: corners below this are asked about the floor
FLOOR_GAIN = 1.3  # times as many of them must fit it as fit the scenery
FLOOR_WIDTH = 1.5  # and be spread this wide, in the object's size, or they may be the shadow's own
CUT = 0.25  # the median difference, in e-folds, between frames that are not of one take
SAMPLE_STEP = 4


@dataclass(frozen=True)
class Move:
    """From one frame's pixels to another's."""

    scenery: Matrix = field(default_factory=partial(np.eye, 3))
    floor: Matrix = field(default_factory=partial(np.eye, 3))
    floor_row: float | None = None  # where the floor starts on the first frame; None if the scenery is all

    def of_points(self, points: NDArray[np.floating]) -> Floats:
        """(N, 2) as x, y."""
        scenery, floor = (cv2.perspectiveTransform(points[None], plane)[0] for plane in (self.scenery, self.floor))
        return np.asarray(
            scenery if self.floor_row is None else np.where(points[:, 1:] < self.floor_row, scenery, floor), np.float32
        )

    def pulled(self, image: NDArray[np.generic]) -> Floats:
        """An image of the second frame on the first one's pixels. What lies off it is 0."""
        source, (height, width) = image.astype(np.float32, copy=False), image.shape[:2]
        row = height if self.floor_row is None else min(max(round(self.floor_row), 0), height)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        parts = [
            cv2.warpPerspective(
                source, plane @ np.array([[1, 0, 0], [0, 1, top], [0, 0, 1]]), (width, end - top), flags=flags
            )
            for plane, top, end in ((self.scenery, 0, row), (self.floor, row, height))
            if end > top
        ]
        return np.concatenate(parts)


def _texture(proxy: Proxy) -> NDArray[np.uint8]:
    """The picture less its shading."""
    grey = luma(proxy.light)
    around = blurred(grey, 3) / (blurred(proxy.seen, 3) + 1e-6)
    return np.asarray((128 + CONTRAST * (grey - around) * proxy.seen).clip(0, 255), np.uint8)


def _corners(first: Proxy, second: Proxy) -> tuple[Floats, Floats]:
    """Where they are on each frame, (N, 2) as x, y."""
    textures = _texture(first), _texture(second)
    clear = ~grown(~(first.seen & second.seen), WINDOW // 2)
    starts = cv2.goodFeaturesToTrack(textures[0], 0, 0.002, np.sqrt(clear.size / CORNERS), mask=clear.view(np.uint8))
    if starts is None:
        return np.zeros((0, 2), np.float32), np.zeros((0, 2), np.float32)
    ends = cv2.calcOpticalFlowPyrLK(*textures, starts, starts.copy(), winSize=(WINDOW, WINDOW))[0]
    back = cv2.calcOpticalFlowPyrLK(*textures[::-1], ends, ends.copy(), winSize=(WINDOW, WINDOW))[0]
    good = np.abs(back - starts).max((1, 2)) < ROUND_TRIP_PX
    return np.asarray(starts[good, 0], np.float32), np.asarray(ends[good, 0], np.float32)


def _plane(starts: Floats, ends: Floats, asked: Mask) -> tuple[Matrix, Mask]:
    """The plane of most of the corners asked, and which of all the corners lie on it."""
    enough = np.count_nonzero(asked) >= FEWEST_CORNERS
    plane = cv2.findHomography(starts[asked], ends[asked], cv2.USAC_MAGSAC, INLIER_PX)[0] if enough else None
    if plane is None:
        return np.eye(3), np.zeros_like(asked)
    return np.asarray(plane, np.float64), np.hypot(
        *(cv2.perspectiveTransform(starts[None], plane)[0] - ends).T
    ) < INLIER_PX


def _fitted(first: Proxy, second: Proxy, size: float) -> Move:
    starts, ends = _corners(first, second)
    scenery, on_scenery = _plane(starts, ends, np.ones(len(starts), bool))
    _, top, _, height = cv2.boundingRect(first.cover)
    low = starts[:, 1] > top + height - FLOOR_ABOVE_FEET * size
    floor, on_floor = _plane(starts, ends, low)
    bearing = starts[on_floor & low, 0]
    if len(bearing) < max(FEWEST_CORNERS, low.sum() / 2, FLOOR_GAIN * np.count_nonzero(on_scenery & low)):
        return Move(scenery, scenery)
    if np.ptp(bearing) < min(FLOOR_WIDTH * size, first.seen.shape[1] / 2):
        return Move(scenery, scenery)
    order = starts[:, 1].argsort(kind="stable")
    lead = np.cumsum(on_scenery[order].astype(int) - on_floor[order])
    return Move(scenery, floor, float(starts[order, 1][lead == lead.max()].mean()))


def aligned(frame: Proxy, light: Floats, seen: Mask, move: Move) -> tuple[Floats, Mask]:
    """Another frame's light and what it shows, laid over this frame and given its exposure."""
    light, seen = move.pulled(light), move.pulled(seen) > 0.999
    few = np.s_[::SAMPLE_STEP, ::SAMPLE_STEP]
    both = seen[few] & frame.seen[few]
    if both.any():
        exposure = np.median((frame.light[few] - light[few])[both], 0)
        light += np.tile(exposure, (light.shape[1], 1))  # NumPy is slow to broadcast three values
    return light, seen


def step_after(proxies: Proxies, index: int) -> Move | None:
    """From this frame's pixels to the next one's. None at a cut, and at the end of the shot."""
    if index + 1 == len(proxies):
        return None
    first, second = proxies[index], proxies[index + 1]
    move = _fitted(first, second, proxies.grid.object_size)
    light, seen = aligned(first, second.light, second.seen, move)
    apart = np.abs(luma(light - first.light))[seen & first.seen][:: SAMPLE_STEP**2]
    return move if apart.size and np.median(apart) < CUT else None


class Ground:
    def __init__(self, steps: Sequence[Move | None]) -> None:
        """From each frame's `step_after`."""
        self._steps = [step or Move() for step in steps]
        ends = [index + 1 for index, step in enumerate(steps) if step is None]
        self.takes = [range(*span) for span in itertools.pairwise([0, *ends])]

    def take_of(self, index: int) -> range:
        return next(take for take in self.takes if index in take)

    def reachable(self, index: int, offsets: Sequence[int]) -> list[int]:
        """The other frames at these offsets, with the ends of the take for those beyond it."""
        take = self.take_of(index)
        return sorted({min(max(index + offset, take[0]), take[-1]) for offset in offsets} - {index})

    def between(self, start: int, end: int) -> Move:
        """Two frames of one take."""
        steps, planes = self._steps[min(start, end) : max(start, end)], np.stack([np.eye(3)] * 2)
        for step in steps:
            planes = np.stack([step.scenery, step.floor]) @ planes
        rows = [step.floor_row for step in steps if step.floor_row is not None]
        scenery, floor = planes if start <= end else np.linalg.pinv(planes)
        return Move(scenery, floor, float(np.median(rows)) if rows else None)
