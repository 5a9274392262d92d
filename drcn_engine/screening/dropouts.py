"""Frames where the matte drops out or slips, and the object shows.

The mattes alone say where to look: where a shape loses much more than it did on the step before. The plates then
say whether the object is still there, by matching it to the last frame that had it in the hole. That is the only
use of the hole's pixels, and it decides only which frames may be sources.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Footage, Mask
from drcn_engine.screening.sampling import Floats, Tone, hidden

Point = NDArray[Any]  # y, x in pixels
Polygon = tuple[tuple[int, int], ...]  # x, y in pixels

PROXY_SIDE = 480
PATCH_SIDE = 64  # an object is matched at about this size
LOSS = 0.04  # of a shape: the least that counts
SUDDEN = 2.5  # times what it lost on the step before
STEADY = 0.75  # of its area on the step before: a scrap that has just broken off is not followed
RIGID = 0.002  # of a shape: the most that it loses on a step
TWIN_REACH = 2
WHOLE = 0.8  # a shape that loses this much has dropped out whole
MENDED = 0.4  # the matte is back when it misses less than this share of what it last did
SEARCH = 0.25  # of the object's size, around where it is expected
SEARCH_PX = 8
ADRIFT = 0.1  # of the object's size
ALIKE = 2.5  # times how much the object changed on the step before
NOISE = 0.012  # in tone
DISTINCT = 0.6  # of the mismatch with other places, and with the colour around it
BESIDE = 3  # samples
PARTIAL_FRAMES = 24  # a matte that stays smaller for longer was drawn so
END_FRAMES = 3  # or for this long, at an end of the shot
MARGIN = 0.1  # of the object's size: limbs move


@dataclass(frozen=True)
class Suspect:
    """Where the object shows on a frame."""

    number: int
    outline: Polygon
    margin_px: int

    def draw(self, mask: NDArray[np.uint8]) -> None:
        outline = [np.array(self.outline, np.int32)]
        cv2.fillPoly(mask, outline, 1)
        cv2.polylines(mask, outline, True, 1, 2 * self.margin_px + 1)


def _window(
    image: NDArray[np.generic], corner: Point, shape: Sequence[int], step: int = 1
) -> tuple[NDArray[Any], Mask]:
    """Samples of an image from `corner` on, which may run off it, and which of them lie on it."""
    y, x = (start + step * np.arange(length) for start, length in zip(corner, shape, strict=True))
    rows, columns = y.clip(0, image.shape[0] - 1), x.clip(0, image.shape[1] - 1)
    return image[rows[:, None], columns], (rows == y)[:, None] & (columns == x)


def _widened(mask: Mask) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)


@dataclass(frozen=True)
class _Shapes:
    """The connected parts of one frame's hole, on a proxy."""

    labels: NDArray[np.int32]
    boxes: NDArray[np.int32]  # (K, 4): left, top, width, height
    areas: NDArray[np.int32]  # (K,)
    centres: NDArray[np.float64]  # (K, 2): y, x
    covered: Mask  # the hole and the holdout
    near: Mask  # and a pixel more: a tracked matte jitters by that much

    @classmethod
    def of(cls, hole: Mask, covered: Mask) -> Self:
        _, labels, stats, centres = cv2.connectedComponentsWithStats(hole.view(np.uint8))
        return cls(labels, stats[1:, :4], stats[1:, 4], centres[1:, ::-1], covered, _widened(covered))  # type: ignore[arg-type]

    def cut(self, part: int) -> tuple[NDArray[np.intp], Mask]:
        """The corner of a part's box, as y, x, and its shape in that box."""
        left, top, width, height = self.boxes[part]
        return np.array([top, left]), self.labels[top : top + height, left : left + width] == part + 1

    def has_twin(self, centre: Point, area: int) -> bool:
        """Whether a part of about this area lies within a few of its own widths."""
        near = np.hypot(*(self.centres - centre).T) < TWIN_REACH * math.sqrt(area)
        return bool((near & (self.areas > STEADY * area) & (STEADY * self.areas < area)).any())

    def missed(self, points: NDArray[np.intp], move: Point) -> float:
        """The share of the points, once moved, that are on the frame and not covered."""
        y, x = (points + move.round().astype(np.intp)).T
        inside = (y >= 0) & (y < self.covered.shape[0]) & (x >= 0) & (x < self.covered.shape[1])
        return np.count_nonzero(~self.near[y[inside], x[inside]]) / len(points)


@dataclass(frozen=True)
class _Loss:
    """A part of the hole of frame `index` that the next frame in `direction` lacks."""

    index: int
    direction: int
    corner: Point
    shape: Mask  # on the proxy
    velocity: Point
    rigid: bool  # it had the same shape on the frame before


