"""How far the object shows outside a tight matte.

Rays leave the hole at right angles to its outline. An object's edge crosses them at about one distance, on every
side. An edge of the scenery may run beside the matte too, but on one side only.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Footage
from drcn_engine.screening.sampling import Floats, Tone, evenly

BANDS = 16  # steps along a ray; the inner half may be fringe
STEP_SIDE_PX = 2048  # a step is one pixel for each such length, or part of it, in the frame's longer side
STRETCH = 8  # neighbouring rays, whose slopes are averaged: texture cancels and an edge does not
STRETCHES = 120  # at most, in a frame
TANGENT = 4  # points of the outline either side of a ray, which give its direction
SIDES = 8
FAINT = 0.004  # a slope, in tone, that the eye would not see
DOUBT = 4  # stretches with no edge that are counted in, so that a few cannot decide
EDGE = 1.25  # times the usual slope. Photographs with no object in them reach it under once in a hundred
TAIL = 1.1  # and the edge runs on outwards while the slope is above this


def _rays(hole: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(S, STRETCH, 2, 2): for each ray of each stretch, its start and its direction as x, y."""
    stretches = [np.zeros((0, STRETCH, 2, 2), np.float32)]
    for outline in cv2.findContours(hole, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        points = outline[:, 0].astype(np.float32)
        along = np.roll(points, -TANGENT, 0) - np.roll(points, TANGENT, 0)
        outwards = along[:, ::-1] * np.array([-1, 1], np.float32) / (np.hypot(*along.T)[:, None] + 1e-6)
        whole = len(points) // STRETCH * STRETCH
        stretches.append(np.stack([points, outwards], 1)[:whole].reshape(-1, STRETCH, 2, 2))
    rays = np.concatenate(stretches)
    return rays[:: max(1, math.ceil(len(rays) / STRETCHES))]


def _slopes(footage: Footage, tone: Tone, number: int, step: int) -> tuple[Floats, NDArray[np.intp]]:
    """For the S stretches whose rays are clear: (S, BANDS) the slope at each distance, and (S,) the side they face."""
    masks = footage.masks(number)
    hole = np.ascontiguousarray(masks.hole[::step, ::step])
    starts, outwards = np.moveaxis(_rays(hole.view(np.uint8)), 2, 0)
    points = starts[:, :, None] + outwards[:, :, None] * np.arange(1, BANDS + 2)[:, None]  # (S, STRETCH, BANDS + 1, 2)
    x, y = np.moveaxis(points.round().astype(np.intp) * step, -1, 0)
    height, width = footage.size
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    at = y.clip(0, height - 1), x.clip(0, width - 1)
    values = tone(footage.plate(number)[at])
    seen = inside & ~masks.hole[at] & np.isfinite(values).all(-1)
    if masks.holdout is not None:
        seen &= ~masks.holdout[at]
    clear = seen.all(2)
    counts = clear.sum(1)
    kept = counts >= STRETCH // 2
    profiles = np.where(clear[..., None, None], values, 0).sum(1)[kept] / counts[kept, None, None]
    across, down = outwards[kept].sum(1).T
    sides = np.round(np.arctan2(down, across) * SIDES / math.tau).astype(np.intp) % SIDES
    return np.abs(np.diff(profiles, axis=1)).mean(-1).astype(np.float32), sides


def measure_fringe(footage: Footage, tone: Tone, filled: Sequence[int]) -> int:
    """The fringe's width in pixels, from a few of the frames that have a hole; 0 where the matte is generous."""
    if not filled:
        return 0
    step = math.ceil(max(footage.size) / STEP_SIDE_PX)
    measured = [_slopes(footage, tone, number, step) for number in evenly(filled)]
    slopes, sides = (np.concatenate(parts) for parts in zip(*measured, strict=True))
    shares = (slopes + FAINT) / (slopes + FAINT).mean(1, keepdims=True)
    pairs = (shares[:, :-1] + shares[:, 1:])[:, : BANDS // 2] / 2  # an edge is seldom within one step
    # Each side is left out in turn, with its neighbours, and the edge must show in what remains.
    others = (sides - np.arange(SIDES)[:, None] + 1) % SIDES > 2  # (SIDES, S)
    steepness = ((others @ pairs + DOUBT) / (others.sum(1, keepdims=True) + DOUBT)).min(0)
    if steepness.max() < EDGE:
        return 0
    peak = int(steepness.argmax())
    tail = int(np.cumprod(steepness[peak:] > TAIL).sum())
    return (peak + tail + 1) * step
