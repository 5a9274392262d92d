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


@dataclass(frozen=True)
class Outline:
    """An object on one frame."""

    shape: Shape
    grey: NDArray[np.uint8]  # (GREY_SIZE, GREY_SIZE): the picture in the shape's window

    def flow_to(self, other: "Outline") -> Flow:
        """From this window's cells to the other's. Both follow the object, so a fast one is no harder to match."""
        rows, columns = self.shape.logits.shape
        flow = cv2.resize(flow_between(self.grey, other.grey), (columns, rows), interpolation=cv2.INTER_AREA)
        return np.asarray(flow * (columns / GREY_SIZE), np.float32)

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
