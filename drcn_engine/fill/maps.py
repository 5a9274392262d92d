"""A trace, laid out on a batch of tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.device import upload
from drcn_engine.fields import Fields
from drcn_engine.fill.tiles import Tile
from drcn_engine.imaging import columns, coordinates, sample, size_of
from drcn_engine.scene.grid import Size
from drcn_engine.scene.sources import NO_SOURCE, index_of
from drcn_engine.scene.trace import Trace


@dataclass(frozen=True)
class Maps(Fields):
    """Where each of L candidates comes from, cell by cell. `Sightings` says what the fields mean."""

    source: Tensor  # (B, L, 1, h, w)
    flow: Tensor  # (B, L, 2, h, w)
    light: Tensor  # (B, L, 3, h, w)
    strain: Tensor  # (B, L, 1, h, w)
    rigid: Tensor  # (B, L, 1, h, w)

    def shifted(self, shifts: Tensor) -> "Maps":
        """With each candidate read its (B, L, 2, h, w) `shifts` away, and so from the source of the cell there."""
        points = shifts.flatten(0, 1) + coordinates(size_of(shifts), shifts.device)
        moved = self.map(lambda field: sample(field.flatten(0, 1), points, mode="nearest").view(field.shape))
        return Maps(moved.source, moved.flow + shifts, moved.light, moved.strain, moved.rigid)


@dataclass(frozen=True)
class Layout(Fields):
    """Where a batch's tiles lie."""

    frame: Tensor  # (B, 1, 1, 1) index
    places: Tensor  # (B, 2, h, w): each cell's x and y in its frame
    hole: Tensor  # (B, 1, h, w): 1 on the cells that hold any of it

    def times(self, maps: Maps) -> Tensor:
        """(B, L, 1, h, w): frames from the tile to each cell's source, at least a half; 0 where there is none."""
        away = index_of(maps.source) - self.frame[:, None]
        return (away - 0.5 * (away == 0)) * (maps.source >= 0)


def lay_out(trace: Trace, tiles: Sequence[Tile], size: Size, device: torch.device) -> tuple[Layout, Maps]:
    """`size` is the frame's, in cells."""
    cells, sightings, numbering = trace.cells, trace.sightings, {}
    for frame in {tile.frame for tile in tiles}:
        own = cells.of_frame(frame)
        numbering[frame] = np.full(size, len(cells))
        numbering[frame][cells.y[own], cells.x[own]] = np.arange(own.start, own.stop)
    numbers = np.stack([tile.box.cut(numbering[tile.frame]) for tile in tiles])
    rows = upload(numbers, device).flatten()

    # A pair of candidates with nothing in it would cost as much as a full one.
    filled = sightings.source[:, 0, numbers[numbers < len(cells)]].max(1, initial=NO_SOURCE) >= 0
    pairs = max((k // 2 + 1 for k in np.flatnonzero(filled[:-1])), default=0)
    used = [*range(2 * pairs), -1]

    def on_tiles(field: NDArray[np.float32], nothing: float = 0) -> Tensor:
        values = upload(np.pad(field[used], [(0, 0), (0, 0), (0, 1)], constant_values=nothing), device)
        return torch.unflatten(columns(values, rows), 2, numbers.shape).permute(2, 0, 1, 3, 4).contiguous()

    fields = sightings.flow, sightings.light, sightings.strain, sightings.rigid
    maps = Maps(on_tiles(sightings.source, NO_SOURCE), *map(on_tiles, fields))
    corners = upload(np.array([[t.frame, t.box.left, t.box.top] for t in tiles], np.float32), device)[..., None, None]
    hole = upload(np.append(cells.in_hole, False)[numbers], device).float()[:, None]
    return Layout(corners[:, :1], corners[:, 1:] + coordinates(size_of(hole), device), hole), maps
