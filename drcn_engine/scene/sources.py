"""The pictures that a fill may pull from, each under one number."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import torch
from numpy.typing import NDArray

from drcn_engine.scene.pictures import Picture, Pictures, Proxy
from drcn_engine.storage.entries import Entry
from drcn_engine.storage.spill import Arrays, Spill

NO_SOURCE = -1


class Kind(IntEnum):
    PLATE = 0
    CLEAN_FRAME = 1
    KEYFRAME = 2


def source_of(index: int, kind: Kind) -> int:
    return index * len(Kind) + kind


def index_of(sources: torch.Tensor) -> torch.Tensor:
    return sources.div(len(Kind), rounding_mode="floor")


def is_kind(sources: torch.Tensor, kind: Kind) -> torch.Tensor:
    return (sources >= 0) & (sources % len(Kind) == kind)


@dataclass(frozen=True)
class KeyFill(Entry):
    colour: NDArray[np.float32]  # (N, 3) plate values, in the order of `image[hole]`


@dataclass(frozen=True)
class Keyframe:
    """A frame whose hole has been filled for good, so that the others can pull what no frame shows from it."""

    key: str
    fill: Callable[[], KeyFill]


@dataclass(frozen=True)
class Sources:
    pictures: Pictures
    keyframes: Mapping[int, Keyframe] = field(default_factory=dict)  # by index, in the order in which they were made
    spill: Spill = field(default_factory=Spill)

    def picture(self, source: int) -> Picture:
        index, kind = divmod(source, len(Kind))
        return (self.pictures.plate, self.pictures.clean_frame, self._keyframe)[kind](index)

    def proxy(self, source: int) -> Proxy:
        index, kind = divmod(source, len(Kind))
        if kind == Kind.PLATE:
            return self.pictures.proxy(index)
        key = f"{self.keyframes[index].key} proxy" if kind == Kind.KEYFRAME else "clean proxy"
        return self.pictures.proxy_of(self.pictures.key(key, index, index), index, lambda _: self.picture(source))

    def _keyframe(self, index: int) -> Picture:
        keyframe, hole = self.keyframes[index], self.pictures.hole(index)

        def fill_in() -> Arrays:
            plate = self.pictures.plate(index)
            pixels, largest = plate.pixels.copy(), np.finfo(plate.pixels.dtype).max
            pixels[hole] = keyframe.fill().colour.clip(-largest, largest)
            return [pixels, plate.part(np.asarray)[1] | hole]

        pixels, visible = self.spill.get(keyframe.key, fill_in)
        return Picture(pixels, [], [visible])
