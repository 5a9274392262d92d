"""Fill one frame's hole, tile by tile."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.footage import Settings
from drcn_engine.imaging import dilate, enlarge, halve
from drcn_engine.network.drcn import DRCN
from drcn_engine.pipeline.detail import full_size
from drcn_engine.pipeline.effort import EFFORTS
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.grain import Grain
from drcn_engine.pipeline.joins import hide_joins
from drcn_engine.pipeline.key_fill import KeyFill, insert
from drcn_engine.pipeline.layers import Layers
from drcn_engine.pipeline.shot_motion import ShotMotion
from drcn_engine.pipeline.tiles import around, batches, cover

WINDOW_CELLS, WINDOW_PIXELS = 30_000, 1_200_000  # the most that is filled at once; this is what bounds memory
DEPTH = 2  # high bands, which leaves the low band one sample for two cells
HALF_CONFIDENT = 0.03  # the expected error, in working values, at which confidence is a half


@dataclass(frozen=True)
class HoleValues:
    """Values for the N pixels of a hole, row by row."""

    colour: Tensor  # (3, N) in the working space
    confidence: Tensor  # (N,)
    invented: Tensor  # (N,)
    unseen: Tensor  # (N,) bool: no layer had anything


def fade(core: Box, box: Box, over: int, device: torch.device) -> Tensor:
    """(h, w) weights over a box: 1 on the core, falling to 0 `over` pixels outside it."""
    ramps = []
    for start, length, first, count in (
        (box.top, box.height, core.top, core.height),
        (box.left, box.width, core.left, core.width),
    ):
        at = torch.arange(start - first, start - first + length, device=device)
        ramps.append((1 - (-at).maximum(at - count + 1).clamp_min(0) / over).clamp_min(0))
    return ramps[0][:, None] * ramps[1]


class Renderer:
    def __init__(self, motion: ShotMotion, network: DRCN, settings: Settings, reach: float = math.inf) -> None:
        """`reach` limits how many frames away the plate is searched."""
        self.motion, self.frames, self.network, self.settings = motion, motion.frames, network, settings
        self.reach = 0 if settings.source == "spatial" else reach
        self.margin = EFFORTS[settings.quality].margin
        self.largest = min(WINDOW_CELLS, WINDOW_PIXELS // self.frames.cell**2)
        self.octave = int(math.log2(self.frames.factor))

    def tiles(self, index: int) -> list[list[tuple[Box, Box]]]:
        """Batches of a frame's tiles, each after the part of the frame that it answers for."""
        hole = self.frames.hole_cells(index)[0, 0].cpu().numpy()
        return batches(cover(hole, self.margin), self.margin, self.frames.cells, self.largest)

    def windows(self, index: int, keys: Mapping[int, KeyFill]) -> Iterator[tuple[Layers, Box, list[Box]]]:
        """The pieces of work: a batch's layers, a window of them, and the part of the frame each tile answers for."""
        hole, largest = self.frames.hole_cells(index)[0, 0].cpu().numpy(), self.largest
        for batch in self.tiles(index):
            cores, tiles = zip(*batch, strict=True)
            layers = Layers(self.motion, index, tiles, keys, self.settings, self.reach)
            if tiles[0].area <= largest:
                yield layers, layers.whole, list(cores)
                continue
            for part in cover(hole[cores[0].slices], self.margin + 1, largest):
                core = part.moved(cores[0].top, cores[0].left)
                size = part.height + 2 * self.margin + 2, part.width + 2 * self.margin + 2
                window = around(core.moved(-tiles[0].top, -tiles[0].left), size, (tiles[0].height, tiles[0].width))
                yield layers, window, [core]

    def fill(self, index: int, keys: Mapping[int, KeyFill], grain: Grain | None) -> HoleValues:
        frames, hole = self.frames, self.frames.hole(index)
        places = np.flatnonzero(hole)
        sums = torch.zeros(7, len(places), device=frames.device)
        for layers, window, cores in self.windows(index, keys):
            evidence, boxes = layers.evidence(window), layers.boxes(window)
            done = self.network(evidence, DEPTH, self.octave)
            picture, softening = full_size(layers, window, done)
            choice = layers.sightings.choice[(..., 0, *window.slices)].transpose(0, 1)
            # A key fill has no joins, and must stay the same from frame to frame.
            doubt = halve(done.error * (1 - dilate(evidence.priors[:, -2:-1], 2)))
            picture, weights = hide_joins(picture, choice, doubt, frames.cell), done.weights
            if grain:
                picture = grain.renew(picture, softening, weights[:, -1:], frames.numbers[index], boxes)
            invented = (weights[:, -2:].sum(1, keepdim=True) * 2.5 - 0.75).clamp(0, 1)
            confidence = (1 - 0.5 * invented) / (1 + done.error / HALF_CONFIDENT)
            marks = enlarge(torch.cat([confidence, invented, evidence.priors[:, -1:]], 1), frames.factor)
            values = torch.cat([picture, marks], 1)
            for value, box, core in zip(values, boxes, cores, strict=True):
                part = box.cut(hole)  # smaller than a box that overhangs the frame
                y, x = np.divmod(np.flatnonzero(part), part.shape[1])
                rows = np.searchsorted(places, (y + box.top) * frames.size[1] + x + box.left)
                inside, rows_ = (torch.from_numpy(array).to(frames.device) for array in (y * box.width + x, rows))
                weight = fade(core.scaled(frames.cell), box, self.margin * frames.cell, frames.device)
                weight = weight.flatten().index_select(0, inside)
                sums.index_add_(
                    1, rows_, F.pad(value.flatten(1).index_select(1, inside), (0, 0, 0, 1), value=1) * weight
                )
        sums = sums[:6] / sums[6]
        if index in frames.painted:  # on its own frame the artist's work is the answer
            for core in cover(frames.hole_cells(index)[0, 0].cpu().numpy(), 1):
                numbers, y_in, x_in = insert(hole, core.scaled(frames.cell), frames.device)
                painted = frames.crop(index, core.scaled(frames.cell), painted=True)[0, :, y_in, x_in]
                clean = painted[3] > 0
                sums[:4, numbers[clean]], sums[4:, numbers[clean]] = painted[:, clean], 0
        return HoleValues(sums[:3], sums[3], sums[4], sums[5] > 0.5)
