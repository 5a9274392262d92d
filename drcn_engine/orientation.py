"""The eight ways in which a picture may be stored, as TIFF numbers them."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

UPRIGHT = 1
_TURNS = {  # from stored to displayed: whether it is transposed, and then its rows and its columns reversed
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def is_sideways(orientation: int) -> bool:
    return _TURNS[orientation][0]


def upright(stored: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A view of an (H, W, ...) image as it is displayed. Writing to it changes the stored image."""
    sideways, rows_reversed, columns_reversed = _TURNS[orientation]
    turned = stored.swapaxes(0, 1) if sideways else stored
    return turned[:: -1 if rows_reversed else 1, :: -1 if columns_reversed else 1]


def orientation_of(matrix: Sequence[int]) -> int:
    """A movie's display matrix shows the stored pixel (x, y) at (ax + cy, bx + dy)."""
    a, b, _, c, d, *_ = matrix
    turn = (True, b < 0, c < 0) if abs(b) > abs(a) else (False, d < 0, a < 0)
    return next(orientation for orientation in _TURNS if _TURNS[orientation] == turn)
