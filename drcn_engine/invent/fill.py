"""The whole path: each hole's structure first, then its texture."""

from dataclasses import dataclass

import numpy as np

from drcn_engine.invent.filters import Image, Mask, blur, channel_mean, push_pull, widen, within
from drcn_engine.invent.patches import copy_patches
from drcn_engine.invent.sites import Site, depth_of, pieces, site_of

ALTERNATIVES = 3
REACH = 3  # depths round a hole that it may be filled from
LEAST_REACH = 24  # pixels
GAP = 4  # pixels


@dataclass(frozen=True)
class Invention:
    """Values for `picture[missing]`, in that order."""

    colour: Image  # (N, 3)
    alternatives: Image  # (ALTERNATIVES, N, 3): the candidates that the colour was made from
    doubt: Image  # (N,): the expected error, in the picture's units


def fill_site(site: Site, wanted: Mask) -> Invention:
    guide = push_pull(site.picture, site.valid)
    filled = copy_patches(site, guide, np.zeros(site.hole.shape, np.float32))
    doubt = np.sqrt(blur(channel_mean((filled - guide) ** 2), 4))
    return Invention(filled[wanted], np.stack([guide[wanted], guide[wanted], filled[wanted]]), doubt[wanted])


def invent(picture: Image, missing: Mask, valid: Mask) -> Invention:
    """Fill the `missing` pixels of an (H, W, 3) float32 picture in the working space, from its `valid` ones alone."""
    width = missing.shape[1]
    order = np.flatnonzero(missing)
    colour = np.zeros((len(order), 3), np.float32)
    result = Invention(colour, np.zeros((ALTERNATIVES, *colour.shape), np.float32), np.zeros(len(order), np.float32))
    for box, part in pieces(missing) if len(order) else ():
        depth = depth_of(part)
        crop = widen(box, LEAST_REACH + round(REACH * depth), missing.shape)
        wanted = np.zeros_like(missing[crop])
        wanted[within(box, crop)] = part
        filled = fill_site(site_of(picture[crop], valid[crop] & ~missing[crop], wanted, depth, GAP), wanted)
        y, x = np.nonzero(part)
        rows = np.searchsorted(order, (y + box[0].start) * width + x + box[1].start)
        colour[rows], result.alternatives[:, rows], result.doubt[rows] = (
            filled.colour,
            filled.alternatives,
            filled.doubt,
        )
    return result
