"""A frame whose hole has been filled for good, so that it can serve the others as a reference."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.footage import Mask
from drcn_engine.imaging import size_of
from drcn_engine.pipeline.frames import Box, Frames, pages_of
from drcn_engine.pipeline.memo import Entry


def insert(hole: Mask, box: Box, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """For the hole's pixels in a box: their numbers among all the hole's, row by row, and their y and x in the box."""
    y, x = np.divmod(np.flatnonzero(hole[box.slices[0]]), hole.shape[1])
    inside = np.flatnonzero((x >= box.left) & (x < box.left + box.width))
    parts = inside + np.count_nonzero(hole[: box.top]), y[inside], x[inside] - box.left
    numbers, rows, columns = (torch.from_numpy(part).to(device) for part in parts)
    return numbers, rows, columns


class KeyFill:
    def __init__(self, frames: Frames, index: int, key: str, fill: Callable[[], Tensor]) -> None:
        """`fill` makes the (3, N) working values of the hole's pixels; it is called only if they are not stored."""
        self.frames, self.index, self.key, self.fill = frames, index, key, fill

    def _stored(self) -> tuple[Tensor, Tensor]:
        """The hole's (3, N) values, and their (N,) places in the flattened frame."""

        def make() -> Entry:
            places = np.flatnonzero(self.frames.hole(self.index)).astype(np.int32)
            return {"colour": self.fill(), "places": torch.from_numpy(places)}

        entry = self.frames.memo.get(self.key, make)
        return entry["colour"], entry["places"]

    def fill_pages(self, view: Tensor, corners: NDArray[np.int64]) -> None:
        """Fill the hole, and make it visible, in a (4, P, h, w) view of the frame's `pages`."""
        (colour, places), hole = self._stored(), self.frames.hole(self.index)
        inside = np.flatnonzero(pages_of(hole, corners, size_of(view)))
        page, y, x = np.unravel_index(inside, view.shape[1:])
        wanted = ((corners[0, page] + y) * hole.shape[1] + corners[1, page] + x).astype(np.int32)
        values = colour.index_select(1, torch.searchsorted(places, self.frames.upload(wanted)))
        view.flatten(1).index_copy_(1, self.frames.upload(inside), F.pad(values, (0, 0, 0, 1), value=1))

    def thumb(self) -> Tensor:
        def fill(strip: Box, plate: Tensor, seen: Tensor) -> None:
            (colour, places), start = self._stored(), strip.top * strip.width
            part = slice(*torch.searchsorted(places, places.new_tensor([start, start + strip.area])).tolist())
            plate.view(-1, 3)[places[part] - start] = self.frames.space.decode(colour[:, part]).T
            seen.view(-1)[places[part] - start] = 1

        entry = self.frames.memo.get(
            f"{self.key}-thumb", lambda: {"view": self.frames.miniature(self.index, fill=fill)}
        )
        return entry["view"]