def _losses(before: _Shapes, now: _Shapes, after: _Shapes) -> Iterator[tuple[int, Point]]:
    """The parts of `now` that `after` suddenly lacks, with their velocity."""
    if now is after or not len(before.centres):
        return
    for part, centre in enumerate(now.centres):
        moves = centre - before.centres
        nearest = np.hypot(*moves.T).argmin()
        if not STEADY < now.areas[part] / before.areas[nearest] < 1 / STEADY:
            continue
        velocity = moves[nearest]
        corner, shape = now.cut(part)
        points = np.argwhere(shape) + corner
        points = points[:: 1 + len(points) // PATCH_SIDE**2]
        lost = min(after.missed(points, velocity), after.missed(points, 0 * velocity))
        if lost > LOSS and lost > LOSS + SUDDEN * before.missed(points, -velocity):
            yield part, velocity


def _proxy_step(footage: Footage) -> int:
    return math.ceil(max(footage.size) / PROXY_SIDE)


class _Follower:
    """Follows one object from frame to frame by its look."""

    def __init__(self, footage: Footage, tone: Tone, loss: _Loss) -> None:
        self.footage, self.tone = footage, tone
        proxy_step = _proxy_step(footage)
        self.size_px = math.sqrt(np.count_nonzero(loss.shape)) * proxy_step
        self.step = max(1, round(proxy_step * math.sqrt(loss.shape.size) / PATCH_SIDE))
        self.reach = math.ceil(max(SEARCH * self.size_px + 0.5 * np.abs(loss.velocity).max(), SEARCH_PX) / self.step)
        rows, columns = (np.arange(0, length * proxy_step, self.step) // proxy_step for length in loss.shape.shape)
        hole, on_frame = _window(
            footage.masks(footage.numbers[loss.index]).hole, loss.corner, (len(rows), len(columns)), self.step
        )
        self.shape: Mask = loss.shape[rows[:, None], columns] & hole & on_frame

    def patch(self, index: int, corner: Point, reach: int = 0) -> Floats:
        shape = [length + 2 * reach for length in self.shape.shape]
        pixels, _ = _window(
            self.footage.plate(self.footage.numbers[index]), corner - reach * self.step, shape, self.step
        )
        return np.asarray(cv2.blur(np.nan_to_num(self.tone(pixels)), (3, 3)), np.float32)

    def mismatches(self, look: Floats, part: Mask, index: int, corner: Point) -> Floats:
        """The root mean square difference of a part of the look, at each place around the corner."""
        sums = cv2.matchTemplate(self.patch(index, corner, self.reach), look, cv2.TM_SQDIFF, mask=part.view(np.uint8))
        return np.asarray(np.sqrt(sums.clip(0) / (3 * np.count_nonzero(part))), np.float32)

    def find(self, look: Floats, index: int, expected: Point) -> tuple[Point, float]:
        """Where the object's corner is, and the mismatch there."""
        corner = expected.round().astype(np.intp)
        errors = self.mismatches(look, self.shape, index, corner)
        best = np.array(np.unravel_index(errors.argmin(), errors.shape))
        return corner + (best - self.reach) * self.step, float(errors.min())

    def moves_with_scenery(self, index: int, corner: Point, direction: int, earlier: Point) -> bool:
        """Whether what lies beside the shape also came from `earlier`, on the frame before."""
        now, before = self.patch(index, corner, BESIDE), self.patch(index - direction, earlier, BESIDE)
        change, shape = np.abs(now - before).mean(2), np.pad(self.shape, BESIDE)
        return bool(change[~shape].mean() < ALIKE / 2 * change[shape].mean() + NOISE / 4)

    def exposed(self, index: int, corner: Point) -> Mask:
        """The part of the shape that no matte covers, less slivers."""
        covered, on_frame = _window(
            hidden(self.footage.masks(self.footage.numbers[index])), corner, self.shape.shape, self.step
        )
        return np.asarray(self.shape & on_frame & ~_widened(covered))

    def contrast(self, part: Mask, index: int, corner: Point) -> float:
        """How far a part differs from the colour beside it, outside the shape. A matte's margin does not."""
        patch = self.patch(index, corner, BESIDE)
        shape, inside = (np.pad(mask, BESIDE) for mask in (self.shape, part))
        beside = (cv2.dilate(inside.view(np.uint8), np.ones((2 * BESIDE + 1,) * 2, np.uint8)) > 0) & ~shape
        around = np.median(patch[beside if beside.any() else ~shape], 0)
        return float(np.sqrt(np.mean((patch[inside] - around) ** 2)))

    def suspect(self, index: int, corner: Point, part: Mask) -> Suspect:
        points = (np.argwhere(part) * self.step + corner)[:, ::-1].astype(np.int32)
        outline = tuple((int(x), int(y)) for x, y in cv2.convexHull(points)[:, 0])
        return Suspect(self.footage.numbers[index], outline, round(MARGIN * self.size_px) + 2 * self.step)


def _follow(footage: Footage, tone: Tone, loss: _Loss) -> list[Suspect]:
    """Where the object shows after a loss, until the matte has it again or it is gone."""
    follower, corner, velocity = _Follower(footage, tone, loss), loss.corner, loss.velocity
    if not follower.shape.any():
        return []
    look = follower.patch(loss.index, corner)
    earlier, changed = follower.find(look, loss.index - loss.direction, corner - velocity)
    tolerance = NOISE + ALIKE * changed
    # If what is in the hole did not move with it, that is scenery, and the hole's new shape leaves nothing out.
    slack = min(ADRIFT * follower.size_px, np.abs(velocity).max() / 2)
    adrift = np.abs(corner - velocity - earlier).max() > max(follower.step, slack)
    adrift = adrift or (not loss.rigid and follower.moves_with_scenery(loss.index, corner, loss.direction, earlier))
    suspects: list[Suspect] = []
    index, missed, whole = loss.index + loss.direction, 0.0, False
    while 0 <= index < len(footage.numbers):
        found, _ = follower.find(look, index, corner + velocity)
        exposed = follower.exposed(index, found)
        share = np.count_nonzero(exposed) / np.count_nonzero(follower.shape)
        if share < max(LOSS / 2, MENDED * missed, WHOLE * (adrift and not whole)):
            return suspects
        errors = follower.mismatches(look, exposed, index, found)
        unlike = min(float(np.median(errors)), follower.contrast(exposed, index - loss.direction, corner))
        gone = errors[follower.reach, follower.reach] >= min(tolerance, DISTINCT * unlike)
        if gone or (len(suspects) == PARTIAL_FRAMES and not whole):
            return suspects if whole else []
        suspects.append(follower.suspect(index, found, exposed))
        whole, missed = whole or bool(share > WHOLE and len(suspects) == 1), share
        look, corner, velocity = follower.patch(index, found), found, found - corner
        index += loss.direction
    return suspects if (whole and loss.rigid) or len(suspects) <= END_FRAMES else []


def scan_mattes(footage: Footage, tone: Tone) -> tuple[list[int], list[Suspect]]:
    """One pass over the mattes: the frames that have a hole, and where the object shows outside it."""
    step, filled = _proxy_step(footage), []
    runs: list[tuple[int, list[Suspect]]] = []  # each with the frame that it was followed from
    recent: deque[_Shapes] = deque(maxlen=3)
    for index, number in enumerate(footage.numbers):
        masks = footage.masks(number)
        filled += [number] * bool(masks.hole.any())
        hole = np.ascontiguousarray(masks.hole[::step, ::step])
        covered = hole if masks.holdout is None else hole | masks.holdout[::step, ::step]
        same = recent and np.array_equal(covered, recent[-1].covered)
        recent.append(recent[-1] if same else _Shapes.of(hole, covered))
        for direction in (1, -1) if len(recent) == 3 else ():
            before, now, after, jolted = recent[1 - direction], recent[1], recent[1 + direction], False
            for part, velocity in _losses(before, now, after):
                moved = after.has_twin(now.centres[part], now.areas[part])
                if moved and jolted:
                    continue
                corner, shape = now.cut(part)
                rigid = before.missed(np.argwhere(shape) + corner, -velocity) < RIGID
                loss = _Loss(index - 1, direction, corner * step, shape, velocity * step, rigid)
                runs.append((footage.numbers[loss.index], _follow(footage, tone, loss)))
                # If one marker jumped with its object, the camera jolted, and the others need not be followed.
                jolted = jolted or (moved and not runs[-1][1])
    return filled, _faults(runs)


def _faults(runs: list[tuple[int, list[Suspect]]]) -> list[Suspect]:
    """Seen from a matte that slipped, the right ones have slipped. The shorter run is the fault."""
    found: list[Suspect] = []
    faulty: set[int] = set()
    for start, suspects in sorted(runs, key=lambda run: len(run[1])):
        if start not in faulty:
            found += suspects
            faulty |= {suspect.number for suspect in suspects}
    return sorted(found, key=lambda suspect: suspect.number)
