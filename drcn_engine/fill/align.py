"""Shift the candidates into line with the frame."""

import torch
from torch import Tensor

from drcn_engine.fill.maps import Layout, Maps
from drcn_engine.imaging import double, unweighted, warp
from drcn_engine.motion.alignment import align
from drcn_engine.scene.sources import Kind, is_kind

OLDEST = 20.0  # frames: drift is taken to grow no further
KEYFRAME_AGE = 4.0  # which sets how stiff a keyframe's shift is


def shifts_of(layout: Layout, maps: Maps, target: Tensor, candidates: Tensor) -> Tensor:
    """(B, L, 2, h, w) for (B, L, 4, 2h, 2w) candidates.

    The second sightings stay as they are: alignment can lock on to the wrong thing, and they are the way back.
    """
    shifts, times = torch.zeros_like(maps.flow), layout.times(maps).clamp(-OLDEST, OLDEST)
    # A shadow on the ring must not drag what the camera alone has placed for good.
    pinned = maps.rigid * ~is_kind(maps.source, Kind.PLATE)
    loose = ((1 - pinned) * (maps.source >= 0)).amax((0, 2, 3, 4)).tolist()
    nearest, invented = slice(0, 2), slice(-1, None)
    if len(loose) > 1 and any(loose[nearest]):
        both = candidates[:, nearest].transpose(0, 1), times[:, nearest].transpose(0, 1)
        shifts[:, nearest] = align(target, *both).transpose(0, 1)
    if loose[-1]:
        ages = times[:, -1].abs().sign() * KEYFRAME_AGE
        shifts[:, invented] = align(target, candidates[None, :, -1], ages[None]).transpose(0, 1)
    return shifts * (1 - pinned)


def shifted(candidates: Tensor, shifts: Tensor) -> Tensor:
    """The (B, L, 4, 2h, 2w) masked images, read the shifts away. Only the first two and the last ever move."""
    result = candidates.clone()
    for k in {0, 1, candidates.shape[1] - 1} & set(range(candidates.shape[1])):
        moved = warp(candidates[:, k], double(2 * shifts[:, k]))
        result[:, k] = unweighted(moved) * moved[:, 3:].round()
    return result
