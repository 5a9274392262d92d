"""Checking hints against the plate, and laying them on its canvas."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.frames import read_header
from drcn_engine.files.header import Window
from drcn_engine.files.matte_shapes import shapes_in
from drcn_engine.files.mattes import Matte, candidates, read_matte, read_stored, threshold_of
from drcn_engine.files.sequence import describe_frames
from drcn_engine.footage import Mask
from drcn_engine.matte.hints import Box, Drawn, Hint, NotPoint
from drcn_engine.run.inputs import same_size, shifted_canvas
from drcn_engine.run.plate import Plate
from drcn_engine.run.problems import Problems


def place_hints(hints: Sequence[Hint], plate: Plate, problems: Problems) -> tuple[list[Hint], dict[Drawn, Mask]]:
    """The hints with coordinates from the corner of the canvas, and the drawn ones' mattes on it."""
    placed, drawings = list[Hint](), dict[Drawn, Mask]()
    if all(isinstance(hint, NotPoint) for hint in hints):
        problems.errors.append("Nothing says what to matte. Give --point X,Y@FRAME, or a --box, or --from a drawing.")
    for hint in dict.fromkeys(hints):
        with problems.noting():
            if hint.frame not in plate.pictures:
                has = describe_frames(plate.numbers)
                raise InputError(f"{hint} is on a frame that is not among the plate's {has}. Correct the number.")
            if isinstance(hint, Drawn):
                drawings[hint] = _drawing(hint, plate)
            placed.append(_on_canvas(hint, plate))
    return placed, drawings


def _on_canvas(hint: Hint, plate: Plate) -> Hint:
    if isinstance(hint, Drawn):
        return hint
    display, canvas = plate.pictures[hint.frame].header.display, plate.canvas
    right, down = display.x - canvas.x, display.y - canvas.y
    moved: Hint
    if isinstance(hint, Box):
        (left, far), (top, low) = sorted((hint.x0, hint.x1)), sorted((hint.y0, hint.y1))
        moved = Box(left + right, top + down, far + right, low + down, hint.frame)
        inside = moved.x1 > 0 and moved.y1 > 0 and moved.x0 < canvas.width and moved.y0 < canvas.height
        if min(far - left, low - top) <= 1:
            raise InputError(f"{hint} holds nothing. Give two opposite corners, in pixels from the top left.")
    else:
        moved = replace(hint, x=hint.x + right, y=hint.y + down)
        inside = 0 <= moved.x < canvas.width and 0 <= moved.y < canvas.height
        if 0 < hint.x < 1 and 0 < hint.y < 1:
            raise InputError(f"{hint} looks like shares of the picture. Give pixels from the top left.")
    if not inside:
        size = f"{display.width}x{display.height}"
        raise InputError(f"{hint} is outside the {size} picture. Give pixels from the top left.")
    return moved


def _drawing(hint: Drawn, plate: Plate) -> Mask:
    header, picture = read_header(Path(hint.path)), plate.pictures[hint.frame]
    channels = shapes_in(header, read_stored(header, candidates(header, None, None, "--from")), None).matte
    if not channels:
        raise InputError(f"{header.path} does not hold one clear shape. Save the matte alone, white on black.")
    part = channels[0].part
    if not same_size(picture, header, part):
        theirs, ours = _size(header.display), _size(picture.header.display)
        raise InputError(f"{header.path} is {theirs}, but the plate is {ours}. Draw at the plate's size.")
    values = read_matte(header, channels, shifted_canvas(plate.canvas, picture, header, part))
    # An object's number in an 8-bit file may be as low as 1.
    mask = Matte(values, min(threshold_of(header, part), float(np.nanmax(values)) / 2)).mask()
    if not mask.any() or mask.all():
        raise InputError(f"{header.path} is {'full' if mask.any() else 'empty'}. Draw the object white on black.")
    return mask


def _size(window: Window) -> str:
    return f"{window.width}x{window.height}"
