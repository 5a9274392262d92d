"""Pull the candidates from their sources, cell by cell. Each pixel is sampled once, however far it has travelled."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.fill.maps import Layout, Maps
from drcn_engine.fill.pages import Resolution, read
from drcn_engine.imaging import constant, coordinates, enlarge, pad, size_of
from drcn_engine.space import WorkingSpace

FADE = 0.2  # of a sample's visible weight, over which it goes from unusable to sound
SOUND = 0.9
LEAST_SUPPORT = 0.3  # of a cell, for the part that is visible to stand in for the rest


@dataclass(frozen=True)
class Picked:
    """N cells of a batch's candidates."""

    tile: Tensor
    candidate: Tensor
    y: Tensor
    x: Tensor

    @classmethod
    def where(cls, mask: Tensor) -> "Picked":
        """From a (B, L, h, w) mask. Waits for the device."""
        return cls(*mask.nonzero().unbind(1))

    def of(self, field: Tensor) -> Tensor:
        """(N, C, ...) from (B, L, C, h, w, ...)."""
        return field[self.tile, self.candidate, :, self.y, self.x]


@constant
def _offsets(side: int, device: torch.device) -> Tensor:
    """(2, 1, side ** 2): a cell's pixels, by rows."""
    return coordinates((side, side), device).view(2, 1, -1)


@constant
def _neighbours_shares(side: int, device: torch.device) -> Tensor:
    """(9, side ** 2): the bilinear shares in a cell's pixels of the 3x3 cells in and around it."""
    return enlarge(torch.eye(9, device=device).view(9, 1, 3, 3), side)[..., side:-side, side:-side].flatten(1)


def _pixel_flows(maps: Maps, cells: Picked, side: int) -> Tensor:
    """(2, N, side ** 2). A neighbour with another source is no guide, so the slope from the other side goes on."""
    wide = pad(torch.cat([maps.source, maps.flow], 2).flatten(0, 1), 1).unflatten(0, maps.source.shape[:2])
    source, flow = cells.of(wide.unfold(3, 3, 1).unfold(4, 3, 1)).flatten(2).transpose(0, 1).split([1, 2])
    same, own = (source == source[..., 4:5]).float(), flow[..., 4:5]
    slope = (flow - own) * same
    return torch.matmul(own + slope - slope.flip(2) * (1 - same), _neighbours_shares(side, flow.device))


def pull(layout: Layout, maps: Maps, cells: Picked, resolution: Resolution, relight: WorkingSpace | None) -> Tensor:
    """A (4, N, side ** 2) masked image. `relight` is the space in which to undo the change of light, if at all."""
    side = resolution.side
    if not len(cells.tile):
        return maps.flow.new_zeros((4, 0, side * side))
    # Across two pixels, a flow's slope is too slight to matter.
    flows = cells.of(maps.flow).T[..., None] if resolution.mode == "bilinear" else _pixel_flows(maps, cells, side)
    places = layout.places[cells.tile, :, cells.y, cells.x].T[..., None]
    points = torch.add(_offsets(side, flows.device), places + flows, alpha=side)
    colour, seen = read(resolution, cells.of(maps.source)[:, 0], points).split(3)
    sound = ((seen - resolution.least) / FADE).clamp_(0, 1)
    colour = colour * (sound / seen.clamp_min(resolution.least))
    # Where a source's matte cuts into a cell, the rest of the cell stands in, unless a keyframe has better.
    support = sound.mean(2, keepdim=True)
    keyless = maps.source[cells.tile, -1, :, cells.y, cells.x] < 0
    colour.addcmul_(colour.mean(2, keepdim=True) / support.clamp_min(1e-3), 1 - sound)
    seen = sound.gt_(SOUND).maximum(((support > LEAST_SUPPORT) & keyless).float())
    if relight:
        colour = relight.relight(colour, -cells.of(maps.light).T[..., None])
    return torch.cat([colour * seen, seen])


def as_image(blocks: Tensor, side: int) -> Tensor:
    """From (B, h, w, C, side ** 2) cells to (B, C, H, W)."""
    return torch.unflatten(blocks, 4, (side, side)).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


def warp_candidates(layout: Layout, maps: Maps, resolution: Resolution, relight: WorkingSpace | None) -> Tensor:
    """(B, L, 4, 2h, 2w) masked images."""
    cells, shape = Picked.where(maps.source[:, :, 0] >= 0), maps.source.shape[:2]
    values = pull(layout, maps, cells, resolution, relight)
    blocks = values.new_zeros((*shape, 4, resolution.side**2, *size_of(maps.source)))
    blocks[cells.tile, cells.candidate, :, :, cells.y, cells.x] = values.transpose(0, 1)
    return F.pixel_shuffle(blocks.flatten(2, 3), resolution.side)
