"""What tracking leaves for each object on each frame, kept on disk so that memory does not follow the shot's length."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.matte.flow import Flow, flow_between, pulled
from drcn_engine.matte.shapes import Shape

GREY_SIZE = 192
SET_CONTRAST = 0.1  # what is left of the picture away from the object, for matching
NEAR = 9  # pixels of that picture, over which it fades


@dataclass(frozen=True)
class Outline:
    """An object on one frame."""

    shape: Shape
    grey: NDArray[np.uint8]  # (GREY_SIZE, GREY_SIZE): the picture in the shape's window

    def flow_to(self, other: "Outline") -> Flow:
        """From this window's cells to the other's. Where both shapes are known, it follows them and not the set."""
        rows, columns = self.shape.logits.shape
        if self.shape.area and other.shape.area:
            flow = flow_between(self._singled_out(), other._singled_out(), other._middle() - self._middle())
        else:
            flow = flow_between(self.grey, other.grey)
        flow = np.asarray(cv2.resize(flow, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)
        return flow * np.float32(columns / GREY_SIZE)

    def _middle(self) -> NDArray[np.float64]:
        """(x, y) in the grey picture."""
        return np.asarray(np.argwhere(self.shape.mask).mean(axis=0)[::-1] * GREY_SIZE / len(self.shape.mask))

    def _singled_out(self) -> NDArray[np.uint8]:
        near = cv2.blur(cv2.resize(self.shape.mask.astype(np.float32), self.grey.shape), (NEAR, NEAR))
        contrast = np.interp(near, [0, 0.5], [SET_CONTRAST, 1])
        return np.asarray(self.grey * contrast + self.grey.mean() * (1 - contrast), np.uint8)

    def carried_from(self, other: "Outline", flow: Flow | None = None) -> Shape:
        """The other's shape, moved to where the pictures say that it is on this frame."""
        return Shape(self.shape.window, pulled(other.shape.logits, self.flow_to(other) if flow is None else flow))


def grey_of(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (GREY_SIZE, GREY_SIZE), interpolation=cv2.INTER_AREA), np.uint8)


class Track:
    """One object's outlines, by the index of the frame. A frame on which it does not show has none."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder, self.hinted = folder, set[int]()
        self.settled = set[int]()  # the hinted frames to which nothing may be added: drawn, or with a not-point

    def get(self, index: int) -> Outline | None:
        path = self._folder / str(index)
        return pickle.loads(path.read_bytes()) if path.exists() else None

    def put(self, index: int, outline: Outline | None) -> None:
        path = self._folder / str(index)
        if outline and outline.shape.area:
            path.write_bytes(pickle.dumps(outline))
        else:
            path.unlink(missing_ok=True)
