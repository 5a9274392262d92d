"""The motion of a whole shot, in cached stages: measured, completed inside the hole, and composed over many frames."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.analysis.camera import BLOCK, Camera
from drcn_engine.analysis.measuring import MATCHED_BATCHES, Halves, Marks, Measured, measure
from drcn_engine.device import download, upload
from drcn_engine.footage import Mask
from drcn_engine.imaging import double, extent, solid, warp
from drcn_engine.motion.carry import Carried, Steps, carry_both_ways
from drcn_engine.motion.completion import guess
from drcn_engine.network.judge import MotionJudge
from drcn_engine.network.store import digest_of
from drcn_engine.storage.entries import Entry
from drcn_engine.storage.spill import Arrays, Spill

SPAN = 2  # blocks that are completed together
LEAD = 12  # steps on each side of them from which motion is carried in
LEAD_BLOCKS = -(-LEAD // BLOCK)
CONTEXT = 8  # how far around the hole the judge looks, on its own grid
JUDGED, SURFACE = 0, 1  # the hypotheses


@dataclass(frozen=True)
class Corrections(Entry):
    flows: Halves  # (2, T, 2, h / 2, w / 2): what the judge adds to each step of a span


@dataclass(frozen=True)
class Leg:
    """The way from one frame to another, under two hypotheses of the hidden motion.

    The first is the judge's. The second is the surface's: the camera's motion where the scene is rigid, and
    elsewhere that of the hole's surroundings, carried smoothly across it.
    """

    ways: Tensor  # (2, 4, h, w): x and y in cells; the strain on the way; how many steps were not the camera's
    marks: Tensor  # (1, 5, h, w): of the far frame
    glimpse: Tensor  # (1, 1, h, w): 1 where a frame that the leg passes over shows the cell, by the judge
    light: Tensor  # (4, TERMS): summed over the steps, as `Measured` has it


def _strain(flows: Tensor) -> Tensor:
    """(B, 1, h, w): how far each cell's flow is from those above it and to its left."""
    wide = F.pad(flows, (1, 0, 1, 0), mode="replicate")
    return ((flows - wide[..., :-1, 1:]).abs_() + (flows - wide[..., 1:, :-1]).abs_()).sum(1, keepdim=True)


