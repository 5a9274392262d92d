"""The Drafting Network: it completes the low band."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from drcn_engine.imaging import blur, warp
from drcn_engine.network.blocks import UNet, conv, head, join
from drcn_engine.network.deform import DeformableConv
from drcn_engine.network.evidence import SMOOTH
from drcn_engine.network.level import CANDIDATE_FEATURES, Level, blend, presence, squash

CONTENT = 12  # feature channels that describe the picture, and are aligned
WIDTH = 24  # with those that say how far a candidate is to be believed
CONTRAST_GAIN = 8  # brings differences of working values to about 1
FREEDOM = 1 / 15  # of the candidates' summed disagreement, and
SMOOTH_FREEDOM = 0.02  # working values where there are none, by which the low band may be corrected


@dataclass(frozen=True)
class Draft:
    low: Tensor  # (B, 3, h, w)
    features: Tensor  # (B, WIDTH, h, w): the completed features
    candidate_features: Tensor  # (B * L, WIDTH, h, w)
    aligned: Tensor  # (B, L, CONTENT, h, w)
    scores: Tensor  # (B, L, h, w): how much more than its prior each candidate is believed


class Alignment(nn.Module):
    """Flow-guided deformable alignment of the references' features with the target's."""

    def __init__(self) -> None:
        super().__init__()
        self.motion = nn.Sequential(conv(2 * CONTENT, 16), conv(16, 16), head(16, 2))
        self.offsets = head(2 * CONTENT, 18, 1)
        self.modulation = head(2 * CONTENT, 9, 1)
        self.deform = DeformableConv(CONTENT, CONTENT)
        self.fuse = nn.Conv2d(2 * CONTENT, CONTENT, 1)

    def forward(self, reference: Tensor, target: Tensor) -> Tensor:
        flow = self.motion(join(reference, target))
        warped = warp(reference, flow)
        pair = join(warped, target)
        offsets = flow[:, :, None] + self.offsets(pair).unflatten(1, (2, 9))
        deformed = self.deform(reference, offsets, self.modulation(pair).sigmoid())
        fused: Tensor = warped + self.fuse(join(warped, deformed))
        return fused


class DraftingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(conv(4, CONTENT), nn.Conv2d(CONTENT, CONTENT, 3, padding=1))
        self.alignment = Alignment()
        self.describe = conv(2 * CONTENT + CANDIDATE_FEATURES + 3, WIDTH, 1)
        self.context = UNet(WIDTH, 32)
        self.target = conv(CONTENT + 2 * WIDTH + 3, WIDTH)
        self.query, self.key, self.value = nn.Conv2d(WIDTH, WIDTH, 1), head(WIDTH, WIDTH, 1), nn.Conv2d(WIDTH, WIDTH, 1)
        self.aggregate = conv(2 * WIDTH + 1, WIDTH)
        self.decoder = UNet(WIDTH, 40, 56)
        self.output = head(WIDTH, 4)
        nn.init.constant_(self.query.bias, 1)  # type: ignore[arg-type]

    def encode(self, low: Tensor, valid: Tensor, level: Level) -> Tensor:
        """Features of (B, N, 3, h, w) low bands, less the estimate's local mean, so that exposure drops out."""
        contrast = (low - blur(level.estimate, 4)[:, None]) * CONTRAST_GAIN
        features: Tensor = self.encoder(join(contrast.flatten(0, 1), valid.flatten(0, 1)))
        return torch.unflatten(features, 0, low.shape[:2])

    def forward(self, level: Level) -> Draft:
        batch, count = level.candidates.shape[:2]
        priors = level.log_priors.exp()[:, :, None]
        present = presence(priors)
        lows = torch.cat([level.estimate[:, None], level.estimate[:, None] + level.candidates], 1)
        content = self.encode(lows, torch.cat([level.known[:, None], present], 1), level)
        own = content[:, :1].expand(-1, count, -1, -1, -1).flatten(0, 1)
        aligned = self.alignment(content[:, 1:].flatten(0, 1), own)
        candidates = self.describe(join(aligned, own, level.candidate_features, squash(level.candidates.flatten(0, 1))))
        candidates = candidates + self.context(candidates)
        stack = candidates.unflatten(0, (batch, count))
        target = self.target(
            join(content[:, 0], (stack * priors).sum(1), (stack * present).sum(1) / 4, squash(level.seam))
        )
        # Temporal-adaptive aggregation. The weighted values are summed, so any number of candidates will do.
        keys, values = (part(candidates).unflatten(0, (batch, count)) for part in (self.key, self.value))
        scores = (self.query(target)[:, None] * keys).mean(2) * 2
        weights = (scores + level.log_priors).softmax(1)
        features = self.aggregate(join((values * weights[:, :, None]).sum(1), target, level.known))
        features = features + self.decoder(features)
        output = self.output(features)
        # The free part scales with the candidates' disagreement: where they agree, they are right.
        disagreement = level.candidates[:, :SMOOTH].abs().sum((1, 2))[:, None]
        doubt = blur(disagreement * FREEDOM + priors[:, SMOOTH] * SMOOTH_FREEDOM, 2)
        low = blend(level.estimate + level.seam * output[:, 3:], level.candidates, weights) + output[:, :3] * doubt
        return Draft(low, features, candidates, aligned.unflatten(0, (batch, count)), scores)
