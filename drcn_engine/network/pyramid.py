"""The Laplacian split and its inverse."""

import itertools
from collections.abc import Sequence

from torch import Tensor

from drcn_engine.imaging import double, filtered, pad, pad_to, size_of


def _reduce(image: Tensor) -> Tensor:
    """The next Gaussian level of a (B, C, H, W) image, by the [1, 3, 3, 1] filter."""
    wide = pad(pad_to(image, 2), 1)
    rows = (wide[..., :-2:2, :] + wide[..., 3::2, :]).add_(wide[..., 1:-1:2, :] + wide[..., 2::2, :], alpha=3)
    return (rows[..., :-2:2] + rows[..., 3::2]).add_(rows[..., 1:-1:2] + rows[..., 2::2], alpha=3).mul_(1 / 64)


def gaussians(image: Tensor, depth: int) -> list[Tensor]:
    """The image and `depth` smaller levels. Its size must be a multiple of 2 ** depth."""
    levels = [image]
    for _ in range(depth):
        levels.append(filtered(levels[-1], _reduce))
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
