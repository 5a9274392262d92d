"""Large arrays, such as decoded frames, parked in temporary files so that they are made once and take no memory."""

import contextlib
import math
import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.storage.recent import Recent

Arrays = Sequence[NDArray[Any]]

MOST_BYTES = 8 << 30
FILES = 32  # a file's space comes back only when all that is in it has been dropped


class SpillFile:
    """Has no name, so it vanishes even if the process is killed."""

    def __init__(self) -> None:
        self._file, self.size = tempfile.TemporaryFile(prefix="drcn-"), 0  # noqa: SIM115
        weakref.finalize(self, _close, self._file)

    def append(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Write an array, and return the way to read it."""
        start = -(-self.size // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
        self._file.seek(start)
        self.size = start + self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        self._file.flush()
        return partial(self._read, start, array.dtype, array.shape)

    def _read(self, start: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        """Mapped afresh, so that only the pages a caller touches are resident, and only while it holds them."""
        size = dtype.itemsize * math.prod(shape)
        if not size:
            return np.zeros(shape, dtype)
        mapped = mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_COPY)
        return np.frombuffer(mapped, dtype).reshape(shape)


def _close(file: Any) -> None:
    with contextlib.suppress(OSError):  # what did not fit is flushed again
        file.close()


@dataclass(frozen=True)
class _Parked:
    readers: list[Callable[[], NDArray[Any]]]
    nbytes: int


class Spill:
    """Keeps the arrays used last: MOST_BYTES of them, or half of the temporary folder's free space."""

    def __init__(self) -> None:
        self.budget_bytes = min(MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
        self._parked = Recent[_Parked](self.budget_bytes)
        self._file: SpillFile | None = None
        self._writing = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Arrays]) -> Arrays:
        """What `make` returns for this key."""
        return [read() for read in self._parked.get(key, lambda: self._park(make())).readers]

    def _park(self, arrays: Arrays) -> _Parked:
        try:
            with self._writing:
                if self._file is None or self._file.size > self.budget_bytes // FILES:
                    self._file = SpillFile()
                return _Parked([self._file.append(array) for array in arrays], sum(array.nbytes for array in arrays))
        except OSError:  # a full temporary folder costs time, not the job: what is over the budget is not kept
            return _Parked([array.view for array in arrays], self.budget_bytes + 1)

    def close(self) -> None:
        self._parked.clear()
        self._file = None
