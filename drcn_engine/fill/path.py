"""The path from a trace to the filled holes of its frames."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from drcn_engine.device import upload
from drcn_engine.fill.align import shifted, shifts_of
from drcn_engine.fill.detail import Merged, merged, restore_detail
from drcn_engine.fill.features import features_of
from drcn_engine.fill.gathering import Holes, HoleValues, Share
from drcn_engine.fill.maps import Layout, Maps, lay_out
from drcn_engine.fill.pages import pixels_of, proxies_of
from drcn_engine.fill.parts import Part, parts_of
from drcn_engine.fill.regrain import Regrainer
from drcn_engine.fill.relight import fit_ring, relit
from drcn_engine.fill.seams import hide_seams
from drcn_engine.fill.tiles import Tile, batches
from drcn_engine.fill.warp import warp_candidates
from drcn_engine.footage import Settings
from drcn_engine.imaging import unweighted
from drcn_engine.network.drcn import DRCN
from drcn_engine.network.evidence import Evidence, gather_evidence, with_paint_mixed
from drcn_engine.scene.effort import EFFORTS
from drcn_engine.scene.result import Grain
from drcn_engine.scene.sources import Sources
from drcn_engine.scene.trace import Trace

DEPTH = 2  # high bands, which leaves the low band one sample for two cells


@dataclass(frozen=True)
class Prepared:
    """A batch, ready for the networks."""

    layout: Layout
    maps: Maps
    candidates: Tensor  # (B, L, 4, 2h, 2w) masked images, aligned but not yet matched to the ring's light
    evidence: Evidence


class Filler:
    def __init__(self, sources: Sources, network: DRCN, settings: Settings, grain: Grain | None) -> None:
        self.sources, self.pictures, self.network, self.settings = sources, sources.pictures, network, settings
        self.effort, self.grid = EFFORTS[settings.quality], self.pictures.grid
        self.relight = self.pictures.space if settings.relight else None
        self.regrainer = grain and Regrainer(grain, self.pictures.device)

    def fill(self, trace: Trace, frames: Sequence[int], wanted: Sequence[int]) -> list[HoleValues]:
        """The `wanted` frames. They are batched with all of `frames`, so they come out alike whatever is wanted."""
        holes = Holes(self.pictures, wanted, self.effort.margin * self.grid.cell)
        for tiles in self.batches(frames):
            if any(tile.frame in wanted for tile in tiles):
                batch = self.prepare(trace, tiles)
                done = self.merge(batch)
                for part in parts_of(tiles, self.pictures.batching.pixels // self.grid.cell**2):
                    shares = [part.share(tile, self.grid.cell) for tile in tiles[part.tiles]]
                    if any(share.frame in wanted for share in shares):
                        holes.add(self._finish(batch, done, part, shares), part.cut(done.marks), shares)
        return [holes.values(frame) for frame in wanted]

    def batches(self, frames: Sequence[int]) -> list[list[Tile]]:
        holes = {frame: self.pictures.hole_cells(frame) for frame in frames}
        return batches(holes, self.effort.margin, self.pictures.batching)

    def prepare(self, trace: Trace, tiles: Sequence[Tile]) -> Prepared:
        """Warp, align and relight, all at the proxies' size."""
        device, settings = self.pictures.device, self.settings
        parts = [self.pictures.proxy(tile.frame).image[:, *tile.box.scaled(2).slices] for tile in tiles]
        proxy = upload(np.stack(parts), device).float()
        layout, maps = lay_out(trace, tiles, self.grid.cells, device)
        candidates, shifts = warp_candidates(layout, maps, proxies_of(self.sources), self.relight), maps.flow * 0
        if self.effort.align:
            shifts = shifts_of(layout, maps, unweighted(proxy), candidates)
            candidates, maps = shifted(candidates, shifts), maps.shifted(shifts)
        fit = fit_ring(proxy, candidates)
        if not settings.relight:
            fit = dataclasses.replace(fit, light=torch.zeros_like(fit.light))
        features = features_of(layout, maps, shifts, fit)
        pulled = with_paint_mixed(relit(candidates, fit), features) if self.pictures.painted else relit(candidates, fit)
        evidence = gather_evidence(
            proxy, pulled, features, relight=settings.relight, temporal=settings.source == "temporal"
        )
        return Prepared(layout, maps, candidates, evidence)

    def merge(self, batch: Prepared) -> Merged:
        done = self.network(batch.evidence, DEPTH, int(math.log2(self.grid.factor)))
        return merged(done, batch.candidates, batch.evidence.priors)

    def _finish(self, batch: Prepared, done: Merged, part: Part, shares: Sequence[Share]) -> Tensor:
        """Restore detail, hide seams and regrain, at full size."""
        layout = Layout(batch.layout.frame[part.tiles], part.cut(batch.layout.places), part.cut(batch.layout.hole))
        maps, done = batch.maps.map(part.cut), done.map(part.cut)
        picture = restore_detail(layout, maps, done, pixels_of(self.sources), self.relight)
        picture = hide_seams(picture, maps.source[:, :, 0], done.doubt, self.grid.cell)
        if self.regrainer:
            numbers = [self.pictures.numbers[share.frame] for share in shares]
            picture = self.regrainer.regrain(picture, done.softening, done.bare, numbers, [s.box for s in shares])
        return picture
