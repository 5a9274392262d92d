"""Analysis results as tensors: computed once, stored on disk, and kept on the device while in use."""

import mmap
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.cache import Cache

Entry = dict[str, Tensor]


def numbers_entry(**numbers: int | list[int]) -> Entry:
    return {name: torch.tensor(value, dtype=torch.long, device="cpu") for name, value in numbers.items()}


class Memo:
    """Entries keep the dtypes they were stored in, so a cold run and a warm one see the same numbers."""

    def __init__(self, cache: Cache, device: torch.device, most: int) -> None:
        """`most` is how many bytes to keep on the device."""
        self.cache, self.device = cache, device
        self._recent: OrderedDict[str, Entry] = OrderedDict()
        self._bytes, self._most = 0, most
        self._lock = threading.Lock()
        self._busy: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    def get(self, key: str, compute: Callable[[], Entry]) -> Entry:
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return self._recent[key]
            busy = self._busy.setdefault(key, threading.Semaphore())
        with busy:  # a second thread that wants this entry waits rather than computing it too
            if (entry := self._recent.get(key)) is not None:
                return entry
            arrays = self.cache.load(key)
            if arrays is None:
                arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in compute().items()}
                self.cache.store(key, arrays)
            entry = {name: torch.from_numpy(_apart(array)).to(self.device) for name, array in arrays.items()}
            with self._lock:
                self._recent[key] = entry
                self._bytes += _size(entry)
                while self._bytes > self._most and len(self._recent) > 1:
                    self._bytes -= _size(self._recent.popitem(last=False)[1])
            return entry

    def forget(self) -> None:
        """Free the device's memory. Entries come back from disk."""
        with self._lock:
            self._recent.clear()
            self._bytes = 0


def _apart(array: NDArray[Any]) -> NDArray[Any]:
    """A copy in pages of its own. On the heap, what lives long pins the space of all that came and went around it."""
    copy = np.ndarray(array.shape, array.dtype, mmap.mmap(-1, array.nbytes + 1))
    copy[...] = array
    return copy


def _size(entry: Entry) -> int:
    return sum(tensor.nbytes for tensor in entry.values())
