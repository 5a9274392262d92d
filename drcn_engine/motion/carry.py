"""Carry motion into the hole: what enters it keeps its pace, changed as its surroundings' changes.

A run of T + 1 frames has T steps. Step tensors are (2, T, C, H, W): first each step from its earlier frame
to its later one, then from the later to the earlier.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.fields import Fields
from drcn_engine.imaging import blur, coordinates, energy, push_pull, size_of, solid, warp
from drcn_engine.motion.flow import Flows, nearness, opposite, origins_of
from drcn_engine.motion.plane import fit_plane

NEVER = 40.0  # the age, in frames, of motion that was not carried from anywhere
GAP_AGE = 4.0  # added where nothing arrived, and the motion is a neighbour's
RANKS, RANKS_PER_CELL = 256, 16  # by which cells that land together are put in order
OWN_PACE = 0.5  # cells: a change of pace this unlike the plane's reaches half as far into the hole


@dataclass(frozen=True)
class Steps(Fields):
    flow: Tensor  # (2, T, 2, H, W): measured, and smoothly completed
    trust: Tensor  # (2, T, 1, H, W)
    known: Tensor  # (2, T, 1, H, W): 1 where the cell is visible at both ends
    plane: Tensor  # (2, T, 2, H, W)
    seen: Tensor  # (2, T, 1, H, W): at the start

    def packed(self) -> Tensor:
        return torch.cat([self.flow, self.plane, self.trust, self.known, self.seen], 2)

    @classmethod
    def unpacked(cls, packed: Tensor) -> "Steps":
        flow, plane, masks = packed.tensor_split([2, 4], 2)
        trust, known, seen = masks.split(1, 2)
        return cls(flow, trust, known, plane, seen)


@dataclass(frozen=True)
class Carried(Fields):
    flow: Tensor  # (2, T, 2, H, W)
    age: Tensor  # (2, T, 1, H, W): frames since it was measured
    colour: Tensor  # (2, T, 3, H, W): of what was carried
    uneven: Tensor  # (2, T, 1, H, W): how unevenly the surroundings changed pace


def describe(flows: Flows, images: Tensor) -> tuple[Steps, Tensor]:
    """A run's steps, and its (T + 1, 4, H, W) masked images with their holes smoothly filled."""
    colour, seen = images.split(3, 1)
    origins = origins_of(seen)
    known = solid(origins * warp(opposite(origins), flows.flow)).round()
    planes = fit_plane(flows.flow, flows.trust * nearness(origins), rounds=3)
    steps = Steps(flows.flow, flows.trust, known, planes, origins).map(lambda field: field.unflatten(0, (2, -1)))
    return steps, torch.cat([push_pull(colour, seen), seen], 1)


def invert(flow: Tensor, rank: Tensor) -> tuple[Tensor, Tensor]:
    """The flow back, and where anything arrived. Of cells that land together, the highest `rank` is in front."""
    batch, (height, width) = len(flow), size_of(flow)
    cells = height * width
    x, y = (flow + coordinates((height, width), flow.device)).round().flatten(2).unbind(1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    landing = torch.where(inside, y * width + x, cells).long()
    # Ties go to the last cell, so that the maximum names one winner in any order.
    ranks = (rank.flatten(1) * RANKS_PER_CELL).clamp(0, RANKS - 1).floor()
    tickets = ranks * cells + torch.arange(cells, device=flow.device)
    winner = flow.new_full((batch, cells + 1), -1).scatter_reduce(1, landing, tickets, "amax")[:, None, :-1].long()
    arrived = (winner >= 0).to(flow.dtype).view(batch, 1, height, width)
    back = -flow.flatten(2).gather(2, (winner % cells).expand(-1, 2, -1)).view_as(flow) * arrived
    near_back, near = blur(torch.cat([back, arrived], 1)).split(2, 1)
    back = back + (1 - arrived) * near_back / near.clamp_min(1e-3)
    return -warp(flow, back), (near * 3).clamp_max(1)


def _changes_of_pace(steps: Steps) -> tuple[Tensor, Tensor]:
    """For each frame: (T + 1, 2, H, W), how the hole's surroundings change pace there; and how unevenly."""
    steady = torch.zeros_like(steps.flow[0, :1])
    if steps.flow.shape[1] < 2:
        return steady.repeat(2, 1, 1, 1), steady[:, :1].repeat(2, 1, 1, 1)
    change, both = steps.flow[0, 1:] + steps.flow[1, :-1], steps.trust[0, 1:] * steps.trust[1, :-1]
    common = fit_plane(change, both * nearness(steps.seen[0, 1:]), rounds=2)
    own = change - common
    size = energy(own)
    own, uneven = push_pull(torch.cat([own, size.sqrt()], 1), both / (1 + size / OWN_PACE**2)).split(2, 1)
    return torch.cat([steady, own + common, steady]), torch.cat([steady[:, :1], uneven, steady[:, :1]])


def _carry(steps: Steps, images: Tensor, paces: Tensor, uneven: Tensor, joined: Sequence[bool], skip: int) -> Carried:
    """From the first frame to the last, for all but the first `skip` steps."""
    (smooth, seen), unknown = images[:, None].split(3, 2), 1 - steps.known[:, :, None]
    flow, plane = steps.flow[:, :, None], steps.plane[0, :, None]
    colour, back, age = smooth[0], torch.zeros_like(flow[0, 0]), NEVER * (1 - seen[0])
    parts: list[list[Tensor]] = []
    for t, is_joined in enumerate(joined):
        kept = unknown[0, t] * (age < NEVER) if t and joined[t - 1] else torch.zeros_like(age)
        there = torch.lerp(flow[0, t], paces[t] - back, kept)
        onward = torch.cat([torch.addcmul(unknown[0, t] * NEVER, age + (1 - NEVER), kept), colour], 1)
        inverse, arrived = invert(there, energy(there - plane[t]).sqrt())
        back = torch.lerp(flow[1, t], inverse, arrived * unknown[1, t])
        age, colour = warp(onward, back).split([1, 3], 1)
        age = (age + GAP_AGE * (1 - arrived) + NEVER * (not is_joined)).clamp_max(NEVER) * unknown[1, t]
        colour = torch.lerp(colour, smooth[t + 1], seen[t + 1]) if is_joined else smooth[t + 1]
        if t >= skip:
            parts.append([there, onward, back, age, colour])
    there, onward, back, age, colour = (torch.cat(fields) for fields in zip(*parts, strict=True))
    return Carried(
        torch.stack([there, back]),
        torch.stack([onward[:, :1], age]),
        torch.stack([onward[:, 1:], colour]),
        uneven[skip : len(joined)].expand(2, -1, -1, -1, -1),
    )


def carry_both_ways(steps: Steps, images: Tensor, joined: list[bool], wanted: range) -> tuple[Carried, Carried]:
    """For the `wanted` steps, what is carried from the past and from the future. `joined` is False across a cut.

    For a step backwards, time is turned round, so that the judge meets one case and not two.
    """
    paces, uneven = _changes_of_pace(steps)
    early = _carry(steps, images, paces, uneven, joined[: wanted.stop], wanted.start)
    turned = steps.map(lambda field: field.flip(0, 1)), images.flip(0), paces.flip(0), uneven.flip(0)
    late = _carry(*turned, joined[wanted.start :][::-1], len(joined) - wanted.stop).map(lambda f: f.flip(0, 1))
    past = Carried.combine([early, late], lambda both: torch.stack([both[0][0], both[1][1]]))
    future = Carried.combine([early, late], lambda both: torch.stack([both[1][0], both[0][1]]))
    return past, future
