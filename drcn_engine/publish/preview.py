"""The pictures of a version's review movie, made from what the inspection has decoded anyway."""

import cv2
import numpy as np

from drcn_engine.files.header import place
from drcn_engine.files.samples import to_float
from drcn_engine.publish.comparison import Difference
from drcn_engine.review.lut import Lut
from drcn_engine.review.result import PANEL_PX, fitted, side_by_side
from drcn_engine.review.viewer import Screen, Viewer
from drcn_engine.run.inputs import Picture
from drcn_engine.run.record import Record
from drcn_engine.run.shot import Shot

LONGEST_PX = 960  # of each half: a quarter of the pixels of HD


class Preview:
    def __init__(self, shot: Shot) -> None:
        header, encoding = shot.inputs.plates[shot.inputs.numbers[0]].header, shot.footage.encoding
        self._lut = Lut(Viewer(header, encoding, shot.job.colorspace), encoding)
        longest = max(header.display.width * header.pixel_aspect, header.display.height, PANEL_PX[0])
        self._size = fitted(header.display, header.pixel_aspect, min(longest, LONGEST_PX))

    def before_after(self, number: int, plate: Picture, difference: Difference, record: Record | None) -> Screen:
        display = plate.header.display
        kernel = cv2.INTER_AREA if self._size[0] < display.width else cv2.INTER_NEAREST
        befores, afters = [], []
        for original, values in zip(difference.plate, difference.values, strict=True):
            channel = to_float(original).astype(np.float32)
            befores.append(cv2.resize(place(channel, plate.window, display), self._size, interpolation=kernel))
            channel.put(difference.index, to_float(values))
            afters.append(cv2.resize(place(channel, plate.window, display), self._size, interpolation=kernel))
        before, after = (np.asarray(cv2.merge(each * (3 // len(each))), np.float32) for each in (befores, afters))

        # Most of the picture is the same in both, and is shown once.
        shown_before = self._lut.show(before)
        shown_after = shown_before.copy()
        changed = np.any([ours != theirs for ours, theirs in zip(befores, afters, strict=True)], axis=0)
        if changed.any():
            left, top, width, height = cv2.boundingRect(changed.view(np.uint8))
            box = np.s_[top : top + height, left : left + width]
            shown_after[box] = self._lut.show(after[box])
        return side_by_side(shown_before, shown_after, number, record)
