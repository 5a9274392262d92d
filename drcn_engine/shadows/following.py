"""Shadows of any shape: patches of darkness that touch the object and keep up with it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Mask
from drcn_engine.screening.sampling import Floats
from drcn_engine.shadows.ground import Ground
from drcn_engine.shadows.patches import DARK, Patches
from drcn_engine.shadows.path import Path
from drcn_engine.shadows.proxies import Proxies, grown, luma

Key = tuple[int, int]  # a frame's index, and a label on it

# Lengths in the object's size.
SLACK = 0.04  # limbs swing
TOUCH = 0.03
FLANK = 0.9  # a shadow falls to one side. What reaches this far to both is a stripe that the object runs along
SKIRT = 0.15  # how far a soft shadow reaches beyond where it is plainly dark

STEADY = 0.65  # the share of the witnesses that must be dark at a spot
KEEPS_UP = 0.3  # the share of a patch that must lie on such spots
FEWEST_FRAMES = 6  # on which a trail must do so
PROVEN = 0.2  # and the share of it that must
CALM = 0.62  # of what lies around it: where all is moving, something is always dark
OWN = 0.75  # of a trail: the share that must touch the object or keep up with it, or it runs into another's shadow
SHARP = 0.7  # of a hard shadow's trail. In doubt it is divided out, which loses nothing that moves
DARKER = 1.7  # times a shadow's usual depth: a dark thing that it touches
DEEP, CORE = 0.8, 0.4  # e-folds: a soft shadow that is usually deeper than the one is replaced above the other
LATELY = (-2, -1, 0, 1, 2)  # frames over which a soft shadow's depth is steadied


def _away(mask: Mask) -> Floats:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3), np.float32)


def _thickness(mask: Mask) -> Floats:
    """How far inside the mask each pixel lies."""
    return _away(~np.pad(mask, 1))[1:-1, 1:-1]


@dataclass(frozen=True)
class _Patch:
    index: int
    bulk: float  # its pixels, each counted by its `_thickness`, since misalignment makes thin lines
    steady: float  # the share of that which keeps up with the object
    depth: float  # there, in e-folds, leaning to its darkest part
    calm: float
    flanked: bool  # on its frame
    touches: bool
    sharp: bool


@dataclass(frozen=True)
class _Trail:
    """The object's shadow, as patches that overlap from frame to frame."""

    proven: frozenset[int]  # the frames on which it keeps up
    depth: float
    sharp: bool
    alone: bool


def _trail_of(patches: list[_Patch], path: Path) -> _Trail | None:
    proven = [patch for patch in patches if patch.steady > KEEPS_UP]
    frames = sorted({patch.index for patch in proven})
    if len(frames) < FEWEST_FRAMES or not path.goes_far(frames[0], frames[-1]):
        return None
    during = [patch for patch in patches if frames[0] <= patch.index <= frames[-1]]
    weights = [patch.bulk * patch.steady for patch in proven]
    own = np.average([p.touches or p.steady > KEEPS_UP for p in during], weights=[p.bulk for p in during])
    calm, sharp, flanked = np.average([(patch.calm, patch.sharp, patch.flanked) for patch in proven], 0, weights)
    if calm < CALM or flanked > 0.5 or sum(weights) < PROVEN * sum(patch.bulk for patch in during):
        return None
    depth = float(np.quantile([patch.depth for patch in proven], 0.5, weights=weights, method="inverted_cdf"))
    return _Trail(frozenset(frames), depth, sharp > SHARP, bool(own > OWN))


