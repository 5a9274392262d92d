"""A sharp picture at the plate's own resolution, in which each part of the hole comes from one warp."""

import cv2
import numpy as np

from drcn_engine.invent.filters import TINY, Box, Image, blur, bounds, masked_blur, mix, resize, times, widen, within
from drcn_engine.invent.geometry import points_of, project, shift, warp
from drcn_engine.invent.warps import CELL, Warps, edges_of, energy, pool, soften

# What each feature adds to a warp's merit.
ODDS = 0.3  # its log odds
APART = -3.0  # log distance of its edges from the blend's
UNEVEN = -2.0  # log ratio of their strength to the ring's, either way
SCALED = -2.0  # log ratio of areas, either way: an enlarged source is soft

SMOOTH = 1.5  # cells over which merit is averaged, so that a warp wins whole regions
FINE, COARSE = 0.8, 3.0  # pixels; a warp takes what is smoother from the blend, where warps agree and where they do not
LIGHT = 1e-3  # a smaller weight is not drawn


def best_warps(warps: Warps, odds: Image, blended: Image) -> Image:
    """The index of the warp to draw in each cell."""
    inside, floor, target = warps.inside, warps.floor, edges_of(blended[None])
    own, wanted, apart = (
        soften(pool(images), 1.5)[:, inside] + floor
        for images in (warps.energies, energy(target), energy(warps.edges - target))
    )
    cells = points_of(inside) * CELL + np.array([warps.box[1].start, warps.box[0].start], np.float32)
    here, right, below = (np.stack(project(warps.homographies, cells + step)) for step in np.eye(3, 2, -1, np.float32))
    area = np.hypot(*(right - here)) * np.hypot(*(below - here))
    merit = np.zeros((len(odds), *inside.shape), np.float32)
    merit[:, inside] = (
        ODDS * odds.clip(-20)
        + APART * np.log(apart / (own + wanted))
        + UNEVEN * abs(np.log(own / warps.around))
        + SCALED * abs(np.log(area + 1e-3))
    )
    merit = soften(merit, SMOOTH) / (blur(inside.astype(np.float32), SMOOTH) + TINY)
    return np.argmax(merit - 100 * (1 - soften(pool(warps.valids), 0.5)), 0)


def mosaic(
    warps: Warps, odds: Image, blended: Image, agreement: Image, guide: Image, to_small: Image, box: Box
) -> Image:
    """A box of the (H, W, 3) `guide`, redrawn from the best warp in each cell, and lit as the blend is.

    `to_small` takes the guide's pixels to those of the picture that the warps were made from.
    """
    labels = best_warps(warps, odds, blended)
    used, size = np.unique(labels[warps.inside]), warps.site.hole.shape
    weights = np.stack([resize(blur(((labels == k) & warps.inside).astype(np.float32), 0.6), size) for k in used])
    weights = weights**3 * warps.valids[used]
    weights /= weights.sum(0) + 1e-6
    to_warps = shift(-warps.box[1].start, -warps.box[0].start) @ to_small
    from_small, from_warps, result = np.linalg.inv(to_small), np.linalg.inv(to_warps), guide[box].copy()
    for index, weight in zip(used, weights, strict=True):
        rows, columns = bounds(weight > LIGHT)
        corners = from_warps @ [[columns.start - 1, columns.stop], [rows.start - 1, rows.stop], [1, 1]]
        part = tuple(
            slice(max(int(low), side.start), min(int(high) + 1, side.stop))
            for (low, high), side in zip(corners[1::-1], box, strict=True)
        )
        if not rows.stop or any(side.stop <= side.start for side in part):
            continue
        near = widen((rows, columns), round(3 * COARSE), size)
        miss, valid = blended[near] - warps.colours[index][near], warps.valids[index][near]
        light = mix(masked_blur(miss, valid, COARSE), masked_blur(miss, valid, FINE), agreement[near])
        to_near, place = shift(-near[1].start, -near[0].start) @ to_warps, (part[0], part[1])
        drawn = warp(guide, from_small @ warps.homographies[index] @ to_small, place, cv2.INTER_CUBIC)
        drawn += warp(light, to_near, place) - guide[place]
        result[within(place, box)] += times(drawn, warp(weight, to_warps, place))
    return result
