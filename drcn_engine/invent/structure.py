"""What the picture's own repeats and lines say is in a hole."""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.blending import blend, log_odds
from drcn_engine.invent.effort import Effort
from drcn_engine.invent.filters import Box, Image, meet, push_pull
from drcn_engine.invent.geometry import scaling, shift, warp
from drcn_engine.invent.matching import self_matches
from drcn_engine.invent.mosaic import mosaic
from drcn_engine.invent.sites import Site
from drcn_engine.invent.warps import Warps

LARGEST = 36_000  # pixels in the box round a hole and its ring, at the scale where it is matched


@dataclass(frozen=True)
class Structure:
    guide: Image  # (H, W, 3): the whole site, with the best estimate of what is not valid, which is soft
    mosaic: Image  # a sharp version, over the box that was asked for
    trust: Image  # over that box: 0 where nothing repeats, 1 where all good matches agree


def structure_of(site: Site, effort: Effort, box: Box) -> Structure:
    area = site.hole[site.box(site.ring_width)].size
    small = site.reduced(max(site.depth / effort.passes[0].depth, (area / LARGEST) ** 0.5))
    if not small.valid.any():  # what is valid is too scattered to survive that
        guide = push_pull(site.picture, site.valid)
        return Structure(guide, guide[box], np.zeros(site.hole[box].shape, np.float32))
    smooth = push_pull(small.picture, small.valid)
    homographies = np.concatenate([self_matches(small, each) for each in effort.passes])

    def enlarged(estimate: Image) -> Image:
        guide = cv2.resize(estimate, site.hole.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return cv2.copyTo(site.picture, site.valid.view(np.uint8), guide)

    if not len(homographies):
        guide = enlarged(smooth)
        return Structure(guide, guide[box], np.zeros(site.hole[box].shape, np.float32))
    warps = Warps(small, smooth, homographies)
    odds = log_odds(warps)
    blended, agreement = blend(warps, odds, effort.directions)
    near = smooth[warps.box]
    near[:] = blended[: near.shape[0], : near.shape[1]]
    guide, to_small = enlarged(smooth), scaling(site.hole.shape, small.hole.shape)
    trust = warp(agreement, shift(-warps.box[1].start, -warps.box[0].start) @ to_small, box)
    if trust[site.hole[box]].max() <= effort.trusted / 2:  # a mosaic would have no share
        return Structure(guide, guide[box], trust)
    sharp = mosaic(warps, odds, blended, agreement, guide, to_small, box)
    return Structure(guide, meet(sharp, guide[box], ~site.hole[box]), trust)
