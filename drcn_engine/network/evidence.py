"""What the networks are shown, and the geometric estimate that they start from."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import blur, pad_to, size_of, spread, unweighted

CLUES = 5  # log age, mismatch on the ring, shift, relighting, distortion
KEY_TRUST = 0.02  # as much as a sighting that is 14 frames old


@dataclass(frozen=True)
class Evidence:
    """Layers come in pairs: behind and ahead, once or twice, and last the key fill and the smooth fill."""

    known: Tensor  # (B, 1, H, W): 1 where the frame itself may be looked at
    estimate: Tensor  # (B, 3, H, W): the frame where known, else the layers' weighted mean
    seam: Tensor  # (B, 3, H, W): what the estimate needs added to meet the frame at the hole's edge
    layers: Tensor  # (B, L, 3, H, W): each layer less the estimate; 0 where it has nothing
    priors: Tensor  # (B, L, H, W): the layers' weights in the estimate; 0 where a layer has nothing
    clues: Tensor  # (B, L, CLUES, h, w), on any grid over the same area

    def padded(self, multiple: int) -> "Evidence":
        known = pad_to(self.known, multiple)
        layers = pad_to(self.layers.flatten(1, 2), multiple).unflatten(1, (-1, 3))
        ratios = zip(size_of(known), size_of(self.known), size_of(self.clues), strict=True)
        down, right = (round(cells * (after / before - 1)) for after, before, cells in ratios)
        clues = F.pad(self.clues.flatten(1, 2), (0, right, 0, down), mode="replicate").unflatten(1, (-1, CLUES))
        estimate, seam, priors = (pad_to(part, multiple) for part in (self.estimate, self.seam, self.priors))
        return Evidence(known, estimate, seam, layers, priors, clues)


def gather_evidence(target: Tensor, layers: Tensor, clues: Tensor, *, relight: bool, temporal: bool) -> Evidence:
    """From a (B, 4, H, W) thumbnail of the frame, (B, L - 1, 4, H, W) views of the pulled layers, and their clues.

    With `temporal`, the smooth fill is offered only where no layer has anything.
    """
    (frame, known), share, seen = unweighted(target).split(3, 1), target[:, 3:], layers[:, :, 3]
    trust = (-1.5 * clues[:, :, 0] - 4 * clues[:, :, 1]).exp() + 1e-6
    trust[:, 2:-1] *= 0.4
    trust[:, -1] *= KEY_TRUST
    # A layer's edge is ragged, and comes from beside a matte: it fades out wherever another layer can take over.
    trust *= (blur(F.interpolate(seen, size_of(trust), mode="nearest-exact"), 3) * 2 - 1).clamp_min(0.1) ** 3
    weights = seen * F.interpolate(trust.clamp_min(1e-10), size_of(frame), mode="bilinear")
    covered = seen.amax(1, keepdim=True)
    weights /= weights.sum(1, keepdim=True).clamp_min(1e-12)
    merged = torch.zeros_like(frame)
    for k in range(layers.shape[1]):
        merged.addcmul_(layers[:, k, :3], weights[:, k : k + 1])
    seam = spread(frame - merged, share * covered) * covered if relight else torch.zeros_like(frame)
    estimate = torch.lerp(merged + seam, frame, known)
    if not (present := known.maximum(covered)).all():
        estimate = spread(estimate, present)
    differences = frame.new_empty((len(frame), layers.shape[1] + 1, *frame.shape[1:]))
    torch.sub(layers[:, :, :3], (estimate - seam)[:, None], out=differences[:, :-1]).mul_(seen[:, :, None])
    smooth = 1 - covered if temporal else (1 - covered).clamp_min(0.003)
    # Mixed into a key fill that still fits its ring, the smooth fill would lower the error and wash out the lines.
    fits = F.interpolate((1.5 - 2 * clues[:, -1:, 1]).clamp(0, 1), size_of(frame), mode="bilinear")
    offered = known.amax((2, 3), keepdim=True) * (not temporal)  # from nothing known, it would be black
    differences[:, -1] = (spread(frame, known) - estimate) * ((covered - weights[:, -1:] * fits) * offered)
    priors = torch.cat([weights.maximum(seen * 1e-3), smooth], 1)
    return Evidence(known, estimate, seam * (1 - known), differences, priors, F.pad(clues, (0, 0, 0, 0, 0, 0, 0, 1)))
