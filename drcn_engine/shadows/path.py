"""Where the object goes, in the frame and over the ground."""

import itertools
import math
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.screening.sampling import evenly
from drcn_engine.shadows.ground import Ground
from drcn_engine.shadows.proxies import Proxies

Image = TypeVar("Image", bound=NDArray[Any])

TRAVEL = 1.2  # in the object's size: by then it has left behind all that does not follow it
LEAST_TRAVEL = 0.4  # with less, nothing can be said to follow it
LONGEST_WAIT = 40  # frames either way
STRIDE = range(-6, 7)  # frames over which a figure's changes of pose even out
POSE = 1.1  # a change of size that a change of pose may make
WITNESSES = 9


class Path:
    """Through the frames of one take that have a hole."""

    def __init__(self, proxies: Proxies, ground: Ground, filled: list[int]) -> None:
        self._size = proxies.grid.object_size
        self.centres = {index: _centre(proxies[index].cover) for index in filled}
        areas = {index: float(proxies[index].cover.sum()) for index in filled}
        self._scales = {i: math.sqrt(np.median([areas[i + k] for k in STRIDE if i + k in areas])) for i in filled}
        self._travelled = {index: np.zeros(2) for index in filled[:1]}
        for last, index in itertools.pairwise(filled):
            left = ground.between(last, index).of_points(self.centres[last][None])[0]
            self._travelled[index] = self._travelled[last] + self.centres[index] - left

    def __contains__(self, index: int) -> bool:
        return index in self.centres

    def goes_far(self, start: int, end: int, sizes: float = LEAST_TRAVEL) -> bool:
        return bool(np.hypot(*(self._travelled[end] - self._travelled[start])) > sizes * self._size)

    def witnesses(self, index: int) -> list[int]:
        """A few of the frames around this one, over which the object goes far. None if it does not."""
        for reach in range(2, LONGEST_WAIT + 1):
            near = [other for other in range(index - reach, index + reach + 1) if other in self]
            if self.goes_far(near[0], near[-1], TRAVEL):
                break
        return evenly(near, WITNESSES) if self.goes_far(near[0], near[-1]) else []

    def carried(self, image: Image, start: int, end: int) -> Image:
        """One frame's image, moved and scaled as the object has been by another."""
        growth = self._scales[end] / self._scales[start]
        growth /= min(max(growth, 1 / POSE), POSE)
        move = np.column_stack([growth * np.eye(2), self.centres[end] - growth * self.centres[start]])
        return cv2.warpAffine(image, move, image.shape[1::-1], flags=cv2.INTER_NEAREST)  # type: ignore[return-value]


def _centre(cover: NDArray[np.uint8]) -> NDArray[np.float64]:
    """As x, y."""
    moments = cv2.moments(cover)
    return np.array([moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]])
