"""Analysis results: computed once, saved in the store, and kept at hand while in use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from drcn_engine.storage.recent import Recent
from drcn_engine.storage.store import Store


@dataclass(frozen=True)
class Entry:
    """The fields of a subclass are NumPy arrays, so a cold run and a warm one see the same numbers."""

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values())


Kind = TypeVar("Kind", bound=Entry)


class Entries:
    def __init__(self, store: Store, budget_bytes: int) -> None:
        self.store, self.recent = store, Recent[Any](budget_bytes)

    def get(self, key: str, kind: type[Kind], make: Callable[[], Kind]) -> Kind:
        """`make` is called only if the entry is neither in memory nor sound on disk."""

        def load_or_make() -> Kind:
            if (arrays := self.store.load(key)) is not None:
                return kind(**arrays)
            entry = make()
            self.store.save(key, vars(entry))
            return entry

        return cast(Kind, self.recent.get(key, load_or_make))
