"""The whole path: each hole's structure first, then its texture, then the choice between them."""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.contrast import restore_contrast
from drcn_engine.invent.effort import Effort, effort_for
from drcn_engine.invent.filters import (
    Box,
    Image,
    Mask,
    blur,
    channel_mean,
    distance_to,
    masked_blur,
    meet,
    mix,
    push_pull,
    resize,
    widen,
    within,
)
from drcn_engine.invent.patches import copy_patches
from drcn_engine.invent.sites import Piece, Site, pieces, site_of
from drcn_engine.invent.structure import structure_of

ALTERNATIVES = 3
SLIVER = 2.5  # pixels of depth; a thinner hole is filled smoothly
REACH = 5  # depths round a hole that are searched for its structure
PATCH_REACH = 3  # and for its patches
LEAST_REACH = 24  # pixels added to both


@dataclass(frozen=True)
class Invention:
    """Values for `picture[missing]`, in that order."""

    colour: Image  # (N, 3)
    alternatives: Image  # (ALTERNATIVES, N, 3): the best mosaic of warps, the second best, and the patches
    doubt: Image  # (N,): about how far the colour is likely to be off, in the picture's units


def doubt_of(site: Site, colour: Image, guide: Image, trust: Image) -> Image:
    """(H, W), from detail that the guide does not vouch for, and the variety of the ring where nothing repeats."""
    size = site.hole.shape
    cells = tuple(max(round(n / max(site.depth / 6, 1)), 1) for n in size)
    ring = resize(site.valid, cells) > 0.999
    local = resize(masked_blur(resize(guide, cells), ring, 3), size)
    variety = push_pull(resize(channel_mean((guide - local) ** 2), cells), ring)
    apart = blur(resize(channel_mean((colour - guide) ** 2), cells), 1)
    inward = distance_to(site.valid).clip(max=site.depth) / site.depth
    # Detail in the wrong place errs twice: where it is, and where it should have been.
    return np.sqrt(2 * resize(apart, size) + resize(variety, size) * (1.1 - trust).clip(0) * inward)


def fill_site(site: Site, wanted: Mask, effort: Effort) -> Invention:
    box, wide = site.box(site.ring_width), site.box(LEAST_REACH + PATCH_REACH * site.depth)
    near, structure, wanted = site.crop(box), structure_of(site, effort, box), wanted[box]
    guide, trust = structure.guide[box], np.zeros(site.hole[wide].shape, np.float32)
    trust[within(box, wide)] = structure.trust
    patches = copy_patches(site.crop(wide), structure.guide[wide], trust)[within(box, wide)]
    first, second = (meet(each, guide, ~near.hole) for each in structure.mosaics)
    colour = mix(patches, first, np.clip(2 * structure.trust / effort.trusted - 1, 0, 1))
    colour = restore_contrast(near, colour)
    doubt = doubt_of(near, colour, guide, structure.trust)
    return Invention(colour[wanted], np.stack([first[wanted], second[wanted], patches[wanted]]), doubt[wanted])


def fill_sliver(site: Site, wanted: Mask) -> Invention:
    smooth = push_pull(site.picture, site.valid, relax=2)
    doubt = np.sqrt(masked_blur(channel_mean((smooth - blur(smooth, 1.5)) ** 2), site.valid, 2))
    return Invention(smooth[wanted], np.stack([smooth[wanted]] * ALTERNATIVES), doubt[wanted])


def within_range(filled: Invention, site: Site) -> Invention:
    """Summed slopes can overshoot, and in a log space a small overshoot is a bright spark."""
    mask = site.valid.view(np.uint8)
    low, high = np.array([cv2.minMaxLoc(cv2.extractChannel(site.picture, k), mask)[:2] for k in range(3)], np.float32).T
    return Invention(filled.colour.clip(low, high), filled.alternatives.clip(low, high), filled.doubt)


def surroundings(piece: Piece, missing: Mask, valid: Mask) -> Box:
    """The crop that a piece is filled from. It is widened until it holds something valid, or is the whole picture."""
    reach = LEAST_REACH + round(REACH * piece.depth) if piece.depth > SLIVER else 6
    while True:
        crop = widen(piece.box, reach, missing.shape)
        if reach >= max(missing.shape) or (valid[crop] & ~missing[crop]).any():
            return crop
        reach *= 2


def invent(picture: Image, missing: Mask, valid: Mask) -> Invention:
    """Fill the `missing` pixels of an (H, W, 3) float32 picture in the working space, from its `valid` ones alone.

    Both masks are (H, W) bool. The same input gives the same result. With nothing valid, the colour is 0.
    """
    order = np.flatnonzero(missing)
    colour, done = np.zeros((len(order), 3), np.float32), np.zeros(len(order), bool)
    alternatives, doubt = np.zeros((ALTERNATIVES, *colour.shape), np.float32), np.zeros(len(order), np.float32)
    for piece in pieces(missing):
        crop = surroundings(piece, missing, valid)
        wanted = np.zeros_like(missing[crop])
        wanted[within(piece.box, crop)] = piece.mask
        y, x = np.nonzero(missing[crop])
        rows = np.searchsorted(order, (y + crop[0].start) * missing.shape[1] + x + crop[1].start)
        # What was invented before counts as valid, so that the pieces of one hole meet.
        known = valid[crop] & ~missing[crop]
        known[y, x] = done[rows]
        site = site_of(picture[crop], known, wanted, piece.depth)
        site.picture[y, x] = colour[rows]
        rows = rows[wanted[y, x]]
        if piece.depth <= SLIVER:
            filled = fill_sliver(site, wanted)
        else:
            filled = within_range(fill_site(site, wanted, effort_for(len(rows), len(order), missing.size)), site)
        colour[rows], alternatives[:, rows], doubt[rows], done[rows] = (
            filled.colour,
            filled.alternatives,
            filled.doubt,
            True,
        )
    return Invention(colour, alternatives, doubt)
