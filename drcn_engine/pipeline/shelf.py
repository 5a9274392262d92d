"""Arrays parked in a temporary file, from which only the pages that are used come back into memory."""

import contextlib
import math
import mmap
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]
_Place = tuple[int, np.dtype[Any], tuple[int, ...]]  # offset, type, shape


@dataclass
class Shelf:
    lock: threading.RLock = field(default_factory=threading.RLock)  # one item may be made from another
    file: IO[bytes] | None = None  # has no name, so it vanishes even if the process is killed
    items: dict[str, list[_Place]] = field(default_factory=dict)
    size: int = 0
    closed: bool = False

    def put(self, name: str, arrays: Arrays) -> None:
        self.file = self.file or tempfile.TemporaryFile(prefix="drcn-")  # noqa: SIM115
        places = []
        for array in arrays:
            start = -(-self.size // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
            self.file.seek(start)
            self.size = start + self.file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            places.append((start, array.dtype, array.shape))
        self.file.flush()
        self.items[name] = places

    def get(self, name: str) -> Arrays:
        return [self._view(*place) for place in self.items[name]]

    def _view(self, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        """Mapped afresh, so that only the pages a caller touches are resident, and only while it holds them."""
        size = dtype.itemsize * math.prod(shape)
        if not (size and self.file):
            return np.zeros(shape, dtype)
        mapped = mmap.mmap(self.file.fileno(), size, offset=start, access=mmap.ACCESS_COPY)
        return np.frombuffer(mapped, dtype).reshape(shape)

    def close(self) -> None:
        with self.lock:
            self.closed, self.items = True, {}
            if self.file:
                with contextlib.suppress(OSError):  # what did not fit is flushed again
                    self.file.close()
