"""Warps of the picture onto a hole, with what they are judged on. Stacks of images have the candidate first."""

import cv2
import numpy as np

from drcn_engine.invent.filters import Image, blur, channel_mean, grow, resize, slopes
from drcn_engine.invent.geometry import Homographies, influence, points_of, warp
from drcn_engine.invent.sites import Site

CELL = 4  # pixels; warps are weighed cell by cell
NOISE = 0.02  # of the ring's mean edge energy: differences below this mean nothing


def energy(vectors: Image) -> Image:
    return vectors[0] ** 2 + vectors[1] ** 2


def tall(images: Image) -> Image:
    """A stack as one image, for a filter to take in one call."""
    return images.reshape(-1, *images.shape[2:])


def pool(images: Image) -> Image:
    """The means of a stack's cells."""
    count, height, width, *rest = images.shape
    return resize(tall(images), (count * height // CELL, width // CELL)).reshape(count, -1, width // CELL, *rest)


def soften(images: Image, sigma: float) -> Image:
    return np.stack([blur(image, sigma) for image in images])


def edges_of(colours: Image) -> Image:
    """(2, C, H, W) slopes of the lightly blurred grey of (C, H, W, 3) pictures."""
    grey = soften(channel_mean(tall(colours)).reshape(colours.shape[:3]), 1)
    edges = slopes(tall(grey)).reshape(2, *grey.shape)
    edges[1, :, -1] = 0  # from one picture to the next
    return edges


class Warps:
    """C candidates for a site's hole, over a box of whole cells that holds the hole and its ring.

    M of those cells are `on` the ring, and N are `inside` the hole or next to it.
    """

    def __init__(self, site: Site, smooth: Image, homographies: Homographies) -> None:
        """`smooth` is the site's picture, with what is not valid filled smoothly."""
        self.homographies, box = homographies, site.box(site.ring_width)
        near = site.crop(box)
        margins = [(0, -n % CELL) for n in near.hole.shape]
        valid, hole = np.pad(near.valid, margins), np.pad(near.hole, margins)
        self.site = Site(np.pad(smooth[box], [*margins, (0, 0)], "edge"), valid, hole, site.depth)
        top, left = box[0].start, box[1].start
        self.box = np.s_[top : top + hole.shape[0], left : left + hole.shape[1]]

        sure = ~grow(~np.pad(site.valid[1:-1, 1:-1], 1), 1)
        source = cv2.merge([smooth, sure.astype(np.float32)])
        drawn = np.concatenate([warp(source, homography, self.box) for homography in homographies])
        self.colours = cv2.cvtColor(drawn, cv2.COLOR_RGBA2RGB).reshape(-1, *hole.shape, 3)
        self.valids = (cv2.extractChannel(drawn, 3) > 0.9).astype(np.float32).reshape(-1, *hole.shape)
        self.edges = edges_of(self.colours) * self.valids
        self.energies = energy(self.edges)

        self.ring = np.pad(near.ring() & ~grow(~near.valid, 1), margins).astype(np.float32)
        self.ring_cells = pool(self.ring[None])[0]
        self.on, self.inside = self.ring_cells > 0, pool(grow(hole, CELL)[None])[0] > 0
        self.target = edges_of(self.site.picture[None])
        self.ring_energy = self.on_ring(energy(self.target))[0]
        self.floor = NOISE * self.ring_energy.mean() + 1e-8
        self.reach = self.influence(0.2, 1.5)
        self.around = self.ring_energy @ self.reach + self.floor  # (N,): the edge energy that the ring suggests

    def on_ring(self, images: Image) -> Image:
        """(C, M): each cell's sum on the ring, over the cell's area."""
        return pool(images * self.ring)[:, self.on]

    def influence(self, near: float, falloff: float) -> Image:
        """(M, N): takes sums on the ring to their means as seen from inside. `near` is in depths."""
        weight = influence(points_of(self.on), points_of(self.inside), near * self.site.depth / CELL, falloff)
        return weight / (self.ring_cells[self.on] @ weight)
