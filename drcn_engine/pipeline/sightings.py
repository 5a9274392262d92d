"""Follow the hole's cells through the shot to the frames that show them.

The answer is a stack of *layers*. In each, every cell names one reference. The layers are: the nearest sighting
behind and ahead by the judge's motion; the second nearest behind and ahead by the smooth motion; and a key fill.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import Size, constant, coordinates, dilate, energy, pad, spread, to_grid
from drcn_engine.motion.plane import fit_plane
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.shot_motion import ShotMotion

MOST_REFERENCES = 24  # on each side
NEAREST_KEYS = 8
PARTLY = 0.5
SLOTS, NONE = 64, 1000.0
UNCRUSHED = 0.27  # area over squared size; a cell squeezed 3.4 times more one way than the other has this


@dataclass(frozen=True)
class Reference:
    index: int
    kind: Literal["plate", "painted", "key"]
    light: Tensor  # (3,): how much brighter it is than the frame being filled


@dataclass(frozen=True)
class Track:
    """Where a batch of tiles' cells are in another frame."""

    index: int
    places: Tensor  # (A, 2, B * h, w), under each of A accounts of the motion
    light: Tensor
    size: Size  # the frame's, in cells

    @functools.cached_property
    def _grid(self) -> Tensor:
        return to_grid(self.places, self.size)

    def read(self, field: Tensor) -> Tensor:
        """What a (1 or more, C, H, W) map of that frame has at the places, under each account."""
        count = len(self.places)
        field = field[:count] if len(field) > 1 else field.expand(count, -1, -1, -1)
        return F.grid_sample(field, self._grid, align_corners=False)

    @functools.cached_property
    def inside(self) -> Tensor:
        middle, reach = _extent(self.size, self.places.device)
        return (self.places - middle).abs_().lt_(reach).amin(1, keepdim=True)


