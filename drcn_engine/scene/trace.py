"""Where the cells in and around a run of frames' holes are shown. Analysis writes traces, and filling reads them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Mask
from drcn_engine.storage.entries import Entry

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Cells(Entry):
    """N cells: each frame's hole and the ring around it, frame by frame and row by row."""

    frame: NDArray[np.int32]  # (N,) index
    y: NDArray[np.int32]
    x: NDArray[np.int32]
    anchor: NDArray[np.int32]  # (N,) into these: the hole cell whose source a ring cell follows, or itself

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def in_hole(self) -> Mask:
        return np.asarray(self.anchor == np.arange(len(self)))

    def of_frame(self, index: int) -> slice:
        return slice(*np.searchsorted(self.frame, [index, index + 1]).tolist())


@dataclass(frozen=True)
class Sightings(Entry):
    """For each of L candidates, the one picture from which each of N cells is to be pulled."""

    source: Floats  # (L, 1, N): a number that `Sources` knows, or NO_SOURCE
    shown: Floats  # (L, 1, N): the share of the cell that is visible there
    flow: Floats  # (L, 2, N): from the cell to its place in the source, in cells
    light: Floats  # (L, 3, N): the log of how much brighter the source is
    strain: Floats  # (L, 1, N): how much the motion tore on the way there
    rigid: Floats  # (L, 1, N): 1 where the way there was the camera's motion alone


@dataclass(frozen=True)
class Trace:
    """The candidates are: behind and ahead under each hypothesis of the motion, and last the invented one."""

    cells: Cells
    sightings: Sightings
