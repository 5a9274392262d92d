"""Choosing the window of the frame that the model is shown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.header import Window
from drcn_engine.matte.shapes import Shape, centre_of, window_at

ROOM = 1.35  # a crop's side over the object's
CONTEXT = 0.06  # of the frame's long side, added so that a small object keeps some surroundings
LEAST_SIDE = 128
MOST_STRETCH = 1.8  # a crop's long side over its short one: the model was trained on 16:9 squeezed to a square
SHRINK = 0.92  # the most in one step, lest the crop close in on the part that an occluder leaves


def crop_round(bounds: Window, frame: Window, travel: NDArray[Any] | float = 0, last: Window | None = None) -> Window:
    """For an object that is expected to have moved by (x, y) `travel`, and may as well have stopped."""
    sides = np.multiply(bounds[2:], ROOM) + CONTEXT * max(frame.shape) + np.abs(travel)
    sides = np.maximum(sides, max(LEAST_SIDE, sides.max() / MOST_STRETCH))
    if last:
        sides = np.maximum(sides, np.multiply(last[2:], SHRINK))
    return window_at(centre_of(bounds) + travel, sides, frame)


def widened(window: Window, factor: float, frame: Window) -> Window:
    return window_at(centre_of(window), np.multiply(window[2:], factor), frame)


def edges_reached(shape: Shape, window: Window) -> NDArray[np.bool_]:
    """(4,): whether the shape comes within a cell of the window's left, top, right and bottom."""
    return np.asarray(np.abs(_edges(shape.bounds) - _edges(window)) <= 1.5 * np.tile(shape.pitch, 2))


def is_cropped(shape: Shape, frame: Window) -> bool:
    """Whether the object may go on outside the shape's window."""
    return bool((edges_reached(shape, shape.window) & (_edges(shape.window) != _edges(frame))).any())


def _edges(window: Window) -> NDArray[Any]:
    return np.array([window.x, window.y, window.x + window.width, window.y + window.height])
