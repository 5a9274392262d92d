"""Steady offsets at which a frame offers texture like that round a hole, for water, fire and leaves."""

import cv2
import numpy as np

from drcn_engine.invent.filters import Image, Mask, bounds, channel_mean, grow, masked_blur, push_pull, resize, widen
from drcn_engine.invent.sites import Site, depth_of, site_of

MOST_OFFSETS = 4
REACH = 8  # depths round the hole that are searched
DEPTH = 8  # pixels from the hole's edge to its middle, at the scale where offsets are tried
FINE = 3  # times finer than that is the scale where contrast is measured
CONTRAST = 0.15  # the weight of log contrast beside colour
FLAT = 0.003  # contrast below this is not told apart
ALIKE = 0.001  # squared distances between looks that are below this do not matter
FAR = 0.3  # what each depth of distance along a row adds to an offset's relative cost
ACROSS = 4  # how much more it counts across rows, where scale and focus change
LEAST_COVER = 0.2  # of what is still uncovered, that an offset must give valid pixels for
WHOLE = 12  # the power of its cover that divides an offset's cost: one that serves the whole hole leaves no seam
WORST = 2  # times the first offset's cost, beyond which a spare one is not offered


def looks(site: Site, size: tuple[int, ...]) -> Image:
    """(h, w, 4): local colour and log contrast, carried smoothly through what is not valid."""
    fine = site.reduced(len(site.hole) / size[0] / FINE)
    grey = channel_mean(fine.picture)
    both = cv2.merge([fine.picture, abs(grey - masked_blur(grey, fine.valid, 2))])
    both = resize(push_pull(masked_blur(both, fine.valid, DEPTH / 2 * FINE), fine.valid), size)
    both[..., 3] = CONTRAST * np.log(both[..., 3].clip(0) + FLAT)
    return both - both.mean((0, 1))


def live_offsets(picture: Image, hole: Mask, valid: Mask) -> list[tuple[int, int]]:
    """A few (dy, dx), the best and nearest first, at which `picture[y + dy, x + dx]` would suit the hole at (y, x).

    An offset may land outside the picture, or on what is not valid, for part of a wide hole: each pixel takes the first
    that does not. The list is empty if nothing valid is in reach. Arguments are as for `invent`.
    """
    if not hole.any():
        return []
    depth = max(depth_of(hole[bounds(hole)]), DEPTH)
    crop = widen(bounds(hole), round(REACH * depth), hole.shape)
    site = site_of(picture[crop], valid[crop] & ~hole[crop], hole[crop], depth)
    small = site.reduced(depth / DEPTH)
    if not small.valid.any():
        return []
    look, box, margin = looks(site, small.hole.shape), bounds(small.hole), REACH * DEPTH
    usable = ~grow(~small.valid, 1)  # a margin, for a hole that wavers
    field = np.s_[box[0].start : box[0].stop + 2 * margin, box[1].start : box[1].stop + 2 * margin]
    offered = np.pad(usable.astype(np.float32), margin)[field]
    found = np.pad(look, ((margin, margin), (margin, margin), (0, 0)))[field] * offered[..., None]

    def correlate(image: Image, template: Image) -> Image:
        """At every offset."""
        return cv2.matchTemplate(image, template.astype(np.float32), cv2.TM_CCORR)

    inside, wanted = small.hole[box], look[box] * small.hole[box][..., None]
    miss = correlate((found**2).sum(2), inside) - 2 * correlate(found, wanted) + correlate(offered, (wanted**2).sum(2))
    dy, dx = np.indices(miss.shape) - margin
    distance = np.hypot(ACROSS * dy, dx) / DEPTH
    cost = (miss.clip(0) / np.maximum(correlate(offered, inside), 1) + ALIKE) * (1 + FAR * distance)
    chosen: list[tuple[int, int]] = []
    uncovered, allowed = inside.copy(), np.ones(cost.shape, bool)
    while len(chosen) < MOST_OFFSETS:
        needed = uncovered if uncovered.any() else inside
        cover = correlate(offered, needed) / needed.sum()
        total = np.where(allowed & (cover >= LEAST_COVER), cost / np.maximum(cover, LEAST_COVER) ** WHOLE, np.inf)
        y, x = divmod(int(total.argmin()), total.shape[1])
        if np.isinf(total[y, x]) or (not uncovered.any() and total[y, x] > WORST * cost[chosen[0]]):
            break
        chosen.append((y, x))
        allowed &= np.hypot(dy - dy[y, x], dx - dx[y, x]) > 2 * DEPTH
        uncovered &= offered[y : y + inside.shape[0], x : x + inside.shape[1]] == 0
    tall, wide = (a / b for a, b in zip(site.hole.shape, small.hole.shape, strict=True))
    return [(round(dy[at] * tall), round(dx[at] * wide)) for at in chosen]
