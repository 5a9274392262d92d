"""Several guesses at the motion inside the hole. Each wins somewhere; `network.judge` weighs them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import blur, constant, coordinates, dilate, energy, size_of
from drcn_engine.motion.carry import Carried, Steps

GUESSES = 5  # smooth, plane, edge-aware, from the past, from the future
FEATURES = 24
FLOW_FEATURES = slice(3, 11)  # those that are (x, y) pairs
COLOUR_GAIN = 4.0  # brings differences of working values to about the size of the other features

# The edge-aware guess.
ANCHORS = 256
ANCHOR_RING = 4  # cells
ANCHOR_TRUST = 0.6
LIKE_COLOUR, LIKE_PLACE = 1 / 12, 7.0  # working values, and cells, at which an anchor has lost most of its say


@dataclass(frozen=True)
class Guesses:
    flows: Tensor  # (B, GUESSES, 2, H, W)
    features: Tensor  # (B, FEATURES, H, W); the first is 1 where the flow is to be guessed


def compress(flow: Tensor) -> Tensor:
    """Flow on a log scale, on which a tenth of a cell shows as well as ten."""
    return (flow.abs() * 10).log1p().copysign(flow) * 0.5


@constant
def _scattered(count: int, device: torch.device) -> Tensor:
    """Distinct numbers in (0, 1), of which the largest few are spread evenly over any run: the golden sequence."""
    return (torch.arange(1, count + 1, dtype=torch.float64, device="cpu") * 0.6180339887498949 % 1).float().to(device)


def follow_edges(residual: Tensor, trust: Tensor, guide: Tensor, unknown: Tensor) -> Tensor:
    """Give each unknown cell the flow of nearby trusted cells of its own colour. All are (B, C, H, W)."""
    place = coordinates(size_of(guide), guide.device).expand(len(guide), -1, -1, -1)
    cells = torch.cat([guide / LIKE_COLOUR, place / LIKE_PLACE, residual], 1).flatten(2).mT
    order = _scattered(cells.shape[1], cells.device)
    ring = (dilate(unknown, ANCHOR_RING) * trust > ANCHOR_TRUST).flatten(1)
    usable, anchors = (ring * order).topk(min(ANCHORS, cells.shape[1]))
    wanted, asking = (unknown.flatten(1) * order).topk(int(unknown.sum((1, 2, 3)).amax()))
    anchors, askers = (cells.gather(1, at[..., None].expand(-1, -1, cells.shape[2])) for at in (anchors, asking))
    # A heavy tail, so that the nearest anchors do not decide alone.
    weights = torch.cdist(askers[..., :-2], anchors[..., :-2]).square_().add_(1).reciprocal_().square_().square_()
    counted = usable.sign()[..., None]
    flows, total = (weights @ torch.cat([anchors[..., -2:] * counted, counted], 2)).split(2, 2)
    flows = torch.lerp(askers[..., -2:], flows / total.clamp_min(1e-30), wanted.sign()[..., None] * total.sign())
    return residual.flatten(2).scatter(2, asking[:, None].expand(-1, 2, -1), flows.mT).view_as(residual)


def guess(steps: Steps, past: Carried, future: Carried) -> Guesses:
    """The guesses at all the steps forwards and then at all those backwards."""
    steps = steps.map(lambda field: field.flatten(0, 1))
    past, future = (carried.map(lambda field: field.flatten(0, 1)) for carried in (past, future))
    smooth, unknown = steps.flow, 1 - steps.known
    guide = torch.lerp(past.colour, future.colour, (past.age + 0.5) / (past.age + future.age + 1))
    edged = follow_edges(smooth - steps.plane, steps.trust, guide, unknown) + steps.plane
    flows = torch.stack([smooth, steps.plane, edged, past.flow, future.flow], 1)
    disagreement, ground = energy(past.colour - future.colour).sqrt() * COLOUR_GAIN, blur(guide, 3)
    features = [
        dilate(unknown, 1),
        steps.trust,
        steps.seen,
        compress(flows[:, 1:] - smooth[:, None]).flatten(1, 2),
        compress(torch.cat([energy(past.flow - future.flow), energy(smooth)], 1).sqrt()),
        compress(torch.cat([past.uneven, future.uneven, disagreement], 1)),
        torch.cat([past.age, future.age], 1).log1p() * 0.5,
        (past.colour - ground) * COLOUR_GAIN,
        (future.colour - ground) * COLOUR_GAIN,
    ]
    return Guesses(flows, torch.cat(features, 1))
