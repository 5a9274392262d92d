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
from drcn_engine.shadows.patches import Patches
from drcn_engine.shadows.path import Path
from drcn_engine.shadows.proxies import Proxies, grown, luma

Key = tuple[int, int]  # a frame's index, and a label on it

# Lengths in the object's size.
SLACK = 0.04  # limbs swing
TOUCH = 0.03
LIMB = 0.3  # how far a thin part may reach from a shadow's body
SKIRT = 0.15  # how far a soft shadow reaches beyond where it is plainly dark

STEADY = 0.65  # the share of the witnesses that must be dark at a spot
KEEPS_UP = 0.3  # the share of a patch that must lie on such spots
FEWEST_FRAMES = 6  # on which a trail must do so
PROVEN = 0.2  # and the share of it that must
CALM = 0.62  # of what lies around it: where all is moving, something is always dark
OWN = 0.75  # of a trail: the share that must touch the object or keep up with it, or it runs into another's shadow
DARKER = 1.7  # times a shadow's usual depth: a dark thing that it touches
DEEP = 0.8  # e-folds: the core of a soft shadow is replaced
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
    depth: float  # there, in e-folds
    calm: float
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
    depth, calm, sharp = np.average([(patch.depth, patch.calm, patch.sharp) for patch in proven], 0, weights)
    if calm < CALM or sum(weights) < PROVEN * sum(patch.bulk for patch in during):
        return None
    return _Trail(frozenset(frames), depth, sharp > 0.5, bool(own > OWN))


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
        self._trails = {key: trail for key in measured if (trail := trails[self._root(key)])}

    def _touching(self, patches: Patches) -> Mask:
        """By label."""
        near = grown(patches.caster, 2 + TOUCH * self._size)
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
        whole, proven, depth = (
            np.bincount(patches.labels[dark], bulk * values).tolist()
            for values in (1, steady, steady * luma(patches.depth[dark]))
        )
        return {
            (index, label): _Patch(
                index,
                bulk=whole[label],
                steady=proven[label] / whole[label],
                depth=depth[label] / (proven[label] or 1),
                calm=float(patches.calm[label]),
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

    def _chosen(self, index: int) -> tuple[Mask, Mask]:
        """The frame's hard and soft patches."""
        patches, witnesses = self._patches(index), self._path.witnesses(index)
        hard, soft = np.zeros((2, *patches.labels.shape), bool)
        trails = {label: trail for label in range(len(patches.sharp)) if (trail := self._trails.get((index, label)))}
        steady = grown(self._steady(index), SLACK * self._size) if trails else hard
        for label, trail in trails.items():
            patch, sure = patches.labels == label, steady
            if trail.sharp and trail.alone and not trail.proven.isdisjoint(witnesses):
                thickness = _thickness(patch)
                near = _away(thickness > thickness.max() / 2) < LIMB * self._size
                sure = sure | near & (luma(patches.depth) < DARKER * trail.depth)
            (hard if trail.sharp else soft)[patch & sure] = True
        return hard, soft

    def shade(self, index: int) -> tuple[Mask, Floats]:
        """(h, w): what to replace, and (h, w, 3): the e-folds to give back."""
        (hard, soft), found = self._chosen(index), self._patches(index).depth
        depth = np.zeros_like(found)
        if not soft.any():
            return hard, depth
        away = _away(soft) / (SKIRT * self._size)
        reached = away < 1

        def median(others: list[int]) -> Floats:
            depths = [self._path.carried(self._patches(other).depth, other, index)[reached] for other in others]
            return np.asarray(np.median(depths, 0), np.float32)

        # What moves under the shadow is there on few of the frames.
        lately = median([index + offset for offset in LATELY if index + offset in self._path])
        usual = median(self._path.witnesses(index))
        lately = np.minimum(lately, DARKER * usual)
        depth[reached] = lately.clip(0, DEEP) * (2 - 2 * away[reached, None]).clip(0, 1)
        hard[reached] |= soft[reached] & (np.minimum(luma(usual), luma(found[reached])) > DEEP)
        return hard, depth
