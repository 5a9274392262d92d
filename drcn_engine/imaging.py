"""Filters and resampling on (B, C, H, W) tensors.

Pixel centres are at whole coordinates, x to the right and y down. A flow holds (x, y) in pixels:
`warp(b, flow)` looks like `a` when the flow runs from `a` to `b`. Masks are floats in [0, 1].
Small filters are sums of slices, which run ten times faster than pooling on a CPU and as well elsewhere.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch.nn import functional as F

Size = tuple[int, int]
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
SMALL = 96  # height plus width, up to which two matrix products are faster than one pass of a filter


def constant(make: Callable[Arguments, Value], most: int = 512) -> Callable[Arguments, Value]:
    """Keeps the tensors that a function returns, in a form that training may use too. Never write to them."""
    return cast(Callable[Arguments, Value], functools.lru_cache(most)(torch.inference_mode(False)(make)))


def in_pieces(work: Callable[..., Tensor], count: int, *batches: Tensor) -> Tensor:
    """`work` on `count` members of the batches at a time, so that what it makes on the way stays small."""
    parts = [work(*part) for part in zip(*(batch.split(max(count, 1)) for batch in batches), strict=True)]
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def columns(field: Tensor, numbers: Tensor) -> Tensor:
    """`field[..., numbers]`, which on a CPU is several times faster from a matrix."""
    return field.reshape(-1, field.shape[-1]).index_select(1, numbers).view(*field.shape[:-1], len(numbers))


def size_of(image: Tensor) -> Size:
    return image.shape[-2], image.shape[-1]


def pad(image: Tensor, by: int) -> Tensor:
    return F.pad(image, (by,) * 4, mode="replicate")


def pad_to(image: Tensor, multiple: int) -> Tensor:
    """Repeat the bottom and right edges up to a multiple."""
    height, width = size_of(image)
    margins = 0, -width % multiple, 0, -height % multiple
    return F.pad(image, margins, mode="replicate") if any(margins) else image


@constant
def _matrix(taps: Callable[[Tensor], Tensor], times: int, length: int, device: torch.device) -> Tensor:
    """(length, new length): what a filter does along one axis."""
    impulses = torch.eye(length, device=device).view(length, 1, length, 1)
    for _ in range(times):
        impulses = taps(impulses)
    return impulses[:, 0, :, 0].contiguous()


def filtered(image: Tensor, taps: Callable[[Tensor], Tensor], times: int = 1) -> Tensor:
    """Apply a linear filter that treats both axes alike. On a small image that is two matrix products."""
    height, width = size_of(image)
    if height + width <= SMALL * min(times, 4):
        return _matrix(taps, times, height, image.device).T @ (image @ _matrix(taps, times, width, image.device))
    for _ in range(times):
        image = taps(image)
    return image


def _halve(image: Tensor) -> Tensor:
    image = pad_to(image, 2)
    rows = image[..., ::2, :] + image[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def _blur(image: Tensor) -> Tensor:
    image = pad(image, 1)
    image = (image[..., :-2, :] + image[..., 2:, :]).add_(image[..., 1:-1, :], alpha=2)
    return (image[..., :-2] + image[..., 2:]).add_(image[..., 1:-1], alpha=2).mul_(1 / 16)


def _halve_and_blur(image: Tensor) -> Tensor:
    return _blur(_halve(image))


def _reduce(image: Tensor) -> Tensor:
    wide = pad(pad_to(image, 2), 1)
    rows = (wide[..., :-2:2, :] + wide[..., 3::2, :]).add_(wide[..., 1:-1:2, :] + wide[..., 2::2, :], alpha=3)
    return (rows[..., :-2:2] + rows[..., 3::2]).add_(rows[..., 1:-1:2] + rows[..., 2::2], alpha=3).mul_(1 / 64)


def reduce(image: Tensor) -> Tensor:
    """The next Gaussian level, by the [1, 3, 3, 1] filter, on `halve`'s grid."""
    return filtered(image, _reduce)


