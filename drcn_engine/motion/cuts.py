"""Whether two aligned frames belong together."""

from torch import Tensor

from drcn_engine.imaging import blur, solid, weighted_mean

LEAST_SEEN = 0.08  # of the frame: with less in view, as under a large holdout, nothing can be told
BLANK_CONTRAST = 0.004  # working values: a frame with less is black, or burnt out by a flash
WASHED_OUT = 0.25  # of its neighbours' contrast: such a frame is too blank to follow or to judge by
NOISE = 0.004
UNLIKE = 0.2  # of the most that two pictures could differ
UNLIKE_DETAIL = 0.6
PLAINLY_UNLIKE = 0.02  # working values


def _mean_size(values: Tensor, seen: Tensor) -> Tensor:
    return weighted_mean(values.abs(), seen).mean(1).flatten()


def contrast_of(image: Tensor) -> Tensor:
    """(B,) for masked images."""
    colour, seen = image[:, :3], solid(image[:, 3:])
    return _mean_size(colour - weighted_mean(colour, seen), seen)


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
