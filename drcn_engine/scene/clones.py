"""Parts of a frame that are laid over its own hole. Analysis writes clones, and filling reads them."""

from dataclasses import dataclass

from drcn_engine.scene.trace import Floats

Offset = tuple[int, int]  # down and across, in cells, from a cell to the one that it is cloned from


@dataclass(frozen=True)
class Clone:
    offset: Offset
    share: Floats  # (h, w): of each cell's picture. What a frame's clones leave over is the ordinary fill's
