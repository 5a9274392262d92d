"""Reading a movie's frames in any order, from any thread."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from drcn_engine.movies.colour import Samples, Values
from drcn_engine.movies.cursor import Cursor
from drcn_engine.movies.probe import Movie
from drcn_engine.orientation import upright

MAX_CURSORS = 3  # one for the run through the shot, and two for looks aside
SPILL_BYTES = 4 * 2**30
SPILL_FRAMES = 1000


class Reader:
    """Frames decoded on the way to another wait in a spill file, so that stepping back does not decode a GOP again."""

    def __init__(self, movie: Movie) -> None:
        self.movie = movie
        self._cursors: list[Cursor] = []  # the last used last
        self._spill: _Spill | None = None
        self._lock = threading.Lock()

    def read(self, index: int) -> dict[str, Values]:
        """A frame as displayed, by channel, each (H, W). See `Colour.decode`."""
        video = self.movie.video
        with self._lock:
            planes = (self._spill and self._spill.get(index)) or self._decode(index)
        channels = zip(video.colour.layout.channels, video.colour.decode(planes), strict=True)
        return {name: upright(plane, video.orientation) for name, plane in channels}

    def close(self) -> None:
        """Frees the decoders and the files. A later read opens them again."""
        with self._lock:
            while self._cursors:
                self._cursors.pop().close()
            if self._spill:
                self._spill.close()
            self._spill = None

    def _decode(self, index: int) -> list[Samples]:
        cursor = self._take_cursor(index)
        try:
            for found, frame in cursor.up_to(index):
                planes = self.movie.video.colour.layout.planes(frame)
                if not self.movie.is_intra:
                    self._spill = self._spill or _Spill(planes)
                    self._spill.put(found, planes)
        except BaseException:
            cursor.close()
            raise
        self._cursors.append(cursor)
        return planes

    def _take_cursor(self, index: int) -> Cursor:
        near = max((cursor for cursor in self._cursors if cursor.reaches(index)), key=lambda c: c.next, default=None)
        if near is None and len(self._cursors) < (1 if self.movie.is_intra else MAX_CURSORS):
            return Cursor(self.movie)
        return self._cursors.pop(self._cursors.index(near) if near else 0)


class _Spill:
    """The frames used last, as stored, in a temporary file."""

    def __init__(self, like: Sequence[Samples]) -> None:
        self._shapes, self._dtype = [plane.shape for plane in like], like[0].dtype
        self._frame_bytes = sum(plane.nbytes for plane in like)
        room = min(SPILL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        self._capacity = max(1, min(SPILL_FRAMES, room // self._frame_bytes))
        self._offsets: OrderedDict[int, int] = OrderedDict()  # by frame, the last used last
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def put(self, index: int, planes: Sequence[Samples]) -> None:
        if index in self._offsets:
            self._offsets.move_to_end(index)
            return
        is_full = len(self._offsets) >= self._capacity
        offset = self._file.seek(self._offsets.popitem(last=False)[1]) if is_full else self._file.seek(0, os.SEEK_END)
        with contextlib.suppress(OSError):  # a full temporary folder costs time, not the job
            if sum(self._file.write(np.ascontiguousarray(plane).data) for plane in planes) == self._frame_bytes:
                self._offsets[index] = offset

    def get(self, index: int) -> list[Samples] | None:
        if index not in self._offsets:
            return None
        self._offsets.move_to_end(index)
        planes = [np.empty(shape, self._dtype) for shape in self._shapes]
        self._file.seek(self._offsets[index])
        for plane in planes:
            self._file.readinto(plane.data)
        return planes

    def close(self) -> None:
        self._file.close()
