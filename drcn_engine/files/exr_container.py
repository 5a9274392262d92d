"""The OpenEXR file layout: headers, offset tables and compressed chunks, all kept as bytes.

No library lets a caller keep some chunks and replace others. Doing so is what makes a clean plate exact by
construction, and makes the cost of writing it follow the matte's rows and not the frame.
"""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.header import Window

MAGIC = b"v/1\x01"
TILED, LONG_NAMES, DEEP, MULTIPART = 0x200, 0x400, 0x800, 0x1000
SAMPLE_TYPES = (np.dtype("<u4"), np.dtype("<f2"), np.dtype("<f4"))

# Both are by the value of the `compression` attribute.
ROWS_PER_CHUNK = (1, 1, 1, 16, 32, 16, 32, 32, 32, 256, 256, 32, 256, 1)
LOSSY = {5, 6, 7, 8, 9, 12}  # PXR24, B44, B44A, DWAA, DWAB, LJ2K
NONE, ZIPS, ZIP = 0, 2, 3

Attribute = tuple[str, bytes]  # type name, value


def to_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass(frozen=True)
class Layout:
    """One part's attributes, and what follows from them."""

    attributes: dict[str, Attribute]
    tiled: bool

    def unpack(self, name: str, form: str) -> tuple[Any, ...]:
        return struct.unpack("<" + form, self.attributes[name][1])

    def text(self, name: str) -> str:
        kind, value = self.attributes.get(name, ("", b""))
        return to_text(value) if kind == "string" else ""

    def texts(self, name: str) -> Iterator[str]:
        kind, value = self.attributes.get(name, ("", b""))
        while kind == "stringvector" and value:
            end = 4 + struct.unpack_from("<I", value)[0]
            yield to_text(value[4:end])
            value = value[end:]

    def box(self, name: str) -> Window:
        left, top, right, bottom = self.unpack(name, "4i")
        if right < left or bottom < top:
            raise ValueError(f"its {name} is empty")
        return Window(left, top, right - left + 1, bottom - top + 1)

    @cached_property
    def window(self) -> Window:
        return self.box("dataWindow")

    @cached_property
    def channels(self) -> dict[str, bytes]:
        """Each channel's type, linearity and sampling, in the order of the samples."""
        found, rest = {}, self.attributes["channels"][1]
        while rest[0]:
            name, rest = rest.split(b"\0", 1)
            found[to_text(name)], rest = rest[:16], rest[16:]
        return found

    @cached_property
    def types(self) -> dict[str, np.dtype[Any]]:
        return {name: SAMPLE_TYPES[entry[0]] for name, entry in self.channels.items()}

    @property
    def compression(self) -> int:
        return self.attributes["compression"][1][0]

    @property
    def deep(self) -> bool:
        return self.text("type").startswith("deep")

    @property
    def subsampled(self) -> bool:
        return any(struct.unpack("<8x2i", entry) != (1, 1) for entry in self.channels.values())

    @property
    def has_levels(self) -> bool:
        return self.tiled and bool(self.unpack("tiles", "IIB")[2] & 0xF)

    @cached_property
    def chunk_shape(self) -> tuple[int, int]:
        if self.tiled:
            width, height, _ = self.unpack("tiles", "IIB")
            return height, width
        return ROWS_PER_CHUNK[self.compression], self.window.width

    @cached_property
    def grid(self) -> tuple[int, int]:
        """Chunks down and across."""
        height, width = self.chunk_shape
        return math.ceil(self.window.height / height), math.ceil(self.window.width / width)

    def lead(self, chunk: int, size: int) -> bytes:
        """What precedes a chunk's data: where it lies, and its size."""
        row, column = divmod(chunk, self.grid[1])
        if self.tiled:
            return struct.pack("<5i", column, row, 0, 0, size)
        return struct.pack("<2i", self.window.y + row * self.chunk_shape[0], size)

    def changed(self, attributes: dict[str, Attribute]) -> Self:
        layout = type(self)(self.attributes | attributes, self.tiled)
        if "chunkCount" in layout.attributes:
            layout.attributes["chunkCount"] = ("int", struct.pack("<i", math.prod(layout.grid)))
        return layout

    def top_level(self) -> Self:
        """Without the smaller levels of a mip-map, which would still show the object."""
        if not self.has_levels:
            return self
        return self.changed({"tiles": ("tiledesc", struct.pack("<IIB", *self.chunk_shape[::-1], 0))})

    def with_half_channels(self, names: Iterable[str]) -> Self:
        channels = self.channels | dict.fromkeys(names, struct.pack("<4i", 1, 0, 1, 1))
        listed = sorted(to_bytes(name) + b"\0" + entry for name, entry in channels.items())
        return self.changed({"channels": ("chlist", b"".join(listed) + b"\0")})

    def band(self, rows: range) -> Self:
        """These rows as an image of their own, with only the attributes that a decoder needs."""
        x, y, width, _ = self.window
        box = ("box2i", struct.pack("<4i", x, y + rows.start, x + width - 1, y + rows.stop - 1))
        one = ("float", struct.pack("<f", 1))
        kept = ("channels", "compression", "tiles") if self.tiled else ("channels", "compression")
        return type(self)(
            {name: self.top_level().attributes[name] for name in kept}
            | {"dataWindow": box, "displayWindow": box, "lineOrder": ("lineOrder", b"\0")}
            | {"pixelAspectRatio": one, "screenWindowWidth": one, "screenWindowCenter": ("v2f", bytes(8))},
            self.tiled,
        )


