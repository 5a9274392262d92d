"""Jointed walking figures, which serve as mattes and as subjects."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]

STEP = 0.45  # of a figure's height


@dataclass(frozen=True)
class Limb:
    """A rigid rod with round ends."""

    joint: Points  # (T, 2): x and y
    angle: Points  # (T,): from straight down, towards the right
    length: float
    girth: float

    @property
    def tip(self) -> Points:
        return np.asarray(self.joint + self.length * np.stack([np.sin(self.angle), np.cos(self.angle)], 1))


def walking(rng: np.random.Generator, route: Points, height: float) -> list[Limb]:
    """The limbs, farthest first, of someone `height` pixels tall whose hips follow the (T, 2) route."""
    frames, facing = len(route), 1 if route[-1, 0] >= route[0, 0] else -1
    pace = np.clip(np.pi * np.abs(np.diff(route[:, 0])).mean() / (STEP * height), 0.1, 0.5)
    phase = rng.uniform(0, 7) + pace * np.arange(frames)
    swing, stout = rng.uniform(0.25, 0.7), rng.uniform(0.8, 1.5)

    def limb(joint: Points, angle: Points, length: float, girth: float) -> Limb:
        return Limb(joint, facing * angle, length * height, girth * height * stout)

    hips = route + np.outer(np.cos(2 * phase), (0, -0.015 * height))
    trunk = limb(hips, np.pi - rng.uniform(0, 0.3) + 0.03 * np.sin(phase), 0.27, 0.16)
    neck = limb(trunk.tip, np.full(frames, np.pi), 0.11, 0.05)
    sides, elbow = [], rng.uniform(0.1, 1.4)
    for cycle in (phase, phase + np.pi):
        reach, knee = swing * np.sin(cycle), swing * 1.6 * np.maximum(np.cos(cycle), 0)
        thigh, arm = limb(hips, reach + 0.1, 0.25, 0.1), limb(trunk.tip, -reach, 0.17, 0.06)
        shin, forearm = limb(thigh.tip, reach - knee, 0.25, 0.065), limb(arm.tip, elbow - reach, 0.18, 0.05)
        sides.append([thigh, shin, limb(shin.tip, reach - knee + 1.5, 0.07, 0.045), arm, forearm])
    return [*sides[0], neck, limb(neck.tip, neck.angle, 0.03, 0.11 / stout), trunk, *sides[1]]
