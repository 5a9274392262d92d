"""Several guesses at the motion inside the hole. Each wins somewhere; `network.judge` weighs them.

A run of T + 1 frames has T steps. Step tensors are (2, T, C, H, W): first each step from its earlier frame
to its later one, then from the later to the earlier.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import blur, coordinates, dilate, energy, size_of, spread, warp
from drcn_engine.motion.flow import nearness, origins_of
from drcn_engine.motion.matching import solid
from drcn_engine.motion.plane import fit_plane

NEVER = 40.0  # the age, in frames, of motion that was not carried from anywhere
GUESSES = 5  # smooth, plane, edge-aware, from the past, from the future
CLUES = 24
FLOW_CLUES = slice(3, 11)  # those that are (x, y) pairs
ANCHORS = 256
PACED = 8  # frames whose change of pace is found at once
FLOW, TRUST, KNOWN, PLANE, SEEN = slice(0, 2), slice(2, 3), slice(3, 4), slice(4, 6), slice(6, 7)  # of a described step


@dataclass(frozen=True)
class Guesses:
    flows: Tensor  # (B, GUESSES, 2, H, W)
    clues: Tensor  # (B, CLUES, H, W); the first is 1 where the flow is to be guessed


def compress(flow: Tensor) -> Tensor:
    """Flow on a log scale, on which a tenth of a cell shows as well as ten."""
    return (flow.abs() * 10).log1p().copysign(flow) * 0.5


def invert(flow: Tensor, rank: Tensor) -> tuple[Tensor, Tensor]:
    """The flow back, and where anything arrived. Of cells that land together, the highest `rank` is in front."""
    batch, (height, width) = len(flow), size_of(flow)
    cells = height * width
    x, y = (flow + coordinates((height, width), flow.device)).round().flatten(2).unbind(1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    landing = torch.where(inside, y * width + x, cells).long()
    # Rank and origin share one number, so that the maximum is the same in any order.
    tickets = (rank.flatten(1) * 16).clamp(0, 255).floor() * cells + torch.arange(cells, device=flow.device)
    winner = flow.new_full((batch, cells + 1), -1).scatter_reduce(1, landing, tickets, "amax")[:, None, :-1].long()
    arrived = (winner >= 0).to(flow.dtype).view(batch, 1, height, width)
    back = -flow.flatten(2).gather(2, (winner % cells).expand(-1, 2, -1)).view_as(flow) * arrived
    near = blur(arrived)
    back = back + (1 - arrived) * blur(back) / near.clamp_min(1e-3)
    return -warp(flow, back), (near * 3).clamp_max(1)


def describe(flows: Tensor, trust: Tensor, views: Tensor) -> tuple[Tensor, Tensor]:
    """A run's (2, T, 7, H, W) steps, and its (T + 1, 4, H, W) colour views with their holes smoothly filled.

    `flows` and `trust` are as from `flow.estimate`, on the views' grid.
    """
    seen = views[:, 3:]
    origins = origins_of(seen)
    known = solid(origins * warp(origins.roll(len(origins) // 2, 0), flows)).round()
    planes = fit_plane(flows, trust * nearness(origins), rounds=3)
    steps = torch.unflatten(torch.cat([flows, trust, known, planes, origins], 1), 0, (2, -1))
    return steps, torch.cat([spread(views[:, :3], seen), seen], 1)


def _paces(steps: Sequence[Tensor]) -> list[Tensor]:
    """For each frame, (1, 3, H, W): how the hole's surroundings change pace there, and how unevenly."""
    paces = []
    for first in range(0, len(steps) - 1, PACED):
        run = torch.stack(list(steps[first : first + PACED + 1]), 1)
        onward, back = run[0, 1:].float(), run[1, :-1].float()
        change, both = onward[:, FLOW] + back[:, FLOW], onward[:, TRUST] * back[:, TRUST]
        common = fit_plane(change, both * nearness(onward[:, SEEN]), rounds=2)
        own = change - common
        pace = spread(torch.cat([own, energy(own).sqrt()], 1), both / (1 + 4 * energy(own)))
        pace[:, :2] += common
        paces += pace.split(1)
    steady = torch.zeros_like(steps[0][:1, :3], dtype=torch.float32)
    return [steady, *paces, steady]


