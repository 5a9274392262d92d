"""From a batch of tiles to the networks' evidence: trace, pull, align and relight, all on thumbnails."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from drcn_engine.footage import Settings
from drcn_engine.imaging import blur, double, energy, gradients, halve, size_of, spread, unweighted
from drcn_engine.motion.alignment import align
from drcn_engine.motion.completion import compress
from drcn_engine.motion.matching import solid
from drcn_engine.network.evidence import Evidence, gather_evidence
from drcn_engine.pipeline.effort import EFFORTS
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.key_fill import KeyFill
from drcn_engine.pipeline.pull import Cells
from drcn_engine.pipeline.references import References
from drcn_engine.pipeline.shot_motion import ShotMotion
from drcn_engine.pipeline.sightings import Tracer

OLDEST = 20.0  # the networks know ages up to about this


class Layers:
    def __init__(
        self,
        motion: ShotMotion,
        index: int,
        tiles: Sequence[Box],
        keys: Mapping[int, KeyFill],
        settings: Settings,
        reach: float,
    ) -> None:
        self.frames, self.index, self.tiles, self.keys, self.settings = motion.frames, index, tiles, keys, settings
        effort = EFFORTS[settings.quality]
        tracer = Tracer(motion, index, tiles, effort.accounts)
        self.sightings = tracer.sightings(list(keys), reach, effort.ring)
        ages = self.sightings.ages
        self.whole = Box(0, 0, *size_of(ages))
        self.hole = tracer.hole.view_as(ages[0])
        self.shifts = torch.zeros_like(ages).repeat(1, 1, 2, 1, 1)
        self.references = References(self.frames, keys, self.sightings.references)
        self.space = self.frames.space if settings.relight else None
        self.thumb = torch.cat([self.frames.thumb(index)[(..., *tile.scaled(2).slices)] for tile in tiles]).float()
        target = unweighted(self.thumb)
        if effort.align:
            self._align(target)
        self.pulled = self._pull(self.shifts if effort.align else None)
        self.light, mismatch = self._compare(target, self.pulled)
        sizes = (energy(field).sqrt() for field in (self.shifts, self.light * 10, self._distortion()))
        # Far clean frames keep their proportions, which is what blends one into the next.
        scale = (OLDEST / ages[:2].amax(0).clamp_min(OLDEST)).expand_as(ages)
        self.clues = torch.cat([(ages * scale).clamp(0.5, OLDEST).log(), mismatch, *map(compress, sizes)], 2)
        self.clues[-1, :, 0] = 0

    def _pull(self, shifts: Tensor | None, wanted: Tensor | None = None) -> Tensor:
        cells = Cells.of(self.sightings, self.tiles, self.whole, wanted)
        return cells.lay(cells.pull(shifts, self.references.thumbs, self.space), 2)

    def _align(self, target: Tensor) -> None:
        """Set the shifts.

        The second sightings stay as they are: alignment can lock on to the wrong thing, and they are the way back.
        """
        ages = self.sightings.ages.clamp_max(OLDEST)
        wanted = torch.ones_like(ages[:, :1, 0, :1, :1], dtype=torch.bool)
        wanted[2:-1] = False
        pulled = self._pull(None, wanted)
        if len(ages) > 1:
            self.shifts[:2] = align(target, pulled[:2], ages[:2])
        if ages[-1].any():
            self.shifts[-1:] = align(target, pulled[-1:], ages[-1:].sign() * 4)

    def _compare(self, target: Tensor, pulled: Tensor) -> tuple[Tensor, Tensor]:
        """From the ring inwards: the light that each layer lacks, and how badly it matches even so."""
        both = solid(pulled[:, :, 3:] * target[:, 3:])
        both[-1] *= self.thumb[:, 3:].floor()  # the rest of a pixel that the hole cuts is invented, and cannot match
        miss = ((target[:, :3] - pulled[:, :, :3]) * both).flatten(0, 1)
        sums = halve(blur(halve(torch.cat([miss, energy(miss), both.flatten(0, 1)], 1))))
        share = sums[:, 4:]
        mean, power = (sums[:, :4] / share.clamp_min(1e-3)).split(3, 1)
        # Light changes smoothly. Where the difference is rough or large, something has moved instead.
        rough = (power - energy(mean)).clamp_min(0)
        weight = share / (1 + rough / 0.02**2 + energy(mean) / 0.06**2)
        doubt = 0.003  # the weight of no change
        light = spread(mean * weight / (weight + doubt), (weight + doubt) * 0.25) * self.settings.relight
        mismatch = spread(
            (power.sqrt() * 50).log1p() * 0.5 * share / (share + 1e-3) + 1e-3 / (share + 1e-3), share + 1e-4
        )
        size, shape = size_of(self.shifts), pulled.shape[:2]
        return double(light, size).unflatten(0, shape), double(mismatch, size).unflatten(0, shape)

    def _distortion(self) -> Tensor:
        """(L, B, 4, h, w): the gradient of each layer's flow. It is large where motions tear apart."""
        sightings = self.sightings
        flows = sightings.flows[:, sightings.accounts]
        chosen = flows.gather(0, sightings.choice.clamp_min(0)[None].expand(-1, -1, -1, 2, -1, -1))[0]
        slopes = torch.cat(gradients(chosen.flatten(0, 1)), 1)
        same = energy(torch.cat(gradients(sightings.choice.flatten(0, 1).float()), 1)) == 0
        return torch.unflatten(blur(slopes.abs() * same) / blur(same.float()).clamp_min(0.05), 0, chosen.shape[:2])

    def boxes(self, window: Box) -> list[Box]:
        """Where a window of each tile lies in the plate, in pixels."""
        return [window.moved(tile.top, tile.left).scaled(self.frames.cell) for tile in self.tiles]

    def evidence(self, window: Box) -> Evidence:
        part, pixels = (..., *window.slices), (..., *window.scaled(2).slices)
        pulled = self.pulled[pixels].clone()
        if self.settings.relight:
            pulled[:, :, :3].addcmul_(
                double(self.light[part].flatten(0, 1)).unflatten(0, pulled.shape[:2]), pulled[:, :, 3:]
            )
        return gather_evidence(
            self.thumb[pixels],
            pulled.transpose(0, 1),
            self.clues[part].transpose(0, 1),
            relight=self.settings.relight,
            temporal=self.settings.source == "temporal",
        )
