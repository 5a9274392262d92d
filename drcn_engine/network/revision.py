"""The Revision Network: it completes one high band. The same weights serve every level."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drcn_engine.imaging import constant, double, halve, size_of
from drcn_engine.network import drafting
from drcn_engine.network.blocks import conv, head, join
from drcn_engine.network.level import CANDIDATE_FEATURES, FRAME_FEATURES, Level, blend, squash

WIDTH = 16
CANDIDATE_WIDTH = 8
VALUES = 4
KEYS = 256  # valid positions that the attention may draw on
MATCHES = 3
MOST_GAIN = 0.6  # by which a band may be strengthened or weakened
FREE_SHARE = 0.5  # of a band's amplitude, that may be drawn freely


@dataclass(frozen=True)
class Matches:
    """The draft's self-attention, cut down to each position's few strongest valid keys."""

    places: Tensor  # (B, N, MATCHES) into the N positions of the low band
    weights: Tensor  # (B, N, MATCHES)
    size: tuple[int, int]

    def move(self, values: Tensor) -> Tensor:
        """Carry whole patches of a finer (B, C, H, W) level along the matches."""
        scale = values.shape[2] // self.size[0]
        patches = F.pixel_unshuffle(values, scale).flatten(2).transpose(1, 2)  # (B, N, C * scale ** 2)
        rows = torch.arange(len(values), device=values.device)[:, None, None]
        moved = (patches[rows, self.places] * self.weights[..., None]).sum(2)
        return F.pixel_shuffle(moved.transpose(1, 2).unflatten(2, self.size), scale)


@dataclass(frozen=True)
class State:
    """What one level hands to the next finer one."""

    features: Tensor  # (B, WIDTH, h, w)
    candidates: Tensor  # (B * L, CANDIDATE_WIDTH, h, w)
    scores: Tensor  # (B, L, h, w)
    gain: Tensor | None = None  # (B, 1, 2h, 2w): by how much the band was strengthened


@constant
def _fineness(number: int, device: torch.device) -> Tensor:
    """Whether a band is the plate's finest, or the next."""
    return torch.tensor([number == 0, number == 1], dtype=torch.float32, device=device).view(1, 2, 1, 1)


def positional_norm(features: Tensor) -> Tensor:
    return F.layer_norm(features.permute(0, 2, 3, 1), features.shape[1:2], eps=1e-2).permute(0, 3, 1, 2)


class RevisionNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key = nn.Conv2d(drafting.WIDTH, 16, 1), nn.Conv2d(drafting.WIDTH, 16, 1)
        self.take_features, self.take_candidates = (
            nn.Conv2d(drafting.WIDTH, WIDTH, 1),
            nn.Conv2d(drafting.WIDTH, CANDIDATE_WIDTH, 1),
        )
        self.encoder = conv(12 + FRAME_FEATURES + 2, WIDTH, 1)
        self.value = nn.Conv2d(WIDTH, VALUES, 1)
        self.gamma, self.beta = nn.Conv2d(VALUES, WIDTH, 1), nn.Conv2d(VALUES, WIDTH, 1)
        self.merge = conv(2 * WIDTH, WIDTH)
        self.describe, self.tell = (
            nn.Conv2d(CANDIDATE_FEATURES, CANDIDATE_WIDTH, 1),
            nn.Conv2d(WIDTH, CANDIDATE_WIDTH, 1),
        )
        self.candidate_body = conv(CANDIDATE_WIDTH, CANDIDATE_WIDTH)
        self.compare = conv(WIDTH + CANDIDATE_WIDTH, WIDTH)
        self.ask = head(WIDTH, CANDIDATE_WIDTH + 1, 1)
        self.output = head(WIDTH, 12 + 2, 1)
        self.error = head(WIDTH, 1, 1)

    def begin(self, draft: drafting.Draft, known: Tensor) -> tuple[State, Matches]:
        height, width = size_of(known)
        stride = -(-height * width // KEYS)
        valid = known.flatten(2)[..., ::stride]
        queries, keys = self.query(draft.features).flatten(2), self.key(draft.features).flatten(2)[..., ::stride]
        best, places = (queries.transpose(1, 2) @ keys / 4 + (valid - 1) * 50).topk(min(MATCHES, keys.shape[2]))
        state = State(self.take_features(draft.features), self.take_candidates(draft.candidate_features), draft.scores)
        return state, Matches(places * stride, best.softmax(2), (height, width))

    def forward(self, level: Level, state: State, matches: Matches, number: int) -> tuple[Tensor, Tensor, State]:
        """The completed band, the candidates' (B, L, H, W) weights in it, and the state at half its size."""
        batch, count = level.candidates.shape[:2]
        if size_of(state.scores) != size_of(level.frame_features):
            state = State(double(state.features), double(state.candidates), double(state.scores))
        fineness = _fineness(number, level.estimate.device).expand(batch, -1, *size_of(state.scores))
        detail = self.encoder(join(F.pixel_unshuffle(squash(level.estimate) * 2, 2), level.frame_features, fineness))
        # The paper's source of detail: valid features moved by the draft's attention, then normalised by position.
        moved = positional_norm(matches.move(self.value(detail) * level.frame_features[:, :1]))
        guided = self.gamma(moved) * positional_norm(state.features) + self.beta(moved)
        features = self.merge(join(state.features + guided, detail))
        # Ours: the candidates' own bands, and a gate that picks between them.
        candidates = (torch.add(join(self.describe(level.candidate_features)), state.candidates, alpha=0.5)).unflatten(
            0, (batch, count)
        )
        candidates = self.candidate_body(F.leaky_relu(candidates + self.tell(features)[:, None], 0.1).flatten(0, 1))
        stack = candidates.unflatten(0, (batch, count))
        believed = (state.scores + halve(level.log_priors)).softmax(1)
        features = features + self.compare(join(features, (stack * believed[:, :, None]).sum(1)))
        question = self.ask(features)
        scores = state.scores * (question[:, :1].tanh() + 1) + (stack * question[:, None, 1:]).sum(2)
        weights = (double(scores.contiguous()) + level.log_priors).softmax(1)
        output = self.output(features).contiguous()
        seam_change, gain = double(output[:, 12:]).split(1, 1)
        band = blend(level.estimate + level.seam * seam_change, level.candidates, weights)
        gain = gain.tanh() * double(level.freedom) * MOST_GAIN + 1
        band = torch.addcmul(
            F.pixel_shuffle(output[:, :12] * level.strength * level.freedom * FREE_SHARE, 2), band, gain
        )
        return band, weights, State(features * 0.5, candidates, scores, gain)
