"""From a track to a matte for removal: what it misses stays in the picture, so doubt goes to the object."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.header import Window
from drcn_engine.footage import Mask
from drcn_engine.matte.flow import Flow
from drcn_engine.matte.shapes import Shape, centre_of, regridded, window_at
from drcn_engine.matte.tracks import Outline, Track

DOUBT = -2.0  # the logit down to which hair and soft edges count
DOUBT_CELLS = 3  # and how far from the shape
MARGIN_CELLS, MARGIN_PIXELS = 0.75, 1.5  # for the model's error, and for the lens's softness
SHUTTER = 0.5  # of a frame's time: 180 degrees. An outline lies at the middle of its blur
LONGEST_DROPOUT = 2  # frames. A longer gap is an occlusion
WORK_SIZE = 768  # the long side of the grid on which the edge is worked out


def matte_of(tracks: Iterable[Track], index: int, frame: Window) -> Mask:
    """(H, W) over the whole frame."""
    matte = np.zeros(frame.shape, bool)
    for track in tracks:
        if outline := track.get(index):
            shape, velocity = _steadied(outline, track.get(index - 1), track.get(index + 1), index in track.settled)
        elif bridged := _bridged(track, index):
            shape, velocity = bridged, np.zeros((*bridged.logits.shape, 2), np.float32)
        else:
            continue
        window, cover = _cover(shape, velocity, frame)
        matte[frame.overlap(window)] |= cover
    return matte


def _steadied(outline: Outline, before: Outline | None, after: Outline | None, settled: bool) -> tuple[Shape, Flow]:
    """The shape with any part that both neighbours have, and each cell's speed in pixels a frame."""
    carried, velocities = [], []
    for other, sign in ((before, -1), (after, 1)):
        if other:
            flow = outline.flow_to(other)
            carried.append(outline.carried_from(other, flow).logits)
            velocities.append(sign * (_places(other.shape, flow) - _places(outline.shape, 0 * flow)))
    shape = outline.shape
    if len(carried) == 2 and not settled:
        shape = Shape(shape.window, np.maximum(shape.logits, np.minimum(*carried)))
    velocity = np.mean(velocities, axis=0) if velocities else np.zeros((*shape.logits.shape, 2))
    return shape, velocity.astype(np.float32)


def _places(shape: Shape, flow: Flow) -> NDArray[np.float64]:
    """(h, w, 2): the frame's (x, y) of the cells that the flow leads to."""
    rows, columns = np.indices(flow.shape[:2])
    return np.asarray((np.dstack([columns, rows]) + flow + 0.5) * shape.pitch + shape.window[:2])


def _bridged(track: Track, index: int) -> Shape | None:
    """Across a dropout, the shapes from both sides, slid to where the object should be."""
    reach = range(1, LONGEST_DROPOUT + 1)
    sides = [next(((n, o.shape) for n in reach if (o := track.get(index + sign * n))), None) for sign in (-1, 1)]
    if not sides[0] or not sides[1] or sides[0][0] + sides[1][0] > LONGEST_DROPOUT + 1 or index in track.settled:
        return None
    (since, before), (until, after) = sides[0], sides[1]
    step = (centre_of(after.bounds) - centre_of(before.bounds)) / (since + until)
    return _slid(before, step * since).plus(_slid(after, -step * until))


def _slid(shape: Shape, by: NDArray[np.float64]) -> Shape:
    window = shape.window
    return Shape(window._replace(x=round(window.x + by[0]), y=round(window.y + by[1])), shape.logits)


def _cover(shape: Shape, velocity: Flow, frame: Window) -> tuple[Window, Mask]:
    """The matte in a window of the frame: the shape, its doubtful rim, its motion blur, and a margin."""
    near = cv2.dilate(
        shape.mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * DOUBT_CELLS + 1,) * 2)
    )
    rimmed = Shape(shape.window, np.where(near, shape.logits - DOUBT, shape.logits).astype(np.float32))
    margin = MARGIN_CELLS * float(np.sqrt(shape.pitch.prod())) + MARGIN_PIXELS
    smear = velocity * np.float32(SHUTTER / 2)
    reach = margin + np.abs(smear[rimmed.mask]).max(axis=0) + 1
    window = window_at(centre_of(shape.window), shape.window[2:] + 2 * reach, frame)
    scale = min(1, WORK_SIZE / max(window.shape))
    size = max(round(window.height * scale), 1), max(round(window.width * scale), 1)
    swept = _swept(rimmed.over(window, size).mask, regridded(smear, shape.window, window, size, 0) * scale)
    distances = cv2.distanceTransform((~swept).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return window, cv2.resize(distances, window[2:]) <= margin * scale


def _swept(mask: Mask, smear: Flow) -> Mask:
    """The mask with each pixel of its rim drawn out both ways by its smear."""
    rim = mask & ~cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    places, smears = np.argwhere(rim), smear[rim][:, ::-1]
    swept = mask.copy()
    for share in np.linspace(-1, 1, 2 * round(np.abs(smears).max(initial=0) / 2) + 3):
        rows, columns = np.clip(np.round(places + share * smears).astype(int), 0, np.subtract(mask.shape, 1)).T
        swept[rows, columns] = True
    return swept
