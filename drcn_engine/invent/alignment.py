"""Refine many homographies at once, by Gauss-Newton on one window of a hole's ring."""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.filters import TINY, Image
from drcn_engine.invent.geometry import Homographies, Points, sample, shift, squared_distances

POINTS = 600  # that a window is aligned on
DAMPING = 0.003 * np.array([2, 2, 1, 2, 2, 1, 10, 10])  # of each entry; a lone line leaves most of them free
OVERSHOOT = 1.5  # clipped residuals make plain steps too short


@dataclass(frozen=True)
class Window:
    """A Gaussian weight about a point of the hole."""

    centre: Points  # (2,)
    deviation: float

    def weight(self, points: Points) -> Image:
        spread = squared_distances(points, self.centre[None])[:, 0] / np.float32(self.deviation**2)
        return np.exp(-0.5 * spread.clip(max=60))


class Template:
    """A window's ring, prepared for inverse compositional alignment: all candidates share one Hessian."""

    def __init__(self, window: Window, image: Image, ring: Points, gradient: Points) -> None:
        """`image` is NaN where not valid, and `gradient` is its gradient at the points of the ring."""
        weight = window.weight(ring)
        worth = weight * np.hypot(*gradient.T)
        total = np.cumsum(worth)
        chosen = np.unique(np.searchsorted(total, np.linspace(0, total[-1], POINTS, endpoint=False)))
        weight = weight[chosen] / np.clip(worth[chosen] * POINTS / (total[-1] + TINY), 0.3, 1)
        self.image, self.points, size = image, ring[chosen], window.deviation
        self.values = sample(image, np.eye(3)[None], self.points)
        self.frame = shift(*window.centre) @ np.diag([size, size, 1])
        self.unframe = np.linalg.inv(self.frame)
        (x, y), (dx, dy) = ((self.points - window.centre) / size).T, gradient[chosen].T * size
        radial = -(dx * x + dy * y)
        jacobian = np.stack([dx * x, dx * y, dx, dy * x, dy * y, dy, radial * x, radial * y], dtype=float)
        hessian = (jacobian * weight) @ jacobian.T
        hessian += np.diag(DAMPING * (hessian[2, 2] + hessian[5, 5] + 1e-6))
        self.solver = np.zeros((len(chosen), 9), np.float32)
        self.solver[:, :8] = OVERSHOOT * (np.linalg.inv(hessian) @ (jacobian * weight)).T

    def align(self, homographies: Homographies, steps: int) -> Homographies:
        for _ in range(steps):
            miss = cv2.patchNaNs(sample(self.image, homographies, self.points) - self.values, 0)
            change = (miss.clip(-1, 1) @ self.solver).reshape(-1, 3, 3)
            homographies = homographies @ (self.frame @ (np.eye(3) - change) @ self.unframe)
        return homographies
