"""The evidence, split into pyramid levels and described to the networks."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import blur, energy, halve, size_of
from drcn_engine.network.evidence import CLUES, Evidence
from drcn_engine.network.pyramid import bands_of, gaussians

LAYER_TRAITS = CLUES + 9
FRAME_TRAITS = 3


@dataclass(frozen=True)
class Level:
    """One band. The traits of a high band are at half its size."""

    estimate: Tensor  # (B, 3, h, w)
    seam: Tensor  # (B, 3, h, w)
    layers: Tensor  # (B, L, 3, h, w)
    known: Tensor  # (B, 1, h, w)
    log_priors: Tensor  # (B, L, h, w)
    strength: Tensor  # (B, 1, ..): the amplitude of the estimate's band
    freedom: Tensor  # (B, 1, ..) in [0, 1]: how far the networks may depart from the layers
    layer_traits: Tensor  # (B * L, LAYER_TRAITS, ..)
    frame_traits: Tensor  # (B, FRAME_TRAITS, ..)


def loudness(power: Tensor) -> Tensor:
    return (power * 4e4).log1p_().mul_(0.2)


def squash(values: Tensor) -> Tensor:
    """Keeps small differences visible and large ones bounded."""
    return values / (values.abs() + 0.05)


def split_evidence(evidence: Evidence, depth: int) -> list[Level]:
    """`depth` high bands, finest first, and then the low band."""
    batch, count = evidence.layers.shape[:2]
    parts = evidence.estimate, evidence.seam, evidence.layers.flatten(1, 2), evidence.known, evidence.priors
    estimates, seams, layers, known, priors = (gaussians(part, depth) for part in parts)
    clues = evidence.clues.flatten(1, 2)
    kinds = torch.zeros(1, count, 3, 1, 1, device=clues.device)
    kinds[:, 2:-2, 0], kinds[:, -2, 1], kinds[:, -1, 2] = 1, 1, 1
    levels = []
    for n, (estimate, seam, band) in enumerate(zip(*map(bands_of, (estimates, seams, layers)), strict=True)):
        band, below = band.unflatten(1, (count, 3)), min(n + 1, depth)
        size = size_of(known[below])
        clues = F.interpolate(clues, size, mode="nearest-exact") if n == 0 else halve(clues) if n < depth else clues
        apart = energy(band[:, 0::2] - band[:, 1::2])[:, :, 0]
        powers = [
            energy(band)[:, :, 0],
            energy(band + estimate[:, None])[:, :, 0],
            apart,
            energy(estimate),
            energy(seam),
        ]
        powers = [halve(power) for power in powers] if n < depth else powers
        # Where the layers agree they are right, and a key fill must not change from frame to frame.
        discord, signal = blur(
            torch.cat([(powers[0] * priors[below])[:, :-2].sum(1, keepdim=True), powers[3]], 1), 2
        ).split(1, 1)
        freedom = (discord / (discord + 0.01 * signal + 1e-10)).sqrt().maximum(priors[below][:, -1:])
        off, own, apart, detail, bend = map(loudness, powers)
        coarse = loudness(energy(layers[below].unflatten(1, (count, 3)))[:, :, 0])
        if n == depth:
            own, detail = torch.zeros_like(own), torch.zeros_like(detail)
        present = (priors[below] * 1000).clamp_max(1)
        traits = [off, (own - detail) * 2, apart.repeat_interleave(2, 1), coarse, priors[below], present]
        stack = [torch.stack(traits, 2), clues.unflatten(1, (count, -1)), kinds.expand(batch, -1, -1, *size)]
        layer_traits, frame_traits = torch.cat(stack, 2).flatten(0, 1), torch.cat([known[below], detail, bend], 1)
        log_priors = priors[n].clamp_min(1e-20).log()
        levels.append(
            Level(estimate, seam, band, known[n], log_priors, signal.sqrt(), freedom, layer_traits, frame_traits)
        )
    return levels


def blend(estimate: Tensor, layers: Tensor, weights: Tensor) -> Tensor:
    """What (B, L, h, w) weights select, from layers that are given as differences from the estimate."""
    for layer, weight in zip(layers.unbind(1), weights.split(1, 1), strict=True):
        estimate = torch.addcmul(estimate, layer, weight)
    return estimate
