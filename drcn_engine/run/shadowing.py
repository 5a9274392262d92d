"""`--shadows remove`: the larger hole that a frame is written with."""

from dataclasses import replace

import numpy as np

from drcn_engine.footage import Fill, Footage
from drcn_engine.run.composite import composite
from drcn_engine.run.hole import Hole
from drcn_engine.shadows import Unshadowed


def with_shadow(seen: Footage, number: int, hole: Hole, fill: Fill) -> tuple[Hole, Fill]:
    """From the matte's hole and the fill of what the engine saw: every pixel that changes, and its value."""
    shadow = seen.shadow(number) if isinstance(seen, Unshadowed) else None
    if shadow is None:
        return hole, fill
    changed = hole.masks.hole | shadow.hard | shadow.soft
    matted, hard, soft = (mask[changed] for mask in (hole.masks.hole, shadow.hard, shadow.soft))
    filled, count = matted | hard, len(matted)
    weight, confidence, invented = np.zeros(count, np.float32), np.ones(count, np.float32), np.zeros(count, np.float32)
    weight[matted] = hole.weight
    weight[hard] = 1
    confidence[filled], invented[filled] = fill.confidence, fill.invented
    colour = np.zeros((count, 3), np.float32)
    colour[filled] = fill.colour
    # Under a soft shadow the feather blends into the brightened plate, not into the one on disk.
    colour[soft] = composite(seen.plate(number)[shadow.soft], colour[soft], weight[soft])
    weight[soft] = 1
    whole = replace(hole, masks=replace(hole.masks, hole=changed), weight=weight)
    return whole, replace(fill, colour=colour, confidence=confidence, invented=invented)
