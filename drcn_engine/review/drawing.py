"""Captions, grids and the confidence plot. Pictures are (H, W, 3) uint8 RGB."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from drcn_engine.files.frames import writing
from drcn_engine.footage import Mask
from drcn_engine.review.viewer import Screen

Colour = tuple[int, int, int]
PAPER, GRID, INK, BLUE, ORANGE = (24, 24, 27), (58, 58, 64), (235, 235, 235), (96, 175, 255), (255, 150, 50)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def _paper(height: int, width: int) -> Screen:
    return np.full((1, width, 3), PAPER, np.uint8).repeat(height, 0)


def write_text(
    picture: Screen, text: str, x: float, y: float, size: float = 14, colour: Colour = INK, align: float = 0
) -> None:
    """`y` is the baseline and `size` the height in pixels. `align` runs from 0, left, to 1, right."""
    scale = size / 27
    (width, _), _ = cv2.getTextSize(text, _FONT, scale, 1)
    cv2.putText(picture, text, (round(x - align * width), round(y)), _FONT, scale, colour, 1, cv2.LINE_AA)


def captioned(picture: Screen, caption: str, note: str = "") -> Screen:
    """The picture over a strip of text, which so hides none of it."""
    width = picture.shape[1]
    size = max(13, width // 48)
    strip = _paper(2 * size, width)
    write_text(strip, caption, size * 0.7, size * 1.35, size)
    write_text(strip, note, width - size * 0.7, size * 1.35, size, (160, 160, 168), align=1)
    return np.vstack([picture, strip])


def tinted(picture: Screen, mask: Mask, colour: Colour, opacity: float) -> Screen:
    """The picture with a mask of any size stretched over it, outlined and filled."""
    cover = cv2.resize(mask.astype(np.float32), picture.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    outline = cv2.dilate(cover.view(np.uint8), np.ones((3, 3), np.uint8)) > cover
    share = (outline + opacity * cover)[..., None]
    return np.asarray(picture * (1 - share) + share * colour).astype(np.uint8)


def grid(tiles: Sequence[Screen], columns: int, gap: int = 6) -> Screen:
    """Tiles of one size, row by row."""
    height, width = (side + gap for side in tiles[0].shape[:2])
    columns = min(columns, len(tiles))
    sheet = _paper(-(-len(tiles) // columns) * height - gap, columns * width - gap)
    for index, tile in enumerate(tiles):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + height - gap, left : left + width - gap] = tile
    return sheet


def plot(numbers: Sequence[int], curves: Sequence[tuple[str, Colour, Mapping[int, float]]]) -> Screen:
    """Values from 0 to 1 against frame numbers. A curve breaks where it has no value."""
    picture = _paper(420, 1100)
    left, right, top, bottom = 70, 1060, 56, 364
    first, span = numbers[0], numbers[-1] - numbers[0]

    def at(number: float, value: float) -> tuple[int, int]:
        along = (number - first) / span if span else 0.5
        return round(left + along * (right - left)), round(bottom + value * (top - bottom))

    for value in (0, 0.25, 0.5, 0.75, 1):
        y = at(first, value)[1]
        cv2.line(picture, (left, y), (right, y), GRID)
        write_text(picture, f"{value:.0%}", left - 12, y + 5, align=1)
    step = next(unit * 10**power for power in range(12) for unit in (1, 2, 5) if unit * 10**power * 13 > span)
    for number in range(-(-first // step) * step, numbers[-1] + 1, step):
        cv2.line(picture, at(number, 0), at(number, 1), GRID)
        write_text(picture, str(number), at(number, 0)[0], bottom + 22, align=0.5)
    write_text(picture, "Frame", (left + right) / 2, bottom + 44, align=0.5)
    for index, (name, colour, values) in enumerate(curves):
        write_text(picture, name, left + 150 * index, 32, 17, colour)
        for number, value in values.items():
            cv2.circle(picture, at(number, value), 3 if span < 150 else 1, colour, -1, cv2.LINE_AA)
            if number + 1 in values:
                cv2.line(picture, at(number, value), at(number + 1, values[number + 1]), colour, 2, cv2.LINE_AA)
    return picture


def save_picture(picture: Screen, path: Path) -> None:
    """As PNG or JPEG, by the name's suffix."""
    _, encoded = cv2.imencode(path.suffix, picture[..., ::-1])
    with writing(path) as partial:
        partial.write_bytes(encoded.tobytes())
