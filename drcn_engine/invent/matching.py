"""Find homographies under which the picture repeats the ring round a hole.

Windows on the ring are searched for, and each match is refined to a homography. The best are then chained, since a
repeat of a repeat is one too, and tried on the other windows.
"""

from dataclasses import replace

import cv2
import numpy as np

from drcn_engine.invent.alignment import Template, Window
from drcn_engine.invent.effort import Pass
from drcn_engine.invent.filters import Image, Mask, distance_to, grow
from drcn_engine.invent.geometry import (
    Homographies,
    Points,
    influence,
    points_of,
    project,
    sample,
    scaling,
    squared_distances,
)
from drcn_engine.invent.search import detail, features, search
from drcn_engine.invent.sites import Site

PLAIN = 0.001  # the ring's RMS detail, below which there is no structure to find
LEAST_POINTS = 60  # on the ring
FAINT = 0.3  # of the ring's mean energy: fainter detail counts for less
WINDOWS = ((0.6, 1.2), (1.1, 1.1), (2.5, 3.0))  # deviation and spacing in depths: along the rim, and across the hole
LEAST_WINDOW = 8  # pixels that stand for a thinner hole's depth in those
CHAINED = 8  # matches that are chained with each other in a round
SHARED = 6  # matches that a window takes from the others in a round
MOST_STRETCH = 2.0
SAME = 2  # pixels; closer matches are one
USELESS = 3  # the error of a match that has no valid source


def spread_out(points: Points, spacing: float, most: int) -> Points:
    """Some of the points: the middle one, and then each as far as can be from those before it."""
    chosen = [int(squared_distances(points, points.mean(0)[None]).argmin())]
    gaps = squared_distances(points, points[chosen])[:, 0]
    while len(chosen) < most and gaps.max() > spacing**2:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared_distances(points, points[chosen[-1:]])[:, 0])
    return points[chosen]


def windows_of(site: Site, effort: Pass) -> list[Window]:
    inset, scale = distance_to(~site.hole), max(site.depth, LEAST_WINDOW)
    rim, spine = (inset > 0.15 * site.depth) & (inset <= 0.3 * site.depth + 1), inset >= 0.7 * inset.max()
    return [
        Window(centre, deviation * scale)
        for (deviation, spacing), most, places in zip(WINDOWS, effort.windows, (rim, spine, spine), strict=True)
        if most and places.any()
        for centre in spread_out(points_of(places), spacing * scale, most)
    ]


def templates_of(windows: list[Window], image: Image, ring: Mask) -> list[Template]:
    gradient = cv2.merge([cv2.Sobel(image, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)])[ring]
    points = points_of(ring)
    return [Template(window, image, points, gradient) for window in windows]


