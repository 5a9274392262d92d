"""The motion of a whole shot, in cached stages: measured, completed, and composed into long hops.

Step `s` joins frames `s` and `s + 1`. Every stage covers a fixed, aligned run of steps, so that an edit
repeats only the runs that it touches and gives the same numbers as a cold start.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import dilate, double, extent, halve, warp
from drcn_engine.motion.completion import KNOWN, carry_both_ways, describe, guess
from drcn_engine.motion.flow import estimate, pyramid
from drcn_engine.motion.light import is_cut, light_change
from drcn_engine.motion.matching import solid
from drcn_engine.network.judge import MotionJudge
from drcn_engine.pipeline.frames import Frames
from drcn_engine.pipeline.memo import Entry, remembered

GROUP = 4  # steps measured in one batch
BLOCK = 16  # steps completed in one batch
JUDGED = 2  # and judged in one
CONTEXT = 8  # how far around the hole the judge looks, on its grid
RECENT_STEPS = 24
LEAD = 12  # steps on each side of a block from which motion is carried in


@dataclass(frozen=True)
class Hop:
    """The way from one frame to another, under two accounts of the hidden motion: the judge's, then the smooth one."""

    flows: Tensor  # (2, 2, h, w) in cells
    glimpse: Tensor | None  # (1, 1, h, w): 1 where a frame that the hop passes over shows the spot, by the judge
    light: Tensor  # (3,): how much brighter the far end is
    joined: bool  # False across a cut


