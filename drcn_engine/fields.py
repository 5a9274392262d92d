"""Dataclasses whose fields are all tensors, and are sliced, moved and joined together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor


@dataclass(frozen=True)
class Fields:
    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(**{name: change(field) for name, field in vars(self).items()})

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda field: field[index])

    @classmethod
    def combine(cls, members: Sequence[Self], merge: Callable[[list[Tensor]], Tensor]) -> Self:
        """Field by field."""
        return cls(**{name: merge([getattr(member, name) for member in members]) for name in vars(members[0])})

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in vars(self).values())
