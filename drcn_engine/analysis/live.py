"""Live fills: water, fire and leaves in wind are cloned from the frame itself, so that they keep moving.

What is cloned, and from where, is settled for a stretch of frames at a time. Each stretch dissolves into the next.
"""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.analysis.camera import BLOCK
from drcn_engine.analysis.liveliness import Votes, lively_region, votes_of
from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.analysis.points import PARTLY
from drcn_engine.footage import Settings
from drcn_engine.invent import live_offsets
from drcn_engine.invent.filters import Image, Mask, blur, distance_to, grow, masked_blur
from drcn_engine.scene.clones import Clone, Offset
from drcn_engine.scene.sources import Kind
from drcn_engine.scene.trace import Trace
from drcn_engine.screening.sampling import evenly
from drcn_engine.storage.entries import Entry
from drcn_engine.storage.store import key_of

STRETCH, DISSOLVE = 40, 12  # frames, the first roughly
GAP = 4  # frames over which detail is followed
SAMPLES = 4  # times in a stretch
YOUNG, OLD = 2, 5  # frames: a sighting still moves as it should up to the first, and is not used from the second
# In cells.
CLEARANCE = 2  # round the holes, from which nothing is cloned
EDGE = 4  # inside the hole, over which the ordinary fill leads from the frame into the clones
JOIN = 6  # over which one clone gives way to the next
SOFTNESS = 2.0  # of the other borders of what is cloned
SAME = 3  # an offset this near to one of the stretch before would dissolve into a double image


@dataclass(frozen=True)
class Stretch:
    first: int
    last: int
    fades_in: bool  # False at the start of a take
    fades_out: bool

    def weight(self, index: int) -> float:
        """In a frame of its take."""
        sides = (index - self.first + 0.5, self.fades_in), (self.last - index + 0.5, self.fades_out)
        return min(min(max(0.5 + inside / DISSOLVE, 0), 1) if fades else float(inside > 0) for inside, fades in sides)


@dataclass(frozen=True)
class Plan(Entry):
    offsets: NDArray[np.int32]  # (K, 2), the best first; none if nothing is cloned
    lively: Mask  # (h, w): the cells that are cloned to,
    usable: Mask  # and from


NO_PLAN = Plan(np.zeros((0, 2), np.int32), np.zeros((0, 0), bool), np.zeros((0, 0), bool))
Planned = tuple[Stretch, list[Offset]]


def stretches_of(filled: Sequence[int], cuts: Sequence[int]) -> list[Stretch]:
    """They cover each take from its first frame with a hole to its last."""
    stretches = []
    for _, group in itertools.groupby(filled, partial(bisect.bisect_right, cuts)):
        take = list(group)
        frames = np.arange(take[0], take[-1] + 1)
        for first, last in (
            part[[0, -1]].tolist() for part in np.array_split(frames, round(len(frames) / STRETCH) or 1)
        ):
            stretches.append(Stretch(first, last, first > take[0], last < take[-1]))
    return stretches


