"""Small pictures of the object's surroundings, in which a shadow is an offset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Encoding, Footage, Mask, Pixels
from drcn_engine.screening.sampling import Floats, Tone, hidden
from drcn_engine.storage.spill import Arrays, Spill

SIDE = 420  # a proxy's longer side
LONGEST_SIDE = 960  # for a small object that travels far
SHORTEST_SIDE = 16
OBJECT_SIDE = 56  # the least that the object should measure on it
REACH = 2.5  # how far a shadow is sought, in the object's sizes
BLACK = 0.05  # of the tone's toe: noise below it would pass for light
DISPLAY_BLACK = 0.02
# E-folds of light in one unit of a log plate (between Cineon's 7.9 and ACEScct's 12), and in one of a display's.
E_FOLDS: dict[Encoding, float] = {"linear": 1.0, "log": 9.0, "display": 2.2}


def disc(radius: float) -> NDArray[np.uint8]:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2), np.uint8)


def grown(mask: Mask, radius: float) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), disc(radius)) > 0)


def blurred(image: NDArray[np.generic], sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma), np.float32)


def luma(image: NDArray[Any]) -> Floats:
    return np.asarray(image @ np.full(3, 1 / 3, np.float32))


def brightened(pixels: Pixels, depth: Floats, encoding: Encoding) -> Pixels:
    """(H, W, 3) pixels with that many e-folds more light, in their own type."""
    change, limit = depth / np.float32(E_FOLDS[encoding]), np.finfo(pixels.dtype).max
    with np.errstate(over="ignore", invalid="ignore"):
        lit = pixels + change if encoding == "log" else pixels * np.exp(change)
    return np.asarray(lit.clip(-limit, limit), pixels.dtype)


@dataclass(frozen=True)
class Grid:
    """Where the proxies lie on the frame."""

    top: int
    left: int
    height: int  # in proxy pixels
    width: int
    step: int  # plate pixels in one of them
    object_size: float  # proxy pixels: twice the root of the hole's usual area, which is about a figure's height

    @classmethod
    def around(cls, footage: Footage, filled: Sequence[int]) -> Self | None:
        """None where there is no object, or too little of the picture to compare."""
        holes = (footage.masks(number).hole.view(np.uint8) for number in filled)
        boxes = np.array([(*cv2.boundingRect(hole), np.count_nonzero(hole)) for hole in holes if hole.any()])
        if not boxes.size:
            return None
        size = 2 * math.sqrt(np.median(boxes[:, 4]))
        left, top = (boxes[:, :2].min(0) - REACH * size).clip(0).astype(int).tolist()
        right, bottom = np.minimum((boxes[:, :2] + boxes[:, 2:4]).max(0) + REACH * size, footage.size[::-1]).astype(int)
        longest = int(max(right - left, bottom - top))
        step = max(min(round(longest / SIDE), int(size / OBJECT_SIDE)), math.ceil(longest / LONGEST_SIDE))
        height, width = int(bottom - top) // step, int(right - left) // step
        return cls(top, left, height, width, step, size / step) if min(height, width) >= SHORTEST_SIDE else None

    def shrunk(self, image: NDArray[Any]) -> NDArray[Any]:
        """Pixels as floats, or a mask as its share out of 255."""
        part = image[self.top :, self.left :][: self.height * self.step, : self.width * self.step]
        part = part * np.uint8(255) if part.dtype == bool else part.astype(np.float32)
        return cv2.resize(part, (self.width, self.height), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Proxy:
    light: Floats  # (h, w, 3): the logarithm of the light; 0 where not seen
    seen: Mask  # (h, w): clear of the hole and the holdout
    cover: NDArray[np.uint8]  # (h, w): the hole's share of each pixel, out of 255

    @property
    def hole(self) -> Mask:
        return self.cover > 0


class Proxies:
    """By index in the shot. They wait in temporary files, so memory does not grow with its length."""

    def __init__(self, footage: Footage, grid: Grid, spill: Spill) -> None:
        self.footage, self.grid, self.spill = footage, grid, spill
        toe = Tone.of(footage).toe
        self._black = DISPLAY_BLACK if toe is None else BLACK * toe

    def __len__(self) -> int:
        return len(self.footage.numbers)

    def __getitem__(self, index: int) -> Proxy:
        return Proxy(*self.spill.get(("proxy", index), lambda: self._make(self.footage.numbers[index])))

    def _make(self, number: int) -> Arrays:
        masks, encoding = self.footage.masks(number), self.footage.encoding
        values = self.grid.shrunk(self.footage.plate(number))
        with np.errstate(over="ignore", invalid="ignore"):
            light = E_FOLDS[encoding] * (values if encoding == "log" else np.log(np.maximum(values, 0) + self._black))
            seen = ~grown(self.grid.shrunk(hidden(masks)) > 0, 1) & np.isfinite(luma(light))
        light[~seen] = 0
        return [light, seen, self.grid.shrunk(masks.hole)]