class Following:
    """The patches of one take that are the object's shadow."""

    def __init__(self, proxies: Proxies, ground: Ground, filled: list[int], patches: Callable[[int], Patches]) -> None:
        self._spill, self._patches, self._size = proxies.spill, patches, proxies.grid.object_size
        self._path = Path(proxies, ground, filled)
        self._parents: dict[Key, Key] = {}
        measured: dict[Key, _Patch] = {}
        for index in filled:
            measured |= self._measure(index)
            if index - 1 in self._path:
                self._link(index)
        linked = defaultdict(list)
        for key, patch in measured.items():
            linked[self._root(key)].append(patch)
        trails = {root: _trail_of(patches, self._path) for root, patches in linked.items()}
        self._distinct = [trail for trail in trails.values() if trail]
        self._trails = {key: trail for key in measured if (trail := trails[self._root(key)])}

    def _touching(self, patches: Patches) -> Mask:
        """By label."""
        near = grown(patches.hole, 2 + TOUCH * self._size)
        touched = np.bincount(patches.labels[near], minlength=len(patches.sharp)) > 0
        touched[0] = False
        return touched

    def _testimony(self, index: int) -> NDArray[np.uint8]:
        """(h, w, 2): near any patch, and near one that touches the object."""

        def make() -> list[NDArray[np.uint8]]:
            patches = self._patches(index)
            masks = patches.labels > 0, self._touching(patches)[patches.labels]
            return [np.dstack([grown(mask, SLACK * self._size) for mask in masks]).view(np.uint8)]

        return self._spill.get(("testimony", index), make)[0]

    def _steady(self, index: int) -> Mask:
        """Where, beside the object, it is dark for as long as the object takes to leave all else behind."""
        witnesses, votes = self._path.witnesses(index), np.zeros_like(self._testimony(index))
        for other in witnesses:
            votes += self._path.carried(self._testimony(other), other, index)
        return np.asarray((votes[..., 0] > STEADY * len(witnesses)) & (2 * votes[..., 1] > len(witnesses)))

    def _measure(self, index: int) -> dict[Key, _Patch]:
        patches = self._patches(index)
        dark = patches.labels > 0
        if not dark.any():
            return {}
        steady, bulk, touching = self._steady(index)[dark], _thickness(dark)[dark], self._touching(patches)
        depth = luma(patches.depth[dark]).clip(DARK)
        whole, proven, summed, squared = (
            np.bincount(patches.labels[dark], bulk * values).tolist()
            for values in (1, steady, steady * depth, steady * depth**2)
        )
        columns = np.flatnonzero(touching[patches.labels].any(0))
        across = (columns - self._path.centres[index][0]) / self._size
        flanked = bool(
            ((across < -FLANK) | (columns == 0)).any() and ((across > FLANK) | (columns == dark.shape[1] - 1)).any()
        )
        return {
            (index, label): _Patch(
                index,
                bulk=whole[label],
                steady=proven[label] / whole[label],
                depth=squared[label] / (summed[label] or 1),
                calm=float(patches.calm[label]),
                flanked=flanked,
                touches=touching[label],
                sharp=patches.sharp[label],
            )
            for label in range(1, len(whole))
        }

    def _link(self, index: int) -> None:
        earlier, labels = (
            self._path.carried(self._patches(index - 1).labels, index - 1, index),
            self._patches(index).labels,
        )
        both = (earlier > 0) & (labels > 0)
        for before, now in np.unique([earlier[both], labels[both]], axis=1).T.tolist():
            self._parents[self._root((index, now))] = self._root((index - 1, before))

    def _root(self, key: Key) -> Key:
        while (parent := self._parents.get(key, key)) != key:
            self._parents[key] = self._parents.get(parent, parent)
            key = parent
        return key

    def _chosen(self, index: int, trail: _Trail, steady: Mask) -> Mask:
        """What is dark where the shadow usually lies, and the whole of its patches if they are the object's alone."""
        patches = self._patches(index)
        depth = luma(patches.depth)
        chosen = steady & (depth > max(DARK, trail.sharp * trail.depth / 2))
        if trail.sharp and trail.alone:
            own = np.array([self._trails.get((index, label)) is trail for label in range(len(patches.sharp))])
            chosen |= own[patches.labels] & (depth < DARKER * trail.depth)
        return chosen

    def shade(self, index: int) -> tuple[Mask, Floats]:
        """(h, w): what to replace, and (h, w, 3): the e-folds to give back."""
        patches, witnesses = self._patches(index), self._path.witnesses(index)
        hard, depth = np.zeros_like(patches.hole), np.zeros_like(patches.depth)
        trails = [trail for trail in self._distinct if not trail.proven.isdisjoint(witnesses)]
        if not trails:
            return hard, depth
        steady = grown(self._steady(index), SLACK * self._size)
        for trail in trails:
            chosen = self._chosen(index, trail, steady)
            if trail.sharp or trail.depth > DEEP:
                core = chosen if trail.sharp else chosen & (luma(patches.depth) > CORE)
                # A scrap that is left would darken the fill, so what cannot be judged goes too.
                unknown = cv2.medianBlur((~patches.known).view(np.uint8), 5) > 0
                hard |= core | steady & unknown & (_away(chosen) < SKIRT * self._size)
            if not trail.sharp:
                depth = np.maximum(depth, self._steadied(index, chosen))
        return hard, depth

    def _steadied(self, index: int, soft: Mask) -> Floats:
        """(h, w, 3): a soft shadow's depth. What moves under it is there on few of the frames."""
        away = _away(soft) / (SKIRT * self._size)
        reached, depth = away < 1, np.zeros((*soft.shape, 3), np.float32)

        def median(others: list[int]) -> Floats:
            depths = [self._path.carried(self._patches(other).depth, other, index)[reached] for other in others]
            return np.asarray(np.median(depths, 0), np.float32)

        lately = median([index + offset for offset in LATELY if index + offset in self._path])
        steadied = np.minimum(lately, DARKER * median(self._path.witnesses(index)))
        depth[reached] = steadied.clip(0, DEEP) * (2 - 2 * away[reached, None]).clip(0, 1)
        return depth
