"""Take the drift out of pulled layers, by matching them with the frame and with each other."""

import itertools

import torch
from torch import Tensor

from drcn_engine.imaging import blur, double, halve, size_of, spread, warp
from drcn_engine.motion.flow import grey, shrink
from drcn_engine.motion.matching import normal_equations, relax

LEVELS = 2
STIFFNESS = 3.0


def align(target: Tensor, layers: Tensor, ages: Tensor) -> Tensor:
    """(L, B, 2, h, w): how far to shift one layer, or the two from behind and from ahead.

    An error of pace grows with age, and moves two such layers opposite ways. So one field is solved for: the
    frame constrains it on the ring, and inside the hole the layers constrain each other.

    Args:
        target: (B, 4, 2h, 2w) view.
        layers: (L, B, 4, 2h, 2w) views.
        ages: (L, B, 1, h, w) in frames, 0 where a layer has nothing.
    """
    count, batch = layers.shape[:2]
    ages = ages.flatten(0, 1)
    ages = blur(spread(ages, (ages > 0).float()), 2)
    ages[:batch] *= -1
    views, times = [grey(torch.cat([target, layers.flatten(0, 1)]), erode=False)], [ages]
    for _ in range(LEVELS - 1):
        views.append(shrink(views[-1]))
        times.append(halve(times[-1]))
    pace = torch.zeros_like(times[-1][:batch]).repeat(1, 2, 1, 1)
    for level in range(LEVELS - 1, -1, -1):
        view, time = grey(views[level]), times[level]
        if level < LEVELS - 1:
            pace = double(2 * pace, size_of(time))
        own, others = view[:batch], view[batch:]
        doubled = 2 * time.unflatten(0, (count, batch))
        pairs = list(itertools.combinations(range(count + 1), 2))
        moments = [torch.zeros_like(time[:batch]), *time.split(batch)]
        gap = torch.cat([moments[b] - moments[a] for a, b in pairs])
        lever = gap / gap.abs().clamp_min(1)
        levers = torch.cat([lever * gap] * 3 + [lever] * 2, 1)
        for _ in range(3 if level else 1):
            moved = warp(others, double((pace * doubled).flatten(0, 1), size_of(view)), clamp=False)
            members = [own, *moved.split(batch)]
            terms = normal_equations(*(torch.cat([members[k] for k in side]) for side in zip(*pairs, strict=True)))
            pace = relax(pace, terms.mul_(levers).unflatten(0, (-1, batch)).sum(0), STIFFNESS, 6)
    return pace * torch.unflatten(ages, 0, (count, batch))
