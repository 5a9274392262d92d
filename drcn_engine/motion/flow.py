"""Optical flow that never looks at the hole.

A run of T + 1 frames has 2T flows, batched as all those there and then all those back.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import (
    blur,
    constant,
    double,
    energy,
    erode,
    extent,
    halve,
    in_pieces,
    neighbours,
    push_pull,
    reduce,
    size_of,
    solid,
    warp,
)
from drcn_engine.motion.matching import best_of, colour_links, normal_equations, relax
from drcn_engine.motion.plane import fit_plane, grid_terms, least_squares

# Lengths are in cells of the level at hand.
COARSEST = 24  # along the longer side of the level that is searched exhaustively
SEARCH = tuple((x, y) for x in range(-3, 4) for y in range(-2, 3) if x or y)
NUDGES = ((2, 0), (-2, 0), (0, 2), (0, -2))
BORROWED_FROM = 4
SURROUNDINGS = 20  # of the hole, which the finest level covers
FAR_WEIGHT = 0.03  # in a plane's fit, of cells far from the hole
OFF_PLANE = 0.58  # a vector this far from the plane's reaches half as far into the hole
ROUND_TRIP, ROUND_TRIP_SHARE = 0.5, 0.1  # a trusted flow is undone to within this, and this share of its length
STIFFNESS = 0.07
SWEEPS = 5
COARSE_TURNS = 2
TEXTURED = 8.0  # cells whose normal equations weigh less than this follow their surroundings


@dataclass(frozen=True)
class Flows:
    flow: Tensor  # (2T, 2, h, w), completed inside the holes
    trust: Tensor  # (2T, 1, h, w): 1 where it was measured


def origins_of(frames: Tensor) -> Tensor:
    """The frame that each flow starts from."""
    return torch.cat([frames[:-1], frames[1:]])


def opposite(batch: Tensor) -> Tensor:
    """For each flow, what belongs to the flow the other way."""
    return batch.roll(len(batch) // 2, 0)


def shrink(image: Tensor) -> Tensor:
    """A masked image's next pyramid level. Thin holes heal, since half of a cell is enough to know its colour."""
    seen = image[:, -1:]
    colour, seen = reduce(image[:, :-1] * seen), reduce(seen)
    return torch.cat([colour / seen.clamp_min(1e-4), (seen * 4 - 2).clamp_(0, 1)], 1)


def grey(image: Tensor) -> Tensor:
    return torch.cat([image[:, :-1].mean(1, keepdim=True), image[:, -1:]], 1)


def for_slopes(image: Tensor) -> Tensor:
    """A grey masked image that is visible only where its gradient is."""
    return torch.cat([image[:, :-1].mean(1, keepdim=True), erode(image[:, -1:], 1)], 1)


def nearness(seen: Tensor) -> Tensor:
    """A weight that favours the surroundings of the hole."""
    hidden, sizes = 1 - seen, []
    while max(size_of(hidden)) > COARSEST:
        sizes.append(size_of(hidden))
        hidden = halve(hidden)
    hidden = blur(hidden, 2)
    hidden = hidden / hidden.amax((2, 3), keepdim=True).clamp_min(1e-6) + FAR_WEIGHT
    for size in reversed(sizes):
        hidden = double(hidden, size)
    return hidden


def complete(flow: Tensor, trust: Tensor, plane: Tensor) -> Tensor:
    """The plane, plus what trusted cells add to it."""
    residual = flow - plane
    reach = trust / (1 + energy(residual) / OFF_PLANE**2)
    return torch.lerp(plane + push_pull(residual, reach, gain=4), flow, trust)


def trusted(flow: Tensor, seen: Tensor) -> Tensor:
    """Where a flow was measured: visible at both ends, and undone by the flow back."""
    back, seen_there = warp(opposite(torch.cat([flow, seen], 1)), flow, clamp=False).split(2, 1)
    miss = energy(flow + back) / (ROUND_TRIP**2 + ROUND_TRIP_SHARE**2 * energy(flow))
    return solid(seen * seen_there) * (2 - miss).clamp(0, 1)


@constant
def _vectors(steps: tuple[tuple[int, int], ...], device: torch.device) -> Tensor:
    return torch.tensor(steps, dtype=torch.float32, device=device).T[None, :, :, None, None]


def _borrowed(flow: Tensor, plane: Tensor) -> Tensor:
    """(B, 2, N, h, w): a flow, the plane's, and those of cells a little way off, which makes motion edges sharp."""
    residual = flow - plane
    return torch.stack([residual, torch.zeros_like(flow), *neighbours(residual, BORROWED_FROM)], 2) + plane[:, :, None]


