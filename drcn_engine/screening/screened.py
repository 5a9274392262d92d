"""The footage as the engine sees it, and the way back from the engine's fill to the hole that was asked for."""

from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Fill, Footage, Mask, Masks
from drcn_engine.screening.cropped import Cropped
from drcn_engine.screening.dropouts import Suspect
from drcn_engine.screening.findings import Screening
from drcn_engine.screening.sampling import hidden
from drcn_engine.storage.recent import Recent

KEPT_HOLES = 64


class Screened(Cropped):
    """Has no bars, holes that are wider by the fringe, and a holdout wherever the matte misses the object."""

    def __init__(self, footage: Footage, found: Screening) -> None:
        super().__init__(footage, found.bars)
        self.found = found
        self._suspects: dict[int, list[Suspect]] = defaultdict(list)
        for suspect in found.suspects:
            self._suspects[suspect.number].append(suspect)
        self._holes = Recent[NDArray[np.uint8]](KEPT_HOLES * self.size[0] * -(-self.size[1] // 8))

    def masks(self, number: int) -> Masks:
        masks = super().masks(number)
        if self.found.fringe:
            packed = self._holes.get(number, lambda: np.packbits(self._widened(masks), 1))
            masks = replace(masks, hole=np.unpackbits(packed, 1, self.size[1]).view(bool))
        if number in self._suspects:
            drawn = np.zeros(self.size, np.uint8)
            for suspect in self._suspects[number]:
                replace(suspect, margin_px=suspect.margin_px + self.found.fringe).draw(drawn)
            held = drawn.view(bool) & ~masks.hole
            masks = replace(masks, holdout=held if masks.holdout is None else held | masks.holdout)
        return masks

    def digest(self, number: int) -> str:
        fringe, suspects = self.found.fringe, self._suspects.get(number)
        return super().digest(number) + (f" +{fringe}" if fringe else "") + (f" {suspects}" if suspects else "")

    def _widened(self, masks: Masks) -> Mask:
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * self.found.fringe + 1,) * 2)
        wide = cv2.dilate(masks.hole.view(np.uint8), disc) > 0
        return wide if masks.holdout is None else masks.hole | (wide & ~masks.holdout)

    def restore(self, number: int, fill: Fill) -> Fill:
        """From the fill of this footage's hole, that of the original's."""
        if self.found.fringe:
            asked = super().masks(number).hole[self.masks(number).hole]
            fill = Fill(fill.colour[asked], fill.confidence[asked], fill.invented[asked], fill.rating)
        return self._with_bars(number, fill) if self.found.bars else fill

    def _with_bars(self, number: int, fill: Fill) -> Fill:
        masks = self.footage.masks(number)
        pictured = np.zeros(self.footage.size, bool)
        pictured[self.picture] = masks.hole[self.picture]
        inside = pictured[masks.hole]
        if inside.all():
            return fill
        frame = self.footage.plate(number).astype(np.float32)
        frame[pictured] = fill.colour
        self.found.bars.paint(frame, masks.hole, hidden(masks), number)
        if number in self.clean_numbers:
            painted = self.footage.clean_frame(number)
            usable = masks.hole & ~pictured & np.isfinite(painted.pixels).all(2)
            usable &= True if painted.clean is None else painted.clean
            frame[usable] = painted.pixels[usable]
        confidence, invented = np.ones(len(inside), np.float32), np.zeros(len(inside), np.float32)
        confidence[inside], invented[inside] = fill.confidence, fill.invented
        return Fill(frame[masks.hole], confidence, invented, fill.rating)
