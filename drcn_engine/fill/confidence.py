"""How far a fill can be believed: pixel by pixel, and as a frame."""

import numpy as np

from drcn_engine.fill.gathering import HoleValues
from drcn_engine.footage import Fill

HALF_CONFIDENT = 0.03  # the expected error, in working values, at which confidence is a half
INVENTED_DOUBT = 0.5  # the share of its confidence that an invented pixel loses
SAMPLES = 20_000
WORST_POWER = 3  # the order of the mean of a frame's errors: the higher, the more it is its worst region's


def rated(values: HoleValues) -> Fill:
    confidence = (1 - INVENTED_DOUBT * values.invented) / (1 + values.error / HALF_CONFIDENT)
    errors = values.error[:: len(values.error) // SAMPLES + 1].astype(np.float64)
    worst = np.mean(errors**WORST_POWER) ** (1 / WORST_POWER)
    rating = float(1 / (1 + worst / HALF_CONFIDENT))
    return Fill(values.colour, confidence.astype(np.float32, copy=False), values.invented, rating)
