"""A movie's frames as if each were a file, named as in take.mov@12. PyAV is imported when the first is met."""

import functools
import json
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.disk import Stamp, stamp_of
from drcn_engine.files.header import Header, Part, Planes, Window
from drcn_engine.files.samples import to_stored
from drcn_engine.movies import file_of, frame_path, split_frame
from drcn_engine.movies.timecode import later
from drcn_engine.versioning import check_format

if TYPE_CHECKING:
    from drcn_engine.movies.probe import Movie
    from drcn_engine.movies.reader import Reader

FORMAT = "movie"
NOTE_VERSION = 1
OPEN_MOVIES = 8

Records = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class _Opened:
    reader: "Reader"
    header: Header  # of any frame, but for its path and record
    records: Records


_readers: "weakref.WeakSet[Reader]" = weakref.WeakSet()


@functools.lru_cache(OPEN_MOVIES)
def _open(path: Path, stamp: Stamp) -> _Opened:
    from drcn_engine.movies.probe import probe
    from drcn_engine.movies.reader import Reader

    movie = probe(path)
    video, colour = movie.video, movie.video.colour
    layout, window = colour.layout, Window(0, 0, video.size[1], video.size[0])
    is_codes = (layout.is_rgb or layout.is_grey) and colour.is_full_range and layout.bits in (8, 16)
    channels = dict.fromkeys(layout.channels, layout.dtype if is_codes else np.dtype(np.float32))
    header = Header(
        path,
        stamp,
        FORMAT,
        window,
        (Part(window, channels, lossy=movie.is_lossy),),
        bits=layout.bits,
        colorspace=colour.curve,
        pixel_aspect=video.pixel_aspect,
        fps=float(video.timeline.rate),
    )
    note: dict[str, Any] = json.loads(movie.note) if movie.note else {"version": NOTE_VERSION, "records": []}
    check_format(str(path), note["version"], NOTE_VERSION)
    reader = Reader(movie)
    _readers.add(reader)
    return _Opened(reader, header, note["records"] if len(note["records"]) == len(movie) else [])


def _opened(path: Path) -> _Opened:
    file = file_of(path)
    try:
        return _open(file, stamp_of(file))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its path and permissions.") from None


def close_movies() -> None:
    """Frees decoders, spill files and Windows' hold on the movies. Whatever still reads one opens it again."""
    for reader in list(_readers):
        reader.close()


def movie_at(path: Path) -> "Movie":
    return _opened(path).reader.movie


def frame_paths(path: Path) -> dict[int, Path]:
    return {number: frame_path(path, number) for number in range(1, len(movie_at(path)) + 1)}


def as_note(records: Records) -> str:
    """What a movie is to carry, so that each frame's header gives its record."""
    return json.dumps({"version": NOTE_VERSION, "records": records})


def read_header(path: Path) -> Header:
    opened, index = _opened(path), _index(path)
    return replace(opened.header, path=path, record=opened.records[index] if opened.records else {})


def _index(path: Path) -> int:
    (file, number), count = split_frame(path), len(movie_at(path))
    if number is None and count > 1:
        raise InputError(f"{file} is a movie, and one picture is needed here. Export that frame as an image.")
    if number is not None and not 1 <= number <= count:
        raise InputError(f"{file} has no frame {number}: it ends at {count}. Check the path.")
    return (number or 1) - 1


def as_codes(header: Header) -> Header:
    """The frame as 16-bit code values, which is how PNG and TIFF will hold it."""
    (part,) = header.parts
    if all(dtype.kind != "f" for dtype in part.channels.values()):
        return header
    return replace(header, bits=16, parts=(replace(part, channels=dict.fromkeys(part.channels, np.dtype(np.uint16))),))


def read_bands(header: Header) -> Iterator[tuple[range, Planes]]:
    (part,) = header.parts
    planes: dict[str, Any] = _opened(header.path).reader.read(_index(header.path))
    codes = {name: to_stored(planes[name], dtype) for name, dtype in part.channels.items() if dtype.kind != "f"}
    yield range(part.window.height), planes | codes


def read_timecode(header: Header) -> str:
    video = movie_at(header.path).video
    return later(video.timecode, _index(header.path), video.timeline.rate)
