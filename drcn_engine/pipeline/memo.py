"""Analysis results as tensors: computed once, stored in the cache, and kept at hand while in use."""

import contextlib
import functools
import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from drcn_engine.imaging import Arguments, Value
from drcn_engine.pipeline.shelf import Shelf
from drcn_engine.storage.store import Arrays, Store

Entry = dict[str, Tensor]
SHELVES = 12  # each holds as much as the device does
MOST_ENTRIES = 40  # on the device; each array of one is an open file


def remembered(method: Callable[Arguments, Value], most: int | None = None) -> Callable[Arguments, Value]:
    """A cached method that does not keep its object alive, so that a job's memory is freed as it ends."""
    weak = weakref.WeakMethod(method)
    return cast(
        Callable[Arguments, Value], functools.lru_cache(most)(lambda *a: cast(Callable[..., Value], weak())(*a))
    )


def numbers_entry(**numbers: int | list[int]) -> Entry:
    return {name: torch.tensor(value, dtype=torch.long, device="cpu") for name, value in numbers.items()}


class Memo:
    """Entries keep the dtypes they were stored in, so a cold run and a warm one see the same numbers.

    The latest are on the device. More wait on shelves, which are quicker to read than the cache and take no memory.
    """

    def __init__(self, cache: Store, device: torch.device, most: int) -> None:
        """`most` is how many bytes to keep on the device."""
        self.cache, self.device = cache, device
        self._recent: OrderedDict[str, Entry] = OrderedDict()
        self._bytes, self._most = 0, most
        self._lock = threading.Lock()
        self._busy: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()
        self._shelves = deque([Shelf()])
        self._names: dict[str, list[str]] = {}
        weakref.finalize(self, _close, self._shelves)

    def get(self, key: str, compute: Callable[[], Entry]) -> Entry:
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
                return self._recent[key]
            busy = self._busy.setdefault(key, threading.Semaphore())
        with busy:  # a second thread that wants this entry waits rather than computing it too
            if (entry := self._recent.get(key)) is not None:
                return entry
            arrays = self._from_shelf(key)
            if arrays is None:
                arrays = self.cache.load(key)
                if arrays is None:
                    arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in compute().items()}
                    self.cache.save(key, arrays)
                self._shelve(key, arrays)
                arrays = self._from_shelf(key) or arrays  # on the heap, what lives long pins the space around it
            entry = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
            with self._lock:
                self._recent[key] = entry
                self._bytes += _size(entry)
                while len(self._recent) > (1 if self._bytes > self._most else MOST_ENTRIES):
                    self._bytes -= _size(self._recent.popitem(last=False)[1])
            return entry

    def _from_shelf(self, key: str) -> Arrays | None:
        with self._lock:
            shelf = next((shelf for shelf in self._shelves if key in shelf.items), None)
            return dict(zip(self._names[key], shelf.get(key), strict=True)) if shelf else None

    def _shelve(self, key: str, arrays: Arrays) -> None:
        with self._lock, contextlib.suppress(OSError):  # a full temporary folder costs time, not the job
            if self._shelves[0].size > self._most:
                self._shelves.appendleft(Shelf())
            if len(self._shelves) > SHELVES:
                oldest = self._shelves.pop()
                for gone in oldest.items:
                    del self._names[gone]
                oldest.close()
            self._names[key] = list(arrays)
            self._shelves[0].put(key, list(arrays.values()))

    def forget(self) -> None:
        """Free the device's memory. Entries come back from disk."""
        with self._lock:
            self._recent.clear()
            self._bytes = 0


def _close(shelves: deque[Shelf]) -> None:
    for shelf in shelves:
        shelf.close()


def _size(entry: Entry) -> int:
    return sum(tensor.nbytes for tensor in entry.values())
