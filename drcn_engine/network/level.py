"""The evidence, split into pyramid levels and described to the networks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import blur, constant, energy, halve, size_of
from drcn_engine.network.evidence import FEATURES, LEAST_PRIOR, SIGHTED, SMOOTH, Evidence
from drcn_engine.network.pyramid import bands_of, gaussians

MEASURES = 6  # of a candidate's band
KINDS = 3  # a second sighting, a keyframe's fill, the smooth fill
CANDIDATE_FEATURES = MEASURES + KINDS + FEATURES
FRAME_FEATURES = 3
QUIET = 0.005  # working values: the amplitude at which loudness stops being linear
SMALL_DIFFERENCE = 0.05
AGREEMENT = 0.1  # of a band's amplitude: candidates that differ by less leave the networks little freedom


@dataclass(frozen=True)
class Level:
    """One band. The features of a high band are at half its size."""

    estimate: Tensor  # (B, 3, h, w)
    seam: Tensor  # (B, 3, h, w)
    candidates: Tensor  # (B, L, 3, h, w)
    known: Tensor  # (B, 1, h, w)
    log_priors: Tensor  # (B, L, h, w)
    strength: Tensor  # (B, 1, ..): the amplitude of the estimate's band
    freedom: Tensor  # (B, 1, ..) in [0, 1]: how far the networks may depart from the candidates
    candidate_features: Tensor  # (B * L, CANDIDATE_FEATURES, ..)
    frame_features: Tensor  # (B, FRAME_FEATURES, ..)


def loudness(power: Tensor) -> Tensor:
    return (power / QUIET**2).log1p_().mul_(0.2)


def squash(values: Tensor) -> Tensor:
    """Keeps small differences visible and large ones bounded."""
    return values / (values.abs() + SMALL_DIFFERENCE)


def presence(priors: Tensor) -> Tensor:
    return (priors / LEAST_PRIOR).clamp_max(1)


@constant
def _kinds(count: int, device: torch.device) -> Tensor:
    """(1, count, KINDS, 1, 1)."""
    kinds = [[2 <= k < count - 2, k == count - 2, k == count - 1] for k in range(count)]
    return torch.tensor(kinds, dtype=torch.float32, device=device)[None, :, :, None, None]


def split_evidence(evidence: Evidence, depth: int) -> list[Level]:
    """`depth` high bands, finest first, and then the low band."""
    batch, count = evidence.candidates.shape[:2]
    parts = evidence.estimate, evidence.seam, evidence.candidates.flatten(1, 2), evidence.known, evidence.priors
    estimates, seams, candidates, known, priors = (gaussians(part, depth) for part in parts)
    given = evidence.features.flatten(1, 2)
    levels = []
    for n, (estimate, seam, band) in enumerate(zip(*map(bands_of, (estimates, seams, candidates)), strict=True)):
        high, band, below = n < depth, band.unflatten(1, (count, 3)), min(n + 1, depth)
        given = halve(given) if 0 < n < depth else given

        def power(values: Tensor, high: bool = high) -> Tensor:
            """(B, L or 1, ..) on the features' grid."""
            squares = energy(values).flatten(1, -3)
            return halve(squares) if high else squares

        off, signal = power(band), power(estimate)
        # Where the candidates agree they are right, and a keyframe's fill must not change from frame to frame.
        discord = (off * priors[below])[:, SIGHTED].sum(1, keepdim=True)
        discord, smooth_signal = blur(torch.cat([discord, signal], 1), 2).split(1, 1)
        freedom = (discord / (discord + AGREEMENT**2 * smooth_signal + 1e-10)).sqrt().maximum(priors[below][:, SMOOTH:])
        detail = loudness(signal) if high else torch.zeros_like(signal)
        measures = [
            loudness(off),
            (loudness(power(band + estimate[:, None])) - detail) * 2 if high else torch.zeros_like(off),
            loudness(power(band[:, 0::2] - band[:, 1::2])).repeat_interleave(2, 1),  # from the other of its pair
            loudness(energy(candidates[below].unflatten(1, (count, 3)))[:, :, 0]),
            priors[below],
            presence(priors[below]),
        ]
        kinds = _kinds(count, band.device).expand(batch, -1, -1, *size_of(off))
        levels.append(
            Level(
                estimate=estimate,
                seam=seam,
                candidates=band,
                known=known[n],
                log_priors=priors[n].clamp_min(1e-20).log(),
                strength=smooth_signal.sqrt(),
                freedom=freedom,
                candidate_features=torch.cat(
                    [torch.stack(measures, 2), given.unflatten(1, (count, -1)), kinds], 2
                ).flatten(0, 1),
                frame_features=torch.cat([known[below], detail, loudness(power(seam))], 1),
            )
        )
    return levels


def blend(estimate: Tensor, candidates: Tensor, weights: Tensor) -> Tensor:
    """What (B, L, h, w) weights select, from candidates that are given as differences from the estimate."""
    return estimate + (candidates * weights[:, :, None]).sum(1)
