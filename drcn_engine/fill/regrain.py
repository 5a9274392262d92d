"""Give a fill the plate's grain, fresh in every frame."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drcn_engine.device import upload
from drcn_engine.imaging import blur, double, enlarge, halve, luma_and_chroma, size_of
from drcn_engine.scene.grid import Box
from drcn_engine.scene.result import Grain

RESAMPLED = 1.1  # makes up for the fine power that sampling between pixels loses
MOST_SOFTENING = 4.0


class Regrainer:
    def __init__(self, grain: Grain, device: torch.device) -> None:
        self.grain, self.sheet = grain, upload(grain.sheet, device)
        self.fine_power = (self.sheet - blur(self.sheet[None], 2)).square().mean((2, 3), keepdim=True) + 1e-12

    def _noise(self, numbers: Sequence[int], boxes: Sequence[Box]) -> Tensor:
        """(B, 3, H, W). Each frame has its own place on the sheet, so tiles that overlap get the same grain there."""
        side, (height, width) = self.sheet.shape[1], (boxes[0].height, boxes[0].width)
        sheet = self.sheet.repeat(1, height // side + 2, width // side + 2)
        parts = []
        for number, box in zip(numbers, boxes, strict=True):
            top, left = (
                np.random.default_rng(number % 2**32).integers(side, size=2) + np.array([box.top, box.left])
            ) % side
            parts.append(sheet[:, top : top + height, left : left + width])
        return torch.stack(parts)

    def _strength(self, level: Tensor) -> Tensor:
        brightness, strength = self.grain.brightness.tolist(), self.grain.strength.tolist()
        result = torch.full_like(level, strength[0])
        for k in range(len(strength) - 1):
            ramp = ((level - brightness[k]) / (brightness[k + 1] - brightness[k] + 1e-6)).clamp_(0, 1)
            result.add_(ramp, alpha=strength[k + 1] - strength[k])
        return result

    def regrain(
        self, picture: Tensor, softening: Tensor, bare: Tensor, numbers: Sequence[int], boxes: Sequence[Box]
    ) -> Tensor:
        """The picture, with the grain that pulled pixels brought, which would hang frozen, swapped for new.

        Fine detail ends no stronger than in the candidates that it came from, so a clean sky stays clean. That holds
        for luma and chroma apart, since texture in the one would hide grain in the other.

        Args:
            picture: (B, 3, H, W) at full size.
            softening: (B, 1, h, w) on cells, as in `Merged`; and `bare`, on the proxies' grid.
            numbers: Each tile's frame number; and `boxes`, where it lies in the plate.
        """
        size, factor = size_of(picture), picture.shape[2] // bare.shape[2]
        fine = luma_and_chroma(picture - blur(picture, 2))
        have = blur(halve(fine * fine), 3) + 1e-12
        grain = self._strength(halve(picture.mean(1, keepdim=True))).square() * self.fine_power
        softening, bare = enlarge(torch.cat([softening.clamp_max(MOST_SOFTENING), halve(bare)], 1), factor).split(1, 1)
        due = have * softening * RESAMPLED + grain * bare
        # Under strong texture, old grain cannot be told from the picture, and less is swapped.
        fresh = grain.minimum(due) * (0.5 + 0.5 * (2 * grain / due).clamp_max(1))
        kept = ((due - fresh) / have).clamp(0, 1)
        change = fine.mul_(double(kept.sqrt_().sub_(1), size))
        change.addcmul_(self._noise(numbers, boxes), double((fresh / self.fine_power).sqrt_(), size))
        return luma_and_chroma(change).add_(picture)
