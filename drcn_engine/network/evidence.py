"""What the networks are shown, and the geometric estimate that they start from.

Candidates come in pairs: behind and ahead, once or twice, and last the keyframe's fill and a smooth fill.
"""

from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.fields import Fields
from drcn_engine.imaging import blur, pad_to, push_pull, size_of, unweighted

KEY = -1  # among the candidates that are pulled
SMOOTH = -1  # among all, after those
SIGHTED = slice(0, -2)  # among all: those from plates and clean frames

AGE_PENALTY, MISMATCH_PENALTY = 1.5, 4.0  # in the log of a candidate's weight
SECOND_TRUST = 0.4
KEY_TRUST = 0.02  # as much as a sighting that is 14 frames old
LEAST_PRIOR = 1e-3  # of a candidate that has anything, so that the networks can still choose it
LEAST_SMOOTH_PRIOR = 0.003
FITS = 0.25  # the mismatch up to which a keyframe's fill is left alone; at three times this it is not


@dataclass(frozen=True)
class Features(Fields):
    """Each (B, L, 1, h, w), for the candidates that are pulled."""

    log_age: Tensor
    mismatch: Tensor  # on the ring
    shift: Tensor  # that alignment needed
    relighting: Tensor  # that the ring needed
    distortion: Tensor
    strain: Tensor
    rigid: Tensor
    painted: Tensor  # 1 where it is from a clean frame


FEATURES = len(fields(Features))


@dataclass(frozen=True)
class Evidence(Fields):
    known: Tensor  # (B, 1, H, W): 1 where the frame itself may be looked at
    estimate: Tensor  # (B, 3, H, W): the frame where known, else the candidates' weighted mean
    seam: Tensor  # (B, 3, H, W): what the estimate needs added to meet the frame at the hole's edge
    candidates: Tensor  # (B, L, 3, H, W): each less the estimate; 0 where it has nothing
    priors: Tensor  # (B, L, H, W): their weights in the estimate; 0 where one has nothing
    features: Tensor  # (B, L, FEATURES, H / 2, W / 2)

    def padded(self, multiple: int) -> "Evidence":
        height = self.known.shape[2]

        def pad(field: Tensor) -> Tensor:
            wide = pad_to(field.flatten(1, -3), multiple * field.shape[-2] // height)
            return torch.unflatten(wide, 1, field.shape[1:-2])

        return self.map(pad)


def _weights(seen: Tensor, features: Features) -> Tensor:
    """(B, L, H, W) shares, from where each candidate has anything."""
    trust = (-AGE_PENALTY * features.log_age - MISMATCH_PENALTY * features.mismatch)[:, :, 0].exp() + 1e-6
    trust[:, 2:KEY] *= SECOND_TRUST
    trust[:, KEY] *= KEY_TRUST
    # A candidate's edge is ragged, and comes from beside a matte: it fades out wherever another can take over.
    trust *= (blur(seen[..., 1::2, 1::2], 3) * 2 - 1).clamp_min(0.1) ** 3
    weights = seen * F.interpolate(trust.clamp_min(1e-10), size_of(seen), mode="bilinear")
    return weights / weights.sum(1, keepdim=True).clamp_min(1e-12)


def with_paint_mixed(pulled: Tensor, features: Features) -> Tensor:
    """Each clean frame's candidate becomes the mix of them all, so that one dissolves evenly into the next."""
    colour, seen = pulled.split(3, 2)
    painted = features.painted.repeat_interleave(2, 3).repeat_interleave(2, 4) * seen
    weights = _weights(seen[:, :, 0], features)[:, :, None] * painted
    mix = (colour * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp_min(1e-20)
    return torch.cat([torch.lerp(colour, mix, painted), seen], 2)


def gather_evidence(proxy: Tensor, pulled: Tensor, features: Features, *, relight: bool, temporal: bool) -> Evidence:
    """From a (B, 4, H, W) proxy of the frame and (B, L - 1, 4, H, W) masked images.

    With `temporal`, the smooth fill is offered only where nothing was pulled.
    """
    (frame, known), share = unweighted(proxy).split(3, 1), proxy[:, 3:]
    colour, seen = pulled[:, :, :3], pulled[:, :, 3]
    weights, covered = _weights(seen, features), seen.amax(1, keepdim=True)
    mean = (colour * weights[:, :, None]).sum(1)
    seam = push_pull(frame - mean, share * covered) * covered if relight else torch.zeros_like(frame)
    estimate = push_pull(torch.lerp(mean + seam, frame, known), known.maximum(covered))

    # Mixed into paint, or an invention that still fits its ring, the smooth fill would wash out the lines.
    settled = features.painted[:, :, 0].clone()
    settled[:, KEY] = (1.5 - features.mismatch[:, KEY, 0] / (2 * FITS)).clamp(0, 1).maximum(features.rigid[:, KEY, 0])
    settled = (weights * settled.repeat_interleave(2, 2).repeat_interleave(2, 3)).sum(1, keepdim=True)
    offered = known.amax((2, 3), keepdim=True) * (not temporal)  # from nothing known, it would be black
    smooth = (push_pull(frame, known) - estimate) * ((covered - settled) * offered)

    differences = torch.cat([(colour - (estimate - seam)[:, None]).mul_(seen[:, :, None]), smooth[:, None]], 1)
    smooth_prior = 1 - covered if temporal else (1 - covered).maximum(LEAST_SMOOTH_PRIOR * (settled < 0.999))
    priors = torch.cat([weights.maximum(seen * LEAST_PRIOR), smooth_prior], 1)
    stack = F.pad(torch.cat(list(vars(features).values()), 2), (0, 0, 0, 0, 0, 0, 0, 1))
    return Evidence(known, estimate, seam * (1 - known), differences, priors, stack)
