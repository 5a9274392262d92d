"""Modulated deformable convolution, over `grid_sample` so that it runs on every device."""

import torch
from torch import Tensor, nn

from drcn_engine.imaging import coordinates, sample, size_of


class DeformableConv(nn.Module):
    """A 3x3 convolution whose nine taps each have their own offset and weight at every position."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(inputs * 9, outputs, 1)

    def forward(self, features: Tensor, offsets: Tensor, modulation: Tensor) -> Tensor:
        """Features are (B, C, H, W), offsets (B, 2, 9, H, W) in pixels, modulation (B, 9, H, W). Taps run by rows."""
        height, width = size_of(features)
        taps = (coordinates((3, 3), features.device) - 1).view(1, 2, 9, 1, 1)
        points = offsets + taps + coordinates((height, width), features.device)[:, :, None]
        values = sample(features, points.flatten(2, 3), clamp=False).unflatten(2, (9, height))
        assert self.mix.bias is not None
        mixed = self.mix.weight.flatten(1) @ (values * modulation[:, None]).flatten(1, 2).flatten(2)
        return torch.unflatten(mixed + self.mix.bias[:, None], 2, (height, width))
