"""The figure that spoils the demo's take: a passer-by in a yellow raincoat."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from drcn_engine.demo.camera import Camera, Image, Layer
from drcn_engine.demo.card import Card, Shape, oval, rgb, stroke, to_layer

DEPTH = 6.7
SPEED = 1.7  # metres a second
LAMP = (4.5, 6.5, 1.5)  # across the street, and out of shot
STRIDE_SECONDS = 0.95
COAT, JEANS, SKIN = rgb(0.62, 0.36, 0.02), rgb(0.03, 0.055, 0.11), rgb(0.42, 0.22, 0.14)
LEATHER, HAT = rgb(0.05, 0.025, 0.015), rgb(0.35, 0.035, 0.025)
Part = tuple[list[Shape], Image]  # shapes that are shaded as one solid, and their colour


def _bone(start: Image, angle: float, length: float) -> Image:
    """The far end of a bone that hangs from `start`, swung forwards by `angle` radians."""
    return np.array([start[0] + length * np.sin(angle), start[1] - length * np.cos(angle)])


def _limb(joints: list[Image], radii: list[float]) -> list[Shape]:
    bones = [stroke(np.array(joints[at : at + 2]), radii[at : at + 2]) for at in range(len(joints) - 1)]
    return bones + [oval(x, y, radius) for (x, y), radius in zip(joints, radii, strict=True)]


def _leg(hip: Image, phase: float, shade: float) -> Iterator[Part]:
    thigh = 0.08 + 0.38 * np.sin(phase)
    shin = thigh - 0.1 - 0.95 * max(np.cos(phase + 0.55), 0) ** 2
    knee = _bone(hip, thigh, 0.44)
    ankle = _bone(knee, shin, 0.42)
    heel = _bone(ankle, shin, 0.035)
    yield _limb([heel, _bone(heel, 1.5 + 0.7 * shin, 0.18)], [0.048, 0.03]), LEATHER * shade
    yield _limb([hip, knee, ankle], [0.1, 0.066, 0.047]), JEANS * shade


def _arm(shoulder: Image, phase: float, shade: float) -> Iterator[Part]:
    swing = -0.42 * np.sin(phase) - 0.05
    elbow = _bone(shoulder, swing, 0.3)
    wrist = _bone(elbow, 1.4 * swing + 0.5, 0.25)
    yield _limb([wrist, _bone(wrist, 1.4 * swing + 0.6, 0.08)], [0.03, 0.034]), SKIN * shade
    yield _limb([shoulder, elbow, wrist], [0.068, 0.055, 0.043]), COAT * shade


def _parts(seconds: float) -> Iterator[Part]:
    """From the far side to the near side."""
    phase = 2 * np.pi * seconds / STRIDE_SECONDS + 1.45
    hip = np.array([SPEED * seconds, 0.915 + 0.02 * np.cos(2 * phase)])

    def at(forward: float, up: float) -> Any:
        return hip + np.array([forward + 0.08 * up, up])

    def lump(forward: float, up: float, across: float, high: float) -> Shape:
        x, y = at(forward, up)
        return oval(x, y, across, high)

    yield from _arm(at(0, 0.5), phase + np.pi, 0.5)
    yield from _leg(hip, phase + np.pi, 0.6)
    yield from _leg(hip, phase, 1)
    yield _limb([at(-0.19, 0.24), at(-0.18, 0.44)], [0.1, 0.085]), rgb(0.04, 0.07, 0.05)  # rucksack
    face = [lump(0.035, 0.735, 0.088, 0.108), np.array([at(0.11, 0.76), at(0.143, 0.71), at(0.11, 0.69)])]
    yield [*face, *_limb([at(0, 0.58), at(0.015, 0.7)], [0.048, 0.048])], SKIN
    yield [lump(-0.015, 0.735, 0.05, 0.065)], LEATHER
    crown = np.linspace(0.1, np.pi + 0.45, 16)
    yield (
        [at(0.025, 0.77) + np.column_stack([0.1 * np.cos(crown), 0.105 * np.sin(crown)]), lump(0, 0.89, 0.028, 0.028)],
        HAT,
    )
    body = stroke(np.array([at(-0.01, -0.17), at(0, 0.15), at(0.005, 0.4), at(0, 0.52)]), (0.175, 0.13, 0.135, 0.105))
    yield [body, lump(0, 0.51, 0.108, 0.1), lump(-0.075, 0.6, 0.075, 0.055)], COAT
    yield from _arm(at(0, 0.49), phase, 1.1)


def walker_layer(camera: Camera, seconds: float) -> Layer:
    """The figure at one instant."""
    x = SPEED * seconds
    bounds = (x - 0.8, -0.15, x + 0.8, 1.9)
    figure = Card(camera, DEPTH, bounds)
    colour = figure.glow
    alpha = np.zeros_like(colour[..., :1])
    reach = (1 + int(0.06 * figure.px_per_metre),) * 2
    for shapes, albedo in _parts(seconds):
        solid = figure.cover(shapes)
        # A blurred outline stands in for a rounded surface.
        bulge = cv2.blur(cv2.blur(solid.astype(np.float32), reach), reach)
        colour *= 1 - 0.5 * bulge[..., None]
        down, across = (slope[solid][:, None] * reach[0] for slope in np.gradient(bulge))
        key = np.clip(0.55 + 0.5 * across + 0.45 * down, 0.1, None) * rgb(1.0, 0.88, 0.85)
        colour[solid] = albedo * key + (albedo + 0.06) * np.maximum(-across, 0) ** 3 * rgb(2.6, 1.4, 0.6)
        alpha[solid] = 1
    return to_layer(colour, alpha, figure.origin, DEPTH)


def shadow_layer(camera: Camera, figure: Layer) -> Layer:
    """How much of the lamp the figure hides from the pavement, in every channel."""
    x, y = np.array([(-1, 0), (1, 0), (1, 2), (-1, 2)]).T  # any four points of the figure's plane
    reach = LAMP[1] / (LAMP[1] - y)
    upright = np.column_stack(camera.project(x, y, DEPTH)) - figure.origin
    fallen = np.column_stack(camera.project(LAMP[0] + (x - LAMP[0]) * reach, 0, LAMP[2] + (DEPTH - LAMP[2]) * reach))
    fall = cv2.getPerspectiveTransform(upright.astype(np.float32), fallen.astype(np.float32))
    hidden = cv2.warpPerspective(figure.pixels[..., 3], fall, (camera.width, camera.height))
    return Layer(np.dstack([cv2.GaussianBlur(hidden, (0, 0), camera.width / 1200)] * 4), (0, 0), None)
