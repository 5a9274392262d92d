"""An object's shape on one frame, held as a small grid of logits over a window of the frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.header import Window
from drcn_engine.footage import Mask

Logits = NDArray[np.float32]  # (h, w), above 0 on the object
SURE = 10.0  # the logit of what is certain
SPECK = 0.01  # of a shape's area: smaller islands do not steer the crop


def regridded(
    grid: NDArray[Any], source: Window, target: Window, size: tuple[int, int], outside: float
) -> NDArray[Any]:
    """A grid that is stretched over `source`, sampled on one of (h, w) `size` over `target`."""
    pitch = np.divide(source.shape, grid.shape[:2])[::-1]
    scale = np.divide(target.shape, size)[::-1] / pitch
    shift = np.subtract(target[:2], source[:2]) / pitch + (scale - 1) / 2
    matrix = np.column_stack([np.diag(scale), shift])
    # The edge cells are repeated up to the window's edge, or an object that leaves the frame would stop short of it.
    sampled = cv2.warpAffine(
        grid, matrix, size[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    for axis, (count, length) in enumerate(zip(size, grid.shape, strict=False)):
        places = np.arange(count) * scale[1 - axis] + shift[1 - axis]
        sampled.swapaxes(0, axis)[(places < -0.5) | (places > length - 0.5)] = outside
    return sampled


def centre_of(window: Window) -> NDArray[np.float64]:
    """(x, y)."""
    return np.array([window.x + window.width / 2, window.y + window.height / 2])


def window_at(centre: NDArray[Any], sides: NDArray[Any], frame: Window) -> Window:
    """A window of (width, height) `sides` that lies inside the frame, as near to `centre` as it can."""
    sides = np.clip(np.round(sides), 1, frame[2:])
    corner = np.clip(np.round(centre - sides / 2), frame[:2], np.add(frame[:2], frame[2:]) - sides)
    return Window(*map(int, (*corner, *sides)))


@dataclass(frozen=True)
class Shape:
    window: Window
    logits: Logits

    @classmethod
    def of_mask(cls, mask: Mask, window: Window, cells: int) -> Self:
        """`mask` has the window's size. Thin parts of it survive."""
        cover = cv2.resize(mask.astype(np.float32), (cells, cells), interpolation=cv2.INTER_AREA)
        return cls(window, np.interp(cover, [0, 0.2, 1], [-SURE, 0, SURE]).astype(np.float32))

    @cached_property
    def mask(self) -> Mask:
        return self.logits > 0

    @property
    def pitch(self) -> NDArray[np.float64]:
        """A cell's (width, height) in pixels."""
        return np.divide(self.window.shape, self.logits.shape)[::-1]

    @property
    def area(self) -> float:
        """In pixels."""
        return float(np.count_nonzero(self.mask) * self.pitch.prod())

    @cached_property
    def bounds(self) -> Window:
        """Of a shape that is not empty."""
        _, labels, stats, _ = cv2.connectedComponentsWithStats(self.mask.view(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        large = areas >= SPECK * areas[1:].max()
        cells = np.reshape(cv2.boundingRect((large[labels] & self.mask).view(np.uint8)), (2, 2)) * self.pitch
        return Window(*map(int, (*np.round(cells[0] + self.window[:2]), *np.ceil(cells[1]))))

    def over(self, window: Window, size: tuple[int, int] | None = None) -> "Shape":
        """The same shape on another window's grid."""
        rows, columns = size or self.logits.shape
        return Shape(window, regridded(self.logits, self.window, window, (rows, columns), -SURE))

    def holds(self, x: float, y: float) -> bool:
        return bool(self.over(Window(int(x), int(y), 1, 1), (1, 1)).mask.item())

    def shared(self, other: "Shape") -> float:
        """The area that both cover."""
        fine, coarse = sorted((self, other), key=lambda shape: shape.pitch.prod())
        return Shape(fine.window, np.minimum(fine.logits, fine._aligned(coarse))).area

    def overlap(self, other: "Shape") -> float:
        """Intersection over union."""
        shared = self.shared(other)
        return shared / max(self.area + other.area - shared, 1)

    def plus(self, other: "Shape") -> "Shape":
        wide = self.over(self.window.union(other.bounds))
        return Shape(wide.window, np.maximum(wide.logits, wide._aligned(other)))

    def minus(self, other: "Shape") -> "Shape":
        """Two outlines of one thing differ by slivers, which go too."""
        taken = cv2.dilate(self._aligned(other), np.ones((3, 3), np.uint8))
        return Shape(self.window, np.minimum(self.logits, -taken.astype(np.float32)))

    def _aligned(self, other: "Shape") -> Logits:
        rows, columns = self.logits.shape
        return other.over(self.window, (rows, columns)).logits
