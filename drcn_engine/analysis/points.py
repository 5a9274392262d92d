"""Cells of a run of frames as points, and moving them together through the shot."""

import dataclasses
import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.analysis.motion import SURFACE, Leg, ShotMotion
from drcn_engine.device import download, upload
from drcn_engine.fields import Fields
from drcn_engine.footage import Mask
from drcn_engine.imaging import sample
from drcn_engine.motion.plane import quadratic_terms
from drcn_engine.scene.pictures import Pictures
from drcn_engine.scene.sources import NO_SOURCE, index_of
from drcn_engine.scene.trace import Cells, Sightings

ANCHOR_DEPTHS = 1, 3  # cells inside the hole: a ring cell follows the deepest that it can
CLEAR, PARTLY = 0.9, 0.45  # of a cell is visible


def _nearest(mask: Mask) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """For each cell: how far the nearest of the mask's is, and its place in the flattened frame."""
    distance, label = cv2.distanceTransformWithLabels(
        (~mask).view(np.uint8), cv2.DIST_C, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(distance, np.float32), np.flatnonzero(mask)[
        np.asarray(label, np.intp) - 1
    ]  # labels count by rows


def cells_around(pictures: Pictures, frames: range, ring: int) -> Cells:
    """The cells of these frames' holes, and those up to `ring` away."""
    parts, count = [np.zeros((4, 0), np.int32)], 0
    for index in frames:
        hole = pictures.hole_cells(index)
        if not hole.any():
            continue
        distance, anchor = _nearest(hole)
        # The hole's rim is soon seen wherever a matte wavers, and says nothing of the sources further in.
        for depth in ANCHOR_DEPTHS:
            if (inner := cv2.erode(hole.view(np.uint8), np.ones((2 * depth + 1,) * 2, np.uint8)) > 0).any():
                further, deeper = _nearest(inner)
                anchor = np.where(~hole & (further <= distance + depth + 1), deeper, anchor)
        places = np.flatnonzero(distance <= ring)
        anchors = np.searchsorted(places, anchor.ravel()[places]) + count
        parts.append(
            np.stack([np.full_like(places, index), *np.divmod(places, hole.shape[1]), anchors]).astype(np.int32)
        )
        count += len(places)
    return Cells(*np.concatenate(parts, 1))


@dataclass(frozen=True)
class Points(Fields):
    """N points on their way, under each of H hypotheses of the motion."""

    frame: Tensor  # (1, 1, N): the index that each set out from
    start: Tensor  # (1, 2, N): x and y there, in cells
    terms: Tensor  # (1, TERMS, N): of a change of light there
    way: Tensor  # (H, 4, N): so far, with the channels of `Leg.ways`
    light: Tensor  # (1, 4, N): the log of how much brighter it has become; last, the steps of a dissolve passed

    @classmethod
    def at(cls, cells: Cells, hypotheses: int, pictures: Pictures) -> "Points":
        fields = upload(np.stack([cells.frame, cells.x, cells.y]).astype(np.float32), pictures.device)[None]
        frame, start = fields.split([1, 2], 1)
        terms = quadratic_terms(start[0, 0], start[0, 1], pictures.grid.cells)[None]
        zeros = start.new_zeros((hypotheses, 4, len(cells)))
        return cls(frame, start, terms, zeros, zeros[:1])

    @property
    def places(self) -> Tensor:
        return self.start + self.way[:, :2]

    @property
    def gains(self) -> Tensor:
        return self.light[:, :3]

    @property
    def dissolved(self) -> Tensor:
        """(1, 1, N) bool: whether the way has led into a dissolve, or through one."""
        return self.light[:, 3:].abs() > 0.5

    @property
    def rigid(self) -> Tensor:
        """(H, 1, N) bool: whether every step so far was the camera's."""
        return self.way[:, 3:] < 0.5

    def read(self, field: Tensor, *, clamp: bool = False) -> Tensor:
        """(H, C, N): what a (1 or H, C, h, w) map of the frame that they have reached has at the points."""
        maps = field.float().expand(len(self.way), -1, -1, -1)
        return sample(maps, self.places[:, :, None], clamp=clamp)[:, :, 0]

    def moved(self, leg: Leg, hypotheses: slice, moving: Tensor | None = None) -> "Points":
        """`moving` is (1, 1, N): 0 for the points whose own frame the leg has yet to reach."""
        step, light = self.read(leg.ways[hypotheses], clamp=True), leg.light @ self.terms
        if moving is not None:
            step, light = step * moving, light * moving
        return dataclasses.replace(self, way=self.way + step, light=self.light + light)


@dataclass(frozen=True)
class Found(Fields):
    """The sighting that each of N points has so far, for each of L candidates."""

    source: Tensor  # (L, 1, N)
    shown: Tensor  # (L, 1, N)
    way: Tensor  # (L, 4, N)
    light: Tensor  # (L, 3, N)

    @property
    def strain(self) -> Tensor:
        return self.way[:, 2:3]

    @classmethod
    def nothing(cls, candidates: int, points: Points) -> "Found":
        zeros = points.way.new_zeros((candidates, 4, points.way.shape[2]))
        return cls(zeros[:, :1] + NO_SOURCE, zeros[:, :1], zeros, zeros[:, :3])

    def taking(self, source: int, points: Points, shown: Tensor, where: Tensor) -> "Found":
        """With the points' present places wherever the (L, 1, N) mask is 1."""
        return Found(
            torch.addcmul(self.source, source - self.source, where),
            torch.lerp(self.shown, shown, where),
            torch.lerp(self.way, points.way, where),
            torch.lerp(self.light, points.gains, where),
        )

    def ages(self, points: Points) -> Tensor:
        """(L, 1, N) in frames; infinite where there is no source."""
        return (index_of(self.source) - points.frame).abs().masked_fill(self.source == NO_SOURCE, math.inf)

    def is_ahead(self, points: Points) -> Tensor:
        return index_of(self.source) > points.frame

    def without(self, where: Tensor) -> "Found":
        source = torch.addcmul(self.source, NO_SOURCE - self.source, where)
        return dataclasses.replace(self, source=source, shown=self.shown * (1 - where))

    def stored(self) -> Sightings:
        packed = download(torch.cat([self.source, self.shown, self.light, self.way], 1))
        source, shown, light, flow, strain, free_steps = np.split(packed, np.cumsum([1, 1, 3, 2, 1]), 1)
        return Sightings(source, shown, flow, light, strain, (free_steps < 0.5).astype(np.float32))


def travel(motion: ShotMotion, points: Points, frames: range, goal: int) -> tuple[Points, Tensor]:
    """The points of these frames in another, by the surface's motion; and (1, 1, N), 0 where a cut is in the way."""
    arrived = (points.frame == goal).float()
    for direction, index in ((1, frames[0]), (-1, frames[-1])):
        set_out = index
        while (goal - index) * direction > 0:
            within = index + direction in frames
            stride = motion.longest_stride(index, direction, 1 if within else abs(goal - index))
            if stride:
                moving = ((index - points.frame) * direction >= 0).float()
                points = points.moved(motion.leg(index, stride), slice(SURFACE, SURFACE + 1), moving)
                index += stride
            elif within:
                set_out = index = index + direction
            else:
                break
        if index == goal:
            arrived += ((points.frame - set_out) * direction >= 0) & ((goal - points.frame) * direction > 0)
    return points, arrived
