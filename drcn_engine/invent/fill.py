"""The whole path: each hole's structure first, then its texture, then the choice between them."""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.contrast import restore_contrast
from drcn_engine.invent.effort import QUICK, Effort, effort_for
from drcn_engine.invent.filters import Box, Image, Mask, mix, push_pull, widen, within
from drcn_engine.invent.patches import copy_patches
from drcn_engine.invent.sites import Piece, Site, pieces, site_of
from drcn_engine.invent.structure import structure_of

ALL_BUT = 0.9  # with this share for the mosaic everywhere, no patches are made
SLIVER = 2.5  # pixels of depth; a thinner hole is filled smoothly
REACH = 5  # depths round a hole that are searched for its structure
PATCH_REACH = 3  # and for its patches
LEAST_REACH = 24  # pixels added to both


@dataclass(frozen=True)
class Invention:
    colour: Image  # (N, 3), for `picture[missing]`


def fill_site(site: Site, wanted: Mask, effort: Effort) -> Image:
    """(N, 3) for the wanted part of a site's hole."""
    box, wide = site.box(site.ring_width), site.box(LEAST_REACH + PATCH_REACH * site.depth)
    near, structure = site.crop(box), structure_of(site, effort, box)
    colour, share = structure.mosaic, np.clip(2 * structure.trust / effort.trusted - 1, 0, 1)
    if share[near.hole].min() < ALL_BUT:
        trust = np.zeros(site.hole[wide].shape, np.float32)
        trust[within(box, wide)] = structure.trust
        colour = mix(copy_patches(site.crop(wide), structure.guide[wide], trust)[within(box, wide)], colour, share)
    return within_range(restore_contrast(near, colour)[wanted[box]], site)


def within_range(colour: Image, site: Site) -> Image:
    """Summed slopes can overshoot, and in a log space a small overshoot is a bright spark."""
    mask = site.valid.view(np.uint8)
    ranges = [cv2.minMaxLoc(cv2.extractChannel(site.picture, channel), mask)[:2] for channel in range(3)]
    return colour.clip(*np.array(ranges, np.float32).T)


def surroundings(piece: Piece, missing: Mask, valid: Mask) -> Box:
    """The crop that a piece is filled from. It is widened until it holds something valid, or is the whole picture."""
    reach = LEAST_REACH + round(REACH * piece.depth) if piece.depth > SLIVER else 6
    while True:
        crop = widen(piece.box, reach, missing.shape)
        if reach >= max(missing.shape) or (valid[crop] & ~missing[crop]).any():
            return crop
        reach *= 2


def invent(picture: Image, missing: Mask, valid: Mask, *, quick: bool = False) -> Invention:
    """Fill the `missing` pixels of an (H, W, 3) float32 picture in the working space, from its `valid` ones alone.

    Both masks are (H, W) bool. The same input gives the same result. With nothing valid, the colour is 0.
    With `quick`, every hole gets the brief search that minor ones do.
    """
    order = np.flatnonzero(missing)
    colour, done = np.zeros((len(order), 3), np.float32), np.zeros(len(order), bool)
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
            colour[rows] = push_pull(site.picture, site.valid, relax=2)[wanted]
        else:
            effort = QUICK if quick else effort_for(piece.depth, len(rows), len(order), missing.size)
            colour[rows] = fill_site(site, wanted, effort)
        done[rows] = True
    return Invention(colour)