@constant
def _extent(size: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    lengths = torch.tensor(size[::-1], device=device).view(2, 1, 1)
    return (lengths - 1) / 2, lengths / 2 - 0.3


@dataclass(frozen=True)
class Sightings:
    references: list[Reference]
    flows: Tensor  # (R, A, B, 2, h, w) in cells
    choice: Tensor  # (L, B, 1, h, w): a reference, or -1
    accounts: list[int]  # for each layer, the account of the motion that it follows
    ages: Tensor  # (L, B, 1, h, w): frames between here and the reference; 0 where there is none


class Tracer:
    """Traces one frame's tiles. Maps over cells fold the batch into the height: (.., 1, B * h, w)."""

    def __init__(self, motion: ShotMotion, index: int, tiles: Sequence[Box], accounts: int) -> None:
        self.motion, self.frames, self.index, self.batch = motion, motion.frames, index, len(tiles)
        grid = coordinates(self.frames.cells, self.frames.device)
        self.grid = torch.cat([grid[(..., *tile.slices)] for tile in tiles], 2)
        self.hole = torch.cat([self.frames.hole_cells(index)[(..., *tile.slices)] for tile in tiles], 2).float()
        self.start = Track(index, self.grid.expand(accounts, -1, -1, -1), self.grid.new_zeros(3), self.frames.cells)

    def _advance(self, track: Track, stride: int) -> Track | None:
        hop = self.motion.hop(track.index, stride)
        if not hop.joined:
            return None
        return Track(
            track.index + stride, track.read(hop.flows).add_(track.places), track.light + hop.light, track.size
        )

    def _tiles(self, cells: Tensor) -> Tensor:
        """From (A, C, B * h, w) to (A * B, C, h, w)."""
        return torch.unflatten(cells, 2, (self.batch, -1)).transpose(1, 2).flatten(0, 1)

    def _folded(self, tiles: Tensor) -> Tensor:
        return torch.unflatten(tiles, 0, (-1, self.batch)).transpose(1, 2).flatten(2, 3)

    def _whole(self, track: Track) -> Tensor:
        """0 where cells have been crushed into a line: something passed in front of them and swept them along."""
        if min(self.grid.shape[2] // self.batch, self.grid.shape[3]) < 2:
            return torch.ones_like(track.places[:, :1])
        wide = pad(track.places.reshape(-1, self.batch, self.grid.shape[2] // self.batch, self.grid.shape[3]), 1)
        across, down = wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2], wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]
        (a, c), (b, d) = (slope.view_as(track.places).split(1, 1) for slope in (across, down))
        size = (across * across).addcmul_(down, down).view_as(track.places).sum(1, keepdim=True)
        return torch.addcmul(a * d, b, c, value=-1).gt_(size.mul_(UNCRUSHED))

    def _mended(self, track: Track) -> Track:
        """Crushed cells stay behind what swept them: they move with the surroundings of the hole instead."""
        whole = self._whole(track)
        if whole.min() > 0:
            return track
        whole = -dilate(-self._tiles(whole), 2)
        flows, ring = (
            self._tiles(track.places - self.grid),
            self._tiles((1 - self.hole).expand(len(track.places), -1, -1, -1)),
        )
        plane = fit_plane(flows, whole * (ring + 0.05))
        agreeing = whole / (1 + energy(flows - plane))
        flows = torch.lerp(plane + spread(flows - plane, agreeing), flows, whole)
        return Track(track.index, self._folded(flows) + self.grid, track.light, track.size)

    def _shows(self, seen: Tensor, track: Track) -> Tensor:
        """1 where a cell is clearly seen, PARTLY where a matte's edge is near or in it, else 0."""
        return track.read(seen).mul_(track.inside).add_(0.05).div_(PARTLY).floor_().mul_(PARTLY)

    def travel(self, goal: int) -> Track | None:
        """Straight to one frame; None if a cut is in the way."""
        track: Track | None = self.start
        while track and track.index != goal:
            way = goal - track.index
            track = self._advance(track, self.motion.longest_stride(track.index, 1 if way > 0 else -1, abs(way)))
        return track and self._mended(track)

    def walk(self, direction: int, wanted: Tensor, reach: float) -> Iterator[tuple[Track, Tensor]]:
        """Frames in one direction, and what each shows. The caller clears `wanted` as its cells are found.

        Strides grow with distance and land on round indices, which neighbouring frames then share. A stride
        is cut short if it would pass over the only sighting of a wanted cell.
        """
        track, limit = self.start, 1
        while (stride := self.motion.longest_stride(track.index, direction, limit)) and reach > 0:
            ahead = self._advance(track, stride)
            shown = self._shows(self.frames.seen(ahead.index), ahead) if ahead else wanted
            if abs(stride) > 1:
                glimpse = self.motion.hop(track.index, stride).glimpse
                assert glimpse is not None
                if ahead is None or (track.read(glimpse).gt_(0.9) * wanted - shown / PARTLY)[0].max() > 0:
                    limit = abs(stride) // 2
                    continue
            if ahead is None:
                return
            track, limit, reach = ahead, max(1, abs(ahead.index - self.index) // 4), reach - abs(stride)
            yield track, shown.mul_(self._whole(track))

    def plates(self, reach: float, *, both_sides: bool = True) -> list[list[tuple[Track, Tensor]]]:
        """Behind and ahead, nearest first: the frames that show something new, and what they show."""
        accounts = len(self.start.places)
        counts = [torch.zeros_like(self.start.places[:, :1]) for _ in range(2)]
        wanted = [self.hole.repeat(accounts, 1, 1, 1) for _ in range(2)]
        walks = {side: self.walk(2 * side - 1, wanted[side], reach) for side in range(2)}
        found: list[list[tuple[Track, Tensor]]] = [[], []]
        distance, left = [0, 0], [float(wanted[0].sum())] * 2
        freshest = torch.zeros_like(self.hole)  # 1 over the age of the nearest clear sighting
        enough = self.hole.new_tensor([1, 2][:accounts]).view(-1, 1, 1, 1) / 1.25
        while walks:
            side = min(walks, key=lambda s: distance[s])
            step = next(walks[side], None) if left[side] and len(found[side]) < MOST_REFERENCES else None
            if step is None:
                del walks[side]
                continue
            track, shown = step
            distance[side] = abs(track.index - self.index)
            new = shown * wanted[side]
            # Once half the allowance is spent, a frame must bring a fair share of what is still missing.
            if float(new.ceil().sum()) > (len(found[side]) >= MOST_REFERENCES // 2) * 0.05 * left[side]:
                found[side].append(step)
                counts[side].addcmul_(shown, shown)
                freshest = freshest.maximum(new[:1].floor_().div_(distance[side]))
            # A sighting far older than the other side's would never be preferred to it.
            worth = (freshest * (distance[side] - 2)).lt_(2.999) if both_sides else 1 - freshest.sign()
            left[side] = float(
                torch.mul(counts[side].clone().lt_(enough), worth.mul_(self.hole), out=wanted[side]).sum()
            )
        return found

    def painted(self) -> list[list[tuple[Track, Tensor]]]:
        """Behind and ahead, nearest first: the clean frames, until one has shown all the hole."""
        found: list[list[tuple[Track, Tensor]]] = [[], []]
        behind = [index for index in reversed(self.frames.painted) if index <= self.index]
        for side, indices in enumerate((behind, [index for index in self.frames.painted if index > self.index])):
            missing = self.hole
            for index in indices[:NEAREST_KEYS]:
                if missing.any() and (track := self.travel(index)):
                    shown = self._shows(self.frames.seen(index, painted=True), track)
                    found[side].append((track, shown))
                    missing = missing * (shown[:1] == 0)
        return found

    def unseen(self, sides: Iterable[Iterable[tuple[object, Tensor]]]) -> Tensor:
        """The hole's cells that none of these frames shows clearly."""
        shown = torch.cat([torch.zeros_like(self.hole), *(cells[:1] for _, cells in itertools.chain(*sides))])
        return self.hole * shown.amax(0, keepdim=True).lt_(1)

    def keys(self, keys: Sequence[int], missing: Tensor, reach: float) -> Iterator[tuple[Track, Tensor]]:
        """The key fills that cover the missing cells. The earliest made comes first, since later ones copy it."""
        nearest = sorted(keys, key=lambda index: abs(index - self.index))[:NEAREST_KEYS]
        for index in keys:
            if index in nearest and missing.any() and (track := self.travel(index)):
                shown = self._shows(self.frames.seen(index).maximum(self.frames.guarded_hole(index)), track)
                if abs(index - self.index) > reach:  # only what was invented there, not the plate around it
                    invented = self._shows(self.frames.hole_cells(index).float(), track)
                    shown = torch.lerp(shown, invented, self.hole)
                if (shown[:1] * missing).any():
                    yield track, shown
                    missing = missing * (shown[:1] == 0)

    def _widen(self, cells: Tensor, ring: int) -> Tensor:
        return self._folded(dilate(self._tiles(cells), ring))

    def _choose(self, shown: list[tuple[int, Tensor]], within: Tensor, ring: int) -> Tensor:
        """(A, 1, B * h, w): per cell, the first reference that shows it, or -1. The second account takes the second.

        A reference that shows a cell only partly yields to a clear one that comes soon after it.
        """
        if not shown:
            return torch.full_like(self.start.places[:, :1], -1)
        cells = torch.stack([cells for _, cells in shown])
        slots = torch.arange(1.0, len(shown) + 1, device=cells.device).view(-1, 1, 1, 1, 1)
        clear = cells.floor()
        # The cost's fraction names the slot, so that a minimum finds both.
        late = (slots * 0.4).round() + 2
        cost = torch.addcmul(slots + slots / SLOTS + late + NONE, clear, -late).sub_(cells.ceil_(), alpha=NONE)
        best = cost.amin(0).clamp_max_(NONE)
        second = cost[:, 1:].add_(cost[:, 1:].clone().eq_(best[1:]), alpha=NONE).amin(0)
        best[1:] = torch.lerp(best[1:], second, second.clone().lt_(NONE))
        choice = best.frac_().mul_(SLOTS)
        # The ring takes the reference of the hole beside it: only then does its mismatch speak for the hole.
        beside = self._widen(choice * within, ring)
        on_ring = clear.mul_(slots).mul_((beside - slots).ge_(0)).amax(0) * (1 - within)
        choice = (choice * beside.sign()).maximum(on_ring)
        numbers = choice.new_tensor([-1, *(number for number, _ in shown)])
        return numbers.index_select(0, choice.int().flatten()).view_as(choice)

    def sightings(self, keys: Sequence[int], reach: float, ring: int) -> Sightings:
        """All layers, to `ring` cells outside the hole. `reach` is how many frames away the plate may be searched."""
        references: list[Reference] = []
        tracks: list[Track] = []
        accounts = len(self.start.places)

        def enter(track: Track, kind: Literal["plate", "painted", "key"]) -> int:
            references.append(Reference(track.index, kind, track.light))
            tracks.append(track)
            return len(tracks) - 1

        sides = []
        for painted, plates in zip(self.painted(), self.plates(reach), strict=True):
            side = [(enter(track, "painted"), shown) for track, shown in painted]
            side += [(enter(track, "plate"), shown) for track, shown in plates]
            sides.append(sorted(side, key=lambda entry: abs(tracks[entry[0]].index - self.index)))
        layers = list(torch.stack([self._choose(side, self.hole, ring) for side in sides], 1).flatten(0, 1).split(1))
        missing = self.unseen(sides)
        follows = [k // 2 for k in range(2 * accounts)]
        while layers and torch.cat(layers[-2:]).max() < 0:  # an empty pair would cost as much as a full one
            del layers[-2:], follows[-2:]
        filled = [(enter(track, "key"), shown[:1]) for track, shown in self.keys(keys, missing, reach)]
        layers.append(self._choose(filled, self.hole * self._widen(missing, ring), ring)[:1])
        choice = torch.cat(layers).long().view(len(layers), self.batch, 1, -1, self.grid.shape[-1])
        ages = self.grid.new_tensor([0, *(max(abs(track.index - self.index), 0.5) for track in tracks)])
        ages = ages.index_select(0, choice.flatten() + 1).view_as(choice)
        flows = torch.stack([track.places for track in tracks or [self.start]]) - self.grid
        flows = flows.unflatten(3, (self.batch, -1)).transpose(2, 3)
        return Sightings(references, flows, choice, [*follows, 0], ages)
