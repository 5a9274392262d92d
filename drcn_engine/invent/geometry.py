"""Points and homographies. A pixel's centre has whole coordinates."""

import cv2
import numpy as np

from drcn_engine.invent.filters import Box, Image, Mask

Points = Image  # (N, 2) float32, as x and y
Homographies = Image  # (C, 3, 3), from a place in the hole to its source


def points_of(mask: Mask, step: int = 1) -> Points:
    return (np.argwhere(mask[::step, ::step])[:, ::-1] * step).astype(np.float32)


def squared_distances(first: Points, second: Points) -> Image:
    """(N, M)."""
    return (first[:, :1] - second[:, 0]) ** 2 + (first[:, 1:] - second[:, 1]) ** 2


def influence(ring: Points, inside: Points, near: float, falloff: float) -> Image:
    """(M, N), columns summing to 1: how much each point of the ring says about each point inside."""
    weight = (1 + squared_distances(ring, inside) / np.float32(near**2)) ** np.float32(-falloff)
    return weight / weight.sum(0)


def shift(x: float, y: float) -> Image:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(source: tuple[int, ...], target: tuple[int, ...]) -> Image:
    """From the pixels of a picture to those of its resized copy. Sizes are (height, width)."""
    return shift(-0.5, -0.5) @ np.diag([target[1] / source[1], target[0] / source[0], 1]) @ shift(0.5, 0.5)


def project(homographies: Homographies, points: Points) -> tuple[Image, Image]:
    """(C, N) x and y."""
    rows = homographies.astype(np.float32).transpose(1, 0, 2).reshape(-1, 3)
    x, y, w = (rows @ np.vstack([points.T, np.ones(len(points), np.float32)])).reshape(3, -1, len(points))
    np.maximum(w, 1e-3, out=w)
    return x / w, y / w


def sample(image: Image, homographies: Homographies, points: Points) -> Image:
    """(C, N) values of an (H, W) image, NaN outside it."""
    x, y = project(homographies, points)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_CONSTANT, borderValue=(np.nan,))


def warp(image: Image, homography: Image, box: Box, kind: int = cv2.INTER_LINEAR) -> Image:
    """What the image shows where a homography takes the pixels of a box."""
    rows, columns = box
    matrix, size = homography @ shift(columns.start, rows.start), (columns.stop - columns.start, rows.stop - rows.start)
    return cv2.warpPerspective(image, matrix, size, flags=kind | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE)
