"""Whether two aligned frames belong together."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import blur, halve, size_of, solid, unweighted, weighted_mean
from drcn_engine.space import WorkingSpace

LEAST_SEEN = 0.08  # of the frame: with less in view, as under a large holdout, nothing can be told
BLANK_CONTRAST = 0.004  # working values: a frame with less is black, or burnt out by a flash
WASHED_OUT = 0.25  # of its neighbours' contrast: such a frame is too blank to follow or to judge by
NOISE = 0.004
UNLIKE = 0.2  # of the most that two pictures could differ
UNLIKE_DETAIL = 0.6
PLAINLY_UNLIKE = 0.02  # working values
PATCHES = 24  # along the longer side, on which layouts are compared and a dissolve is sought
CREEPING = 0.0007  # working values by which a patch changes at each step of one,
SCATTER = 0.5  # beyond this share of its cells' mean change, which resampling could explain
DISSOLVING = 0.35  # the share of patches that do
ABRUPT = 0.35  # in correlation
AROUND = 2  # frames on each side, by whose light a flash or a fade is known
SWING = math.log(2)  # the least change of log light over those


def _mean_size(values: Tensor, seen: Tensor) -> Tensor:
    return weighted_mean(values.abs(), seen).mean(1).flatten()


def contrast_of(image: Tensor) -> Tensor:
    """(B,) for masked images."""
    colour, seen = image[:, :3], solid(image[:, 3:])
    return _mean_size(colour - weighted_mean(colour, seen), seen)


def flashes_and_fades(images: Tensor, space: WorkingSpace) -> tuple[Tensor, Tensor]:
    """Which of T steps are into or out of a flash, and which are at the bottom of a fade: each (T,) bool.

    `images` are the masked images of their T + 1 frames, and of `AROUND` more at each end.
    """
    light = weighted_mean(space.log_light(images[:, :3].mean(1, keepdim=True)), images[:, 3:]).flatten()
    contrast = contrast_of(images).clamp_min(BLANK_CONTRAST).log()  # which is all that a fade to white lowers
    before, own, after = torch.stack([light, contrast]).unfold(1, 2 * AROUND + 1, 1).split([AROUND, 1, AROUND], 2)
    flash = own[0, :, 0] > torch.maximum(before[0].amin(1), after[0].amin(1)) + SWING
    fading_out, fading_in = ((own[..., 0] < other - SWING).any(0) for other in (before[..., 0], after[..., -1]))
    return flash[:-1] | flash[1:], fading_out[:-1] | fading_in[1:]


def _patches(sums: Tensor) -> Tensor:
    while max(size_of(sums)) > PATCHES:
        sums = halve(sums)
    return sums


def abrupt(images: Tensor) -> Tensor:
    """(T,) bool: the steps that change the picture's layout more than a step beside them, as violent action does not.

    `images` are as for `flashes_and_fades`.
    """
    sums = _patches(torch.cat([images[:, :3] * images[:, 3:], images[:, 3:]], 1))
    layout = ((unweighted(sums) - unweighted(blur(sums, 8)))[:, :3] * sums[:, 3:]).flatten(1)
    likeness = F.cosine_similarity(layout[1:], layout[:-1])[AROUND - 1 : len(images) - AROUND]
    return likeness[1:-1] < likeness[2:].maximum(likeness[:-2]) - ABRUPT


def dissolving(before: Tensor, after: Tensor) -> Tensor:
    """(T,) bool for consecutive steps, aligned and relit: where most of the picture keeps turning into another."""
    seen = solid(before[:, 3:] * after[:, 3:])
    change = (after[:, :3] - before[:, :3]) * seen
    sums = _patches(torch.cat([change, change.abs(), seen], 1))
    seen = sums[:, -1:]
    change, size = (sums[:, :-1] / seen.clamp_min(1e-3)).split(3, 1)
    way = change.sign() * (change.abs() > CREEPING + SCATTER * size)
    # Noise, a flicker and a slip of the motion do not repeat themselves from one step to the next.
    repeated = way[1:] * way[:-1] > 0
    pairs = F.pad(weighted_mean(repeated.float(), seen[1:] * seen[:-1]).mean(1).flatten(), (1, 1))
    return pairs[1:].maximum(pairs[:-1]) > DISSOLVING


def is_cut(before: Tensor, after: Tensor, trust: Tensor) -> Tensor:
    """(B,) bool: where even the best motion leaves two masked images unlike. `before` is relit to match `after`."""
    seen = solid(before[:, 3:] * after[:, 3:])
    a, b = (blur(image[:, :3] * seen) / blur(seen).clamp_min(1e-3) for image in (before, after))
    a, b = a - weighted_mean(a, seen), b - weighted_mean(b, seen)
    miss, first, second = (_mean_size(field, seen) for field in (a - b, a, b))
    telling = (seen.mean((1, 2, 3)) > LEAST_SEEN) & (first.minimum(second) > BLANK_CONTRAST)
    unlike = miss > NOISE + UNLIKE * (first + second)

    # Two smooth skies can be tracked into each other, but then none of the detail matches.
    near = blur(seen, 6).clamp_min(1e-3)
    a, b = (field - blur(field * seen, 6) / near for field in (a, b))
    strengths = [weighted_mean(field.abs(), seen).mean(1, keepdim=True) + 1e-6 for field in (a, b)]
    other_detail = _mean_size(a / strengths[0] - b / strengths[1], seen) > 2 * UNLIKE_DETAIL
    lost = weighted_mean(trust, seen).flatten() < 0.5
    return telling & unlike & (lost | (other_detail & (miss > PLAINLY_UNLIKE)))
