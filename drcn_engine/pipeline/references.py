"""Sampling many references at once: their thumbnails, or their own pixels.

Only the small square *pages* that the points fall on are read, into one tall image, so the cost follows the number
of points and not how far apart they lie or in how many frames.
"""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import Size, sample
from drcn_engine.pipeline.frames import Frames
from drcn_engine.pipeline.key_fill import KeyFill
from drcn_engine.pipeline.pull import Source
from drcn_engine.pipeline.sightings import Reference

PAGE = 12  # pixels along a side, besides those that the filter reaches

# From the references, how many pages each has, the pages' (2, P) tops and lefts, and their size: a (4, P, h, w) view.
Fetch = Callable[[list[Reference], list[int], Tensor, Size], Tensor]


class References:
    def __init__(self, frames: Frames, keys: Mapping[int, KeyFill], references: Sequence[Reference]) -> None:
        self.frames, self.keys, self.references = frames, keys, references

    @property
    def thumbs(self) -> Source:
        size = 2 * self.frames.cells[0], 2 * self.frames.cells[1]
        return Source(functools.partial(self._read, self._thumb_pages, size, "bilinear"), 2, 0.1)

    @property
    def pixels(self) -> Source:
        read = functools.partial(self._read, self._plate_pages, self.frames.size, "bicubic")
        return Source(read, self.frames.cell, 0.6)

    def _read(self, fetch: Fetch, limits: Size, mode: str, numbers: Tensor, points: Tensor) -> Tensor:
        reach, (down, across) = int(mode == "bicubic"), (-(-length // PAGE) for length in limits)
        size = min(PAGE + 1 + 2 * reach, limits[0]), min(PAGE + 1 + 2 * reach, limits[1])
        x, y = points[0].clamp_(0, limits[1] - 1), points[1].clamp_(0, limits[0] - 1)
        column, row = (points / PAGE).floor_()
        page = (column.add_(row, alpha=across).int() + (numbers.int() * (down * across))[:, None]).flatten()
        needed = torch.zeros(len(self.references) * down * across, dtype=torch.bool, device=page.device)
        pages = needed.index_fill_(0, page.long(), True).nonzero()[:, 0]
        tops = (pages // across % down * PAGE - reach).clamp_(0, limits[0] - size[0])
        lefts = (pages % across * PAGE - reach).clamp_(0, limits[1] - size[1])
        owners, counts = (part.tolist() for part in (pages // (down * across)).unique_consecutive(return_counts=True))
        atlas = fetch([self.references[owner] for owner in owners], counts, torch.stack([tops, lefts]), size)
        if reach:  # at the frame's edge the filter must find nothing, and not the next page
            atlas = F.pad(atlas, (1, 1, 1, 1))
        slots = torch.arange(len(pages), dtype=torch.int32, device=page.device)
        slot = slots.new_empty(len(needed)).index_copy_(0, pages, slots).index_select(0, page)
        x += (reach - lefts).float().index_select(0, slot).view_as(x)
        y += (reach - tops + slots * atlas.shape[2]).float().index_select(0, slot).view_as(y)
        return sample(atlas.flatten(1, 2)[None], points[None], mode=mode, clamp=False)[0]

    def _thumb_pages(self, references: list[Reference], counts: list[int], corners: Tensor, size: Size) -> Tensor:
        width, parts = 2 * self.frames.cells[1], []
        rows = (corners[0] * width + corners[1])[:, None] + torch.arange(size[0], device=corners.device) * width
        for reference, starts in zip(references, rows.flatten().split([n * size[0] for n in counts]), strict=True):
            if reference.kind == "key":
                thumb = self.keys[reference.index].thumb()
            else:
                thumb = self.frames.thumb(reference.index, painted=reference.kind == "painted")
            parts.append(thumb.view(4, -1).unfold(1, size[1], 1)[:, starts])
        return torch.cat(parts, 1).float().view(4, -1, *size)

    def _plate_pages(self, references: list[Reference], counts: list[int], corners: Tensor, size: Size) -> Tensor:
        frames = self.frames
        parts = list(zip(references, np.split(corners.cpu().numpy(), np.cumsum(counts)[:-1], 1), strict=True))
        pages = (frames.pages(reference.index, reference.kind == "painted", at, size) for reference, at in parts)
        pixels, hidden = (np.concatenate(arrays) for arrays in zip(*pages, strict=True))
        view = frames.view(frames.upload(pixels).flatten(0, 1), hidden.reshape(-1, size[1])).view(4, -1, *size)
        for (reference, at), own in zip(parts, view.split(counts, 1), strict=True):
            if reference.kind == "key":
                self.keys[reference.index].fill_pages(own, at)
        return view
