"""Footage without the object's shadow: a hard one is added to the hole, and a soft one is divided out."""

import hashlib
import threading
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import CleanFrame, Encoding, Footage, Mask, Masks, Pixels
from drcn_engine.screening import Screened, screen
from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.finding import VISIBLE, Progress, Shade, find_shades
from drcn_engine.shadows.proxies import Grid, brightened, grown, luma
from drcn_engine.storage.spill import Arrays, Spill
from drcn_engine.storage.store import Store, key_of

VERSION = 2  # raise it when the search finds something else
FAINTEST = 0.005  # e-folds: less is left alone


@dataclass(frozen=True)
class Shadow:
    """One frame's, at the plate's resolution."""

    hard: Mask  # (H, W): to be replaced
    soft: Mask  # (H, W): brightened
    visible: Mask  # (H, W): the hard part, and the soft part where the eye would see it


def _packed(shade: Shade, grid: Grid, picture: tuple[slice, slice]) -> dict[str, NDArray[Any]] | None:
    """The part of a shade that holds anything, and its place on the frame: top, left, bottom, right and step."""
    used = grown(shade.hard | (luma(shade.depth) > FAINTEST), 1)
    if not used.any():
        return None
    left, top, width, height = cv2.boundingRect(used.view(np.uint8))
    part = np.s_[top : top + height, left : left + width]
    start = np.array([picture[0].start + grid.top, picture[1].start + grid.left]) + np.array([top, left]) * grid.step
    # One more proxy pixel takes in the picture's last odd rows and columns.
    end = np.minimum(start + np.array([height + 1, width + 1]) * grid.step, [side.stop for side in picture])
    place = np.array([*start, *end, grid.step])
    return {"hard": shade.hard[part], "depth": shade.depth[part].astype(np.float16), "place": place}


class Unshadowed:
    """Making one searches the whole shot, unless the store has the answer."""

    def __init__(self, footage: Footage, store: Store, progress: Progress = lambda *_: None) -> None:
        self.footage, self._store = footage, store
        self.numbers, self.size, self.clean_numbers = footage.numbers, footage.size, footage.clean_numbers
        self.encoding: Encoding = footage.encoding
        digests = [(number, footage.digest(number)) for number in footage.numbers]
        self._key = key_of("shadows", VERSION, footage.size, footage.encoding, digests)
        self._spill, self._searching = Spill(), threading.Lock()
        self._marks: dict[int, str] = dict(store.recall(self._key) or self._search(progress))

    @property
    def shaded(self) -> list[int]:
        """The frames on which a shadow was found."""
        return [number for number, mark in self._marks.items() if mark]

    def _search(self, progress: Progress) -> list[tuple[int, str]]:
        """Store each frame's shadow, and return a digest of each: empty where there is none."""
        found = screen(self.footage, self._store)
        seen, marks = Screened(self.footage, found), dict.fromkeys(self.numbers, "")
        if grid := Grid.around(seen, found.filled):
            for number, shade in zip(self.numbers, find_shades(seen, grid, progress), strict=True):
                if entry := _packed(shade, grid, seen.picture):
                    marks[number] = hashlib.sha256(b"".join(map(np.ndarray.tobytes, entry.values()))).hexdigest()[:32]
                    self._store.save(key_of(self._key, number), entry)
        self._store.remember(self._key, list(marks.items()))
        return list(marks.items())

    def _stored(self, number: int) -> Arrays:
        key = key_of(self._key, number)
        with self._searching:
            if not (entry := self._store.load(key)):  # pruned or damaged
                self._search(lambda *_: None)
                entry = self._store.load(key)
        assert entry
        return [entry["hard"], entry["depth"], entry["place"]]

    def _enlarged(self, number: int) -> Arrays:
        """The fields of Shadow, and the plate if it has been brightened."""
        small_hard, small_depth, place = self._stored(number)
        plate, masks = self.footage.plate(number), self.footage.masks(number)
        top, left, bottom, right, step = place.tolist()
        box = np.s_[top:bottom, left:right]

        def enlarged(image: NDArray[Any]) -> Floats:
            padded = cv2.copyMakeBorder(image.astype(np.float32), 0, 1, 0, 1, cv2.BORDER_REPLICATE)
            return np.asarray(cv2.resize(padded, None, fx=step, fy=step), np.float32)[: bottom - top, : right - left]

        free = np.ones(plate[box].shape[:2], bool) if masks.holdout is None else ~masks.holdout[box]
        hard, soft, visible = np.zeros((3, *self.size), bool)
        hard[box] = (enlarged(small_hard) > 0.5) & free
        if not small_depth.any():
            return [hard, soft, hard]
        depth = enlarged(small_depth)
        grey = luma(depth)
        soft[box] = (grey > FAINTEST) & free & np.isfinite(plate[box]).all(2)
        visible[box] = hard[box] | soft[box] & (grey > VISIBLE)
        lit = plate.copy()
        np.copyto(lit[box], brightened(plate[box], depth, self.encoding), where=soft[box][..., None])
        return [hard, soft, visible, lit]

    def _made(self, number: int) -> Arrays:
        return self._spill.get(number, lambda: self._enlarged(number)) if self._marks[number] else []

    def shadow(self, number: int) -> Shadow | None:
        """It may overlap the hole, but never the holdout."""
        made = self._made(number)
        return Shadow(*made[:3]) if made else None

    def plate(self, number: int) -> Pixels:
        lit = self._made(number)[3:]
        return lit[0] if lit else self.footage.plate(number)

    def masks(self, number: int) -> Masks:
        masks, shadow = self.footage.masks(number), self.shadow(number)
        return replace(masks, hole=masks.hole | shadow.hard) if shadow else masks

    def clean_frame(self, number: int) -> CleanFrame:
        return self.footage.clean_frame(number)

    def digest(self, number: int) -> str:
        return self.footage.digest(number) + self._marks[number]
