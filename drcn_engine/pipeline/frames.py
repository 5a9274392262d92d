"""A shot's frames as views in the working space. This is the only place where plate pixels are read.

Frames are addressed by `index`, their place in the shot, and not by frame number.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.footage import Footage, Mask, Pixels
from drcn_engine.imaging import Size, dilate, halve
from drcn_engine.pipeline.memo import Entry, Memo, remembered
from drcn_engine.space import GREY, WorkingSpace
from drcn_engine.storage.store import Store, key_of

ANALYSIS_VERSION = 2  # raise it when a cached stage computes something else
STRIP_PIXELS = 1 << 19
KEPT_PER_CELL = 700  # bytes of analysis on the device: about twenty thumbnails
KEPT_PER_PIXEL = 4  # and a key fill of a quarter of the frame

Pick = Callable[[NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class Box:
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def area(self) -> int:
        return self.height * self.width

    def cut(self, image: NDArray[Any]) -> NDArray[Any]:
        return image[self.slices]

    def scaled(self, by: int) -> "Box":
        return Box(self.top * by, self.left * by, self.height * by, self.width * by)

    def moved(self, down: int, right: int) -> "Box":
        return Box(self.top + down, self.left + right, self.height, self.width)


def pages_of(image: NDArray[Any], corners: NDArray[np.int64], size: Size) -> NDArray[Any]:
    """(P, h, w, ...): the boxes of one size whose (2, P) corners are top and left."""
    places = (image.shape[0] - size[0] + 1, image.shape[1] - size[1] + 1)
    boxes = as_strided(image, (*places, *size, *image.shape[2:]), image.strides[:2] + image.strides, writeable=False)
    return np.asarray(boxes[corners[0], corners[1]])


def evenly(items: Sequence[int], count: int) -> list[int]:
    """At most `count` of the items, spread over them."""
    return [int(part[len(part) // 2]) for part in np.array_split(np.array(items), count) if len(part)]


class Frames:
    """Three grids: the plate's pixels; thumbnails, `factor` times smaller; motion cells, half as fine again."""

    def __init__(self, footage: Footage, cache: Store, device: torch.device, thumb_side: int) -> None:
        self.footage, self.device = footage, device
        self.numbers = list(footage.numbers)
        self.size = footage.size
        self.factor = max(1, int(max(self.size) / thumb_side + 0.75))
        self.cell = 2 * self.factor
        self.cells: Size = -(-self.size[0] // self.cell), -(-self.size[1] // self.cell)
        self.memo = Memo(cache, device, KEPT_PER_CELL * math.prod(self.cells) + KEPT_PER_PIXEL * math.prod(self.size))
        self.digest = remembered(self._digest)
        self.hides = remembered(self._hides)
        self.key = remembered(self._key)
        self.painted = [self.numbers.index(number) for number in sorted(footage.clean_numbers)]

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def space(self) -> WorkingSpace:
        middle = len(self) // 2

        def measure() -> Entry:
            step = max(1, max(self.size) // 200)
            pixels, hidden = self.source(middle)
            values = pixels[::step, ::step][~hidden[::step, ::step]].astype(np.float32)
            values = values[np.isfinite(values) & (values > 0)]
            return {"level": torch.tensor(float(np.median(values)) if len(values) else GREY, device="cpu")}

        level = self.memo.get(key_of("level", ANALYSIS_VERSION, self.size, self.digest(middle)), measure)["level"]
        return WorkingSpace.choose(self.footage.encoding, float(level))

    def _digest(self, index: int) -> str:
        return self.footage.digest(self.numbers[index])

    def _key(self, stage: object, first: int, last: int) -> str:
        """The cache key of a stage that reads these frames and no others."""
        digests = [self.digest(index) for index in range(first, last + 1)]
        return key_of(stage, ANALYSIS_VERSION, self.size, self.factor, self.space, self.device.type, digests)

    def hole(self, index: int) -> Mask:
        return self.footage.masks(self.numbers[index]).hole

    def _hides(self, index: int) -> bool:
        masks = self.footage.masks(self.numbers[index])
        return bool(masks.hole.any() or (masks.holdout is not None and masks.holdout.any()))

    def source(self, index: int, painted: bool = False, pick: Pick = np.asarray) -> tuple[Pixels, Mask]:
        """Stored pixels, and which of them must not be looked at. `pick` takes the wanted part of a whole frame."""
        number = self.numbers[index]
        masks = self.footage.masks(number)
        if painted:
            clean = self.footage.clean_frame(number)
            pixels = pick(clean.pixels)
            hidden = np.zeros(pixels.shape[:-1], bool) if clean.clean is None else ~pick(clean.clean)
        else:
            pixels, hidden = pick(self.footage.plate(number)), pick(masks.hole)
        return pixels, hidden if masks.holdout is None else hidden | pick(masks.holdout)

    def pages(self, index: int, painted: bool, corners: NDArray[np.int64], size: Size) -> tuple[Pixels, Mask]:
        return self.source(index, painted, lambda image: pages_of(image, corners, size))

    def upload(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(np.array(array, order="C")).to(self.device)

    def view(self, plate: Tensor, hidden: Mask | None) -> Tensor:
        """A (1, 4, H, W) view of (H, W, 3) plate values."""
        view = plate.new_empty((1, 4, *plate.shape[:2]), dtype=torch.float32)
        colour = view[0, :3].copy_(plate.float().permute(2, 0, 1))
        seen = ((colour[0] * 0 + colour[1] * 0 + colour[2] * 0) + 1).nan_to_num_(0)  # 0 where any is not finite
        view[0, 3] = seen if hidden is None else seen.mul_(self.upload(~hidden))
        # Adding zero turns -0 into 0: not even the sign of a hidden pixel gets through.
        colour.copy_(self.space.encode(colour.nan_to_num_(0, 0, 0).mul_(seen).add_(0.0)))
        return view

    def crop(self, index: int, box: Box, *, painted: bool = False) -> Tensor:
        """A (1, 4, h, w) view at full resolution: zero, and not visible, where hidden, not finite or off the canvas."""
        top, left = max(box.top, 0), max(box.left, 0)
        bottom, right = min(box.top + box.height, self.size[0]), min(box.left + box.width, self.size[1])
        if bottom <= top or right <= left:
            return torch.zeros(1, 4, box.height, box.width, device=self.device)
        pixels, hidden = self.source(index, painted, Box(top, left, bottom - top, right - left).cut)
        view = self.view(self.upload(pixels), hidden)
        margins = left - box.left, box.left + box.width - right, top - box.top, box.top + box.height - bottom
        return F.pad(view, margins) if any(margins) else view

    def _pool(self, image: Tensor) -> Tensor:
        """From (H, W, C) to (C, h, w) means on the thumbnails' grid. The edge is repeated up to whole cells."""
        for axis in (0, 1):
            if spare := -image.shape[axis] % self.cell:
                image = torch.cat([image, image.narrow(axis, -1, 1).repeat_interleave(spare, axis)], axis)
        first, *others = image.unflatten(0, (-1, self.factor)).unbind(1)
        rows = first.to(torch.float32, copy=True)
        for other in others:
            rows += other.float()
        channels = image.shape[2]
        means = torch.eye(channels, device=self.device).repeat(1, self.factor) / self.factor**2
        return torch.mm(means, rows.view(-1, self.factor * channels).T).view(channels, len(rows), -1)

    def miniature(
        self, index: int, painted: bool = False, fill: Callable[[Box, Tensor, Tensor], None] | None = None
    ) -> Tensor:
        """A half-float thumbnail, made in strips to keep memory low.

        `fill` may change a strip's (h, w, 3) plate values, and its (h, w, 1) marks of what is visible.
        """
        height, width = self.size
        rows, strips = max(1, STRIP_PIXELS // (width * self.cell)) * self.cell, []
        for top in range(0, height, rows):
            box = Box(top, 0, min(rows, height - top), width)
            pixels, hidden = self.source(index, painted, box.cut)
            visible = (~hidden).view(np.uint8)[..., None]
            colour, seen = (torch.from_numpy(x).to(self.device) for x in (cv2.copyTo(pixels, visible), visible))
            if fill:
                fill(box, colour := colour.float(), seen)
            strips.append(torch.cat([self._pool(colour), self._pool(seen)]))
        colour, share = torch.cat(strips, 1).split(3)
        return self.view(colour.div_(share).permute(1, 2, 0), None).mul_(share).half()  # 0 / 0 where all is hidden

    def _thumb(self, index: int, painted: bool) -> Entry:
        def shrink() -> Entry:
            thumb = self.miniature(index, painted)
            margins = [(0, -length % self.cell) for length in self.size]
            rows = np.pad(self.hole(index), margins).reshape(self.cells[0], self.cell, -1).any(1)
            hole = torch.from_numpy(rows.reshape(*self.cells, self.cell).any(2))[None, None]
            return {"view": thumb, "seen": halve(thumb[:, 3:].float().floor_()), "hole": hole}

        return self.memo.get(self.key(("thumbnail", painted), index, index), shrink)

    def thumb(self, index: int, *, painted: bool = False) -> Tensor:
        """A (1, 4, 2h, 2w) half-float view, where (h, w) is `cells`, times the share of each pixel that is visible."""
        return self._thumb(index, painted)["view"]

    def seen(self, index: int, *, painted: bool = False) -> Tensor:
        """(1, 1, h, w): the share of each cell that may be looked at."""
        return self._thumb(index, painted)["seen"]

    def hole_cells(self, index: int) -> Tensor:
        """(1, 1, h, w) bool: the cells that hold any of the hole."""
        return self._thumb(index, False)["hole"]

    def guarded_hole(self, index: int) -> Tensor:
        """(1, 1, h, w): 1 on the hole and the guard around it."""
        return dilate(self.hole_cells(index).float(), 1)
