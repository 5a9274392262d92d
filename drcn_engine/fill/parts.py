"""As much of a batch as may be at full size at once: a few tiles, or a strip of a large one."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from drcn_engine.fill.gathering import Share
from drcn_engine.fill.seams import REACH
from drcn_engine.fill.tiles import Tile
from drcn_engine.scene.grid import Box

OVERLAP = REACH + 4  # cells of context for a strip, as far as seams and grain look


@dataclass(frozen=True)
class Part:
    tiles: slice
    rows: range  # of cells
    own: range  # those of them that are not just context
    height: int  # of a whole tile

    def cut(self, field: Tensor) -> Tensor:
        """From a (B, ..., H, W) field on any grid."""
        scale = field.shape[-2] // self.height
        return field[self.tiles, ..., self.rows.start * scale : self.rows.stop * scale, :]

    def share(self, tile: Tile, cell: int) -> Share:
        """`cell` is in the plate's pixels."""
        box = Box(tile.box.top + self.rows.start, tile.box.left, len(self.rows), tile.box.width)
        rows = range((tile.box.top + self.own.start) * cell, (tile.box.top + self.own.stop) * cell)
        return Share(tile.frame, box.scaled(cell), rows, tile.core.scaled(cell))


def parts_of(tiles: list[Tile], room: int) -> Iterator[Part]:
    """Of about `room` cells each."""
    box = tiles[0].box
    count, strips = max(1, room // box.area), -(-box.area // room)
    rows = max(-(-box.height // strips), min(2 * OVERLAP, box.height))
    for first in range(0, len(tiles), count):
        for top in range(0, box.height, rows):
            own = range(top, min(top + rows, box.height))
            around = range(max(top - OVERLAP, 0), min(own.stop + OVERLAP, box.height))
            yield Part(slice(first, first + count), around, own, box.height)
