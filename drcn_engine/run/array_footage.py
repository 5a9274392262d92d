"""Frames in memory as the engine's Footage."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import CleanFrame, Encoding, Mask, Masks, Pixels

Frames = Sequence[Any] | NDArray[Any]


class ArrayFootage:
    """Nothing is copied or checked.

    Args:
        plates: T frames, each (H, W, 3) half or float.
        holes: T masks, each (H, W) bool.
        holdouts: T masks, each (H, W) bool or None.
        clean_frames: By frame number.
        numbers: The frames' numbers; by default 0 to T - 1.
        surfaces: T masks, each (H, W) bool.
    """

    def __init__(
        self,
        plates: Frames,
        holes: Frames,
        holdouts: Frames | None = None,
        clean_frames: Mapping[int, CleanFrame] | None = None,
        encoding: Encoding = "linear",
        numbers: Sequence[int] | None = None,
        surfaces: Frames | None = None,
    ) -> None:
        self.numbers = list(range(len(plates)) if numbers is None else numbers)
        self.size: tuple[int, int] = plates[0].shape[:2]
        self.encoding = encoding
        self._plates, self._holes, self._holdouts, self._cleans = plates, holes, holdouts, dict(clean_frames or {})
        self._surfaces = surfaces
        self.clean_numbers = sorted(self._cleans)
        self._index = {number: index for index, number in enumerate(self.numbers)}
        self._digests: dict[int, str] = {}

    def plate(self, number: int) -> Pixels:
        return np.asarray(self._plates[self._index[number]])

    def masks(self, number: int) -> Masks:
        index = self._index[number]
        holdout: Mask | None = None if self._holdouts is None else self._holdouts[index]
        return Masks(self._holes[index], holdout, None if self._surfaces is None else self._surfaces[index])

    def clean_frame(self, number: int) -> CleanFrame:
        return self._cleans[number]

    def digest(self, number: int) -> str:
        if number not in self._digests:
            masks, clean, digest = self.masks(number), self._cleans.get(number), hashlib.sha256()
            for array in (
                self.plate(number),
                masks.hole,
                masks.holdout,
                masks.surface,
                *((clean.pixels, clean.clean) if clean else ()),
            ):
                digest.update(repr(array if array is None else (array.dtype.str, array.shape)).encode())
                digest.update(b"" if array is None else np.ascontiguousarray(array).view(np.uint8).data)
            self._digests[number] = digest.hexdigest()[:32]
        return self._digests[number]