class Container:
    """An open EXR file."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, file.seek(0, 2)
        file.seek(len(MAGIC))
        self.flags: int = struct.unpack("<i", self._read(4))[0]
        self.layouts: list[Layout] = []
        while attributes := dict(iter(self._attribute, None)):
            # Copied headers leave stray `tiles` and `type` attributes, so a file of one part is what its flags say.
            by_type = self.flags & (MULTIPART | DEEP)
            tiled = b"tile" in attributes["type"][1] if by_type else bool(self.flags & TILED)
            self.layouts.append(Layout(attributes, tiled))
            if not self.flags & MULTIPART:
                break
        self._tables_at = file.tell()

    @cached_property
    def _tables(self) -> list[NDArray[np.int64]]:
        counts = [part.unpack("chunkCount", "i")[0] if self._multi else math.prod(part.grid) for part in self.layouts]
        self.file.seek(self._tables_at)
        tables = [np.frombuffer(self._read(8 * count), "<i8") for count in counts]
        first = self.layouts[0]
        is_plain = not (self._multi or first.deep or first.has_levels)
        return [self._rebuilt_table(first)] if is_plain and not tables[0].all() else tables

    def _rebuilt_table(self, layout: Layout) -> NDArray[np.int64]:
        """As OpenEXR does for a writer that streamed its chunks, and never went back to say where they lie."""
        table = np.zeros(math.prod(layout.grid), "<i8")
        chunks = {layout.lead(chunk, 0)[:-4]: chunk for chunk in range(len(table))}
        lead_bytes, offset = len(layout.lead(0, 0)), self.file.tell()
        while (lead := self.file.read(lead_bytes))[:-4] in chunks:
            table[chunks.pop(lead[:-4])] = offset
            offset = self.file.seek(int.from_bytes(lead[-4:], "little"), 1)
        return table

    @property
    def _multi(self) -> bool:
        return bool(self.flags & MULTIPART)

    def _read(self, size: int) -> bytes:
        data = self.file.read(size) if 0 <= size <= self.size else b""
        if len(data) != size:
            raise EOFError("the file ends early")
        return data

    def _name(self) -> str:
        name = b""
        while (letter := self._read(1)) != b"\0":
            name += letter
            if len(name) > 255:
                raise ValueError("its header is garbled")
        return to_text(name)

    def _attribute(self) -> tuple[str, Attribute] | None:
        name = self._name()
        return (name, (self._name(), self._read(struct.unpack("<i", self._read(4))[0]))) if name else None

    def _seek(self, part: int, chunk: int) -> tuple[bytes, int]:
        """Go to a chunk's data. Returns what leads it, and its size."""
        layout = self.layouts[part]
        self.file.seek(int(self._tables[part][chunk]) + 4 * self._multi)
        place = self._read(16 if layout.tiled else 4)
        sizes = self._read(24 if layout.deep else 4)
        return place + sizes, sum(struct.unpack("<2q8x" if layout.deep else "<i", sizes))

    def check_whole(self) -> None:
        """Writers fill in the offset tables last, and a cut-off copy loses its last chunk."""
        for part, table in enumerate(self._tables):
            if table.min() <= 0:
                raise EOFError("its writer never finished")
            if table.max() > self.size or self._seek(part, int(table.argmax()))[1] + self.file.tell() > self.size:
                raise EOFError("the file ends early")

    def chunks(self, part: int, rows: range) -> list[bytes]:
        """The compressed data of the chunks that hold these rows of the data window."""
        layout, found = self.layouts[part], []
        height, across = layout.chunk_shape[0], layout.grid[1]
        for chunk in range(rows.start // height * across, math.ceil(rows.stop / height) * across):
            lead, size = self._seek(part, chunk)
            if lead != layout.lead(chunk, size):
                raise ValueError("a chunk is out of place")
            found.append(self._read(size))
        return found

    def verbatim(self, part: int) -> Iterator[tuple[int, bytes]]:
        """A part of any kind, ready for `write_container`."""
        for chunk in self._tables[part].argsort().tolist():
            lead, size = self._seek(part, chunk)
            yield chunk, lead + self._read(size)

    def count(self, part: int) -> int:
        return len(self._tables[part])


@dataclass(frozen=True)
class Outgoing:
    """A part to write."""

    layout: Layout
    count: int
    chunks: Iterable[tuple[int, bytes]]  # place in the offset table, lead and data; in the order of the file

    @classmethod
    def of(cls, layout: Layout, data: Sequence[bytes]) -> Self:
        decreasing = layout.attributes.get("lineOrder") == ("lineOrder", b"\1")
        order = sorted(range(len(data)), key=lambda chunk: chunk // layout.grid[1], reverse=decreasing)
        return cls(layout, len(data), ((chunk, layout.lead(chunk, len(data[chunk])) + data[chunk]) for chunk in order))


def write_container(file: BinaryIO, flags: int, parts: Sequence[Outgoing]) -> None:
    multi = bool(flags & MULTIPART)
    file.write(MAGIC + struct.pack("<i", flags))
    for part in parts:
        for name, (kind, value) in part.layout.attributes.items():
            file.write(to_bytes(f"{name}\0{kind}\0") + struct.pack("<i", len(value)) + value)
        file.write(b"\0")
    file.write(b"\0" * multi)
    start, tables = file.tell(), [np.zeros(part.count, "<i8") for part in parts]
    offset = start + file.write(b"".join(table.tobytes() for table in tables))
    for number, (part, table) in enumerate(zip(parts, tables, strict=True)):
        for chunk, data in part.chunks:
            table[chunk] = offset
            offset += file.write(struct.pack("<i", number) * multi) + file.write(data)
    file.seek(start)
    file.write(b"".join(table.tobytes() for table in tables))
