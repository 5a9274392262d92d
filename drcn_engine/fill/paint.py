"""A clean frame on its own frame."""

import dataclasses

import cv2
import numpy as np

from drcn_engine.fill.gathering import HoleValues
from drcn_engine.scene.sources import Kind, Sources, source_of

RING = 2  # cells
SAME = 0.004  # working values: about what saving at 8 bits changes
STRAY_SHARE = 0.05  # of the ring, that a brush may have touched


def meets_plate(sources: Sources, index: int) -> bool:
    """Whether a clean frame is the plate all round the hole, as paint is. One filmed at another moment is not."""
    plate, paint = (sources.proxy(source_of(index, kind)) for kind in (Kind.PLATE, Kind.CLEAN_FRAME))
    near = cv2.dilate(plate.hole.view(np.uint8), np.ones((2 * RING + 1,) * 2, np.uint8)) > 0
    ring = near.repeat(2, 0).repeat(2, 1) & (plate.image[3] == 1) & (paint.image[3] == 1)
    differing = np.abs(plate.image[:3, ring] - paint.image[:3, ring]).max(0, initial=0) > SAME
    return bool(differing.sum() <= STRAY_SHARE * ring.sum())


def as_painted(sources: Sources, index: int, values: HoleValues, *, relight: bool) -> HoleValues:
    """The artist's work is the answer, unless it needs relighting: then it would pop between its relit neighbours."""
    pictures = sources.pictures
    if index not in pictures.painted or (relight and not meets_plate(sources, index)):
        return values
    hole = pictures.hole(index)
    pixels, clean = pictures.clean_frame(index).part(lambda image: image[hole])
    clean &= np.isfinite(pixels).all(1)
    colour = np.where(clean[:, None], pixels.astype(np.float32), values.colour)
    return dataclasses.replace(values, colour=colour, error=values.error * ~clean, invented=values.invented * ~clean)
