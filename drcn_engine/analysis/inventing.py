"""Filling a keyframe's hole for good."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from drcn_engine.device import download, upload
from drcn_engine.fill.gathering import HoleValues
from drcn_engine.footage import Mask
from drcn_engine.invent import invent
from drcn_engine.scene.grid import Box
from drcn_engine.scene.pictures import Pictures
from drcn_engine.scene.sources import KeyFill

DOUBTFUL = 0.03  # the expected error, in working values, from which a pixel is no guide to its neighbours
WRONG = 0.06  # and from which it is not to be copied
DOUBT_REACH = 3  # cells
LEAST_CONTEXT, CONTEXT = 40, 2.5  # around what is missing: in cells, and in its own sizes


def _grown(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0)


def _surroundings(y: NDArray[np.intp], x: NDArray[np.intp], pictures: Pictures) -> Box:
    (height, width), size = pictures.grid.size, max(np.ptp(y), np.ptp(x))
    margin = int(max(LEAST_CONTEXT * pictures.grid.cell, CONTEXT * size))
    top, left = max(int(y.min()) - margin, 0), max(int(x.min()) - margin, 0)
    return Box(top, left, min(int(y.max()) + margin, height) - top, min(int(x.max()) + margin, width) - left)


def fill_keyframe(pictures: Pictures, index: int, values: HoleValues, *, quick: bool) -> KeyFill:
    """`values` has all that other frames and earlier keyframes reveal. The rest is invented from the whole of that."""
    if not values.unseen.any():
        return KeyFill(values.colour)
    grid, space, device = pictures.grid, pictures.space, pictures.device
    y, x = np.divmod(np.flatnonzero(pictures.hole(index)), grid.size[1])
    box = _surroundings(y[values.unseen], x[values.unseen], pictures)
    y, x = y - box.top, x - box.left
    inside = np.flatnonzero((y >= 0) & (y < box.height) & (x >= 0) & (x < box.width))
    y, x = y[inside], x[inside]

    pixels, visible = pictures.plate(index).part(box.cut)
    picture = np.empty(pixels.shape, np.float32)
    rows = max(1, pictures.batching.pixels // box.width)
    for strip in (np.s_[top : top + rows] for top in range(0, box.height, rows)):
        image = download(pictures.masked(pixels[strip], visible[strip]).movedim(0, -1))
        picture[strip], visible[strip] = image[..., :3], image[..., 3] > 0
    picture[y, x] = download(space.encode(upload(values.colour[inside], device)))

    hole, unseen, doubted, wrong = np.zeros((4, box.height, box.width), bool)
    hole[y, x], unseen[y, x] = True, values.unseen[inside]
    doubted[y, x], wrong[y, x] = values.error[inside] > DOUBTFUL, values.error[inside] > WRONG
    # What borders on it is at the end of the longest traces, and would give the invention a false lead.
    missing = _grown(unseen | (doubted & _grown(unseen, DOUBT_REACH * grid.cell)), grid.factor) & hole
    valid = ~_grown(~(visible | hole) | missing, grid.factor // 2) & ~wrong
    invented = torch.from_numpy(invent(picture, missing, valid, quick=quick).colour)
    colour = values.colour.copy()
    colour[inside[missing[y, x]]] = space.decode(invented).numpy()
    return KeyFill(colour)
