"""Examples as a few large half-float tensors on the training device, and batches drawn from them there."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from drcn_engine.device import upload
from drcn_engine.imaging import constant

Batch = dict[str, Tensor]
TURNS = 8  # of a square: bit 0 mirrors x, bit 1 mirrors y, and bit 2 then swaps them


class Pool:
    def __init__(self, capacity: int, device: torch.device) -> None:
        self.capacity, self.device, self._count = capacity, device, 0
        self._fields: Batch = {}

    def __len__(self) -> int:
        return self._count

    def add(self, examples: Batch) -> None:
        for name, field in examples.items():
            if name not in self._fields:
                self._fields[name] = field.new_empty((self.capacity, *field.shape[1:]), device=self.device)
            self._fields[name][self._count : self._count + len(field)].copy_(field)
        self._count += max(map(len, examples.values()), default=0)

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Batch, Tensor]:
        """Random examples, each mirrored and transposed at random; and those (B,) turns, for `turn_vectors`."""
        rows, turns = upload(rng.integers((len(self), TURNS), size=(size, 2)).T, self.device)
        return {name: turn(f.index_select(0, rows), turns).float() for name, f in self._fields.items()}, turns

    def in_order(self, size: int) -> Iterator[Batch]:
        for first in range(0, len(self), size):
            yield {name: f[first : min(first + size, len(self))].float() for name, f in self._fields.items()}


@constant
def _places(side: int, device: torch.device) -> Tensor:
    """(TURNS, side ** 2): where each pixel of a turned square comes from."""
    places = torch.arange(side**2).view(side, side)
    mirrored = [places, places.flip(1), places.flip(0), places.flip(0, 1)]
    return torch.stack([*mirrored, *(square.T for square in mirrored)]).flatten(1).to(device)


@constant
def _matrices(device: torch.device) -> Tensor:
    mirrors = torch.tensor([[1.0, 1], [-1, 1], [1, -1], [-1, -1]]).diag_embed()
    return torch.cat([mirrors, mirrors.flip(1)]).to(device)


def turn(field: Tensor, turns: Tensor) -> Tensor:
    """(B, ..., S, S)."""
    flat = field.reshape(len(field), -1, field.shape[-1] ** 2)
    places = _places(field.shape[-1], field.device).index_select(0, turns)
    return flat.gather(2, places[:, None].expand_as(flat)).view(field.shape)


def mix_channels(field: Tensor, matrices: Tensor) -> Tensor:
    """Apply (B, C, C) matrices to (B, ..., C, H, W)."""
    flat = field.reshape(len(field), -1, field.shape[-3], field.shape[-2] * field.shape[-1])
    return (matrices[:, None, :, :, None] * flat[:, :, None]).sum(3).view(field.shape)


def turn_vectors(field: Tensor, turns: Tensor) -> Tensor:
    """Make (B, ..., 2, S, S) vectors point as they should in turned squares."""
    return mix_channels(field, _matrices(field.device).index_select(0, turns))
