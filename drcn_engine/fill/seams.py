"""Hide the steps that show where a fill changes from one source to another."""

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import constant

REACH = 2  # cells on each side over which a step is spread
AGREEING = 0.004  # an expected error this small means that the sources agree, and a step is the scene's own
MOST_STEP = 4  # times the expected error


def _mean_along(image: Tensor, axis: int, radius: int) -> Tensor:
    margins = (radius + 1, radius, 0, 0) if axis == 3 else (0, 0, radius + 1, radius)
    sums, length = F.pad(image, margins, mode="replicate").cumsum(axis), image.shape[axis]
    return (sums.narrow(axis, 2 * radius + 1, length) - sums.narrow(axis, 0, length)).div_(2 * radius + 1)


def _ramps(picture: Tensor, source: Tensor, error: Tensor, cell: int) -> Tensor:
    """(B, 3, H, w): what turns each step between two cells of a column into a ramp."""
    if source.shape[2] < 2:
        return torch.zeros_like(picture[..., ::cell])
    a, b, c, d = (picture[:, :, cell + k :: cell][:, :, : source.shape[2] - 1] for k in (-2, -1, 0, 1))
    # Only what the slopes on both sides cannot account for is a step: texture and real edges are left alone.
    before, after = b - a, d - c
    fields = (c - b).sub_(before + after, alpha=0.5), before.abs_().add_(after.abs_())
    steps, doubt = (field.unflatten(3, (-1, cell)).mean(4) for field in fields)
    steps = steps * (1 - doubt.square() / (steps.square() + 1e-12)).clamp_min(0)
    steps *= source.diff(dim=2).abs().amax(1, keepdim=True).sign()
    limit = (error[:, :, 1:] - AGREEING).clamp_min(0) * MOST_STEP
    levels = F.pad(steps.minimum(limit).maximum(-limit).cumsum(2), (0, 0, 1, 0)).repeat_interleave(cell, 2)
    return _mean_along(levels, 2, REACH * cell) - levels


@constant
def _sharing(cell: int, device: torch.device) -> Tensor:
    """(2 * REACH + 1, cell): the shares of the cells around one in a box blur of its pixels."""
    cells = torch.eye(2 * REACH + 1, device=device).repeat_interleave(cell, 1)[None, None]
    return _mean_along(cells, 3, REACH * cell)[0, 0, :, REACH * cell : (REACH + 1) * cell]


def hide_seams(picture: Tensor, source: Tensor, error: Tensor, cell: int) -> Tensor:
    """A (B, 3, H, W) picture, given each candidate's (B, L, h, w) sources and the (B, 1, h, w) error."""
    down, across = _ramps(picture, source, error, cell), _ramps(picture.mT, source.mT, error.mT, cell).mT
    # Together these equal a box blur of the steps alone, less the steps.
    around = F.pad(down, (REACH, REACH, 0, 0), mode="replicate").unfold(3, 2 * REACH + 1, 1)
    picture = (around.contiguous() @ _sharing(cell, picture.device)).flatten(3).add_(picture)
    picture.unflatten(2, (-1, cell)).add_(across.contiguous()[:, :, :, None])
    return picture
