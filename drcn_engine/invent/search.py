"""Search a picture for windows of a hole's ring, by correlation under a few stretches."""

import cv2
import numpy as np

from drcn_engine.invent.alignment import Window
from drcn_engine.invent.filters import Image, blur, channel_mean, masked_blur
from drcn_engine.invent.geometry import Homographies, points_of, scaling, shift, warp
from drcn_engine.invent.sites import Site

REDUCTION = 1.5  # of the picture that is searched
COARSEST = 3.0  # pixels; anything smoother is light, not structure
PEAKS = 3  # for each window and stretch, and twice as many for a plain shift
STRETCHES = [  # the likeliest first
    [[1, 0], [0, 1]],
    [[-1, 0], [0, 1]],
    [[1, 0], [0, -1]],
    *([[s, 0], [0, s]] for s in (0.87, 1.15, 0.75, 1.33, 0.6, 1.6, -1)),
    *([[s, 0], [0, 1]] for s in (0.8, 1.25)),
    *([[1, 0], [0, s]] for s in (0.8, 1.25)),
    *([[1, 0], [s, 1]] for s in (-0.15, 0.15)),
    *([[1, s], [0, 1]] for s in (-0.15, 0.15)),
    *([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in (-0.4, -0.2, 0.2, 0.4)),
]


def detail(site: Site, sigma: float) -> Image:
    """(H, W): the band of the grey picture between `sigma` and COARSEST, 0 where not valid."""
    grey = channel_mean(site.picture)
    return (masked_blur(grey, site.valid, sigma) - masked_blur(grey, site.valid, COARSEST)) * site.valid


def features(site: Site, sigma: float, floor: float) -> Image:
    """Detail of about even contrast above the energy `floor`, so that no one strong edge decides a match."""
    band = detail(site, sigma)
    return band / np.sqrt(masked_blur(band * band, site.valid, 4) + floor)


def search(site: Site, windows: list[Window], floor: float, stretches: int, most: int) -> list[Homographies]:
    """For each window, the affine maps under which it correlates best with the picture."""
    small = site.reduced(REDUCTION)
    to_small = scaling(site.hole.shape, small.hole.shape)
    image, ring, middle = features(small, 0.5, floor), points_of(small.ring()), points_of(small.hole).mean(0)
    height, width = (cv2.getOptimalDFTSize(n) for n in image.shape)
    both = cv2.merge([image, small.valid.astype(np.float32)])
    both[[0, -1]] = both[:, [0, -1]] = 0
    views = []
    for stretch in STRETCHES[:stretches]:
        view = shift(*middle) @ np.block([[np.array(stretch), np.zeros((2, 1))], [0, 0, 1]]) @ shift(*-middle)
        seen, valid = cv2.split(warp(both, view, np.s_[0:height, 0:width]))
        # A window's centre must land well clear of the hole, or the picture would match itself.
        views.append((view, cv2.dft(seen), np.sqrt(np.clip(2 * blur(valid, 0.2 * small.depth + 0.5) - 1, 0, 1))))
    x, y = ring.T.astype(int)
    found = []
    for window in windows:
        centre = np.rint(to_small @ (*window.centre, 1))[:2].astype(np.float32)
        weight = Window(centre, window.deviation / REDUCTION).weight(ring)
        template = np.zeros((height, width), np.float32)
        template[y - int(centre[1]), x - int(centre[0])] = image[y, x] * weight
        spectrum, peaks = cv2.dft(template), []
        for index, (_, seen, clear) in enumerate(views):
            score = cv2.idft(cv2.mulSpectrums(seen, spectrum, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT) * clear
            for _ in range(PEAKS if index else 2 * PEAKS):
                _, best, _, place = cv2.minMaxLoc(score)
                cv2.circle(score, place, round(0.3 * small.depth) + 1, (0,), -1)
                peaks.append((-best, index, place[0] - centre[0], place[1] - centre[1]))
        maps = [views[index][0] @ shift(dx, dy) for _, index, dx, dy in sorted(peaks)[:most]]
        found.append(np.linalg.inv(to_small) @ np.array(maps) @ to_small)
    return found
