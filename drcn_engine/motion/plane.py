"""Robust fits of smooth fields: the dominant plane's motion, and the terms that a change of light shares."""

import torch
from torch import Tensor

from drcn_engine.imaging import Size, constant, coordinates, size_of

FIT_POINTS = 700
LEAST_MISS = 0.02  # cells: vectors this close to the plane all count in full
RIDGE = 2e-5  # holds the higher terms near zero unless the points are spread widely enough to tell
TERMS = 6


def quadratic_terms(x: Tensor, y: Tensor, size: Size) -> Tensor:
    """(TERMS, ...): 1, x, y, xx, xy and yy at places on a grid of this size, measured from its middle."""
    x, y = (x + 0.5 - size[1] / 2) / max(size), (y + 0.5 - size[0] / 2) / max(size)
    return torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y])


@constant
def grid_terms(size: Size, device: torch.device) -> Tensor:
    """(TERMS, H, W)."""
    x, y = coordinates(size, device)[0]
    return quadratic_terms(x, y, size)


@constant
def _plane_flows(size: Size, device: torch.device) -> Tensor:
    """(8, 2, H, W): a homography's expansion, which is linear and has no pole inside the frame."""
    one, x, y, xx, xy, yy = grid_terms(size, device)
    zero = torch.zeros_like(one)
    pairs = (one, zero), (zero, one), (x, zero), (y, zero), (zero, x), (zero, y), (xx, xy), (xy, yy)
    return torch.stack([torch.stack(pair) for pair in pairs])


@constant
def _ridge(count: int, free: int, ridge: float, device: torch.device) -> Tensor:
    return torch.diag(torch.tensor([1e-6] * free + [ridge] * (count - free), device=device))


def least_squares(basis: Tensor, target: Tensor, weight: Tensor, *, free: int, ridge: float) -> Tensor:
    """The (..., K) mix of a (K, N) basis that fits (..., N) values. All but the first `free` terms are damped."""
    weighted = (weight / weight.sum(-1, keepdim=True).clamp_min(1e-12))[..., None, :] * basis
    normal = weighted @ basis.T + _ridge(len(basis), free, ridge, basis.device)
    solution: Tensor = torch.linalg.solve_ex(normal, weighted @ target[..., None]).result[..., 0]
    return solution


def fit_plane(flow: Tensor, weight: Tensor, *, rounds: int = 4) -> Tensor:
    """The (B, 2, H, W) flow of the plane that most of the (B, 1, H, W) weight moves with."""
    height, width = size_of(flow)
    flows = _plane_flows((height, width), flow.device)
    stride = max(1, round((height * width / FIT_POINTS) ** 0.5))
    basis, target, weight = (field[..., ::stride, ::stride].flatten(-2) for field in (flows, flow, weight))
    robust = weight
    for turn in range(rounds + 1):
        terms = least_squares(basis.flatten(1), target.flatten(1), robust[:, 0].repeat(1, 2), free=2, ridge=RIDGE / 2)
        if turn < rounds:
            miss = ((terms @ basis.flatten(1)).view_as(target) - target).square().sum(1, keepdim=True).add(1e-4).sqrt()
            typical = (robust * miss).sum(2, keepdim=True) / robust.sum(2, keepdim=True).clamp_min(1e-12)
            robust = weight / (1 + (miss / (typical + LEAST_MISS)).square())
    return (terms @ flows.flatten(1)).view(flow.shape)
