"""The learned motion completion: it weighs the other completions, cell by cell, and corrects the result."""

import torch
from torch import Tensor, nn

from drcn_engine.motion.completion import FEATURES, GUESSES
from drcn_engine.network.blocks import UNet, conv, head, join

SMOOTH_ODDS = 3.0  # the log of how much likelier the first guess is, before anything is known
FREE_SHARE = 0.3


class MotionJudge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(FEATURES, 32, 1), conv(32, 24), UNet(24, 40, 56, 64))
        self.verdict = head(24, GUESSES + 2)
        self.prior: Tensor
        self.register_buffer(
            "prior", torch.tensor([SMOOTH_ODDS] + [0.0] * (GUESSES - 1)).view(1, -1, 1, 1), persistent=False
        )

    def forward(self, guesses: Tensor, features: Tensor) -> Tensor:
        """What to add to the first of the (B, N, 2, H, W) guesses; zero wherever the first feature is."""
        verdict = self.verdict(self.body(join(features))).contiguous()
        weights = (verdict[:, 2:] + self.prior).softmax(1)[:, :, None]
        others = guesses - guesses[:, :1]
        # The free correction scales with the guesses' spread, so that a still scene stays still.
        free = verdict[:, :2] * others.abs().mean((1, 2))[:, None] * FREE_SHARE
        correction: Tensor = (weights * others).sum(1) + free
        return correction * features[:, :1]
