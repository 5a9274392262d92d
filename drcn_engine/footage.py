"""What the engine is given and what it returns, free of files and of torch.

Images are (H, W, ...) with the origin at the top left. All frames of a shot share one canvas.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Encoding = Literal["linear", "log", "display"]
Motion = Literal["auto", "locked", "planar", "free"]


@dataclass(frozen=True)
class Masks:
    """One frame's masks, each (H, W)."""

    hole: Mask  # to be filled, and never looked at: the matte after inverting, growing and feathering
    holdout: Mask | None = None  # never looked at either: a foreground that stays, or canvas with no data
    surface: Mask | None = None  # if given, motion is measured on it and fills are pulled from it alone


@dataclass(frozen=True)
class CleanFrame:
    """A frame that the artist painted."""

    pixels: Pixels  # (H, W, 3), in the plate's colour space
    clean: Mask | None = None  # (H, W): the part that counts; None means all of it


class Footage(Protocol):
    """A shot's frames by frame number. Methods may be called from several threads."""

    @property
    def numbers(self) -> Sequence[int]:
        """The frames that may be read, ascending. There may be gaps."""

    @property
    def size(self) -> tuple[int, int]:
        """The canvas as (H, W)."""

    @property
    def encoding(self) -> Encoding: ...

    @property
    def clean_numbers(self) -> Sequence[int]:
        """Those of `numbers` that have a clean frame."""

    def plate(self, number: int) -> Pixels:
        """(H, W, 3) half or float, as stored; may hold NaN. Callers crop it and never write to it."""

    def masks(self, number: int) -> Masks: ...

    def clean_frame(self, number: int) -> CleanFrame: ...

    def digest(self, number: int) -> str:
        """Changes whenever this frame's plate, masks or clean frame do, and not when the files move."""


@dataclass(frozen=True)
class Settings:
    """The controls that reach the engine."""

    source: Literal["auto", "temporal", "spatial", "live"] = "auto"
    grain: bool = True
    relight: bool = True
    quality: Literal["draft", "final"] = "final"
    device: str = "auto"
    weights: Path | None = None
    motion: Motion = "auto"


@dataclass(frozen=True)
class Fill:
    """Values for the N pixels of one frame's hole, in the order of `image[hole]`."""

    colour: NDArray[np.float32]  # (N, 3), finite, in the plate's colour space
    confidence: NDArray[np.float32]  # (N,) in [0, 1]
    invented: NDArray[np.float32]  # (N,) in [0, 1]; 0 is recovered from the shot or a clean frame
    rating: float = 1.0  # in [0, 1]: the frame's confidence, which rests on its worst region


NO_FILL = Fill(np.zeros((0, 3), np.float32), np.zeros(0, np.float32), np.zeros(0, np.float32))
