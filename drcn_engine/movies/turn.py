"""The rotation or mirroring that a player applies, as phones record it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Turn(NamedTuple):
    """From the stored picture to the displayed one: first transposed, then mirrored."""

    transposed: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def of(cls, matrix: Sequence[int] | None) -> Self:
        """A display matrix shows the stored pixel (x, y) at (ax + cy, bx + dy)."""
        a, b, _, c, d, *_ = matrix or (1, 0, 0, 0, 1)
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        return size[::-1] if self.transposed else size

    def displayed(self, plane: NDArray[Any]) -> NDArray[Any]:
        plane = plane.T if self.transposed else plane
        return plane[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]

    def stored_index(self, index: NDArray[np.intp], stored_size: tuple[int, int]) -> NDArray[np.intp]:
        """Where pixels of the flattened displayed picture lie in the flattened stored one."""
        height, width = self.size(stored_size)
        rows, columns = np.divmod(index, width)
        rows = height - 1 - rows if self.flip_rows else rows
        columns = width - 1 - columns if self.flip_columns else columns
        return np.asarray(columns * height + rows if self.transposed else rows * width + columns)
