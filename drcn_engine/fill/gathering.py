"""From tiles to the pixels of each frame's hole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.device import download, upload
from drcn_engine.footage import Mask
from drcn_engine.scene.grid import Box
from drcn_engine.scene.pictures import Pictures

CHANNELS = 7  # colour, the marks of `Merged`, and weight


@dataclass(frozen=True)
class HoleValues:
    """Values for the N pixels of a hole, row by row."""

    colour: NDArray[np.float32]  # (N, 3) plate values
    error: NDArray[np.float32]  # (N,): how far off the networks expect to be, in working values
    invented: NDArray[np.float32]  # (N,)
    unseen: Mask  # (N,): no candidate had anything


@dataclass(frozen=True)
class Share:
    """What one picture of a batch is to give, in the plate's pixels."""

    frame: int
    box: Box  # where it lies
    rows: range  # of the plate, that it gives
    core: Box  # on which its weight is 1


def _ramp(start: int, length: int, first: int, count: int, over: int) -> NDArray[np.float32]:
    at = np.arange(start - first, start - first + length, dtype=np.float32)
    return np.asarray((1 - np.maximum(-at, at - count + 1).clip(0) / over).clip(0), np.float32)


class Holes:
    """Sums of what overlapping tiles make of some frames' holes. A tile fades out over `margin` pixels."""

    def __init__(self, pictures: Pictures, frames: Sequence[int], margin: int) -> None:
        self.pictures, self.margin = pictures, margin
        self.places = {frame: np.flatnonzero(pictures.hole(frame)) for frame in frames}
        self.sums = {
            frame: torch.zeros(CHANNELS, len(places), device=pictures.device) for frame, places in self.places.items()
        }

    def _pixels(self, share: Share) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
        """The hole's pixels in a share: their numbers among all the hole's, and their y and x in its box."""
        places, box, width = self.places[share.frame], share.box, self.pictures.grid.size[1]
        starts = np.array(share.rows) * width + box.left
        first, last = np.searchsorted(places, [starts, starts + min(box.width, width - box.left)])
        counts = last - first
        numbers = np.arange(counts.sum()) + np.repeat(last - counts.cumsum(), counts)
        return numbers, np.repeat(np.array(share.rows) - box.top, counts), places[numbers] - np.repeat(starts, counts)

    def add(self, picture: Tensor, marks: Tensor, shares: Sequence[Share]) -> None:
        """A (B, 3, H, W) picture at full size, and its (B, 3, ..) marks at the proxies'."""
        factor, device = self.pictures.grid.factor, picture.device
        wanted = [(k, share) for k, share in enumerate(shares) if share.frame in self.places]
        indices, weights = [], []
        for k, share in wanted:
            (numbers, y, x), box, core = self._pixels(share), share.box, share.core
            down = _ramp(box.top, box.height, core.top, core.height, self.margin)
            weights.append(down[y] * _ramp(box.left, box.width, core.left, core.width, self.margin)[x])
            coarse = (k * marks.shape[2] + (np.arange(box.height) // factor)[y]) * marks.shape[3] + x // factor
            indices.append(np.stack([numbers, (k * box.height + y) * box.width + x, coarse]))
        numbers, fine, coarse = upload(np.concatenate(indices, 1), device)
        weight = upload(np.concatenate(weights), device)[None]
        parts = [
            image.transpose(0, 1).flatten(1).index_select(1, at) for image, at in ((picture, fine), (marks, coarse))
        ]
        values, counts = torch.cat([*parts, torch.ones_like(weight)]).mul_(weight), [len(part) for part in weights]
        # Tile by tile, so that the order of the sums is fixed.
        for (_, share), at, part in zip(wanted, numbers.split(counts), values.split(counts, 1), strict=True):
            self.sums[share.frame].index_add_(1, at, part)

    def values(self, frame: int) -> HoleValues:
        sums = self.sums.pop(frame)
        means = sums[:-1] / sums[-1]
        means[:3] = self.pictures.space.decode(means[:3])
        *colour, error, invented, unseen = download(means)
        return HoleValues(np.stack(colour, 1), error, invented, unseen > 0.5)
