"""Reading a matte: which channels could hold it, their values on the canvas, and how much of it is noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files import cryptomatte, movie
from drcn_engine.files.channels import Channel, Stored, channels_of, listed, named
from drcn_engine.files.frames import read_part
from drcn_engine.files.header import Header, Window, check_size, place
from drcn_engine.files.matte_ids import describe_ids, id_channels
from drcn_engine.files.ringing import without_ringing
from drcn_engine.files.samples import above, to_float
from drcn_engine.footage import Mask, Pixels

THRESHOLD = 0.002
THRESHOLD_8_BIT = 0.01
THRESHOLD_JPEG = 0.2  # ringing reaches 0.14 at quality 75
THRESHOLD_LOSSY_EXR = 0.01
THRESHOLD_LOSSY_EXR_INVERTED = 0.06  # its error is relative, so white is noisier than black


@dataclass(frozen=True)
class Matte:
    values: Pixels  # (H, W)
    threshold: float = THRESHOLD
    extent: tuple[slice, slice] = (slice(None), slice(None))  # the rows and columns that its file speaks for

    def inverted(self) -> "Matte":
        """Overscan that the matte does not reach stays black."""
        values = np.zeros(self.values.shape, np.float32)
        np.subtract(1, self.values[self.extent], out=values[self.extent], dtype=np.float32)
        return Matte(values, self.threshold, self.extent)

    def mask(self) -> Mask:
        return above(self.values, self.threshold)


def solid(alpha: Pixels) -> Mask:
    """Under a soft edge of alpha, paint is premultiplied or still mixed with the object."""
    return above(alpha, 0.99)


def threshold_of(header: Header, part: int, invert: bool = False) -> float:
    if not header.parts[part].lossy or header.format == movie.FORMAT:  # whose ringing `read_stored` takes out
        return THRESHOLD_8_BIT if header.bits == 8 else THRESHOLD
    if header.format != "exr":
        return THRESHOLD_JPEG
    return THRESHOLD_LOSSY_EXR_INVERTED if invert else THRESHOLD_LOSSY_EXR


def thinned(plane: NDArray[Any]) -> NDArray[Any]:
    """Enough of an (H, W) plane to judge its levels by."""
    return plane[:: 1 + len(plane) // 256, :: 1 + plane.shape[1] // 256]


def read_stored(header: Header, channels: Sequence[Channel]) -> Stored:
    stored: Stored = {}
    for part in dict.fromkeys(channel.part for channel in channels):
        within = [channel for channel in channels if channel.part == part]
        planes = read_part(header, part, [channel.name for channel in within])
        stored |= {channel: planes[channel.name] for channel in within}
    return _cleared(stored) if header.format == movie.FORMAT and header.parts[0].lossy else stored


def _cleared(noisy: Stored) -> Stored:
    """Codecs keep alpha all but exactly. A grey matte's three colours are cleared once."""
    cleared: Stored = {}
    for channel, plane in noisy.items():
        alike = (cleared[other] for other in cleared if np.array_equal(noisy[other], plane))
        same = plane if channel.role == "a" else next(alike, None)
        cleared[channel] = without_ringing(np.asarray(to_float(plane), np.float32)) if same is None else same
    return cleared


def joined(header: Header, stored: Stored, canvas: Window) -> Pixels:
    """(H, W): the greatest of these channels. `canvas` is in the file's own coordinates."""
    check_size(header.path, canvas)
    return reduce(np.fmax, (place(to_float(plane), header.parts[c.part].window, canvas) for c, plane in stored.items()))


def read_matte(header: Header, channels: Sequence[Channel], canvas: Window) -> Pixels:
    return joined(header, read_stored(header, channels), canvas)


def stretched(header: Header, stored: Stored, display: Window, canvas: Window) -> Pixels:
    """As `joined`, with the file's display window stretched over `display`."""
    check_size(header.path, header.display.union(display))
    values = joined(header, stored, header.display).astype(np.float32)
    kernel = cv2.INTER_AREA if display.width < header.display.width else cv2.INTER_LINEAR
    return place(cv2.resize(values, (display.width, display.height), interpolation=kernel), display, canvas)


def candidates(
    header: Header, name: str | None, view: str | None, option: str, *, by_id: bool = False
) -> list[Channel]:
    """The channels that `name` could mean; with no name, all that could hold a matte. `by_id` is for --matte-id."""
    every = channels_of(header, view)
    found = every if name is None else named(header, name, view)
    layers = cryptomatte.layers_of(header, every)
    meant = [
        layer
        for stem, layer in layers.items()
        if set(layer) & set(found) or (name and f".{stem}".endswith(f".{name.lower()}"))
    ]
    if meant and not by_id:
        names = describe_ids(header, dict.fromkeys(meant[0], np.zeros(0)))
        raise InputError(
            f"{header.path} holds a Cryptomatte, whose colours are not a matte. "
            f"Pick its objects with --matte-id (it has {names}), or name another channel with {option}."
        )
    if name is None and by_id:
        return id_channels(header, [channel for channel in every if not channel.is_ours] or every)
    if name is None:
        usable = [c for c in every if header.parts[c.part].channels[c.name] != np.uint32 and not c.is_ours]
        return usable or every
    if meant or found:
        return meant[0] if meant else found
    raise InputError(f"{header.path} has no channel {name!r}. Give {option} one of: {listed(every)}.")
