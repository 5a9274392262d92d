"""The values used last, up to a number of bytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

import cachetools


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Sized)


class Recent(Generic[Value]):
    def __init__(self, budget_bytes: int) -> None:
        values = cachetools.LRUCache[Hashable, Value](budget_bytes, lambda value: value.nbytes)

        @cachetools.cached(values, lambda key, _: key, condition=threading.Condition())
        def get(key: Hashable, make: Callable[[], Value]) -> Value:
            return make()

        self._get = get

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value that is kept under this key, or else what `make` returns. Threads that ask at once share a call."""
        return self._get(key, make)

    def clear(self) -> None:
        self._get.cache_clear()
