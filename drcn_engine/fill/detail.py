"""From the networks' picture, which is at the proxies' size, to the plate's own resolution.

What a proxy lacks comes from the pixels of the candidates that the networks chose, and only inside the hole.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.fields import Fields
from drcn_engine.fill.maps import Layout, Maps
from drcn_engine.fill.pages import Resolution
from drcn_engine.fill.warp import Picked, as_image, pull
from drcn_engine.imaging import blur, constant, dilate, energy, enlarge, halve, pad
from drcn_engine.network.drcn import Completion
from drcn_engine.network.evidence import KEY, SMOOTH
from drcn_engine.space import WorkingSpace

MINOR = 0.25  # a candidate with less than this share of the first's weight gives no detail
LEAST_SHARE = 0.05  # of a pixel's weight: with less of it visible, its detail fades out
INVENTED_FROM, INVENTED_TO = 0.3, 0.7  # the weight of invention over which a pixel comes to count as invented


@dataclass(frozen=True)
class Merged(Fields):
    """What the networks made of a batch, at the proxies' size unless it says otherwise."""

    picture: Tensor  # (B, 3, H, W)
    blend: Tensor  # (B, 3, H, W): the chosen candidates as they were pulled, in which `picture` has their detail
    weights: Tensor  # (B, L, H, W): their shares
    gain: Tensor  # (B, 1, H, W): by how much their detail is to be strengthened
    softening: Tensor  # (B, 1, h, w): the power of their fine detail over that of their blend
    bare: Tensor  # (B, 1, H, W): the share that is the smooth fill, and so has no grain
    doubt: Tensor  # (B, 1, h, w): the expected error where sources meet
    marks: Tensor  # (B, 3, H, W): the expected error; the share that is invented; 1 where nothing was pulled


def merged(done: Completion, candidates: Tensor, priors: Tensor) -> Merged:
    """`candidates` are (B, L, 4, H, W), and `priors` the evidence's."""
    weights = done.weights[:, :SMOOTH] * candidates[:, :, 3]
    weights = (weights - MINOR * weights.amax(1, keepdim=True)).clamp_min_(0)
    total = weights.sum(1, keepdim=True)
    weights = weights / total.clamp_min(1e-20)
    blend = torch.addcmul((candidates[:, :, :3] * weights[:, :, None]).sum(1), done.picture, 1 - total.sign())
    bare, invented = done.weights[:, SMOOTH:], done.weights[:, -2:].sum(1, keepdim=True)
    invented = ((invented - INVENTED_FROM) / (INVENTED_TO - INVENTED_FROM)).clamp_(0, 1)
    # A keyframe's fill has no seams, and must stay the same from frame to frame.
    doubt = halve(done.error) * (1 - dilate(halve(priors[:, :SMOOTH][:, KEY, None]), 1))
    marks = torch.cat([done.error, invented, priors[:, SMOOTH:]], 1)
    softening = _softening(candidates, weights)
    return Merged(done.picture, blend, weights, done.gain * (1 - bare), softening, bare, doubt, marks)


def _softening(candidates: Tensor, weights: Tensor) -> Tensor:
    greys = torch.stack([candidates[:, :, :3].mean(2), candidates[:, :, 3]], 2).flatten(0, 1)
    soft, seen = blur(greys).split(1, 1)
    fine = ((greys[:, :1] - soft) * seen.ge_(0.999)).view_as(weights)
    weighted = fine * weights
    powers = torch.cat([(weighted * fine).sum(1, keepdim=True), energy(weighted.sum(1, keepdim=True))], 1)
    own, blended = blur(halve(powers), 3).add_(1e-12).split(1, 1)
    return torch.div(own, blended)


@constant
def _enlargement(factor: int, device: torch.device) -> Tensor:
    """(16, cell ** 2): the shares in a cell's pixels of the 4x4 proxy pixels in and around it."""
    impulses = torch.eye(16, device=device).view(16, 1, 4, 4)
    return enlarge(impulses, factor)[..., factor : 3 * factor, factor : 3 * factor].flatten(1)


def _around_cells(image: Tensor) -> Tensor:
    """(B, C, h, w, 4, 4): the proxy pixels in and around each cell."""
    return pad(image, 1).unfold(2, 4, 2).unfold(3, 4, 2)


def restore_detail(
    layout: Layout, maps: Maps, done: Merged, pixels: Resolution, relight: WorkingSpace | None
) -> Tensor:
    """The (B, 3, H, W) picture at full size."""
    factor, device = pixels.side // 2, done.picture.device
    cells = Picked.where(halve(done.weights) * layout.hole * (maps.source[:, :, 0] >= 0) > 0)
    colour, seen = pull(layout, maps, cells, pixels, relight).split(3)
    weights = _around_cells(done.weights)[cells.tile, cells.candidate, cells.y, cells.x]
    weights = weights.flatten(1) @ _enlargement(factor, device)

    # From here on, only the hole's cells are worked on.
    tile, y, x = layout.hole[:, 0].nonzero().unbind(1)
    number = (layout.hole.flatten().cumsum(0).long() - 1).view_as(layout.hole[:, 0])[cells.tile, cells.y, cells.x]
    sums = colour.new_zeros((len(tile), 4, pixels.side**2))
    sums.index_put_((number,), (torch.cat([colour, seen]) * weights).transpose(0, 1), accumulate=True)
    coarse = _around_cells(torch.cat([done.blend, done.gain], 1))[tile, :, y, x].flatten(2)
    (blend, gain), (sums, share) = (coarse @ _enlargement(factor, device)).split(3, 1), sums.split(3, 1)
    detail = torch.addcmul(sums, blend, share, value=-1) * (gain / share.clamp_min(LEAST_SHARE))
    blocks = (_around_cells(done.picture).movedim(1, 3).flatten(4) @ _enlargement(factor, device)).contiguous()
    blocks[tile, y, x] += detail
    return as_image(blocks, pixels.side)
