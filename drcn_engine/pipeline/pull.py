"""Fetch the layers' pixels, cell by cell. Each is sampled from its reference once, however far it has travelled."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import constant, pad, sample
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.sightings import Sightings
from drcn_engine.space import WorkingSpace


@dataclass(frozen=True)
class Source:
    """The references at one resolution."""

    read: Callable[[Tensor, Tensor], Tensor]  # from N cells' references and (2, N, K) pixel positions: a (4, N, K) view
    side: int  # pixels along a cell
    least: float  # a sample with less of its weight on visible pixels is not used


@constant
def _bilinear(side: int, device: torch.device) -> Tensor:
    """(4, side ** 2): the shares of a cell's corners in its pixels, both by rows."""
    along = (torch.arange(side, device=device) + 0.5) / side
    ramps = torch.stack([1 - along, along])
    return (ramps[:, None, :, None] * ramps[None, :, None, :]).reshape(4, -1)


@dataclass(frozen=True)
class Cells:
    """N cells from a window of the layers, ordered by reference."""

    sightings: Sightings
    tiles: Sequence[Box]
    window: Box
    places: Tensor  # (N,) into the window's flattened (L, B, h, w)
    references: Tensor  # (N,)

    @classmethod
    def of(cls, sightings: Sightings, tiles: Sequence[Box], window: Box, wanted: Tensor | None = None) -> "Cells":
        """All that have a reference, or those of them that an (L, B, h, w) mask has."""
        choice = sightings.choice[(..., 0, *window.slices)]
        places = (choice >= 0 if wanted is None else wanted & (choice >= 0)).flatten().nonzero()[:, 0]
        references, order = choice.flatten().index_select(0, places).sort(stable=True)
        return cls(sightings, tiles, window, places.index_select(0, order), references)

    @functools.cached_property
    def index(self) -> tuple[Tensor, ...]:
        """(N,) each: layer, tile, and y and x in the window."""
        rest, parts = self.places, []
        for length in (self.window.width, self.window.height, len(self.tiles)):
            above = rest // length
            parts.append(rest - above * length)
            rest = above
        return rest, *parts[::-1]

    def corners(self, shifts: Tensor | None) -> Tensor:
        """(2, N, 4): where the cells' corners lie in their references, in cells from the frame's corner.

        Each layer is read its (L, B, 2, h, w) `shifts` away from where the motion says.
        """
        flows, (layer, tile, y, x) = self.sightings.flows, self.index
        _, accounts, batch, _, height, width = flows.shape
        y, x = y + self.window.top, x + self.window.left
        steps = flows.new_tensor([[0, 1, 0, 1], [0, 0, 1, 1]])[:, None]
        corners = torch.stack([x, y])[..., None] + (steps - 0.5)
        if shifts is not None:
            wide = pad(shifts.flatten(0, 1), 1)
            rows = wide[:, :, 1:] + wide[:, :, :-1]
            at_corners = (rows[..., 1:] + rows[..., :-1]).transpose(0, 1).flatten(1)
            spots = (((layer * batch + tile) * (height + 1) + y) * (width + 1) + x)[:, None]
            spots = spots + spots.new_tensor([0, 1, width + 1, width + 2])
            corners.add_(at_corners.index_select(1, spots.flatten()).view_as(corners), alpha=0.25)
        # All the references' flows are read in one call, as the pages of one tall image.
        page = (self.references * accounts + layer.new_tensor(self.sightings.accounts)[layer]) * batch + tile
        in_atlas = torch.stack([corners[0], corners[1].clamp(0, height - 1) + page[:, None] * height])
        corners += sample(flows.movedim(3, 0).reshape(1, 2, -1, width), in_atlas[None])[0]
        origins = flows.new_tensor([[box.left for box in self.tiles], [box.top for box in self.tiles]])
        return corners.add_(origins.index_select(1, tile)[..., None] + 0.5)

    def pull(self, shifts: Tensor | None, source: Source, relight: WorkingSpace | None) -> Tensor:
        """A (4, N, side ** 2) view.

        `relight` is the space in which to undo each reference's change of exposure, if that is wanted.
        """
        flows, side = self.sightings.flows, source.side
        if not len(self.places):
            return flows.new_zeros((4, 0, side * side))
        values = source.read(self.references, (self.corners(shifts) * side - 0.5) @ _bilinear(side, flows.device))
        colour, seen = values[:3], values[3]
        sound = (seen - source.least).mul_(5).clamp_(0, 1)
        colour *= sound / seen.clamp_min(source.least)
        # Where a reference's matte cuts into a cell, the rest of the cell stands in, unless a key fill has better.
        keyless = self.sightings.choice[(-1, slice(None), 0, *self.window.slices)].flatten() < 0
        support = sound.mean(1, keepdim=True)
        whole = (support > 0.3) & keyless.index_select(0, self.places % len(keyless))[:, None]
        colour.addcmul_(colour.mean(2, keepdim=True) / support.clamp_min(1e-3), 1 - sound)
        torch.maximum(sound.gt_(0.9), whole.float(), out=seen)
        if relight:
            lights = torch.stack([reference.light for reference in self.sightings.references], 1)
            colour.addcmul_(relight.response(colour), lights.index_select(1, self.references)[..., None], value=-1)
        colour *= seen
        return values

    def lay(self, values: Tensor, side: int, *, merge: bool = False) -> Tensor:
        """(L, B, C, H, W) images of the window from (C, N, side ** 2) values. `merge` sums the layers into one."""
        count, shape = len(self.places), (len(self.sightings.choice), len(self.tiles), self.window.area)
        rows = self.places.new_full(shape, count).flatten()
        rows[self.places] = torch.arange(count, device=rows.device)
        values = F.pad(values, (0, 0, 0, 1))
        if merge:  # each cell's layers that are present come first, and few cells have many
            rows = rows.view(shape).sort(0).values
            first, *others = rows[: max(1, int((rows < count).sum(0).max()))].flatten(1)
            blocks = values.index_select(1, first)
            for other in others:
                blocks += values.index_select(1, other)
        else:
            blocks = values.index_select(1, rows)
        blocks = blocks.view(len(values), -1, shape[1], self.window.height, self.window.width, side, side)
        return blocks.permute(1, 2, 0, 3, 5, 4, 6).flatten(5).flatten(3, 4)
