"""Hide the steps that show where a fill changes from one reference to another."""

import torch
from torch import Tensor
from torch.nn import functional as F

REACH = 2  # cells on each side over which a step is spread


def _mean_along_rows(image: Tensor, radius: int) -> Tensor:
    sums = F.pad(image, (radius + 1, radius, 0, 0), mode="replicate").cumsum(3)
    return (sums[..., 2 * radius + 1 :] - sums[..., : -2 * radius - 1]) / (2 * radius + 1)


def _ramps(picture: Tensor, choice: Tensor, error: Tensor, cell: int) -> Tensor:
    """What turns each step between two cells of a row into a ramp."""
    if choice.shape[3] < 2:
        return torch.zeros_like(picture)
    a, b, c, d = (picture[..., cell + k :: cell][..., : choice.shape[3] - 1] for k in (-2, -1, 0, 1))
    # Only what the slopes on both sides cannot account for is a step: texture and real edges are left alone.
    steps = (c - b) - (b - a + d - c) / 2
    doubt = (b - a).abs() + (d - c).abs()
    steps, doubt = (field.unflatten(2, (-1, cell)).mean(3) for field in (steps, doubt))
    steps = steps * (1 - doubt.square() / (steps.square() + 1e-12)).clamp_min(0)
    steps = steps * (choice[..., 1:] != choice[..., :-1]).any(1, keepdim=True)
    # Where the networks expect to be right, the references agree, and a step is the scene's own.
    limit = (error[..., 1:] - 0.004).clamp_min(0) * 4
    levels = F.pad(steps.clamp(-limit, limit).cumsum(3), (1, 0)).repeat_interleave(cell, 3)
    return (_mean_along_rows(levels, REACH * cell) - levels).repeat_interleave(cell, 2)


def hide_joins(picture: Tensor, choice: Tensor, error: Tensor, cell: int) -> Tensor:
    """A (B, 3, H, W) picture, given each layer's (B, L, H / cell, W / cell) choice of reference."""
    across = _ramps(picture, choice, error, cell)
    down = _ramps(picture.mT, choice.mT, error.mT, cell).mT
    # Together these equal a box blur of the steps alone, less the steps.
    return picture + across + _mean_along_rows(down, REACH * cell)
