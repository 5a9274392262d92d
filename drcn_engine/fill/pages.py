"""Sampling many sources at once: their proxies, or their own pixels.

Only the small square *pages* that the cells fall on are read, into one tall image, so the cost follows the number
of cells and not how far apart they lie or in how many frames.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.device import download, upload
from drcn_engine.imaging import sample
from drcn_engine.scene.grid import Size, boxes_of
from drcn_engine.scene.sources import Sources

Corners = NDArray[np.int64]  # (2, P) tops and lefts
Fetch = Callable[[Iterator[tuple[int, Corners]], Size], Tensor]  # the (4, P, h, w) masked image of sources' pages

PAGE_CELLS = 4
LEAST_PAGE = 12  # pixels
STRETCH = 1.2  # a page's border has room for a cell that has grown by this much


@dataclass(frozen=True)
class Resolution:
    """The sources at one size."""

    fetch: Fetch
    size: Size
    side: int  # pixels along a cell
    mode: str  # of interpolation
    least: float  # a sample with less of its weight on visible pixels is not used


def proxies_of(sources: Sources) -> Resolution:
    def fetch(pages: Iterator[tuple[int, Corners]], size: Size) -> Tensor:
        parts = [boxes_of(np.moveaxis(sources.proxy(source).image, 0, -1), at, size) for source, at in pages]
        return upload(np.concatenate([np.moveaxis(part, -1, 0) for part in parts], 1), pictures.device).float()

    pictures = sources.pictures
    return Resolution(fetch, (2 * pictures.grid.cells[0], 2 * pictures.grid.cells[1]), 2, "bilinear", 0.1)


def pixels_of(sources: Sources) -> Resolution:
    def fetch(pages: Iterator[tuple[int, Corners]], size: Size) -> Tensor:
        parts = [sources.picture(source).part(partial(boxes_of, corners=at, size=size)) for source, at in pages]
        return sources.pictures.masked(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    grid = sources.pictures.grid
    return Resolution(fetch, grid.size, grid.cell, "bicubic", 0.6)


def read(resolution: Resolution, source: Tensor, points: Tensor) -> Tensor:
    """The (4, N, K) masked samples at (2, N, K) pixel positions, K for each of N cells with these (N,) sources."""
    (height, width), reach = resolution.size, 2 if resolution.mode == "bicubic" else 1
    core, border = max(PAGE_CELLS * resolution.side, LEAST_PAGE), math.ceil(STRETCH * (resolution.side - 1) / 2) + reach
    size = min(core + 2 * border, height), min(core + 2 * border, width)
    down, across = -(-height // core), -(-width // core)

    x, y = (points.mean(2) / core).long()
    page = (source.long() * down + y.clamp(0, down - 1)) * across + x.clamp(0, across - 1)
    pages, slot = page.unique(return_inverse=True)
    owners, rows, columns = np.unravel_index(download(pages), (np.iinfo(np.int32).max, down, across))
    corners = np.stack(
        [(rows * core - border).clip(0, height - size[0]), (columns * core - border).clip(0, width - size[1])]
    )
    starts = [0, *(np.flatnonzero(np.diff(owners)) + 1), len(owners)]
    atlas = resolution.fetch(((int(owners[a]), corners[:, a:b]) for a, b in itertools.pairwise(starts)), size)
    if reach > 1:  # past a page's edge the filter must find nothing, and not the next page
        atlas = F.pad(atlas, (0, 0, 1, 1))

    top, left = upload(corners.astype(np.float32), points.device).index_select(1, slot)[..., None]
    x = (points[0] - left).clamp_(0, size[1] - 1)
    y = (points[1] - top).clamp_(0, size[0] - 1).add_((slot * atlas.shape[2] + reach - 1)[:, None])
    return sample(atlas.flatten(1, 2)[None], torch.stack([x, y])[None], mode=resolution.mode, clamp=False)[0]
