"""The Laplacian split and its inverse."""

import itertools
from collections.abc import Sequence

from torch import Tensor

from drcn_engine.imaging import double, reduce, size_of


def gaussians(image: Tensor, depth: int) -> list[Tensor]:
    """The image and `depth` smaller levels. Its size must be a multiple of 2 ** depth."""
    levels = [image]
    for _ in range(depth):
        levels.append(reduce(levels[-1]))
    return levels


def bands_of(levels: Sequence[Tensor]) -> list[Tensor]:
    return [*(fine - double(coarse) for fine, coarse in itertools.pairwise(levels)), levels[-1]]


def split(image: Tensor, depth: int) -> list[Tensor]:
    """`depth` high bands, finest first, and then the low band."""
    return bands_of(gaussians(image, depth))


def collapse(bands: Sequence[Tensor]) -> Tensor:
    image = bands[-1]
    for band in reversed(bands[:-1]):
        image = band + double(image, size_of(band))
    return image
