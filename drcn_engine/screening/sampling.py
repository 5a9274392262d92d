"""Looking at a few frames of a shot, on a scale that is even to the eye."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Footage, Mask, Masks, Pixels

Floats = NDArray[np.float32]

SAMPLED_FRAMES = 5
GRID_SAMPLES = 48  # along the frame's longer side, to find its brightness
TOE = 0.15  # of the plate's bright level; scene-linear values below it stay linear
E_FOLDS = 4.0  # in one unit of tone, which gives about the contrast of display values
LIMIT = 4.0  # tames stray huge values


def evenly(numbers: Sequence[int], count: int = SAMPLED_FRAMES) -> list[int]:
    """At most `count` of the frames, spread over them."""
    return [int(part[len(part) // 2]) for part in np.array_split(np.array(numbers), count) if len(part)]


def hidden(masks: Masks) -> Mask:
    return masks.hole if masks.holdout is None else masks.hole | masks.holdout


@dataclass(frozen=True)
class Tone:
    """Turns a plate's values into ones like a display's, whatever its exposure."""

    toe: float | None  # None where they are so already

    @classmethod
    def of(cls, footage: Footage) -> Self:
        if footage.encoding != "linear":
            return cls(None)
        step, level = max(1, max(footage.size) // GRID_SAMPLES), 0.0
        for number in evenly(footage.numbers):
            values = footage.plate(number)[::step, ::step][~hidden(footage.masks(number))[::step, ::step]]
            values = values[np.isfinite(values) & (values > 0)].astype(np.float32)
            level = max(level, float(np.percentile(values, 75)) if values.size else 0)
        return cls(TOE * max(level, 1e-6))

    def __call__(self, pixels: Pixels) -> Floats:
        """NaN stays NaN."""
        values = pixels.astype(np.float32)
        if self.toe is not None:
            reach = self.toe * np.sinh(LIMIT * E_FOLDS)
            values = np.arcsinh(values.clip(-reach, reach) / self.toe, dtype=np.float32) / E_FOLDS
        return np.asarray(values.clip(-LIMIT, LIMIT))
