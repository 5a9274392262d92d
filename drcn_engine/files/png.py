"""What OpenImageIO does not give or keep of a PNG: its palette entries and its colour tags."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.header import damaged

Chunk = tuple[bytes, bytes]  # type and data

_MAGIC = b"\x89PNG\r\n\x1a\n"
_COLOUR_TAGS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI")
_COLOUR_TYPE_AT, _PALETTE = 25, b"\x03"


def _chunks(path: Path) -> Iterator[Chunk]:
    with path.open("rb") as file:
        file.seek(len(_MAGIC))
        kind = b""
        while kind != b"IEND" and len(lead := file.read(8)) == 8:
            size, kind = struct.unpack(">I4s", lead)
            yield kind, file.read(size)
            file.seek(4, 1)


def _joined(chunks: Iterable[Chunk]) -> bytes:
    framed = (len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4) for kind, data in chunks)
    return _MAGIC + b"".join(framed)


def has_palette(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(_COLOUR_TYPE_AT)
        return file.read(1) == _PALETTE


def palette_entries(path: Path) -> NDArray[np.uint8]:
    """(H, W), as stored: each pixel's place in the palette. They are decoded as the greys of a ramp."""
    ramp = np.arange(256, dtype=np.uint8).repeat(3).tobytes()
    needed = (chunk for chunk in _chunks(path) if chunk[0] in (b"IHDR", b"PLTE", b"IDAT", b"IEND"))
    grey = _joined((kind, ramp[: len(data)] if kind == b"PLTE" else data) for kind, data in needed)
    pixels = cv2.imdecode(np.frombuffer(grey, np.uint8), cv2.IMREAD_COLOR)
    if pixels is None:
        raise damaged(path, "its pixels do not decompress")
    return np.asarray(pixels[..., 0], np.uint8)


def restore_colour_tags(path: Path, source: Path | None) -> None:
    """Replace the tags that the writer made up with those of a PNG `source`. With none, only a profile is kept."""
    first, *written = _chunks(path)
    if source:
        tags = [chunk for chunk in _chunks(source) if chunk[0] in _COLOUR_TAGS]
    else:
        tags = [chunk for chunk in written if chunk[0] == b"iCCP"]
    path.write_bytes(_joined([first, *tags, *(chunk for chunk in written if chunk[0] not in _COLOUR_TAGS)]))