class ShotMotion:
    def __init__(self, frames: Frames, judge: MotionJudge, judge_digest: str) -> None:
        self.frames, self.memo, self.judge, self.judge_digest = frames, frames.memo, judge, judge_digest
        self.steps = len(frames) - 1
        self.step = remembered(self._step, RECENT_STEPS)

    def measured(self, group: int) -> Entry:
        first, last = group * GROUP, min((group + 1) * GROUP, self.steps)

        def measure() -> Entry:
            thumbs = (self.frames.thumb(index).float() for index in range(first, last + 1))
            # A guard, for the fringe that a tight matte leaves.
            levels, count = pyramid(thumb * -dilate(-thumb[:, 3:].floor(), 1) for thumb in thumbs), last - first
            flows, trust = estimate(levels)
            before, after = levels[1][:-1], warp(levels[1][1:], flows[:count], clamp=False)
            some = [field[..., ::2, ::2].contiguous() for field in (before, after, trust[:count])]
            light = light_change(some[0], some[1], some[2], self.frames.space)
            steps, views = describe(halve(flows) / 2, halve(trust), levels[2])
            return {
                "flows": flows.unflatten(0, (2, count)).half(),
                "steps": steps.half(),
                "views": views.half(),
                "light": light,
                "joined": ~is_cut(before, after, trust[:count]),
            }

        return self.memo.get(self.frames.key("flow", first, last), measure)

    def _reach(self, first: int, last: int) -> tuple[int, int]:
        """The frames on which the completed steps from `first` up to `last` depend."""
        return max(first // BLOCK * BLOCK - LEAD, 0), min(-(-last // BLOCK) * BLOCK + LEAD, self.steps)

    def _hides(self, group: int) -> bool:
        return any(map(self.frames.hides, range(group * GROUP, min((group + 1) * GROUP, self.steps) + 1)))

    def carried(self, first: int, last: int) -> Tensor:
        """`carry_both_ways` for the steps from `first` up to `last`, which are whole groups of one block."""
        (earliest, latest), start, end = self._reach(first, last), first, last
        while start > earliest and self._hides(start // GROUP - 1):  # nothing is carried past frames with no matte
            start -= GROUP
        while end < latest and self._hides(end // GROUP):
            end += GROUP
        groups = [self.measured(group) for group in range(start // GROUP, -(-end // GROUP))]
        steps = [step for group in groups for step in group["steps"].unbind(1)]
        views = [*(view for group in groups for view in group["views"][:-1]), groups[-1]["views"][-1]]
        joined = torch.cat([group["joined"] for group in groups]).tolist()
        return carry_both_ways(steps, views, joined, range(first - start, last - start))

    def completed(self, block: int) -> Tensor:
        """(2, BLOCK, 2, h/2, w/2): the judge's correction of each step of a block."""

        def complete() -> Entry:
            starts = range(block * BLOCK, min((block + 1) * BLOCK, self.steps), GROUP)
            size = [-(-length // 2) for length in self.frames.cells]
            corrections = torch.zeros(2, BLOCK, 2, *size, dtype=torch.half, device=self.frames.device)
            if hiding := [start for start in starts if self._hides(start // GROUP)]:
                carried = self.carried(hiding[0], min(hiding[-1] + GROUP, self.steps))
                outputs = corrections.narrow(1, hiding[0] - starts[0], carried.shape[1]).split(JUDGED, 1)
                for steps, correction in zip(carried.split(JUDGED, 1), outputs, strict=True):
                    if (unknown := 1 - steps[:, :, KNOWN].flatten(0, 1)).any():
                        part = (..., *extent(unknown, CONTEXT, 8))
                        guesses = guess(steps[part])
                        correction[part] = self.judge(guesses.flows, guesses.clues).unflatten(0, (2, -1))
            return {"correction": corrections}

        reach = self._reach(block * BLOCK, (block + 1) * BLOCK)
        return self.memo.get(
            self.frames.key(("completed", self.judge_digest, block * BLOCK - reach[0]), *reach), complete
        )["correction"]

    def joined(self, step: int) -> bool:
        return bool(self.measured(step // GROUP)["joined"][step % GROUP])

    def forget(self) -> None:
        """Free the device's memory."""
        self.memo.forget()
        self.step = remembered(self._step, RECENT_STEPS)

    def _step(self, step: int, side: int) -> Hop:
        group = self.measured(step // GROUP)
        flows = group["flows"][side, step % GROUP].float().repeat(2, 1, 1, 1)
        correction = self.completed(step // BLOCK)[side, step % BLOCK][None].float()
        flows[:1].add_(double(correction, self.frames.cells), alpha=2)
        return Hop(flows, None, group["light"][step % GROUP] * (1 - 2 * side), self.joined(step))

    def hop(self, index: int, stride: int) -> Hop:
        """From frame `index` to `index + stride`. The stride is plus or minus a power of two that divides the index."""
        first = min(index, index + stride)
        if abs(stride) == 1:
            return self.step(first, int(stride < 0))

        def compose() -> Entry:
            middle = index + stride // 2
            near, far = self.hop(index, stride // 2), self.hop(middle, stride // 2)
            glimpse = solid(warp(self.frames.seen(middle), near.flows[:1], clamp=False))
            if near.glimpse is not None and far.glimpse is not None:
                glimpse = glimpse.maximum(near.glimpse).maximum(warp(far.glimpse, near.flows[:1], clamp=False))
            return {
                "flows": near.flows + warp(far.flows, near.flows),
                "glimpse": glimpse > 0.5,
                "light": near.light + far.light,
                "joined": torch.tensor(near.joined and far.joined, device="cpu"),
            }

        reach = self._reach(first, first + abs(stride))
        entry = self.memo.get(self.frames.key(("hop", self.judge_digest, first - reach[0], stride), *reach), compose)
        return Hop(entry["flows"], entry["glimpse"].float(), entry["light"], bool(entry["joined"]))

    def longest_stride(self, index: int, direction: int, limit: int) -> int:
        """The longest hop from this frame that passes at most `limit` frames and stays in the shot; 0 at its end."""
        limit = min(limit, self.steps - index if direction > 0 else index)
        if limit < 1:
            return 0
        stride = 1 << (limit.bit_length() - 1)
        return direction * min(stride, index & -index or stride)
