"""Optical flow that never looks at the hole.

A run of T + 1 frames has 2T flows, batched as all those there and then all those back.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from drcn_engine.fields import Fields
from drcn_engine.imaging import (
    Size,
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
    shrink,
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
SURROUNDINGS = 20  # of the hole, which the finer levels cover
FAR_WEIGHT = 0.03  # in a plane's fit, of cells far from the hole
OFF_PLANE = 0.58  # a vector this far from the plane's reaches half as far into the hole
ROUND_TRIP, ROUND_TRIP_SHARE = 0.5, 0.1  # a trusted flow is undone to within this, and this share of its length
STIFFNESS = 0.07
SWEEPS = 5
COARSE_TURNS = 3
TEXTURED = 8.0  # cells whose normal equations weigh less than this follow their surroundings


@dataclass(frozen=True)
class Flows:
    flow: Tensor  # (2T, 2, h, w), completed inside the holes
    trust: Tensor  # (2T, 1, h, w): 1 where it was measured


@dataclass(frozen=True)
class Level(Fields):
    """`Flows` on one level of the pyramid, and the flows of their dominant planes."""

    flow: Tensor
    trust: Tensor
    plane: Tensor

    def doubled(self, size: Size) -> tuple[Tensor, ...]:
        """The flow, the plane and the trust on the next finer level."""
        return torch.split(double(torch.cat([2 * self.flow, 2 * self.plane, self.trust], 1), size), 2, 1)


def origins_of(frames: Tensor) -> Tensor:
    """The frame that each flow starts from."""
    return torch.cat([frames[:-1], frames[1:]])


def opposite(batch: Tensor) -> Tensor:
    """For each flow, what belongs to the flow the other way."""
    return batch.roll(len(batch) // 2, 0)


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


def _guesses(flow: Tensor, plane: Tensor) -> Tensor:
    still, nudged = torch.zeros_like(flow[:, :, None]), flow[:, :, None] + _vectors(NUDGES, flow.device)
    return torch.cat([_borrowed(flow, plane), still, nudged], 2)


def _whole(fine: Tensor, frames: Tensor, coarse: Level | None, cells: int) -> Level:
    """A level over the whole frame. The coarsest is searched."""
    a = origins_of(frames)
    seen = a[:, 3:]
    if coarse:
        flow, plane, _ = coarse.doubled(size_of(a))
        guesses = _guesses(flow, plane)
    else:
        plane = torch.zeros_like(a[:, :2])
        guesses = plane[:, :, None] + _vectors(((0, 0), *SEARCH), a.device)
    flow, texture = _improve(a, fine, guesses, plane, COARSE_TURNS, cells)
    trust = trusted(flow, seen)
    plane = fit_plane(flow, trust * texture / (texture + 1) * nearness(seen))
    return Level(complete(flow, trust * texture.clamp(0, 1), plane), trust, plane)


def _near_hole(
    fine: Callable[[slice, slice], Tensor], frames: Tensor, coarse: Level, finest: bool, cells: int
) -> Level:
    """The two finest levels are most of the cost, and only the hole's surroundings need them."""
    seen = origins_of(frames[:, 3:])
    flow, plane, trust = coarse.doubled(size_of(seen))
    trust *= seen
    rows, columns = extent(1 - seen, SURROUNDINGS + int((flow.abs() * (1 - seen)).amax()), 4)
    part, window = (..., rows, columns), (slice(2 * span.start, 2 * span.stop) for span in (rows, columns))
    guesses = (_borrowed if finest else _guesses)(flow[part], plane[part])
    near, texture = _improve(origins_of(frames[part]), fine(*window), guesses, plane[part], 1 if finest else 2, cells)
    # What leaves the window was not matched there, and keeps its coarser flow.
    stays = warp(torch.ones_like(texture), flow[part], clamp=False)
    flow[part] = torch.lerp(flow[part], near, stays)
    trust[part] = sure = torch.lerp(trust[part], trusted(near, seen[part]), stays)
    plane[part] = own = fit_plane(flow[part], sure * texture / (texture + 1) * nearness(seen[part]))
    flow[part] = complete(flow[part], sure * torch.lerp(torch.ones_like(texture), texture.clamp(0, 1), stays), own)
    return Level(flow, trust, plane)


def estimate(fine: Callable[[slice, slice, slice], Tensor], frames: Tensor, cells: int) -> Flows:
    """Flows between T + 1 consecutive masked images, (T + 1, 4, h, w), working on about `cells` at once.

    `fine` gives grey masked images at twice that size, for slices of the frames, the rows and the columns.
    """
    levels = [frames, shrink(frames)]
    while len(levels) < 3 or max(size_of(levels[-1])) > COARSEST:
        levels.append(shrink(levels[-1]))
    coarse = _whole(levels[-2], levels[-1], None, cells)
    for level in range(len(levels) - 2, 1, -1):
        coarse = _whole(levels[level - 1], levels[level], coarse, cells)
    coarse = _near_hole(lambda rows, columns: frames[..., rows, columns], levels[1], coarse, False, cells)

    both_ways, run = coarse.map(lambda field: field.unflatten(0, (2, -1))), max(1, cells // math.prod(size_of(frames)))
    parts = []
    for first in range(0, len(frames) - 1, run):
        span, some = slice(first, first + run + 1), both_ways[:, first : first + run].map(lambda f: f.flatten(0, 1))
        parts.append(_near_hole(partial(fine, span), frames[span], some, True, cells))
    whole = Level.combine(parts, lambda fields: torch.cat([f.unflatten(0, (2, -1)) for f in fields], 1).flatten(0, 1))
    return Flows(whole.flow, whole.trust)
