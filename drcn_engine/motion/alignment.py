"""Take the drift out of candidates, by matching them with the frame and with each other."""

import itertools

import torch
from torch import Tensor

from drcn_engine.imaging import blur, double, halve, push_pull, shrink, size_of, warp
from drcn_engine.motion.flow import for_slopes, grey
from drcn_engine.motion.matching import Equations, normal_equations, relax

TURNS = (1, 2, 3)  # on each level, finest first
STIFFNESS = 3.0
SWEEPS = 6


def align(target: Tensor, candidates: Tensor, times: Tensor) -> Tensor:
    """(L, B, 2, h, w): how far to shift one candidate, or the two from behind and from ahead.

    An error of pace grows with age, and moves two such candidates opposite ways. So one field is solved for: the
    frame constrains it on the ring, and inside the hole the candidates constrain each other.

    Args:
        target: (B, 4, 2h, 2w) masked image.
        candidates: (L, B, 4, 2h, 2w) masked images.
        times: (L, B, 1, h, w): frames from the target to each cell's source, or 0 where a candidate has nothing.
    """
    count, batch = candidates.shape[:2]
    times = times.flatten(0, 1)
    times = blur(push_pull(times, times.abs().sign()), 2)
    levels = [(grey(torch.cat([target, candidates.flatten(0, 1)])), times)]
    for _ in TURNS[1:]:
        levels.append((shrink(levels[-1][0]), halve(levels[-1][1])))
    pairs = list(itertools.combinations(range(count + 1), 2))  # 0 is the frame itself

    def sides(members: list[Tensor]) -> list[Tensor]:
        return [torch.cat([members[k] for k in side]) for side in zip(*pairs, strict=True)]

    def summed(terms: Tensor) -> Tensor:
        return torch.unflatten(terms, 0, (len(pairs), batch)).sum(0)

    pace = torch.zeros_like(levels[-1][1][:batch]).repeat(1, 2, 1, 1)
    for (images, time), turns in reversed(list(zip(levels, TURNS, strict=True))):
        if images is not levels[-1][0]:
            pace = double(2 * pace, size_of(time))
        own, others = for_slopes(images).split([batch, count * batch])
        earlier, later = sides([torch.zeros_like(time[:batch]), *time.split(batch)])
        gap = later - earlier
        lever = gap / gap.abs().clamp_min(1)  # a long gap pins the pace more tightly, but is less to be trusted
        for _ in range(turns):
            shifts = (pace * time.unflatten(0, (count, batch))).flatten(0, 1)
            moved = warp(others, double(2 * shifts, size_of(images)), clamp=False)
            each = normal_equations(*sides([own, *moved.split(batch)]))
            total = Equations(
                summed(each.squares * (lever * gap)), summed(each.cross * (lever * gap)), summed(each.change * lever)
            )
            pace = relax(pace, total, STIFFNESS, SWEEPS)
    return pace * torch.unflatten(times, 0, (count, batch))