def carry(
    steps: Iterable[Tensor], views: Sequence[Tensor], paces: Sequence[Tensor], joined: Sequence[bool]
) -> Iterator[Tensor]:
    """Let what enters the hole keep its pace, changed as its surroundings' changes, from first frame to last.

    Yields (2, 7, H, W) for each step: flow, age, colour, and how unevenly the surroundings changed pace.
    """
    colour, seen = views[0][None].float().split(3, 1)
    back, age = torch.zeros_like(colour[:, :2]), NEVER * (1 - seen)
    for t, step in enumerate(steps):
        flow, flow_back = step[:, FLOW].float().split(1)
        known, known_back = step[:, KNOWN].float().split(1)
        unknown, (pace, uneven) = 1 - known, paces[t].split(2, 1)
        kept = unknown * age.clone().lt_(NEVER) * (t > 0 and joined[t - 1])
        there = torch.lerp(flow, pace - back, kept)
        age = unknown * torch.lerp(torch.full_like(age, NEVER), age + 1, kept)
        onward = torch.cat([there, age, colour, uneven], 1)
        inverse, arrived = invert(there, energy(there - step[:1, PLANE].float()).sqrt())
        unknown, (smooth, seen) = 1 - known_back, views[t + 1][None].float().split(3, 1)
        back = torch.lerp(flow_back, inverse, arrived * unknown)
        moved = warp(onward[:, 2:6], back)
        age = (moved[:, :1] + 4 * (1 - arrived) + NEVER * (not joined[t])).clamp_max(NEVER) * unknown
        colour = torch.lerp(smooth, moved[:, 1:], (1 - seen) * joined[t])
        yield torch.cat([onward, torch.cat([back, age, colour, uneven], 1)])


def follow_edges(residual: Tensor, trust: Tensor, guide: Tensor, unknown: Tensor) -> Tensor:
    """Give each unknown cell the flow of nearby trusted cells of its own colour. All are (C, H, W)."""
    place = coordinates(size_of(guide), guide.device)[0]
    features = torch.cat([guide * 12, place / 7]).flatten(1).T
    ring = (dilate(unknown[None], 4)[0] * trust > 0.6).flatten().nonzero()[:, 0]
    asking = (unknown > 0).flatten().nonzero()[:, 0]
    flat = residual.flatten(1).clone()
    if len(ring) and len(asking):
        ring = ring[:: -(-len(ring) // ANCHORS)]
        # A heavy tail, so that the nearest anchors do not decide alone.
        weights = (1 + torch.cdist(features[asking], features[ring]).square()).reciprocal().square().square()
        flat[:, asking] = (weights @ flat[:, ring].T / weights.sum(1, keepdim=True).clamp_min(1e-30)).T
    return flat.view_as(residual)


def carry_both_ways(steps: list[Tensor], views: list[Tensor], joined: list[bool], wanted: range) -> Tensor:
    """(2, T, 21, H, W) half floats: the `wanted` steps, then what `carry` brings from the past and from the future.

    Args:
        steps: Each (2, 7, H, W), as from `describe`.
        views: One more than there are steps, each (4, H, W), as from `describe`.
        joined: False where a step crosses a cut.
    """
    paces, count = _paces(steps), len(steps)
    carried = steps[0].new_empty((2, len(wanted), 3, *steps[0].shape[1:]), dtype=torch.half)
    # For a backward step time is turned round, so that the judge meets one case and not two.
    for t, past in enumerate(carry(steps[: wanted.stop], views, paces, joined)):
        if t in wanted:
            step = carried[:, t - wanted.start]
            step[:, 0], step[0, 1], step[1, 2] = steps[t], past[0], past[1]
    backwards = (step.flip(0) for step in steps[wanted.start :][::-1])
    for t, future in enumerate(carry(backwards, views[::-1], paces[::-1], joined[::-1])):
        if count - 1 - t in wanted:
            step = carried[:, count - 1 - t - wanted.start]
            step[1, 1], step[0, 2] = future
    return carried.flatten(2, 3)


def guess(carried: Tensor) -> Guesses:
    """From steps of `carry_both_ways`, the guesses at all those forwards and then at all those backwards."""
    smooth, trust, known, plane, seen, past, future = carried.flatten(0, 1).float().split([2, 1, 1, 2, 1, 7, 7], 1)
    unknown = dilate(1 - known, 1)
    guide = torch.lerp(past[:, 3:6], future[:, 3:6], (past[:, 2:3] + 0.5) / (past[:, 2:3] + future[:, 2:3] + 1))
    edged = torch.stack([follow_edges(*x) for x in zip(smooth - plane, trust, guide, 1 - known, strict=True)]) + plane
    guesses = torch.stack([smooth, plane, edged, past[:, :2], future[:, :2]], 1)
    disagreement = energy(past[:, 3:6] - future[:, 3:6]).sqrt()
    clues = [
        unknown,
        trust,
        seen,
        *(compress(other - smooth) for other in guesses[:, 1:].unbind(1)),
        compress(torch.cat([energy(past[:, :2] - future[:, :2]), energy(smooth)], 1).sqrt()),
        compress(torch.cat([past[:, 6:], future[:, 6:], disagreement * 4], 1)),
        torch.cat([past[:, 2:3], future[:, 2:3]], 1).log1p() * 0.5,
        (past[:, 3:6] - (ground := blur(guide, 3))) * 4,
        (future[:, 3:6] - ground) * 4,
    ]
    return Guesses(guesses, torch.cat(clues, 1))
