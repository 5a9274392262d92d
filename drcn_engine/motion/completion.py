"""Several guesses at the motion inside the hole. Each wins somewhere; `network.judge` weighs them.

A run of T + 1 frames has T steps. Step tensors are (2, T, C, H, W): first each step from its earlier frame
to its later one, then from the later to the earlier.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from drcn_engine.imaging import blur, coordinates, dilate, energy, halve, size_of, spread, warp
from drcn_engine.motion.flow import nearness
from drcn_engine.motion.matching import solid
from drcn_engine.motion.plane import fit_plane

NEVER = 40.0  # the age, in frames, of motion that was not carried from anywhere
GUESSES = 5  # smooth, plane, edge-aware, from the past, from the future
CLUES = 24
FLOW_CLUES = slice(3, 11)  # those that are (x, y) pairs
ANCHORS = 256


@dataclass(frozen=True)
class Guesses:
    flows: Tensor  # (B, GUESSES, 2, H, W)
    clues: Tensor  # (B, CLUES, H, W); the first is 1 where the flow is to be guessed


@dataclass(frozen=True)
class Carried:
    """Step tensors. `past` and `future` are as from `carry`."""

    smooth: Tensor
    trust: Tensor
    known: Tensor
    plane: Tensor
    seen: Tensor
    past: Tensor
    future: Tensor

    def __getitem__(self, part: Any) -> "Carried":
        return Carried(*(field[part] for field in vars(self).values()))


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


def carry(steps: list[Tensor], views: Tensor, joined: Tensor, out: Tensor) -> None:
    """Let what enters the hole keep its pace, changed as its surroundings' changes, from first frame to last.

    Args:
        steps: The flows, the trust in them, where they are known, and their planes.
        out: (2, the last few steps, 7, H, W), for flow, age, colour, and how unevenly the surroundings changed pace.
    """
    flows, trust, known, planes = steps
    lead = flows.shape[1] - out.shape[1]
    change, both = flows[0, 1:] + flows[1, :-1], trust[0, 1:] * trust[1, :-1]
    pace = torch.zeros_like(flows[0, :, :1]).repeat(1, 3, 1, 1)
    if len(change):
        common = fit_plane(change, both * nearness(views[1:-1, 3:]), rounds=2)
        own = change - common
        pace[1:] = spread(torch.cat([own, energy(own).sqrt()], 1), both / (1 + 4 * energy(own)))
        pace[1:, :2] += common
    smooth = spread(views[:, :3], views[:, 3:])
    back, colour, age = -flows[0, :1], smooth[:1], NEVER * (1 - views[:1, 3:])
    for t in range(flows.shape[1]):
        now, after = slice(t, t + 1), slice(t + 1, t + 2)
        unknown, first = 1 - known[0, now], t == 0
        kept = unknown * (age < NEVER) * (0 if first else joined[t - 1])
        there = torch.lerp(flows[0, now], pace[now, :2] - back, kept)
        age = unknown * torch.lerp(torch.full_like(age, NEVER), age + 1, kept)
        if t >= lead:
            torch.cat([there, age, colour, pace[now, 2:]], 1, out=out[:1, t - lead])
        inverse, arrived = invert(there, energy(there - planes[0, now]).sqrt())
        unknown = 1 - known[1, now]
        back = torch.lerp(flows[1, now], inverse, arrived * unknown)
        moved = warp(torch.cat([age, colour], 1), back)
        age = (moved[:, :1] + 4 * (1 - arrived) + NEVER * (1 - joined[t])).clamp_max(NEVER) * unknown
        colour = torch.lerp(smooth[after], moved[:, 1:], (1 - views[after, 3:]) * joined[t])
        if t >= lead:
            torch.cat([back, age, colour, pace[now, 2:]], 1, out=out[1:, t - lead])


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


def carry_both_ways(flows: Tensor, trust: Tensor, views: Tensor, joined: Tensor, wanted: slice) -> Carried:
    """What the guesses at the `wanted` steps are made from.

    Args:
        flows: Steps as `flow.estimate` completed them.
        trust: Steps with one channel.
        views: (T + 1, 4, H, W) colour views.
        joined: (T,), 0 where a step crosses a cut.
    """
    origins, ends = torch.cat([views[:-1, 3:], views[1:, 3:]]), torch.cat([views[1:, 3:], views[:-1, 3:]])
    flat, steps = flows.flatten(0, 1), flows.shape[:2]
    known = solid(origins * warp(ends, flat)).round().unflatten(0, steps)
    planes = fit_plane(flat, trust.flatten(0, 1) * nearness(origins), rounds=3).unflatten(0, steps)
    head, tail = slice(0, wanted.stop), slice(wanted.start, None)
    fields = flows, trust, known, planes
    past, future = flows.new_empty((2, 2, wanted.stop - wanted.start, 7, *size_of(flows)))
    carry([x[:, head] for x in fields], views[: wanted.stop + 1], joined[head], past)
    carry([x[:, tail].flip(0, 1) for x in fields], views[tail].flip(0), joined[tail].flip(0), future)
    # For a backward step time is turned round, so that the judge meets one case and not two.
    past[1], future = future[0].flip(0), torch.stack([future[1].flip(0), past[1]])
    smooth, trust, known, plane, seen = (x[:, wanted] for x in (*fields, origins.unflatten(0, steps)))
    return Carried(smooth, trust, known, plane, seen, past, future)


def guess(carried: Carried) -> Guesses:
    """The guesses at all the steps forwards and then at all those backwards."""
    smooth, trust, known, plane, seen, past, future = (field.flatten(0, 1) for field in vars(carried).values())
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


def coarsen(flows: Tensor) -> Tensor:
    """(..., 2, H, W) flows on the next coarser grid."""
    return torch.unflatten(halve(flows.flatten(0, -4)) / 2, 0, flows.shape[:-3])
