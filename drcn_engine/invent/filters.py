"""Masked filters. Images are (H, W) or (H, W, C) float32, and masks (H, W) bool."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = Any  # an array. OpenCV's and NumPy's annotations do not agree closely enough to say more
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]

TINY = 1e-12


def like(image: Image, weight: Image) -> Image:
    """An (H, W) weight for every channel of an image. NumPy is slow to broadcast along so short an axis."""
    weight = weight.astype(np.float32, copy=False)
    return weight if image.ndim == 2 else cv2.merge([weight] * image.shape[2])


def times(image: Image, weight: Image) -> Image:
    return image * like(image, weight)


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


def masked_resize(image: Image, mask: Mask, size: tuple[int, ...]) -> Image:
    return times(resize(times(image, mask), size), 1 / (resize(mask, size) + TINY))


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


def push_pull(values: Image, weight: Image, relax: int = 0) -> Image:
    """Keep finite values where their weight is 1, and interpolate smoothly where it is 0.

    With a few steps to `relax` on each level it comes near a membrane, which meets those values without a step.
    """
    weight = weight.astype(np.float32, copy=False)
    if max(weight.shape) == 1 or weight.min() > 0.999:
        return values
    coverage, kept, free = cv2.pyrDown(weight), times(values, weight), like(values, 1 - weight)
    coarse = push_pull(times(cv2.pyrDown(kept), 1 / (coverage + TINY)), np.minimum(2 * coverage, 1), relax)
    guess = cv2.pyrUp(coarse, dstsize=weight.shape[::-1])
    for _ in range(relax):
        guess = cv2.blur(kept + guess * free, (3, 3))
    return kept + guess * free


def meet(image: Image, picture: Image, known: Mask) -> Image:
    """The picture where it is known. Elsewhere the image, moved smoothly by what it misses there."""
    return image + push_pull(picture - image, known, relax=4)


def slopes(image: Image) -> Image:
    """(2, ...): the steps to the next pixel to the right and below."""
    steps = np.zeros((2, *image.shape), np.float32)
    np.subtract(image[:, 1:], image[:, :-1], out=steps[0, :, :-1])
    np.subtract(image[1:], image[:-1], out=steps[1, :-1])
    return steps


def integrate(steps: Image, pull: float = 0) -> Image:
    """The (H, W, C) image of mean 0 whose `slopes` are nearest these. H and W are even.

    With a `pull` it is also drawn to 0, over distances of more than 1 / sqrt(pull).
    """
    divergence = steps[0] + steps[1]
    divergence[:, -1] -= steps[0, :, -1]
    divergence[-1] -= steps[1, -1]
    divergence[:, 1:] -= steps[0, :, :-1]
    divergence[1:] -= steps[1, :-1]
    down, across = (2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in divergence.shape[:2])
    response = (down[:, None] + across - pull).astype(np.float32)
    response[0, 0] = np.inf
    return cv2.merge([cv2.idct(cv2.dct(plane) / response) for plane in cv2.split(divergence)])
