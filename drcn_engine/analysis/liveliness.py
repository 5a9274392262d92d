"""Where a shot shows water, fire or leaves in wind: detail that no motion carries from frame to frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.filters import TINY, Image, Mask, blur, grow, masked_blur, push_pull
from drcn_engine.scene.pictures import Proxy

# Lengths are in cells.
GRAIN, SHADING = 0.7, 3.0  # the blurs between which detail lies
WINDOW = 2.0  # over which two frames are compared
LASTING = 0.5  # the correlation with the next frame, below which detail is noise or the flow has failed
LOST = 0.06  # and how much of it lively detail loses over a few more frames
FAINT = 0.002  # working values: a change that compression could have made
FASTEST = 3.0  # in a frame. Solid things that rush past lose their detail too, to blur and to a change of scale
DISTRICT = 5.0  # over which cells vote
LEAST_TURNOUT = 0.1
SURE, LIKELY = 0.6, 0.35  # shares of the vote: a lively region starts from the first and spreads over the second
RING = 16
LEAST_RING = 0.25  # of a hole's ring, and
LEAST_AREA = 0.05  # of the frame, must surely be lively. Less is a subject that moves there


@dataclass(frozen=True)
class Votes:
    """(h, w) each, 0 or 1."""

    lively: Image
    cast: Image


def _seen(proxy: Proxy) -> Image:
    return (proxy.cells[-1] == 1).astype(np.float32)


def _detail(proxy: Proxy) -> Image:
    grey, seen = proxy.cells[:3].astype(np.float32).mean(0), _seen(proxy)
    return masked_blur(grey, seen, GRAIN) - masked_blur(grey, seen, SHADING)


def votes_of(proxies: Sequence[Proxy], flows: Sequence[Image]) -> Votes:
    """From T + 1 consecutive frames and the T flows between them, each (2, h, w).

    Grain costs a frame as much of its likeness to the next as to the last, so only what is lost between those counts.
    """
    first, seen = _detail(proxies[0]), _seen(proxies[0])
    start = cv2.merge(list(np.indices(seen.shape, np.float32)[::-1]))
    places, later = start, []
    for step, flow in enumerate(flows, 1):
        places = places + cv2.remap(cv2.merge(list(flow.astype(np.float32))), places, None, cv2.INTER_LINEAR)
        seen = seen * (cv2.remap(_seen(proxies[step]), places, None, cv2.INTER_LINEAR) > 0.999)
        if step in (1, len(flows)):
            later.append(cv2.remap(_detail(proxies[step]), places, None, cv2.INTER_LINEAR))
    power = masked_blur(first**2, seen, WINDOW)
    # Correlations, so that a change of light or of focus counts for little.
    near, far = (
        masked_blur(first * x, seen, WINDOW) / np.sqrt(power * masked_blur(x**2, seen, WINDOW) + TINY**2) for x in later
    )
    slow = cv2.magnitude(*cv2.split(places - start)) < FASTEST * len(flows)
    return Votes(seen * (slow & (near > LASTING) & (near - far > LOST) & (power * (near - far) > FAINT**2)), seen)


def lively_region(votes: Sequence[Votes], holes: Mask) -> Mask:
    """The cells, under the holes and far around, of lively regions that a hole lies in. Often there are none."""
    lively, cast = (blur(np.mean(x, 0), DISTRICT) for x in ([v.lively for v in votes], [v.cast for v in votes]))
    share, counted = lively / (cast + TINY), (cast > LEAST_TURNOUT) & ~holes
    sure = counted & (share > SURE)
    if sure.mean() < LEAST_AREA:
        return np.zeros_like(holes)
    distance, nearest = cv2.distanceTransformWithLabels((~grow(holes, 1)).view(np.uint8), cv2.DIST_L2, 3)
    ring = counted & (distance <= RING)
    margins = np.bincount(nearest.ravel(), (ring * (sure - LEAST_RING)).ravel())  # hole by hole
    chosen = margins[nearest.astype(int)] > 0
    likely = (push_pull(share, counted, relax=4) > LIKELY) & (chosen | ~holes)
    regions = cv2.connectedComponents(likely.view(np.uint8))[1]
    return np.isin(regions, regions[ring & sure & chosen])
