"""A shot's three grids, and boxes on them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from drcn_engine.footage import Mask

Size = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    """The plate's pixels; a proxy's, `factor` times coarser; and cells of 2x2 of those, with one vector each."""

    size: Size
    factor: int

    @classmethod
    def of(cls, size: Size, proxy_side: int) -> Self:
        """A proxy may be a quarter longer than `proxy_side`."""
        return cls(size, max(1, int(max(size) / proxy_side + 0.75)))

    @property
    def cell(self) -> int:
        """In the plate's pixels."""
        return 2 * self.factor

    @property
    def cells(self) -> Size:
        return -(-self.size[0] // self.cell), -(-self.size[1] // self.cell)

    def cells_of(self, mask: Mask) -> Mask:
        """The cells that hold any of a mask of the plate's size."""
        whole = np.pad(mask, [(0, -length % self.cell) for length in self.size])
        rows = whole.reshape(self.cells[0], self.cell, -1).any(1)
        return np.asarray(rows.reshape(*self.cells, self.cell).any(2))


@dataclass(frozen=True)
class Box:
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def area(self) -> int:
        return self.height * self.width

    def cut(self, image: NDArray[Any]) -> NDArray[Any]:
        return image[self.slices]

    def scaled(self, by: int) -> "Box":
        return Box(self.top * by, self.left * by, self.height * by, self.width * by)


def boxes_of(image: NDArray[Any], corners: NDArray[np.int64], size: Size) -> NDArray[Any]:
    """(P, h, w, ...): the boxes of one size whose (2, P) corners are top and left."""
    places = (image.shape[0] - size[0] + 1, image.shape[1] - size[1] + 1)
    boxes = as_strided(image, (*places, *size, *image.shape[2:]), image.strides[:2] + image.strides, writeable=False)
    return np.asarray(boxes[corners[0], corners[1]])
