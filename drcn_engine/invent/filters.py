"""Masked filters. Images are (H, W) or (H, W, C) float32, and masks (H, W) bool."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

TINY = 1e-12


def times(image: Image, weight: Image) -> Image:
    """Every channel of an image by an (H, W) weight. NumPy is slow to broadcast along so short an axis."""
    weight = weight.astype(np.float32, copy=False)
    return image * (weight if image.ndim == 2 else cv2.merge([weight] * image.shape[2]))


def mix(start: Image, end: Image, amount: Image) -> Image:
    return start + times(end - start, amount)


def channel_mean(image: Image) -> Image:
    return cv2.transform(image, np.full((1, image.shape[2]), 1 / image.shape[2]))


def blur(image: Image, sigma: float) -> Image:
    taps = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(image, (taps, taps), sigma)


def masked_blur(image: Image, weight: Image, sigma: float) -> Image:
    return times(blur(times(image, weight), sigma), 1 / (blur(weight.astype(np.float32), sigma) + TINY))


def resize(image: Image, size: tuple[int, ...]) -> Image:
    """To (height, width): by area when that is smaller, else linearly."""
    kind = cv2.INTER_AREA if size[0] * size[1] < image.shape[0] * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image.astype(np.float32, copy=False), (size[1], size[0]), interpolation=kind)


def grow(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(np.bool_)


def distance_to(mask: Mask) -> Image:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def bounds(mask: Mask) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[top : top + height, left : left + width]


def widen(box: Box, margin: int, size: tuple[int, ...]) -> Box:
    rows, columns = (slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in zip(box, size, strict=False))
    return rows, columns


def within(inner: Box, outer: Box) -> Box:
    """Where `inner` lies in a crop to `outer`."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return rows, columns


def push_pull(values: Image, weight: Image) -> Image:
    """Keep finite values where their weight is 1, and interpolate smoothly where it is 0."""
    weight = weight.astype(np.float32, copy=False)
    if max(weight.shape) == 1 or weight.min() > 0.999:
        return values
    coverage = cv2.pyrDown(weight)
    kept = times(values, weight)
    coarse = push_pull(times(cv2.pyrDown(kept), 1 / (coverage + TINY)), np.minimum(2 * coverage, 1))
    return kept + times(cv2.pyrUp(coarse, dstsize=weight.shape[::-1]), 1 - weight)