class LiveFills:
    def __init__(self, motion: ShotMotion, settings: Settings, shot_key: str) -> None:
        self.motion, self.pictures, self.shot_key = motion, motion.pictures, shot_key
        self.forced = settings.source == "live"
        # An artist who has painted the background, or has said how it moves, has the last word.
        free = settings.source == "auto" and settings.motion in ("auto", "free") and not self.pictures.painted
        self.enabled = self.forced or free

    def plan(self, stretch: Stretch) -> Plan:
        return self.pictures.entries.get(key_of(self.shot_key, "live", stretch), Plan, partial(self._plan, stretch))

    def is_cloned(self, stretch: Stretch) -> bool:
        return bool(len(self.plan(stretch).offsets))

    def _plan(self, stretch: Stretch) -> Plan:
        pictures = self.pictures
        frames = [index for index in range(stretch.first, stretch.last + 1) if pictures.hole_cells(index).any()]
        if not frames:
            return NO_PLAN
        holes = reduce(np.logical_or, (pictures.hole_cells(index) for index in frames))
        lively = np.ones_like(holes) if self.forced else self._lively(frames, holes)
        if not (lively & holes).any():
            return NO_PLAN
        seen = np.stack([pictures.proxy(index).cells[-1] for index in evenly(frames)]).min(0)
        usable = lively & ~grow(holes, CLEARANCE) & (seen == 1)
        picture = cv2.merge(list(pictures.proxy(frames[len(frames) // 2]).cells[:3].astype(np.float32)))
        offsets = live_offsets(picture, holes & lively, usable)
        return Plan(np.array(offsets, np.int32).reshape(-1, 2), lively, usable)

    def _lively(self, frames: Sequence[int], holes: Mask) -> Mask:
        starts = [index for index in frames if index + GAP <= frames[-1] and self.motion.joined(index, index + GAP)]
        starts = evenly(starts, SAMPLES) if starts else []
        if all(self.motion.camera.rigidity(index // BLOCK).undisturbed for index in starts):
            return np.zeros_like(holes)
        return lively_region([self._votes(index) for index in starts], holes)

    def _votes(self, first: int) -> Votes:
        flows = [self.motion.measured(step // BLOCK).flows[0, step % BLOCK] for step in range(first, first + GAP)]
        return votes_of([self.pictures.proxy(index) for index in range(first, first + GAP + 1)], flows)

    def settle(self, stretches: Sequence[Stretch]) -> list[Planned]:
        """Each stretch with its offsets: those of the one before, where they are much the same."""
        planned: list[Planned] = []
        for stretch in stretches:
            before = planned[-1][1] if planned else []
            offsets = [
                next((old for old in before if math.dist(old, (y, x)) <= SAME), (y, x))
                for y, x in self.plan(stretch).offsets.tolist()
            ]
            planned.append((stretch, offsets))
        return planned

    def clones(self, planned: Sequence[Planned], trace: Callable[[range], Trace], index: int) -> list[Clone]:
        present = [(stretch, offsets) for stretch, offsets in planned if stretch.weight(index)]
        if not present:
            return []
        proxy = self.pictures.proxy(index)
        wanted = _inside(proxy.hole)
        if not self.forced:
            wanted *= _stale(trace(self.pictures.run_of(index)), index, proxy.hole)
        shares: dict[Offset, Image] = defaultdict(float)
        for stretch, offsets in present:
            plan = self.plan(stretch)
            left = wanted * blur(plan.lively.astype(np.float32), SOFTNESS) * stretch.weight(index)
            usable = plan.usable & (proxy.cells[-1] == 1)
            for offset in offsets:
                share = left * ((distance_to(~_shifted(usable, offset)) - 1) / JOIN).clip(0, 1)
                shares[offset], left = shares[offset] + share, left - share
        return [Clone(offset, share) for offset, share in shares.items() if share.any()]


def _shifted(mask: Mask, offset: Offset) -> Mask:
    """What each cell finds at the offset: False beyond the frame."""
    moved = np.array([[1, 0, -offset[1]], [0, 1, -offset[0]]], np.float32)
    return cv2.warpAffine(mask.view(np.uint8), moved, mask.shape[::-1], flags=cv2.INTER_NEAREST).view(np.bool_)


def _inside(hole: Mask) -> Image:
    """Rises from almost 0 at the hole's edge to 1, which it reaches in a thin hole too."""
    depth = distance_to(~hole).clip(1, EDGE) - 0.9
    return depth / cv2.dilate(depth, np.ones((2 * EDGE + 1,) * 2, np.uint8)) * grow(hole, 1)


def _stale(trace: Trace, index: int, hole: Mask) -> Image:
    """(h, w): 0 where a frame close by shows the hole's own pixels, and 1 where none does."""
    own = trace.cells.of_frame(index)
    source, shown = (field[:-1, 0, own] for field in (trace.sightings.source, trace.sightings.shown))
    ages = np.full(hole.shape, OLD, np.float32)
    ages[trace.cells.y[own], trace.cells.x[own]] = np.min(
        abs(source // len(Kind) - index), 0, initial=OLD, where=shown > PARTLY
    )
    return masked_blur(((ages - YOUNG) / (OLD - YOUNG)).clip(0, 1), hole, SOFTNESS).clip(0, 1)