def _in_own_light(a: Tensor, b: Tensor, flow: Tensor) -> Tensor:
    """`b`, with the ramp added that makes it most like `a`."""
    moved, ramps = warp(b, flow, clamp=False), grid_terms(size_of(a), a.device)[:3]
    stride = max(1, max(size_of(a)) // COARSEST)
    first, second, basis = (field[..., ::stride, ::stride].flatten(-2) for field in (a, moved, ramps))
    both = solid(first[:, 3:] * second[:, 3:])
    ramp = least_squares(basis, (first - second)[:, :3], both, free=1, ridge=1e-3)
    return torch.cat([b[:, :3] + (ramp @ ramps.flatten(1)).view_as(b[:, :3]), b[:, 3:]], 1)


def _improve(a: Tensor, fine: Tensor, guesses: Tensor, plane: Tensor, turns: int, cells: int) -> tuple[Tensor, Tensor]:
    """The best of the guesses, refined on the `fine` frames of twice the size; and how textured each cell is."""
    b = _in_own_light(a, opposite(a), guesses[:, :, 0])
    flow = in_pieces(best_of, 6 * cells // guesses[0, 0].numel(), a, b, guesses)
    fine, links = origins_of(for_slopes(fine)), colour_links(a)
    other = opposite(fine)
    for _ in range(turns):
        equations = normal_equations(fine, warp(other, double(2 * flow, size_of(fine)), clamp=False))
        flow = plane + relax(flow - plane, equations, STIFFNESS, SWEEPS, links)
    return flow, equations.squares.sum(1, keepdim=True) / TEXTURED


def _coarse(levels: list[Tensor], cells: int) -> tuple[Flows, Tensor]:
    """The flows of `levels[1]` and their planes, from the top down."""
    plane = flow = torch.zeros_like(origins_of(levels[-1])[:, :2])
    for level in range(len(levels) - 1, 0, -1):
        a = origins_of(levels[level])
        seen = a[:, 3:]
        if level == len(levels) - 1:
            guesses = flow[:, :, None] + _vectors(((0, 0), *SEARCH), a.device)
        else:
            flow, plane = (double(2 * field, size_of(a)) for field in (flow, plane))
            still, nudged = torch.zeros_like(flow[:, :, None]), flow[:, :, None] + _vectors(NUDGES, a.device)
            guesses = torch.cat([_borrowed(flow, plane), still, nudged], 2)
        flow, texture = _improve(a, levels[level - 1], guesses, plane, COARSE_TURNS + (level > 1), cells)
        trust = trusted(flow, seen)
        plane = fit_plane(flow, trust * texture / (texture + 1) * nearness(seen))
        flow = complete(flow, trust * texture.clamp(0, 1), plane)
    return Flows(flow, trust), plane


def _finest(fine: Tensor, frames: Tensor, coarse: Flows, plane: Tensor, cells: int) -> Flows:
    """This level is most of the cost, and only the hole's surroundings need it."""
    seen = origins_of(frames[:, 3:])
    fields = torch.cat([2 * coarse.flow, 2 * plane, coarse.trust], 1)
    flow, plane, trust = double(fields, size_of(seen)).split(2, 1)
    trust *= seen
    rows, columns = extent(1 - seen, SURROUNDINGS + int((flow.abs() * (1 - seen)).amax()), 4)
    part = (..., rows, columns)
    fine = fine[..., 2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop]
    guesses = _borrowed(flow[part], plane[part])
    near, texture = _improve(origins_of(frames[part]), fine, guesses, plane[part], 1, cells)
    # What leaves the window was not matched there, and keeps its coarser flow.
    stays = warp(torch.ones_like(texture), flow[part], clamp=False)
    flow[part] = torch.lerp(flow[part], near, stays)
    trust[part] = sure = torch.lerp(trust[part], trusted(near, seen[part]), stays)
    plane = fit_plane(flow[part], sure * texture / (texture + 1) * nearness(seen[part]))
    flow[part] = complete(flow[part], sure * torch.lerp(torch.ones_like(texture), texture.clamp(0, 1), stays), plane)
    return Flows(flow, trust)


def estimate(fine: Tensor, frames: Tensor, cells: int) -> Flows:
    """Flows between T + 1 consecutive masked images, (T + 1, 4, h, w), which are also given grey at twice the size.

    `cells` is about how many to work on at once.
    """
    levels = [frames, shrink(frames)]
    while max(size_of(levels[-1])) > COARSEST:
        levels.append(shrink(levels[-1]))
    coarse, plane = _coarse(levels, cells)
    steps, run, parts = len(frames) - 1, max(1, cells // math.prod(size_of(frames))), []
    for first in range(0, steps, run):
        span = slice(first, first + run + 1)
        flow, trust, planes = (
            field.unflatten(0, (2, steps))[:, first : first + run].flatten(0, 1)
            for field in (coarse.flow, coarse.trust, plane)
        )
        parts.append(_finest(fine[span], frames[span], Flows(flow, trust), planes, cells))
    flow, trust = (
        torch.cat([field.unflatten(0, (2, -1)) for field in fields], 1).flatten(0, 1)
        for fields in ([part.flow for part in parts], [part.trust for part in parts])
    )
    return Flows(flow, trust)