def halve(image: Tensor) -> Tensor:
    """Means of 2x2 blocks; odd sizes round up."""
    return filtered(image, _halve)


def blur(image: Tensor, times: int = 1) -> Tensor:
    """The [1, 2, 1] filter on both axes. Each pass adds a variance of half a square pixel."""
    return filtered(image, _blur, times)


def halve_and_blur(image: Tensor) -> Tensor:
    return filtered(image, _halve_and_blur)


def shrink(image: Tensor) -> Tensor:
    """A masked image's next pyramid level. Thin holes heal, since half of a cell is enough to know its colour."""
    seen = image[:, -1:]
    colour, seen = reduce(image[:, :-1] * seen), reduce(seen)
    return torch.cat([colour / seen.clamp_min(1e-4), (seen * 4 - 2).clamp_(0, 1)], 1)


@constant
def _phases(factor: int, device: torch.device) -> Tensor:
    """How far each of the new pixels between two old ones lies from the first."""
    return (torch.arange(factor, device=device) + 0.5 * (1 - factor % 2)) / factor


def enlarge(image: Tensor, factor: int) -> Tensor:
    """Bilinear enlargement, in which each pixel becomes a block."""
    height, width = size_of(image)
    if image.numel() * factor**2 < 60_000 or (image.stride(1) == 1 and image.shape[1] >= 8):
        return F.interpolate(image, scale_factor=factor, mode="bilinear")  # in these cases it is the faster
    phases, first = _phases(factor, image.device), (factor + 1) // 2
    wide = pad(image.contiguous(), 1)
    rows = torch.addcmul(wide[..., :-1, None], wide.diff(dim=3)[..., None], phases).flatten(3)
    rows = rows[..., first : first + width * factor]
    large = torch.addcmul(rows[:, :, :-1, None], rows.diff(dim=2)[:, :, :, None], phases[:, None]).flatten(2, 3)
    return large[:, :, first : first + height * factor]


def double(image: Tensor, size: Size | None = None) -> Tensor:
    """Enlargement on `halve`'s grid, cropped to `size`."""
    large = enlarge(image, 2)
    return large if size is None or size == size_of(large) else large[..., : size[0], : size[1]]


def dilate(mask: Tensor, radius: int) -> Tensor:
    """The maximum over a square, in a number of passes that is logarithmic in its size."""
    reach = 0
    while reach < radius:
        step = min(reach + 1, radius - reach)
        mask = pad(mask, step)
        mask = mask[..., : -2 * step, :].maximum(mask[..., step:-step, :]).maximum(mask[..., 2 * step :, :])
        mask = mask[..., : -2 * step].maximum(mask[..., step:-step]).maximum(mask[..., 2 * step :])
        reach += step
    return mask


def erode(mask: Tensor, radius: int) -> Tensor:
    return -dilate(-mask, radius)


def solid(visibility: Tensor) -> Tensor:
    """1 only where an interpolated sample touched nothing hidden."""
    return (visibility * 20 - 19).clamp_(0, 1)