class ShotMotion:
    def __init__(self, camera: Camera, judge: MotionJudge) -> None:
        self.camera, self.judge, self._judge_digest = camera, judge, digest_of(judge)
        self.pictures, self.entries, self.steps = camera.pictures, camera.pictures.entries, camera.steps
        self.blocks = -(-self.steps // BLOCK)
        self._spill = Spill()  # a long trace needs more legs than memory should hold
        self._joined: dict[int, Mask] = {}

    def _upload(self, array: NDArray[Any]) -> Tensor:
        return upload(array, self.pictures.device)

    def measured(self, block: int) -> Measured:
        key = self.camera.key("measured", block, block)
        measured = self.entries.get(key, Measured, lambda: measure(self.camera, block))
        self._joined[block] = measured.joined
        return measured

    def joined(self, first: int, last: int) -> bool:
        """Whether these two frames, and all between, are of one take."""
        for block in range(first // BLOCK, -(-last // BLOCK)):
            joined = self._joined[block] if block in self._joined else self.measured(block).joined
            if not joined[max(first - block * BLOCK, 0) : last - block * BLOCK].all():
                return False
        return True

    def _has_hole(self, block: int) -> bool:
        return bool(self.camera.holes_of(self.camera.frames_of(block)).any())

    def carried(self, blocks: range) -> tuple[Steps, Carried, Carried]:
        """The blocks' steps, and what is carried to them from the past and from the future."""
        first, last = blocks[0], blocks[-1]
        # Nothing is carried past frames that have no hole.
        while first > max(blocks[0] - LEAD_BLOCKS, 0) and self._has_hole(first - 1):
            first -= 1
        while last < min(blocks[-1] + LEAD_BLOCKS, self.blocks - 1) and self._has_hole(last + 1):
            last += 1
        parts = [self.measured(block) for block in range(first, last + 1)]
        start, stop = (min((block - first) * BLOCK, self.steps - first * BLOCK) for block in (blocks[0], blocks.stop))
        used = slice(max(start - LEAD, 0), stop + LEAD)
        packed = np.concatenate([part.steps for part in parts], 1)[:, used]
        images = np.concatenate([*(part.images[:-1] for part in parts), parts[-1].images[-1:]])
        steps = Steps.unpacked(self._upload(packed).float())
        wanted = range(start - used.start, stop - used.start)
        past, future = carry_both_ways(
            steps,
            self._upload(images[used.start : used.stop + 1]).float(),
            np.concatenate([part.joined for part in parts])[used].tolist(),
            wanted,
        )
        return steps.map(lambda field: field[:, wanted.start : wanted.stop]), past, future

    def corrections(self, span: int) -> Corrections:
        first = max(span * SPAN - LEAD_BLOCKS, 0)
        stage = "corrections", self._judge_digest, span * SPAN - first
        key = self.camera.key(stage, first, (span + 1) * SPAN - 1 + LEAD_BLOCKS)
        return self.entries.get(key, Corrections, lambda: self._complete(span))

    def _complete(self, span: int) -> Corrections:
        size = [-(-length // 2) for length in self.pictures.grid.cells]
        corrections = torch.zeros(2, SPAN * BLOCK, 2, *size, device=self.pictures.device)
        blocks = range(span * SPAN, min((span + 1) * SPAN, self.blocks))
        if free := [b for b in blocks if self._has_hole(b) and not self.camera.rigidity(b).undisturbed]:
            steps, past, future = self.carried(range(free[0], free[-1] + 1))
            wanted = corrections.narrow(1, (free[0] - blocks[0]) * BLOCK, steps.flow.shape[1])
            run = max(1, MATCHED_BATCHES * self.pictures.batching.cells // (2 * size[0] * size[1]))
            for first in range(0, wanted.shape[1], run):
                unknown = 1 - steps.known[:, first : first + run].flatten(0, 1)
                part = (slice(None), slice(first, first + run), slice(None), *extent(unknown, CONTEXT, 8))
                guesses = guess(steps[part], past[part], future[part])
                wanted[part] = self.judge(guesses.flows, guesses.features).unflatten(0, (2, -1))
        return Corrections(download(corrections.half()))

    def _block_ways(self, block: int) -> Arrays:
        """The `ways` of its steps there and back, (2, T, 2, 4, h, w); its frames' marks; and their light."""
        measured, rigidity = self.measured(block), self.camera.rigidity(block)
        count, cells = len(measured.light), self.pictures.grid.cells
        smooth = self._upload(measured.flows).float().flatten(0, 1)
        rigid = self._upload(rigidity.rigid).float()
        flows = [smooth, smooth]
        if self._has_hole(block) and not rigidity.undisturbed:
            first = block % SPAN * BLOCK
            correction = self._upload(self.corrections(block // SPAN).flows[:, first : first + count]).float()
            flows[JUDGED] = torch.add(smooth, double(correction.flatten(0, 1), cells), alpha=2)
        if rigidity.rigid.any():
            flows[SURFACE] = torch.lerp(smooth, self.camera.flows(block), rigid)
        free = (1 - rigid).expand(2 * count, -1, -1, -1)
        ways = torch.cat([part.half() for flow in flows for part in (flow, _strain(flow), free)], 1).unflatten(
            1, (2, 4)
        )
        return [download(ways.unflatten(0, (2, count))), measured.marks, np.stack([measured.light, -measured.light])]

    def _ways(self, block: int) -> Arrays:
        return self._spill.get(block, lambda: self._block_ways(block))

    def marks(self, index: int) -> Tensor:
        """(1, 5, h, w), as `Marks` names them."""
        block = min(index // BLOCK, self.blocks - 1)
        _, marks, _ = self._ways(block)
        return self._upload(marks[index - block * BLOCK, None]).float()

    def leg(self, index: int, stride: int) -> Leg:
        """From frame `index` to `index + stride`. The stride is plus or minus a power of two that divides the index."""
        first = min(index, index + stride)
        if abs(stride) == 1:
            (ways, marks, light), back, step = self._ways(first // BLOCK), int(stride < 0), first % BLOCK
            far = self._upload(marks[step + 1 - back, None])
            return Leg(self._upload(ways[back, step]).float(), far, far[:, :0], self._upload(light[back, step]))

        def compose() -> Arrays:
            return [download(field) for field in vars(self._compose(index, stride)).values()]

        parts = self._spill.get((index, stride), compose)
        return Leg(*map(self._upload, parts))

    def _compose(self, index: int, stride: int) -> Leg:
        near, far = self.leg(index, stride // 2), self.leg(index + stride // 2, stride // 2)
        flows = near.ways[:, :2]
        shown = torch.cat([Marks.of(near.marks).seen, far.glimpse], 1).amax(1, keepdim=True).float()
        glimpse = solid(warp(shown, flows[:1], clamp=False)).round().half()
        glimpse = torch.cat([glimpse, near.glimpse], 1).amax(1, keepdim=True)
        return Leg(near.ways + warp(far.ways, flows), far.marks, glimpse, near.light + far.light)

    def longest_stride(self, index: int, direction: int, limit: float) -> int:
        """The longest leg from this frame that passes at most `limit` frames within its take; 0 at the take's end."""
        longest = int(min(limit, self.steps - index if direction > 0 else index))
        if longest < 1:
            return 0
        stride = min(1 << (longest.bit_length() - 1), index & -index or longest * 2)
        while stride and not self.joined(*sorted((index, index + direction * stride))):
            stride //= 2
        return direction * stride
