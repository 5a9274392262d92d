"""Sampling many references at once: their thumbnails, or their own pixels."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import sample, to_grid
from drcn_engine.pipeline.frames import Frames
from drcn_engine.pipeline.key_fill import KeyFill
from drcn_engine.pipeline.pull import Source
from drcn_engine.pipeline.sightings import Reference

PAGE = 12  # the side of the squares of a frame that are fetched; with them come the bicubic filter's three more


class References:
    def __init__(self, frames: Frames, keys: Mapping[int, KeyFill], references: Sequence[Reference]) -> None:
        self.frames, self.keys, self.references = frames, keys, references

    @property
    def thumbs(self) -> Source:
        return Source(self._read_thumbs, 2, 0.1)

    @property
    def pixels(self) -> Source:
        return Source(self._read_pixels, self.frames.cell, 0.6)

    def _runs(self, numbers: Tensor) -> tuple[list[Reference], list[int]]:
        used, counts = numbers.unique_consecutive(return_counts=True)
        return [self.references[number] for number in used.tolist()], counts.tolist()

    def _read_thumbs(self, numbers: Tensor, points: Tensor) -> Tensor:
        frames, (references, counts), parts = self.frames, self._runs(numbers), []
        grid = to_grid(points[None], (2 * frames.cells[0], 2 * frames.cells[1]))
        for reference, part in zip(references, grid.split(counts, 1), strict=True):
            if reference.kind == "key":
                thumb = self.keys[reference.index].thumb()
            else:
                thumb = frames.thumb(reference.index, painted=reference.kind == "painted")
            parts.append(F.grid_sample(thumb.float(), part, align_corners=False))
        return torch.cat(parts, 2)[0]

    def _read_pixels(self, numbers: Tensor, points: Tensor) -> Tensor:
        """Only the pages that the points fall on are read, into one tall image: the cost follows their number."""
        frames = self.frames
        down, across = (-(-length // PAGE) for length in frames.size)
        x, y = points[0].clamp_(0, frames.size[1] - 1), points[1].clamp_(0, frames.size[0] - 1)
        row, column = ((at * (1 / PAGE)).floor_() for at in (y, x))
        page = (column.add_(row, alpha=across).int() + (numbers.int() * (down * across))[:, None]).flatten()
        needed = torch.zeros(len(self.references) * down * across, dtype=torch.bool, device=page.device)
        pages = needed.index_fill_(0, page.long(), True).nonzero()[:, 0]
        owners = pages // (down * across)
        size = min(PAGE + 3, frames.size[0]), min(PAGE + 3, frames.size[1])
        tops = (pages // across % down * PAGE - 1).clamp_(0, frames.size[0] - size[0])
        lefts = (pages % across * PAGE - 1).clamp_(0, frames.size[1] - size[1])
        atlas = F.pad(self._fetch(owners, torch.stack([tops, lefts]).cpu().numpy(), size), (1, 1, 1, 1))
        slots = torch.arange(len(pages), device=page.device)
        moves = torch.stack([1 - lefts, 1 - tops + slots * atlas.shape[2]]).float()
        slot = torch.empty_like(needed, dtype=torch.int32).index_copy_(0, pages, slots.int()).index_select(0, page)
        x += moves[0].index_select(0, slot).view_as(x)
        y += moves[1].index_select(0, slot).view_as(y)
        return sample(atlas.flatten(1, 2)[None], points[None], mode="bicubic", clamp=False)[0]

    def _fetch(self, owners: Tensor, corners: NDArray[np.int64], size: tuple[int, int]) -> Tensor:
        """A (4, P, h, w) view of P pages, whose (2, P) corners are top and left."""
        references, counts = self._runs(owners)
        parts = np.split(corners, np.cumsum(counts)[:-1], 1)
        pages = [
            self.frames.pages(r.index, r.kind == "painted", part, size)
            for r, part in zip(references, parts, strict=True)
        ]
        pixels, hidden = (np.concatenate(arrays) for arrays in zip(*pages, strict=True))
        view = self.frames.view(self.frames.upload(pixels).flatten(0, 1), hidden.reshape(-1, size[1]))[0].unflatten(
            1, (-1, size[0])
        )
        for reference, part, own in zip(references, parts, view.split(counts, 1), strict=True):
            if reference.kind == "key":
                self.keys[reference.index].fill_pages(own, part)
        return view