class Pool:
    """Matches, each with its expected error at points of the hole. An error of 1 is no better than a flat fill."""

    def __init__(self, site: Site, image: Image, ring: Mask) -> None:
        self.image, self.ring, self.values = image, points_of(ring, 2), image[::2, ::2][ring[::2, ::2]]
        self.inside = points_of(site.hole)[:: max(round(site.depth / 4), 2) ** 2]
        self.influence = influence(self.ring, self.inside, 0.3 * site.depth, 1.5)
        self.influence /= self.values**2 @ self.influence + 0.02
        self.homographies: Homographies = np.zeros((0, 3, 3))
        self.errors: Image = np.zeros((0, len(self.inside)), np.float32)

    def add(self, homographies: Homographies) -> None:
        if len(homographies := plausible(homographies, self.inside.mean(0))):
            miss = (sample(self.image, homographies, self.ring) - self.values) ** 2
            errors = np.where(np.isnan(miss), self.values**2, miss) @ self.influence + 0.02
            errors[np.isnan(sample(self.image, homographies, self.inside))] = USELESS
            self.homographies = np.concatenate([self.homographies, homographies])
            self.errors = np.concatenate([self.errors, errors])

    def best(self, most: int) -> Image:
        """The indices of those with the largest share of the hole, when each point is shared among its best."""
        share = self.errors**-4
        return np.argsort(-(share / share.sum(0)).sum(1), kind="stable")[:most]

    def best_for(self, window: Window) -> Homographies:
        """A few that suit a window, and each move it differently."""
        order = np.argsort(np.minimum(self.errors, 1.2) @ window.weight(self.inside), kind="stable")[: 4 * SHARED]
        corners = window.centre + np.array([[-1, -1], [1, -1], [0, 1]], np.float32) * 0.5 * window.deviation
        places = np.hstack(project(self.homographies[order], corners))
        same = np.abs(places[:, None] - places).max(2) < SAME
        return self.homographies[order[~np.tril(same, -1).any(1)][:SHARED]]

    def finalists(self, most: int) -> Homographies:
        """Of those that are all but the same at a point, only the best counts there."""
        kept = self.best(3 * most)
        self.homographies, self.errors = self.homographies[kept], self.errors[kept]
        order = np.argsort(self.errors, 0, kind="stable")[:24]
        x, y = (np.take_along_axis(axis, order, 0) for axis in project(self.homographies, self.inside))
        same = (abs(x[:, None] - x) < SAME) & (abs(y[:, None] - y) < SAME)
        rank, point = np.nonzero((same & np.tri(len(order), k=-1, dtype=bool)[..., None]).any(1))
        self.errors[order[rank, point], point] = USELESS
        return self.homographies[self.best(most)]


def plausible(homographies: Homographies, centre: Points) -> Homographies:
    """Those that do not stretch the picture far at a point, scaled to a last coordinate of 1 there."""
    scale = homographies[:, 2] @ (*centre, 1)
    homographies = homographies[abs(scale) > 1e-3] / scale[abs(scale) > 1e-3, None, None]
    moved = homographies[:, :2] @ (*centre, 1)
    stretches = np.linalg.svd(homographies[:, :2, :2] - moved[..., None] * homographies[:, 2:, :2], compute_uv=False)
    return homographies[(stretches[:, 0] < MOST_STRETCH) & (stretches[:, 1] > 1 / MOST_STRETCH)]


def matches_at_scale(site: Site, effort: Pass) -> Homographies:
    nothing, ring = np.zeros((0, 3, 3)), site.ring() & ~grow(~site.valid, 1)
    if 4 * np.count_nonzero(ring[::2, ::2]) < LEAST_POINTS:
        return nothing
    box = site.box(site.ring_width)
    if (energy := float(np.mean(detail(site.crop(box), 0.8)[ring[box]] ** 2))) < PLAIN**2:
        return nothing
    soft, sharp = (np.where(site.valid, features(site, s, FAINT * energy), np.float32(np.nan)) for s in (1.5, 0.7))
    windows, pool = windows_of(site, effort), Pool(site, sharp, ring)
    stages = list(zip(templates_of(windows, soft, ring), templates_of(windows, sharp, ring), strict=True))

    def refine(starts: list[Homographies], soft_steps: int, sharp_steps: int) -> None:
        pairs = zip(stages, starts, strict=True)
        pool.add(np.concatenate([b.align(a.align(start, soft_steps), sharp_steps) for (a, b), start in pairs]))

    refine(search(site, windows, FAINT * energy, effort.stretches, effort.found), 5, 3)
    if not len(pool.homographies):
        return nothing
    for _ in range(effort.rounds):
        best = pool.homographies[pool.best(CHAINED)]
        inverses = np.linalg.inv(best)
        pool.add(np.concatenate([inverses, *(each @ best for each in (*best, *inverses))]))
        refine([pool.best_for(window) for window in windows], 2, 4)
    return pool.finalists(effort.finalists)


def self_matches(site: Site, effort: Pass) -> Homographies:
    """The homographies that best carry valid parts of the picture onto the hole; none where its ring is plain."""
    small = replace(site.reduced(site.depth / effort.depth), ring_depths=effort.ring)
    to_small = scaling(site.hole.shape, small.hole.shape)
    return np.linalg.inv(to_small) @ matches_at_scale(small, effort) @ to_small
