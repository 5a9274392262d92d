"""Invent what no frame shows: once, on as few key frames as will cover it."""

import functools
import heapq
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.imaging import dilate, spread
from drcn_engine.network.patches import copy_patches
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.key_fill import KeyFill, insert
from drcn_engine.pipeline.render import Renderer
from drcn_engine.pipeline.sightings import Tracer
from drcn_engine.pipeline.tiles import around, bounds, cover
from drcn_engine.storage.store import key_of

LEAST_CONTEXT = 14  # cells around a never-seen part that its texture is taken from
MOST_CONTEXT = 50

Bits = NDArray[np.uint8]


def _bounds(renderer: Renderer, index: int) -> Box:
    hole = renderer.frames.hole_cells(index)[0, 0].cpu().numpy()
    whole = Box(0, 0, *hole.shape)
    return bounds(hole, whole) or whole


def never_seen(renderer: Renderer, index: int) -> Bits:
    """The cells of a hole that neither the plate nor a clean frame shows, within its bounds and packed as bits."""
    unseen = np.zeros(renderer.frames.cells, bool)
    for batch in renderer.tiles(index):
        tracer = Tracer(renderer.motion, index, [tile for _, tile in batch], 1)
        missing = tracer.unseen([*tracer.painted(), *tracer.plates(renderer.reach, both_sides=False)])
        for (_, tile), cells in zip(batch, np.split(missing[0, 0].bool().cpu().numpy(), len(batch)), strict=True):
            unseen[tile.slices] |= cells
    return np.packbits(_bounds(renderer, index).cut(unseen))


def choose_keys(renderer: Renderer, unseen: Mapping[int, Bits]) -> list[int]:
    """Greedily, the frame with the most left to invent; in the order in which they are to be filled."""
    keys: list[int] = []

    def need(index: int) -> float:
        tracer = Tracer(renderer.motion, index, [_bounds(renderer, index)], 1)
        bits = np.unpackbits(unseen[index], count=tracer.hole.numel())
        missing = torch.from_numpy(bits).to(tracer.hole).view_as(tracer.hole)
        for _, shown in tracer.keys(keys, missing, renderer.reach):
            missing = missing * (shown == 0)
        # A sliver is left to the networks, unless slivers are all that this hole is made of.
        matters = dilate(1 - missing, 1).min() == 0 or missing.sum() > 0.25 * tracer.hole.sum()
        return float(missing.sum() * matters)

    # Need only falls as keys are added, so a stale figure is an upper bound. Near ties go to the middle of the shot.
    def rank(amount: float, index: int) -> tuple[float, int]:
        return -amount * (1 - 0.3 * abs(index / len(renderer.frames) - 0.5)), index

    queue = sorted(rank(float(np.bitwise_count(bits).sum()), index) for index, bits in unseen.items() if bits.any())
    while queue:
        index = heapq.heappop(queue)[1]
        if amount := need(index):
            if queue and rank(amount, index) > queue[0]:
                heapq.heappush(queue, rank(amount, index))
            else:
                keys.append(index)
    return keys


def invent(renderer: Renderer, index: int, earlier: Mapping[int, KeyFill]) -> Tensor:
    """(3, N): a key frame's hole. The networks draft it; what has no evidence then takes the scene's patches."""
    frames, hole = renderer.frames, renderer.frames.hole(index)
    values = renderer.fill(index, earlier, None)
    colour = values.colour.clone()
    traits = torch.stack([values.unseen, values.confidence < 0.5, torch.ones_like(values.unseen)]).float()
    y, x = np.divmod(np.flatnonzero(hole)[values.unseen.cpu().numpy()], frames.size[1])
    cells = np.zeros(frames.cells, bool)
    cells[y // frames.cell, x // frames.cell] = True
    for core in cover(cells, LEAST_CONTEXT):
        context = min(max(round(1.2 * cells[core.slices].sum() ** 0.5), LEAST_CONTEXT), MOST_CONTEXT)
        box = around(core, (core.height + 2 * context, core.width + 2 * context), frames.cells).scaled(frames.cell)
        view = frames.crop(index, box)
        valid = -dilate(-view[:, 3:], frames.factor)
        rows, y_in, x_in = insert(hole, box, frames.device)
        view[0, :3, y_in, x_in] = colour[:, rows]
        own = (..., *core.scaled(frames.cell).moved(-box.top, -box.left).slices)
        marks = view.new_zeros((1, 3, box.height, box.width))
        marks[0, :, y_in, x_in] = traits[:, rows]
        unseen, doubted, inside = marks.split(1, 1)
        missing = torch.zeros_like(unseen)
        missing[own] = unseen[own]
        # What borders on it is at the end of the longest traces, and would give the patches a false lead.
        missing = dilate(missing.maximum(doubted * dilate(missing, 3 * frames.cell)), frames.factor) * inside
        present = view[:, 3:].maximum(inside)
        colour[:, rows] = copy_patches(spread(view[:, :3], present), missing, valid)[0, :, y_in, x_in]
    return colour


def key_fills(renderer: Renderer, indices: Sequence[int], shot_key: str) -> dict[int, KeyFill]:
    """Each key inherits those before it."""
    fills: dict[int, KeyFill] = {}
    for index in indices:
        fill = functools.partial(invent, renderer, index, dict(fills))
        fills[index] = KeyFill(renderer.frames, index, key_of("key", shot_key, index), fill)
    return fills
