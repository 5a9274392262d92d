"""Reading an EXR frame, and writing it again with some pixels changed."""

import contextlib
import itertools
import math
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import OpenEXR

from drcn_engine.files import exr_codec
from drcn_engine.files.disk import stamp_of, utf8_name
from drcn_engine.files.exr_container import (
    LONG_NAMES,
    LOSSY,
    ZIP,
    Container,
    Layout,
    Outgoing,
    to_bytes,
    write_container,
)
from drcn_engine.files.header import Edit, Header, Part, Planes, check_size, damaged
from drcn_engine.files.thumbnails import holds_picture

RECORD_PREFIX = "drcn/"
_CRYPTOMATTE_NAME = re.compile(r"(.*/)?cryptomatte/\w+/name")  # Nuke puts its own prefix in front
BAND_BYTES = 8 * 2**20  # of all channels together, so that a 50-channel 8K frame is never in memory at once


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Container]:
    with path.open("rb") as file:
        try:
            yield Container(file)
        except (EOFError, ValueError) as error:
            raise damaged(path, error) from None
        except (LookupError, ZeroDivisionError, struct.error):
            raise damaged(path, "its header is garbled") from None


def read_header(path: Path) -> Header:
    stamp = stamp_of(path)
    with opened(path) as container:
        layouts = container.layouts
        first = layouts[0]
        if len(layouts) == 1:  # of several parts, only those that are decoded have to fit
            check_size(path, first.window)
        container.check_whole()
        views = [*first.texts("multiView"), *(layout.text("view") for layout in layouts)]
        return Header(
            path,
            stamp,
            "exr",
            first.box("displayWindow"),
            tuple(_part(layout) for layout in layouts),
            views=tuple(dict.fromkeys(filter(None, views))),
            colorspace=first.text("colorInteropID"),
            pixel_aspect=first.unpack("pixelAspectRatio", "f")[0] if "pixelAspectRatio" in first.attributes else 1.0,
            fps=_fps(first),
            cryptomattes=tuple(
                dict.fromkeys(
                    part.text(name) for part in layouts for name in part.attributes if _CRYPTOMATTE_NAME.fullmatch(name)
                )
            ),
            record={
                name.removeprefix(RECORD_PREFIX): first.text(name)
                for name in first.attributes
                if name.startswith(RECORD_PREFIX)
            },
        )


def _part(layout: Layout) -> Part:
    unreadable = ""
    if layout.deep:
        unreadable = "holds deep pixels. Flatten it first"
    elif layout.subsampled:
        unreadable = "has subsampled channels (luminance and chroma). Convert it to RGB first"
    lossy = layout.compression in LOSSY
    return Part(layout.window, layout.types, layout.text("name"), layout.text("view"), lossy, unreadable)


def _fps(layout: Layout) -> float | None:
    for name, (kind, _) in layout.attributes.items():
        if name.lower() == "framespersecond" and kind == "rational":
            frames, seconds = layout.unpack(name, "iI")
            return float(frames / seconds) if frames > 0 and seconds else None
    return None


def _bands(layout: Layout, rows: range, step: int) -> Iterator[range]:
    """`rows` cut at multiples of `step`."""
    row_bytes = layout.window.width * sum(dtype.itemsize for dtype in layout.types.values())
    height = max(1, BAND_BYTES // (row_bytes * step)) * step
    return (rows[top : top + height] for top in range(0, len(rows), height))


def read_bands(header: Header, part: int) -> Iterator[tuple[range, Planes]]:
    """A part's channels, some rows at a time."""
    with opened(header.path) as container:
        layout = container.layouts[part]
        for rows in _bands(layout, range(layout.window.height), layout.chunk_shape[0]):
            yield rows, exr_codec.decode(layout.band(rows), container.chunks(part, rows))


def read_texts(header: Header) -> dict[str, str]:
    """The string attributes of every part. They are not kept in the Header, as a manifest may be megabytes."""
    with opened(header.path) as container:
        return {name: text for part in container.layouts for name in part.attributes if (text := part.text(name))}


def write_new(planes: Planes, path: Path) -> None:
    with utf8_name(path) as name:
        OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, dict(planes)).write(name)


def write_edited(header: Header, edit: Edit, path: Path) -> None:
    """Copy the file as it is, apart from the chunks that hold an edited pixel, the record and any thumbnail."""
    with opened(header.path) as container, path.open("wb", buffering=2**20) as file:
        layouts = [_without_thumbnails(layout) for layout in container.layouts]
        layouts[edit.part] = layouts[edit.part].top_level().with_half_channels(edit.layers)
        if layouts[edit.part].compression in LOSSY:  # a second lossy pass would change the pixels that we keep
            layouts[edit.part] = layouts[edit.part].changed({"compression": ("compression", bytes([ZIP]))})
        layouts[0] = Layout(
            {name: value for name, value in layouts[0].attributes.items() if not name.startswith(RECORD_PREFIX)}
            | {RECORD_PREFIX + name: ("string", to_bytes(value)) for name, value in edit.record.items()},
            layouts[0].tiled,
        )
        parts = [
            Outgoing.of(layout, _edited_chunks(container, layout, edit))
            if number == edit.part
            else Outgoing(layout, container.count(number), container.verbatim(number))
            for number, layout in enumerate(layouts)
        ]
        write_container(file, container.flags | LONG_NAMES * any(len(name) > 31 for name in edit.layers), parts)


def _without_thumbnails(layout: Layout) -> Layout:
    def is_thumbnail(name: str, kind: str, value: bytes) -> bool:
        is_ours_or_ids = name.startswith(RECORD_PREFIX) or kind == "idmanifest" or "cryptomatte/" in name
        return kind == "preview" or (not is_ours_or_ids and holds_picture(name, value))

    return Layout(
        {name: entry for name, entry in layout.attributes.items() if not is_thumbnail(name, *entry)}, layout.tiled
    )


def _edited_chunks(container: Container, new: Layout, edit: Edit) -> list[bytes]:
    old = container.layouts[edit.part]
    height, width = old.window.shape
    step = math.lcm(old.chunk_shape[0], new.chunk_shape[0])
    touched = np.full(math.ceil(height / step), bool(edit.layers) or old.compression != new.compression)
    touched[edit.index // (width * step)] = True
    chunks: list[bytes] = []
    for rows, edited in _runs(touched.tolist(), step, height):
        if not edited:
            chunks += container.chunks(edit.part, rows)
            continue
        for band in _bands(old, rows, step):
            if old.channels.keys() <= edit.decoded.keys():
                planes = {name: plane[band.start : band.stop].copy() for name, plane in edit.decoded.items()}
            else:
                planes = dict(exr_codec.decode(old.band(band), container.chunks(edit.part, band)))
            planes |= {name: np.zeros((len(band), width), np.float16) for name in edit.layers}
            inside = slice(*np.searchsorted(edit.index, [band.start * width, band.stop * width]))
            index = edit.index[inside] - band.start * width
            for name, values in {**edit.values, **edit.layers}.items():
                planes[name].put(index, values[inside])
            chunks += exr_codec.encode(new.band(band), planes)
    return chunks


def _runs(flags: Sequence[bool], step: int, height: int) -> Iterator[tuple[range, bool]]:
    top = 0
    for flag, run in itertools.groupby(flags):
        bottom = min(top + len(list(run)) * step, height)
        yield range(top, bottom), flag
        top = bottom
