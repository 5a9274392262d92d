"""What a frame's header says, whatever its format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files.disk import Stamp

MAX_SIDE = 16384
Planes = Mapping[str, NDArray[Any]]  # channels by name, each in its stored type


class Window(NamedTuple):
    """A rectangle in EXR coordinates: y runs down, and the origin may be negative."""

    x: int
    y: int
    width: int
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def union(self, other: Self) -> "Window":
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        bottom = max(self.y + self.height, other.y + other.height)
        return Window(x, y, right - x, bottom - y)

    def overlap(self, other: Self) -> tuple[slice, slice]:
        """The rows and columns of this window's array that `other` covers."""
        top, left = other.y - self.y, other.x - self.x
        return (
            slice(max(top, 0), max(min(top + other.height, self.height), 0)),
            slice(max(left, 0), max(min(left + other.width, self.width), 0)),
        )


def place(image: NDArray[Any], window: Window, canvas: Window) -> NDArray[Any]:
    """An (H, W, ...) image that lies at `window`, cropped and padded with zeros to `canvas`."""
    if window == canvas:
        return image
    placed = np.zeros(canvas.shape + image.shape[2:], image.dtype)
    placed[canvas.overlap(window)] = image[window.overlap(canvas)]
    return placed


def check_size(name: object, window: Window) -> None:
    if max(window.shape) > MAX_SIDE:
        raise InputError(
            f"{name} is {window.width}x{window.height}, past the limit of {MAX_SIDE} pixels a side. "
            "Crop it to the area of the work."
        )


def damaged(path: Path, cause: object) -> InputError:
    reason = " ".join(str(cause).split())[:200].rstrip(".")
    return InputError(f"{path} is truncated or damaged ({reason}). Render or copy it again.")


@dataclass(frozen=True)
class Part:
    """One image in a file. Only EXR files have several."""

    window: Window  # the data window
    channels: Mapping[str, np.dtype[Any]]
    name: str = ""
    view: str = ""
    lossy: bool = False
    unreadable: str = ""  # why its pixels cannot be used, with the remedy


@dataclass(frozen=True)
class Header:
    path: Path  # for a frame of a movie, such as take.mov@12: `file_of` gives the file
    stamp: Stamp
    format: str  # exr, dpx, tiff, png, jpeg or movie
    display: Window
    parts: tuple[Part, ...]
    views: tuple[str, ...] = ()  # the default view first
    bits: int = 0  # of integer samples; 0 for floating point
    colorspace: str = ""  # as tagged
    pixel_aspect: float = 1.0
    fps: float | None = None
    orientation: int = 1  # as TIFF numbers it. Windows and pixels are always given upright, as they are displayed
    palette: bool = False
    cryptomattes: tuple[str, ...] = ()  # the layers that the metadata declares
    record: Mapping[str, str] = field(default_factory=dict)  # what drcn noted when it wrote the frame


@dataclass(frozen=True)
class Edit:
    """New values for N pixels of one part, and the record to leave in the header."""

    part: int
    index: NDArray[np.intp]  # (N,) ascending, into the flattened data window
    values: Planes  # each (N,)
    layers: Planes  # each (N,) half: channels to add, zero at every other pixel
    record: Mapping[str, str]
    decoded: Planes = field(default_factory=dict)  # each (H, W): channels that need not be decoded again
