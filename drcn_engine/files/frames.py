"""Reading and writing one frame, whatever its format."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files import exr, movie, raster
from drcn_engine.files.channels import Channel, colour_channels
from drcn_engine.files.disk import atomic, stamp_of
from drcn_engine.files.exr_container import MAGIC
from drcn_engine.files.header import Edit, Header, Planes, Window, check_size, place
from drcn_engine.files.samples import to_float
from drcn_engine.files.sequence import FORMATS
from drcn_engine.footage import Pixels
from drcn_engine.movies import file_of, is_movie


def read_header(path: Path) -> Header:
    """Raises InputError for a file that is missing or cut off. No pixels are decoded."""
    if is_movie(file_of(path)):
        return movie.read_header(path)
    try:
        with path.open("rb") as file:
            is_exr = file.read(len(MAGIC)) == MAGIC
        return exr.read_header(path) if is_exr else raster.read_header(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None


def check_readable(header: Header, part: int) -> None:
    if header.parts[part].unreadable:
        raise InputError(f"{header.path} {header.parts[part].unreadable}.")
    check_size(header.path, header.parts[part].window)


def check_unchanged(header: Header) -> None:
    """Otherwise results made from the new file would be kept under the digest of the old one."""
    file = file_of(header.path)
    if not file.exists() or stamp_of(file)[:2] != header.stamp[:2]:
        raise InputError(f"{file} changed during the run. Run again when it is finished.")


def _bands(header: Header, part: int) -> Iterator[tuple[range, Planes]]:
    check_readable(header, part)
    check_unchanged(header)
    if header.format == movie.FORMAT:
        return movie.read_bands(header)
    return exr.read_bands(header, part) if header.format == "exr" else raster.read_bands(header)


def read_part(header: Header, part: int, names: Sequence[str] | None = None) -> Planes:
    """Some or all channels of a part's data window, each (H, W) in its stored type."""
    bands, described = _bands(header, part), header.parts[part]
    planes = {name: np.empty(described.window.shape, described.channels[name]) for name in names or described.channels}
    for rows, band in bands:
        for name, plane in planes.items():
            plane[rows.start : rows.stop] = band[name]
    return planes


def read_colour(
    header: Header, channels: Sequence[Channel], canvas: Window | None = None, decoded: Planes | None = None
) -> Pixels:
    """(H, W, 3) half or float on `canvas`, by default the data window. Grey is repeated; code values become 0..1."""
    part = header.parts[channels[0].part]
    bands = [(range(part.window.height), decoded)] if decoded else _bands(header, channels[0].part)
    names = [channel.name for channel in channels] * (3 // len(channels))
    dtype = np.result_type(*(part.channels[name] for name in names))
    pixels: NDArray[Any] = np.empty((*part.window.shape, 3), dtype)
    as_bits = {1: np.uint8, 2: np.uint16, 4: np.int32}[dtype.itemsize]
    for rows, band in bands:
        planes = [np.ascontiguousarray(band[name], dtype).view(as_bits) for name in names]
        cv2.merge(planes, pixels[rows.start : rows.stop].view(as_bits))
    return place(to_float(pixels), part.window, canvas or part.window)


def read_picture(path: Path, canvas: Window | None = None, view: str | None = None, layer: str | None = None) -> Pixels:
    """A file's colour, as from `read_colour`."""
    header = read_header(path)
    return read_colour(header, colour_channels(header, view, layer), canvas)


def format_of(path: Path) -> str:
    return movie.FORMAT if is_movie(file_of(path)) else FORMATS[path.suffix.lower()]


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """`atomic`, with a message for the user when the disk refuses."""
    try:
        with atomic(path) as partial:
            yield partial
    except InputError:
        raise
    except (OSError, DrcnError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise DrcnError(f"Cannot write {path}: {cause}. Check the disk, then run the same command to resume.") from None


def write_edited(header: Header, edit: Edit, path: Path) -> None:
    """Write a copy of a frame with the edit applied, whole or not at all."""
    with writing(path) as partial:
        if header.format == "exr":
            exr.write_edited(header, edit, partial)
        else:
            raster.write_edited(header, edit, partial, format_of(path))
            try:  # not every writer checks its last flush, which is where a full disk may show
                read_header(partial)
            except InputError:
                if partial.exists():
                    raise DrcnError("it came out incomplete") from None
        check_unchanged(header)


def write_exr(path: Path, pixels: NDArray[Any]) -> None:
    """A new half-float ZIP file from an (H, W) matte, as A, or an (H, W, 3) picture."""
    names = "A" if pixels.ndim == 2 else "RGB"
    planes = np.ascontiguousarray(np.atleast_3d(pixels).transpose(2, 0, 1), np.float16)
    with writing(path) as partial:
        exr.write_new(dict(zip(names, planes, strict=True)), partial)
