"""Lay a frame's clones over its fill. They bring their own motion and grain, and take its light."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.device import download, upload
from drcn_engine.fill.gathering import HoleValues
from drcn_engine.imaging import blur, enlarge, push_pull
from drcn_engine.invent.filters import bounds, widen
from drcn_engine.scene.clones import Clone, Offset
from drcn_engine.scene.pictures import Pictures

RING = 4  # cells around the clones, on which their light is matched
GUIDANCE = 0.02  # the say that the fill under a clone has in its light, against the frame's beside it
SHADING = 8  # blurs on cells, which leave no detail


def with_clones(pictures: Pictures, index: int, values: HoleValues, clones: Sequence[Clone]) -> HoleValues:
    if not clones:
        return values
    cell, device, plate = pictures.grid.cell, pictures.device, pictures.plate(index)
    shares = np.stack([clone.share for clone in clones])
    box = widen(bounds(shares.max(0) > 0), RING, pictures.grid.cells)
    rows, columns = (np.arange(span.start * cell, span.stop * cell) for span in box)

    def seen_at(offset: Offset) -> Tensor:
        """The box's (1, 4, H, W) masked image."""
        y, x = rows + offset[0] * cell, columns + offset[1] * cell
        pixels, visible = plate.part(lambda image: image.take(y, 0, mode="clip").take(x, 1, mode="clip"))
        height, width = pictures.grid.size
        return pictures.masked(pixels, visible & ((y >= 0) & (y < height))[:, None] & (x >= 0) & (x < width))[None]

    y, x = np.divmod(np.flatnonzero(pictures.hole(index)), pictures.grid.size[1])
    inside = np.flatnonzero((y >= rows[0]) & (y <= rows[-1]) & (x >= columns[0]) & (x <= columns[-1]))
    places = upload((y[inside] - rows[0]) * len(columns) + x[inside] - columns[0], device)
    filled = pictures.space.encode(upload(values.colour[inside], device)).T
    own = seen_at((0, 0))
    own.view(4, -1).index_copy_(1, places, F.pad(filled, (0, 0, 0, 1), value=1))

    weights = upload(shares[:, None, *box], device)
    total = weights.sum(0, keepdim=True).clamp_max(1)
    guide = GUIDANCE + (1 - GUIDANCE) * (1 - total) ** 2
    picture, floor = own[:, :3].clone(), own[:, :3].clamp_max(0)
    for clone, weight in zip(clones, weights.split(1), strict=True):
        image = seen_at(clone.offset)
        floor = floor.minimum(image[:, :3])  # matching the light must not make negative values of its own
        both = own[:, 3:] * image[:, 3:]
        miss, known = F.avg_pool2d(torch.cat([own[:, :3] - image[:, :3], both], 1), cell).split(3, 1)
        light = blur(push_pull(miss, known.floor() * guide), 2)
        picture.addcmul_(enlarge(light, cell).add_(image[:, :3]).sub_(own[:, :3]), enlarge(weight, cell) * both)

    # Where unrelated pictures are mixed, their detail would cancel in part.
    gain = (weights.square().sum(0, keepdim=True) + (1 - total) ** 2).rsqrt()
    sums, known = blur(F.avg_pool2d(torch.cat([picture, own[:, 3:]], 1), cell), SHADING).split(3, 1)
    shading = enlarge(sums / known.clamp_min(1e-3), cell)
    result = torch.cat([torch.lerp(shading, picture, enlarge(gain, cell)).maximum(floor), enlarge(total, cell)], 1)
    mixed, cloned = result.view(4, -1).index_select(1, places).split(3)
    colour, invented = values.colour.copy(), values.invented.copy()
    colour[inside] = download(pictures.space.decode(mixed).T)
    invented[inside] += (1 - invented[inside]) * download(cloned[0])
    return dataclasses.replace(values, colour=colour, invented=invented)