def extent(masks: Tensor, margin: int, multiple: int = 1) -> tuple[slice, slice]:
    """The rows and columns within `margin` of any of the masks, out to multiples; all of them if these are empty.

    Waits for the device.
    """
    mask = masks.amax((0, 1))
    used = torch.cat([mask.amax(1), mask.amax(0)]).cpu().numpy()
    spans = [line.nonzero()[0].tolist() or [0, len(line)] for line in (used[: len(mask)], used[len(mask) :])]
    rows, columns = (
        slice(max(span[0] - margin, 0) // multiple * multiple, ((span[-1] + margin) // multiple + 1) * multiple)
        for span in spans
    )
    return rows, columns


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    """(B, C, 1, 1)."""
    return (values * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True).clamp_min(1e-6)


def gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences along x and y."""
    wide = pad(image, 1)
    across, down = wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2], wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]
    return across.mul_(0.5), down.mul_(0.5)


def neighbours(image: Tensor, step: int = 1) -> list[Tensor]:
    """The image seen `step` pixels to the left, right, top and bottom."""
    wide, middle, before, after = pad(image, step), slice(step, -step), slice(0, -2 * step), slice(2 * step, None)
    return [wide[..., middle, before], wide[..., middle, after], wide[..., before, middle], wide[..., after, middle]]


def unweighted(image: Tensor) -> Tensor:
    """Divide by the last channel, which becomes 1 wherever it is not 0."""
    return image / image[:, -1:].clamp_min(1e-6)


def energy(vectors: Tensor) -> Tensor:
    """The squared length over the channel axis, which is kept."""
    return (vectors * vectors).sum(-3, keepdim=True)


@functools.partial(constant, most=24)
def coordinates(size: Size, device: torch.device) -> Tensor:
    """(1, 2, H, W): each pixel's own x and y."""
    ys, xs = (torch.arange(length, dtype=torch.float32, device=device) for length in size)
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"))[None]


@constant
def _normalisation(size: Size, device: torch.device) -> tuple[Tensor, ...]:
    """For x and y in `grid_sample`'s units: a pixel's width, and the first and the last pixel's centre."""
    lengths = torch.tensor(size[::-1], device=device).view(2, 1, 1)
    return 2 / lengths, 1 / lengths - 1, 1 - 1 / lengths


def to_grid(points: Tensor, size: Size, *, clamp: bool = True) -> Tensor:
    """(B, 2, h, w) points in an image of this size, as `grid_sample` takes them."""
    scale, first, last = _normalisation(size, points.device)
    grid = torch.addcmul(first, points, scale)
    if clamp:  # by hand, because not every device has grid_sample's border mode
        grid = grid.minimum(last).maximum(first)
    return grid.permute(0, 2, 3, 1)


def sample(image: Tensor, points: Tensor, *, mode: str = "bilinear", clamp: bool = True) -> Tensor:
    """Values at (B, 2, h, w) points. Beyond the edge they are the edge's, or zero without `clamp`."""
    return F.grid_sample(image, to_grid(points, size_of(image), clamp=clamp), mode=mode, align_corners=False)


def warp(image: Tensor, flow: Tensor, *, clamp: bool = True) -> Tensor:
    return sample(image, flow + coordinates(size_of(flow), flow.device), clamp=clamp)


def push_pull(values: Tensor, weight: Tensor, *, gain: float = 2.0) -> Tensor:
    """Interpolation: finite values stay where the (B, 1, H, W) weight is 1 and flow into where it is 0.

    `gain` is how much the weight grows per octave: more makes the nearest values count more.
    """
    weighted = torch.cat([values * weight, weight], 1)
    levels = [weighted]
    while max(size_of(weighted)) > 1:
        weighted = halve_and_blur(weighted)
        weighted = weighted / weighted[:, -1:].clamp_min(1 / gain)
        levels.append(weighted)
    filled = weighted[:, :-1] / weighted[:, -1:].clamp_min(1e-12)
    for level in levels[-2::-1]:
        own, share = level.tensor_split([-1], 1)
        filled = torch.addcmul(own, double(filled, size_of(level)), 1 - share)
    return filled


@constant
def _hartley(device: torch.device) -> Tensor:
    more, less = (3**0.5 - 1) / 2, -(3**0.5 + 1) / 2
    return torch.tensor([[1, 1, 1], [1, more, less], [1, less, more]], device=device) / 3**0.5


def luma_and_chroma(image: Tensor) -> Tensor:
    """From (B, 3, H, W) RGB to luma and two chromas, or back: the three-point Hartley transform is its own inverse."""
    return (_hartley(image.device) @ image.flatten(2)).view(image.shape)
