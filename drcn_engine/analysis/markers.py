"""What a small hole on a moving surface may be filled with.

Near the surface's edge the hidden motion is in doubt, and a trace may slip off on to what is behind. The colours all
round the hole are not in doubt.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.analysis.camera import BLOCK
from drcn_engine.analysis.measuring import COLOUR_MARKS
from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.footage import Mask
from drcn_engine.scene.trace import Cells

LARGEST = 0.15  # of the frame's longer side
RIM = 1  # cells
NEARBY = 8  # cells within which
MOVING = 0.25  # this share must move otherwise than the camera
LEAST_RIM = 8  # visible cells
LEEWAY = 0.3  # in log light, and
SPREADS = 5  # times the rim's median deviation, so that only a plain surface rules much out
ANY_COLOUR = np.array([-np.inf, np.inf], np.float32)

Ranges = NDArray[np.float32]


def _ranges_in(hole: Mask, marks: NDArray[np.float16], moving: Mask) -> tuple[NDArray[np.intp], Ranges]:
    """Each cell's number among K parts of a frame's hole, 0 outside; and their (K + 1, 2, 2) least and most colours."""
    count, parts, boxes, _ = cv2.connectedComponentsWithStats(hole.view(np.uint8))
    ranges = np.tile(ANY_COLOUR[:, None], (count, 1, 2))
    square = np.ones((2 * RIM + 1,) * 2, np.uint8)
    for part, (x, y, width, height, _) in enumerate(boxes[1:], 1):
        near = np.s_[max(y - NEARBY, 0) : y + height + NEARBY, max(x - NEARBY, 0) : x + width + NEARBY]
        if max(width, height) <= LARGEST * max(hole.shape) and moving[near].mean() > MOVING:
            rim = (cv2.dilate((parts[near] == part).view(np.uint8), square) > 0) & (marks[0][near] == 1)
            if rim.sum() >= LEAST_RIM:
                colours = marks[COLOUR_MARKS, *near][:, rim].astype(np.float32)
                usual = np.median(colours, 1)
                leeway = LEEWAY + SPREADS * np.median(np.abs(colours - usual[:, None]), 1)
                ranges[part] = usual - leeway, usual + leeway
    return parts.astype(np.intp), ranges


def colour_ranges(motion: ShotMotion, cells: Cells, frames: range) -> Ranges:
    """(2, 2, N): the least and the most of the colour marks that each cell's sighting may have."""
    result = np.tile(ANY_COLOUR[:, None, None], (1, 2, len(cells)))
    for index in frames:
        block, own = min(index // BLOCK, motion.blocks - 1), cells.of_frame(index)
        rigidity, place = motion.camera.rigidity(block), index - block * BLOCK
        if not rigidity.undisturbed:
            moving = rigidity.moving[place, 0] | ~rigidity.rigid[0, 0]
            parts, ranges = _ranges_in(motion.pictures.hole_cells(index), motion.measured(block).marks[place], moving)
            result[..., own] = np.moveaxis(ranges[parts[cells.y[own], cells.x[own]]], 0, -1)
    return result
