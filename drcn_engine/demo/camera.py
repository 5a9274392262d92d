"""The demo's camera. The world is in metres: x to the right, y up from the pavement, z away from the dolly track."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
EYE_HEIGHT = 1.5


@dataclass(frozen=True)
class Layer:
    """A picture of one plane, as the camera sees it from the middle of its move."""

    pixels: Image  # (H, W, 4) premultiplied
    origin: tuple[float, float]  # of the first pixel in that view, as (column, row)
    depth: float | None  # z of an upright plane; None is the pavement


@dataclass(frozen=True)
class Camera:
    width: int

    @property
    def height(self) -> int:
        return self.width * 9 // 16

    @property
    def focal_px(self) -> float:
        return self.width * 0.94

    @property
    def horizon_row(self) -> float:
        return self.height * 0.56

    def project(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        """(column, row) of world points, seen from the middle of the move."""
        return self.width / 2 + x * self.focal_px / z, self.horizon_row + (EYE_HEIGHT - y) * self.focal_px / z

    def homography(self, depth: float | None, seconds: float) -> Image:
        """Where a plane's points go, `seconds` from the middle of a hand-held dolly to the left."""
        lens = np.array([[self.focal_px, 0, self.width / 2], [0, self.focal_px, self.horizon_row], [0, 0, 1]])
        travel = np.array([-0.8 * seconds, 0.012 * np.sin(7 * seconds), 0.12 * seconds])  # the lens's y points down
        turn, _ = cv2.Rodrigues(np.array([0.002 * np.sin(5 * seconds), -0.03 * seconds, 0.003 * np.sin(4 * seconds)]))
        plane = np.array([0, 1 / EYE_HEIGHT, 0] if depth is None else [0, 0, 1 / depth])
        return np.asarray(lens @ turn @ (np.eye(3) - np.outer(travel, plane)) @ np.linalg.inv(lens))

    def film(self, layer: Layer, seconds: float, onto: Image) -> None:
        """Lay the layer over `onto`, an (H, W, 4) premultiplied frame."""
        place = np.array([[1, 0, layer.origin[0]], [0, 1, layer.origin[1]], [0, 0, 1]])
        motion = self.homography(layer.depth, seconds) @ place
        rows, columns = layer.pixels.shape[:2]
        outline = np.array([[[0, 0], [columns, 0], [columns, rows], [0, rows]]], np.float32)
        left, top, width, height = cv2.boundingRect(cv2.perspectiveTransform(outline, motion))
        left, top, right, bottom = max(left, 0), max(top, 0), left + width, top + height
        region = onto[top:bottom, left:right]
        motion = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ motion
        warped = cv2.warpPerspective(layer.pixels, motion, region.shape[1::-1], flags=cv2.INTER_LINEAR)
        region *= 1 - warped[..., 3:]
        region += warped
