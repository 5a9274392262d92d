"""Best matches are blander than the scene at large: bring a fill's detail to the strength of that round it."""

import cv2
import numpy as np

from drcn_engine.invent.filters import (
    TINY,
    Image,
    blur,
    channel_mean,
    like,
    masked_blur,
    masked_resize,
    push_pull,
    resize,
    times,
)
from drcn_engine.invent.sites import Site

BANDS = (0.7, 1.4, 2.8)  # each blur takes one band off, in pixels
SPAN = 0.7  # depths over which strengths are compared
FAINT = 1e-3  # strengths below this are not told apart
FOREIGN = 4  # times the fill's strength, above which detail on the ring belongs to some other surface
LEAST_GAIN, MOST_GAIN = 0.9, 1.7


def restore_contrast(site: Site, picture: Image) -> Image:
    """Scale each band of the (H, W, 3) picture's hole, luma and chroma apart.

    Faint detail follows the ring's typical strength and strong detail its energy, so an edge on the ring does not make
    a plain surface beside it blotchy.
    """
    ring, result, step = site.ring(), picture.copy(), max(site.depth / 6, 2)
    if not ring.any():
        return picture
    cells = tuple(max(round(n / step), 1) for n in ring.shape)
    on, inside = resize(ring, cells), resize(site.hole, cells)
    span = SPAN * site.depth / step
    for sigma in BANDS:
        smoother = blur(picture, sigma)
        band, picture = picture - smoother, smoother
        luma = channel_mean(band)
        chroma = band - like(band, luma)
        strength = blur(cv2.merge([abs(luma), channel_mean(abs(chroma))]), 1.5 * sigma) + FAINT
        power = strength * strength
        both = cv2.merge([np.log(strength), power])  # luma and chroma of each
        own = masked_blur(masked_resize(both, site.hole, cells), inside, span)
        around = masked_resize(both, ring, cells)
        kin = 1 / (1 + (around[..., 2] / (FOREIGN**2 * own[..., 2] + FAINT**2)) ** 2)
        around = masked_blur(push_pull(around, on * kin), inside, span)
        faint, strong = around[..., :2] - own[..., :2], np.log((around[..., 2:] + TINY) / (own[..., 2:] + TINY)) / 2
        faint, strong, usual = (resize(each, ring.shape) for each in (faint, strong, own[..., 2:]))
        gain = np.exp(faint + (strong - faint) * power / (power + usual)).clip(LEAST_GAIN, MOST_GAIN)
        more_luma, more_chroma = cv2.split(times(gain - 1, site.hole))
        result += like(band, luma * more_luma) + times(chroma, more_chroma)
    return result
