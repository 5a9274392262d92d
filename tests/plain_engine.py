"""An engine for a locked-off camera, simple enough that a test knows its exact answer."""

from types import SimpleNamespace

import numpy as np

from drcn_engine.footage import NO_FILL, Fill
from drcn_engine.screening import Screening
from drcn_engine.storage.store import key_of

INVENTED = 0.25


class PlainEngine:
    """A pixel comes from a clean frame, else from the nearest frame that shows it, else it is INVENTED."""

    screening, motion = Screening(), "locked"
    device = SimpleNamespace(type="cpu")

    def __init__(self, footage, cache):
        self.footage, self.cache = footage, cache
        self.cuts, self.rendered, self.analysed, self.warnings = [], [], [], []

    def analyse(self, progress):
        for done, number in enumerate(self.footage.numbers, 1):
            key = key_of(self.footage.digest(number))
            if self.cache.load(key) is None:
                self.footage.plate(number), self.footage.masks(number)
                self.cache.save(key, {"seen": np.ones(1)})
                self.analysed.append(number)
            progress("analyse", done, len(self.footage.numbers))

    def fills(self, numbers):
        return (self.render(number) if self.footage.masks(number).hole.any() else NO_FILL for number in numbers)

    def render(self, number):
        footage, hole = self.footage, self.footage.masks(number).hole
        self.rendered.append(number)
        colour, unseen = np.full((hole.sum(), 3), INVENTED, np.float32), np.ones(hole.sum(), bool)
        for pixels, shows in self._sources(number):
            found = unseen & shows[hole] & np.isfinite(pixels[hole]).all(axis=1)
            colour[found] = pixels[hole][found]
            unseen &= ~found
            if not unseen.any():
                break
        assert footage.size == hole.shape
        return Fill(colour, (~unseen).astype(np.float32), unseen.astype(np.float32), float((~unseen).mean()))

    def _sources(self, number):
        for other in self.footage.clean_numbers:
            clean = self.footage.clean_frame(other)
            yield clean.pixels, np.ones(self.footage.size, bool) if clean.clean is None else clean.clean
        for other in sorted(self.footage.numbers, key=lambda other: abs(other - number))[1:]:
            masks = self.footage.masks(other)
            yield self.footage.plate(other), ~(masks.hole if masks.holdout is None else masks.hole | masks.holdout)
