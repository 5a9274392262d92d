"""DRCN: split the evidence, draft the low band, revise each high band, and invert the split."""

from dataclasses import dataclass

from torch import Tensor, nn

from drcn_engine.imaging import enlarge, size_of
from drcn_engine.network.drafting import Draft, DraftingNetwork
from drcn_engine.network.evidence import Evidence
from drcn_engine.network.level import Level, split_evidence
from drcn_engine.network.pyramid import collapse
from drcn_engine.network.revision import RevisionNetwork

TYPICAL_ERROR = 0.02


@dataclass(frozen=True)
class Completion:
    picture: Tensor  # (B, 3, H, W)
    weights: Tensor  # (B, L, H, W): the candidates' shares of the finest detail
    error: Tensor  # (B, 1, H, W): how far off the network expects to be, in working values
    gain: Tensor  # (B, 1, H, W): by how much the finest detail was strengthened
    bands: list[Tensor]  # finest first, with the padding that the split needs
    low_level: Level
    draft: Draft


class DRCN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.drafting, self.revision = DraftingNetwork(), RevisionNetwork()

    def forward(self, evidence: Evidence, depth: int, octave: int = 0) -> Completion:
        """Complete with `depth` high bands. The evidence is `octave` octaves smaller than the plate."""
        levels = split_evidence(evidence.padded(2**depth), depth)
        draft = self.drafting(levels[-1])
        state, matches = self.revision.begin(draft, levels[-1].known)
        bands, features = [draft.low], []
        for number in range(depth - 1, -1, -1):
            band, weights, state = self.revision(levels[number], state, matches, number + octave)
            bands.insert(0, band)
            features.append(state.features)
        assert state.gain is not None
        error = enlarge(TYPICAL_ERROR * self.revision.error(features[0]).clamp(-6, 4).exp(), 2**depth)
        height, width = size_of(evidence.known)
        picture, weights, error, gain = (x[..., :height, :width] for x in (collapse(bands), weights, error, state.gain))
        return Completion(picture, weights, error, gain, bands, levels[-1], draft)
