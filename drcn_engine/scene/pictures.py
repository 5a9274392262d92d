"""A shot's pictures as masked images in the working space. This is the only place where plate pixels are read.

Frames are addressed by `index`, their place in the shot, and not by frame number. A *masked image* is
(B, C + 1, H, W): colour, then a channel that is 1 where it may be looked at. Hidden colour is 0.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.device import batching_for, download, upload
from drcn_engine.footage import Footage, Mask, Pixels
from drcn_engine.imaging import constant, erode, halve, shrink
from drcn_engine.scene.grid import Box, Grid
from drcn_engine.space import GREY, WorkingSpace
from drcn_engine.storage.entries import Entries, Entry
from drcn_engine.storage.recent import Recent
from drcn_engine.storage.store import Store, key_of

ANALYSIS_VERSION = 4  # raise it when a cached stage computes something else
KEPT_BYTES_PER_CELL = 2000  # of analysis in memory: about fifty proxies
KEPT_HOLES = 256
LEAST_KEPT_BYTES = 24 << 20
WHOLE = 0.9999  # of a proxy's pixel is visible
LEVEL_SAMPLES = 200  # along the longer side, to find the plate's median

Pick = Callable[[NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class Picture:
    """A plate, clean frame or keyframe at full size, with the (H, W) masks that say what may be looked at."""

    pixels: Pixels
    hiding: list[Mask]
    allowing: list[Mask]

    def part(self, pick: Pick) -> tuple[Pixels, Mask]:
        """What `pick` takes of the pixels, and which of those are visible."""
        pixels = pick(self.pixels)
        visible = np.ones(pixels.shape[:-1], bool)
        for mask in self.hiding:
            visible &= ~pick(mask)
        for mask in self.allowing:
            visible &= pick(mask)
        return pixels, visible


@dataclass(frozen=True)
class Proxy(Entry):
    image: NDArray[np.float16]  # (4, 2h, 2w): a masked image, times the share of each pixel that is visible
    cells: NDArray[np.float16]  # (5, h, w): a masked image, clear of a tight matte's fringe; the share that is seen
    hole: Mask  # (h, w): the cells that hold any of the hole


class Pictures:
    def __init__(self, footage: Footage, store: Store, device: torch.device, proxy_side: int) -> None:
        self.footage, self.device, self.batching = footage, device, batching_for(device)
        self.numbers = list(footage.numbers)
        self.grid = Grid.of(footage.size, proxy_side)
        self.entries = Entries(store, max(KEPT_BYTES_PER_CELL * math.prod(self.grid.cells), LEAST_KEPT_BYTES))
        self.painted = [self.numbers.index(number) for number in sorted(footage.clean_numbers)]
        self._holes = Recent[Mask](KEPT_HOLES * math.prod(self.grid.cells))
        self._digests = [footage.digest(number) for number in self.numbers]

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def space(self) -> WorkingSpace:
        middle, store = len(self) // 2, self.entries.store
        key = key_of("level", ANALYSIS_VERSION, self._digests[middle])
        if (level := store.recall(key)) is None:
            step = max(1, max(self.grid.size) // LEVEL_SAMPLES)
            pixels, visible = self.plate(middle).part(lambda image: image[::step, ::step])
            values = pixels[visible].astype(np.float32)
            values = values[np.isfinite(values) & (values > 0)]
            store.remember(key, level := float(np.median(values)) if len(values) else GREY)
        return WorkingSpace.choose(self.footage.encoding, level)

    @functools.cached_property
    def _conditions(self) -> str:
        return key_of(ANALYSIS_VERSION, self.grid, self.space, self.device.type, self.batching)

    def key(self, stage: object, first: int, last: int) -> str:
        """The cache key of a stage that reads these frames and no others."""
        return key_of(stage, self._conditions, self._digests[max(first, 0) : last + 1])

    def run_of(self, index: int) -> range:
        """The frames that are traced and filled together with this one."""
        first = index // self.batching.frames * self.batching.frames
        return range(first, min(first + self.batching.frames, len(self)))

    def hole(self, index: int) -> Mask:
        return self.footage.masks(self.numbers[index]).hole

    def picture(self, index: int, pixels: Pixels, hiding: Mask | None, allowing: Mask | None = None) -> Picture:
        """Any pixels for this frame, under its holdout and on its surface."""
        masks = self.footage.masks(self.numbers[index])
        return Picture(
            pixels,
            [mask for mask in (hiding, masks.holdout) if mask is not None],
            [mask for mask in (allowing, masks.surface) if mask is not None],
        )

    def plate(self, index: int) -> Picture:
        return self.picture(index, self.footage.plate(self.numbers[index]), self.hole(index))

    def clean_frame(self, index: int) -> Picture:
        clean = self.footage.clean_frame(self.numbers[index])
        return self.picture(index, clean.pixels, None, clean.clean)

    def proxy(self, index: int) -> Proxy:
        return self.proxy_of(self.key("proxy", index, index), index, self.plate)

    def hole_cells(self, index: int) -> Mask:
        """(h, w), kept apart from the proxy, which is forty times as large."""
        return self._holes.get(index, lambda: self.proxy(index).hole)

    def proxy_of(self, key: str, index: int, picture: Callable[[int], Picture]) -> Proxy:
        def make() -> Proxy:
            image = self._shrink(picture(index))[None]
            whole = (image[:, 3:] > WHOLE).float()
            cells = torch.cat([shrink(torch.cat([image[:, :3], erode(whole, 1)], 1)), halve(whole)], 1)
            return Proxy(download(image[0].half()), download(cells[0].half()), self.grid.cells_of(self.hole(index)))

        return self.entries.get(key, Proxy, make)

    def on_cells(self, indices: range | list[int]) -> tuple[Tensor, Tensor]:
        """(T, 4, h, w) masked images, and the (T, 1, h, w) share of each cell that may be looked at."""
        images, seen = upload(np.stack([self.proxy(index).cells for index in indices]), self.device).split(4, 1)
        return images.float(), seen.float()

    def masked(self, pixels: Pixels, visible: Mask) -> Tensor:
        """The (4, ...) masked image of (..., 3) plate values and their marks."""
        colour = upload(_blanked(pixels, visible), self.device).float().movedim(-1, 0).contiguous()
        return _masked(colour, upload(visible.view(np.uint8), self.device).float(), self.space)

    def _shrink(self, picture: Picture) -> Tensor:
        """In strips, to keep memory low."""
        (height, width), cell, strips = self.grid.size, self.grid.cell, []
        rows = max(1, self.batching.pixels // (width * cell)) * cell
        for top in range(0, height, rows):
            pixels, visible = picture.part(Box(top, 0, rows, width).cut)
            parts = _blanked(pixels, visible), visible.view(np.uint8)[..., None]
            strips.append(torch.cat([_block_means(upload(part, self.device), self.grid) for part in parts]))
        colour, share = torch.cat(strips, 1).split(3)
        return _masked(colour / share.clamp_min(1e-6), share[0].sign(), self.space).mul(share)


def _blanked(pixels: Pixels, visible: Mask) -> Pixels:
    """Selected and not multiplied, so that not even the sign of a hidden value gets through."""
    width = visible.shape[-1]
    bits = pixels.reshape(-1, width, 3).view(f"i{pixels.itemsize}")
    kept = cv2.copyTo(bits, visible.reshape(-1, width).view(np.uint8))
    return np.asarray(kept.view(pixels.dtype).reshape(pixels.shape))


def _masked(colour: Tensor, seen: Tensor, space: WorkingSpace) -> Tensor:
    """(4, ...) from (3, ...) plate values. Pixels that are not finite are hidden too."""
    seen = (seen + (colour * 0).sum(0)).nan_to_num_(0)
    return torch.cat([space.encode(colour.nan_to_num(0, 0, 0).mul_(seen)), seen[None]])


@constant
def _column_means(channels: int, factor: int, device: torch.device) -> Tensor:
    return torch.eye(channels, device=device).repeat(1, factor) / factor**2


def _block_means(image: Tensor, grid: Grid) -> Tensor:
    """From (H, W, C) to (C, h, w) means on the proxy's grid. The edge is repeated up to whole cells."""
    for axis in (0, 1):
        if spare := -image.shape[axis] % grid.cell:
            image = torch.cat([image, *[image.narrow(axis, -1, 1)] * spare], axis)
    rows, channels = torch.unflatten(image.float(), 0, (-1, grid.factor)).sum(1), image.shape[2]
    blocks = rows.view(-1, grid.factor * channels)
    return (_column_means(channels, grid.factor, image.device) @ blocks.T).view(channels, len(rows), -1)
