"""Footage without its bars."""

from drcn_engine.footage import CleanFrame, Encoding, Footage, Mask, Masks, Pixels
from drcn_engine.screening.bars import Bars


class Cropped:
    """Plates and masks are views of the originals."""

    def __init__(self, footage: Footage, bars: Bars) -> None:
        self.footage, self.picture = footage, bars.picture(footage.size)
        self.numbers, self.clean_numbers = footage.numbers, footage.clean_numbers
        self.encoding: Encoding = footage.encoding
        rows, columns = self.picture
        self.size = rows.stop - rows.start, columns.stop - columns.start
        self._mark = f" inside {bars.depths}" if bars else ""

    def plate(self, number: int) -> Pixels:
        return self.footage.plate(number)[self.picture]

    def masks(self, number: int) -> Masks:
        masks = self.footage.masks(number)
        return Masks(masks.hole[self.picture], self._cut(masks.holdout), self._cut(masks.surface))

    def clean_frame(self, number: int) -> CleanFrame:
        painted = self.footage.clean_frame(number)
        return CleanFrame(painted.pixels[self.picture], self._cut(painted.clean))

    def digest(self, number: int) -> str:
        return self.footage.digest(number) + self._mark

    def _cut(self, mask: Mask | None) -> Mask | None:
        return None if mask is None else mask[self.picture]
