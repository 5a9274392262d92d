"""What the analysis of a shot yields."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drcn_engine.scene.clones import Clone
from drcn_engine.scene.sources import Sources
from drcn_engine.scene.trace import Trace
from drcn_engine.storage.entries import Entry


@dataclass(frozen=True)
class Grain(Entry):
    brightness: NDArray[np.float32]  # (K,) working values, ascending; none if too little could be seen
    strength: NDArray[np.float32]  # (K,) standard deviation at each
    sheet: NDArray[np.float32]  # (3, S, S) of unit strength, seamless, in luma and chroma


@dataclass(frozen=True)
class ShotAnalysis:
    sources: Sources
    trace: Callable[[range], Trace]  # of a run of frames, read from the store
    clones: Callable[[int], list[Clone]]  # of a frame
    grain: Grain | None
    cuts: list[int]  # the indices that start a new take
    motion: str  # locked, planar or free: what most of the hole's surroundings follow
