"""One output frame against its plate."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.differing import read_differing
from drcn_engine.files.exr_container import Container
from drcn_engine.files.frames import read_part
from drcn_engine.files.header import Header, Part, Window
from drcn_engine.files.samples import differs
from drcn_engine.files.timecode import read_timecode
from drcn_engine.run.inputs import Picture
from drcn_engine.run.record import change_checksum

_AOV_PREFIX = "drcn."
_ASPECT_TOLERANCE = 1e-3  # DPX, TIFF and PNG each store it as a ratio of their own


Index = NDArray[np.intp]  # (N,) ascending, into the flattened data window


@dataclass(frozen=True)
class Change:
    part: int
    channel: str
    label: str  # the channel, with its part if the file has several
    index: Index
    values: NDArray[Any]  # (N,) of the result


@dataclass
class Difference:
    """The colour is missing, and both lists empty, where the result lacks the plate's window or channels."""

    index: Index = field(default_factory=lambda: np.zeros(0, np.intp))  # colour that is not the plate's, bit for bit
    plate: list[NDArray[Any]] = field(default_factory=list)  # each colour channel of the plate, (H, W)
    values: list[NDArray[Any]] = field(default_factory=list)  # each colour channel of the result at `index`, (N,)
    other: list[Change] = field(default_factory=list)  # in any other channel
    other_parts: list[str] = field(default_factory=list)  # the names of parts that cannot be decoded, and differ
    new_nan: list[str] = field(default_factory=list)

    @property
    def checksum(self) -> str:
        return change_checksum(self.index, [channel.take(self.index) for channel in self.plate], self.values)


def describe_pixels(index: Index, window: Window) -> str:
    row, column = divmod(int(index[0]), window.width)
    place = f"x={window.x + column}, y={window.y + row}"
    return f"1 pixel (at {place})" if index.size == 1 else f"{index.size} pixels (the first at {place})"


def layout_faults(plate: Header, result: Header, *, aovs: bool) -> Iterator[str]:
    """How windows, pixel aspect, channels and timecode differ. With `aovs`, drcn's own layers may have been added."""
    if len(result.parts) != len(plate.parts):
        yield f"has {len(result.parts)} parts, and the plate has {len(plate.parts)}"
    if result.display != plate.display:
        yield f"the display window is {_window(result.display)}, and the plate's is {_window(plate.display)}"
    if not math.isclose(result.pixel_aspect, plate.pixel_aspect, rel_tol=_ASPECT_TOLERANCE):
        yield f"the pixel aspect is {result.pixel_aspect:.4g}, and the plate's is {plate.pixel_aspect:.4g}"
    for ours, theirs in zip(result.parts, plate.parts, strict=False):
        where = f" in {theirs.name}" if len(plate.parts) > 1 else ""
        if ours.window != theirs.window:
            yield f"the data window{where} is {_window(ours.window)}, and the plate's is {_window(theirs.window)}"
        have, want = (set(_compared(part, aovs)) for part in (ours, theirs))
        if want - have:
            yield f"lacks the plate's channels {', '.join(sorted(want - have))}{where}"
        if have - want:
            yield f"has channels{where} that the plate has not: {', '.join(sorted(have - want))}"
        retyped = [name for name in sorted(have & want) if ours.channels[name] != theirs.channels[name]]
        if retyped and result.format == plate.format:
            yield f"stores {', '.join(retyped)}{where} at another bit depth than the plate"
    if result.format in ("exr", "dpx") and (found := read_timecode(result)) != (wanted := read_timecode(plate)):
        yield f"the timecode is {found or 'missing'}, and the plate's is {wanted or 'missing'}"


def compare(plate: Picture, result: Header, *, aovs: bool) -> Difference:
    """Raises InputError if `result` is damaged. What `layout_faults` reports is passed over."""
    difference = Difference()
    for number, part in enumerate(result.parts):
        original = plate.header.parts[number] if number < len(plate.header.parts) else None
        if original and original.unreadable:
            if _stored_chunks(result, number) != _stored_chunks(plate.header, number):
                difference.other_parts.append(part.name)
        elif original and original.window == part.window:
            _compare_part(plate, result, number, aovs, difference)
    return difference


def _compare_part(plate: Picture, result: Header, number: int, aovs: bool, difference: Difference) -> None:
    part, (rows, planes) = result.parts[number], read_differing(plate.header, result, number)
    colour = [channel.name for channel in plate.channels] if number == plate.part else []
    if not rows and not colour:
        return
    originals, start = read_part(plate.header, number), rows.start * part.window.width
    recoloured = np.zeros((len(rows), part.window.width), bool)
    for name, plane in planes.items():
        label = f"{name} of {part.name}" if len(result.parts) > 1 else name
        if name in originals and name in _compared(part, aovs):
            before = originals[name][rows.start : rows.stop]
            changed = differs(before, plane)
            index = np.flatnonzero(changed)
            broken = index[~np.isfinite(plane.take(index)) & np.isfinite(before.take(index))]
            if name in colour:
                recoloured |= changed
            elif index.size:
                difference.other.append(Change(number, name, label, start + index, plane.take(index)))
        else:
            broken = np.flatnonzero(~np.isfinite(plane))
        if broken.size:
            difference.new_nan.append(f"{label} is NaN or infinite in {describe_pixels(start + broken, part.window)}")
    if colour and all(name in planes for name in colour):
        index = np.flatnonzero(recoloured)
        difference.index, difference.values = start + index, [planes[name].take(index) for name in colour]
        difference.plate = [originals[name] for name in colour]


def _compared(part: Part, aovs: bool) -> Collection[str]:
    return [name for name in part.channels if not (aovs and name.startswith(_AOV_PREFIX))]


def _stored_chunks(header: Header, part: int) -> list[bytes]:
    with header.path.open("rb") as file:
        return [chunk for _, chunk in Container(file).verbatim(part)]


def _window(window: Window) -> str:
    return f"{window.width}x{window.height}{window.x:+d}{window.y:+d}"
