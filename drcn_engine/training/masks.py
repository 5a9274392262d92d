"""Random mattes: the paper's three kinds, and the people, rigs, wires and markers of everyday paint work."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Mask
from drcn_engine.training.figures import Points, walking

Canvas = NDArray[np.uint8]  # (T, H, W)


def stroke(frame: Canvas, points: Points, thickness: float) -> None:
    cv2.polylines(frame, [points.round().astype(np.int32)], False, (1,), max(1, round(thickness)))


def outline(rng: np.random.Generator, radius: float) -> Points:
    """(64, 2) points of a random rounded shape about the origin."""
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    bumps = sum(rng.normal(0, 0.35 / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
    reach = radius * np.exp(bumps)
    return np.stack([np.cos(angle) * reach, np.sin(angle) * reach], 1) * np.exp(rng.uniform(-0.3, 0.3, 2))


def path(rng: np.random.Generator, frames: int, height: int, width: int, speed: float, climb: float = 0.4) -> Points:
    """(T, 2) positions that cross the middle of the frame at `speed` pixels a frame, over and over."""
    heading = rng.choice([0, np.pi]) + rng.normal(0, climb)
    swing = width / 3
    along = swing * np.sin((np.arange(frames) - frames / 2) * speed / swing)
    centre = rng.uniform(0.35, 0.65, 2) * (width, height)
    return np.asarray(centre + along[:, None] * (np.cos(heading), np.sin(heading)))


def curve(canvas: Canvas, rng: np.random.Generator) -> None:
    frames, height, width = canvas.shape
    for _ in range(rng.integers(1, 4)):
        heading = np.cumsum(rng.normal(0, 0.35, 24)) + rng.uniform(0, 7)
        points = np.cumsum(np.stack([np.cos(heading), np.sin(heading)], 1), 0) * height / 28
        thickness = rng.uniform(0.03, 0.12) * height
        for frame, at in zip(canvas, path(rng, frames, height, width, rng.uniform(0.1, 0.8) * thickness), strict=True):
            stroke(frame, points - points.mean(0) + at, thickness)


def stationary(canvas: Canvas, rng: np.random.Generator) -> None:
    _, height, width = canvas.shape
    shape = outline(rng, rng.uniform(0.08, 0.25) * height) + rng.uniform(0.1, 0.9, 2) * (width, height)
    cv2.fillPoly(canvas[0], [shape.round().astype(np.int32)], (1,))
    canvas[1:] = canvas[0]


def moving_object(canvas: Canvas, rng: np.random.Generator) -> None:
    """A body with swinging limbs."""
    frames, height, width = canvas.shape
    radius = rng.uniform(0.1, 0.26) * height
    body, route = outline(rng, radius) * (0.8, 1.3), path(rng, frames, height, width, radius * rng.uniform(0.08, 0.5))
    limbs = rng.uniform(0, 1, (rng.integers(0, 5), 4))
    for index, (frame, at) in enumerate(zip(canvas, route, strict=True)):
        cv2.fillPoly(frame, [(body + at).round().astype(np.int32)], (1,))
        for rest, pace, length, girth in limbs:
            angle = 7 * rest + 0.6 * np.sin(index * pace * 0.6 + 50 * rest)
            tip = at + radius * (1.3 + length) * np.array([np.cos(angle), np.sin(angle)])
            stroke(frame, np.stack([at, tip]), radius * (0.2 + 0.4 * girth))


def walker(canvas: Canvas, rng: np.random.Generator) -> None:
    """A shot stands for a quarter of a plate, so a figure may be taller than it."""
    frames, height, width = canvas.shape
    tall, slack = rng.uniform(0.55, 1.35) * height, rng.uniform(0, 0.05) * height
    route = path(rng, frames, height, width, tall * np.exp(rng.uniform(np.log(0.02), np.log(0.1))), climb=0.1)
    for limb in walking(rng, route, tall):
        for frame, ends in zip(canvas, np.stack([limb.joint, limb.tip], 1), strict=True):
            stroke(frame, ends, limb.girth + slack)


def rig(canvas: Canvas, rng: np.random.Generator) -> None:
    """An arm that is fixed to the camera, with something on its end."""
    _, height, width = canvas.shape
    end, heading = rng.uniform(0.3, 0.7, 2) * (width, height), rng.uniform(0, 7)
    arm = np.stack([end, end + width * np.array([np.cos(heading), np.sin(heading)])])
    stroke(canvas[0], arm, rng.uniform(0.03, 0.12) * height)
    cv2.fillPoly(canvas[0], [(outline(rng, rng.uniform(0.06, 0.22) * height) + end).astype(np.int32)], (1,))
    canvas[1:] = canvas[0]


def wires(canvas: Canvas, rng: np.random.Generator) -> None:
    _, height, width = canvas.shape
    for _ in range(rng.integers(1, 5)):
        ends = rng.uniform(0, 1, (2, 2))
        ends[:, int(rng.random() < 0.7)] = -0.1, 1.1
        sway, pace, thickness = rng.normal(0, 0.06, (2, 2)), rng.uniform(0.05, 0.4), rng.uniform(0.008, 0.05) * height
        for index, frame in enumerate(canvas):
            stroke(frame, (ends + sway * np.sin(index * pace + 90 * pace)) * (width, height), thickness)


def markers(canvas: Canvas, rng: np.random.Generator) -> None:
    _, height, width = canvas.shape
    radius = max(1, round(rng.uniform(0.015, 0.07) * height))
    for x, y in rng.uniform(0.1, 0.9, (rng.integers(3, 12), 2)) * (width, height):
        cv2.circle(canvas[0], (round(x), round(y)), radius, (1,), -1)
    canvas[1:] = canvas[0]


KINDS: dict[str, Callable[[Canvas, np.random.Generator], None]] = {
    "curve": curve,
    "stationary": stationary,
    "object": moving_object,
    "walker": walker,
    "rig": rig,
    "wires": wires,
    "markers": markers,
}


def make_masks(kind: str, frames: int, height: int, width: int, rng: np.random.Generator) -> Mask:
    """(T, H, W) holes of one of the `KINDS`."""
    canvas = np.zeros((frames, height, width), np.uint8)
    KINDS[kind](canvas, rng)
    return canvas > 0
