"""The overlay sheet: the matte tinted over some of the shot's frames."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from drcn_engine.files.header import Window
from drcn_engine.footage import Mask
from drcn_engine.matte.hints import Box, Hint, NotPoint, Point
from drcn_engine.matte.pictures import Picture, Pictures
from drcn_engine.matte.shapes import centre_of, window_at
from drcn_engine.review.drawing import captioned, tinted

TILES, COLUMNS, TILE_SIDE = 16, 4, 480
SURROUNDINGS = 4  # a tile closes in on a small matte, until it shows this many times its size
TINT, OPACITY = (255, 0, 200), 0.3
GREEN, RED = (60, 255, 60), (255, 40, 40)


def frames_to_show(numbers: Sequence[int], hinted: Collection[int]) -> set[int]:
    """Evenly spaced ones, of which the nearest gives way to each hinted frame."""
    shown = {numbers[round(place)] for place in np.linspace(0, len(numbers) - 1, TILES)}
    for number in sorted(set(hinted) - shown):
        shown.discard(min(shown - set(hinted), key=lambda other: abs(other - number), default=number))
        shown.add(number)
    return shown


def tile(pictures: Pictures, number: int, matte: Mask, hints: Sequence[Hint]) -> Picture:
    frame, bounds = pictures.frame, Window(*cv2.boundingRect(matte.view(np.uint8)))
    size = np.maximum(np.round(np.multiply(frame[2:], TILE_SIDE / max(frame.shape))), 1).astype(int)
    zoom = max(1, (SURROUNDINGS * np.divide(bounds[2:], size)).max())
    window = (
        window_at(centre_of(bounds), size * zoom, frame) if bounds.width and zoom * size[0] < frame.width else frame
    )
    picture = pictures.picture(number, window, (int(size[1]), int(size[0])))
    picture = tinted(picture, matte[frame.overlap(window)], TINT, OPACITY)

    def at(x: float, y: float) -> tuple[int, int]:
        return round((x - window.x) * size[0] / window.width), round((y - window.y) * size[1] / window.height)

    for hint in (hint for hint in hints if hint.frame == number):
        if isinstance(hint, Box):
            cv2.rectangle(picture, at(hint.x0, hint.y0), at(hint.x1, hint.y1), GREEN)
        elif isinstance(hint, Point | NotPoint):
            cv2.circle(picture, at(hint.x, hint.y), 4, GREEN if isinstance(hint, Point) else RED, -1, cv2.LINE_AA)
    note = "empty" if not bounds.width else "" if window == frame else "close-up"
    return captioned(picture, str(number), note)
