"""The camera's motion through a shot, and where the scene follows it, in cached blocks of steps.

Step `s` joins frames `s` and `s + 1`. Every stage covers a fixed, aligned block, so that an edit repeats only the
blocks near it and gives the same numbers as a cold start.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drcn_engine.device import download, upload
from drcn_engine.footage import Mask, Motion
from drcn_engine.motion.background import judge_camera, median_of
from drcn_engine.motion.camera import Matrices, camera_flows, track_camera
from drcn_engine.motion.cuts import AROUND
from drcn_engine.scene.pictures import Pictures
from drcn_engine.storage.entries import Entry

BLOCK = 8  # steps
WITNESSES = 9  # frames in a median
LEAST_SUPPORT = 0.2
WITNESS_BLOCKS = 2  # on each side of a block, from which they come


@dataclass(frozen=True)
class Moves(Entry):
    matrices: Matrices  # (T, 3, 3): each step's homography, in cells
    measured: Mask  # (T,)
    plausible: Mask  # (): whether enough of the corners near the hole follow it for a closer look


@dataclass(frozen=True)
class Rigidity(Entry):
    """A `Verdict` on a block's T + 1 frames."""

    moving: Mask
    foreign: Mask
    rigid: Mask
    undisturbed: Mask


class Camera:
    def __init__(self, pictures: Pictures, motion: Motion) -> None:
        self.pictures, self.motion, self.steps = pictures, motion, len(pictures) - 1

    def frames_of(self, block: int) -> range:
        """Both ends of each of its steps."""
        return range(block * BLOCK, min((block + 1) * BLOCK, self.steps) + 1)

    def key(self, stage: object, first_block: int, last_block: int) -> str:
        """For a stage that rests on the rigidity of these blocks."""
        witnesses = 0 if self.motion == "free" else WITNESS_BLOCKS
        first, last = max(first_block - witnesses, 0), last_block + witnesses
        start = max(first * BLOCK - AROUND, 0)
        return self.pictures.key((stage, self.motion, first_block * BLOCK - start), start, (last + 1) * BLOCK + AROUND)

    def holes_of(self, frames: range) -> Mask:
        """(T, 1, h, w)."""
        return np.stack([self.pictures.hole_cells(index) for index in frames])[:, None]

    def moves(self, block: int) -> Moves:
        frames = self.frames_of(block)
        if self.motion in ("locked", "free"):
            count = len(frames) - 1
            return Moves(np.tile(np.eye(3), (count, 1, 1)), np.full(count, self.motion == "locked"), np.array(False))

        def track() -> Moves:
            proxies = [self.pictures.proxy(index).image for index in frames]
            hole = np.asarray(self.holes_of(frames).any((0, 1)))
            matrices, measured, support = track_camera(proxies, hole)
            if not measured[0]:  # the first frame may be a flash, or black
                back, measured_back, support_back = track_camera(proxies[::-1], hole)
                if measured_back.sum() > measured.sum():
                    matrices, measured, support = (
                        np.linalg.inv(back[::-1]).astype(float),
                        measured_back[::-1].copy(),
                        support_back,
                    )
            return Moves(matrices, measured, np.array(measured.mean() >= 0.5 and support > LEAST_SUPPORT))

        return self.pictures.entries.get(self.pictures.key("camera", frames[0], frames[-1]), Moves, track)

    def flows(self, block: int) -> Tensor:
        """(2T, 2, h, w): there, and then back."""
        matrices = self.moves(block).matrices
        return self._flows(np.concatenate([matrices, np.linalg.inv(matrices)]))

    def _flows(self, matrices: NDArray[np.float64]) -> Tensor:
        return camera_flows(matrices, self.pictures.grid.cells, self.pictures.device)

    def rigidity(self, block: int) -> Rigidity:
        return self.pictures.entries.get(self.key("rigidity", block, block), Rigidity, lambda: self._test(block))

    def _poses(self, block: int) -> dict[int, NDArray[np.float64]]:
        """From the block's first frame to each of those around it that the camera was followed to."""
        first = block * BLOCK
        poses = {first: np.eye(3)}
        for step in range(first, min(first + (1 + WITNESS_BLOCKS) * BLOCK, self.steps)):
            moves = self.moves(step // BLOCK)
            if step >= first + BLOCK and not moves.measured.any():
                break
            poses[step + 1] = moves.matrices[step % BLOCK] @ poses[step]
        for step in range(first - 1, max(first - WITNESS_BLOCKS * BLOCK, 0) - 1, -1):
            moves = self.moves(step // BLOCK)
            if not moves.measured.any():
                break
            poses[step] = np.linalg.inv(moves.matrices[step % BLOCK]) @ poses[step + 1]
        return poses

    def _test(self, block: int) -> Rigidity:
        frames, pictures = self.frames_of(block), self.pictures
        forced = self.motion in ("locked", "planar")
        everywhere = np.full((1, 1, *pictures.grid.cells), forced)
        nowhere = np.zeros((len(frames), 1, *pictures.grid.cells), bool)
        if not forced and not self.moves(block).plausible:
            return Rigidity(nowhere, nowhere, everywhere, np.array(False))
        poses, middle = self._poses(block), len(frames) // 2
        to_first = np.linalg.inv(poses[frames[middle]])
        witnesses = np.unique(np.linspace(min(poses), max(poses), WITNESSES).round().astype(int)).tolist()
        own = pictures.on_cells(frames)[0]
        outwards = self._flows(np.stack([poses[index] @ to_first for index in witnesses]))
        median = median_of(pictures.on_cells(witnesses)[0], outwards, pictures.space)
        inwards = self._flows(np.linalg.inv(np.stack([poses[index] @ to_first for index in frames])))
        holes = upload(self.holes_of(frames), pictures.device).float()
        verdict = judge_camera(median, own, inwards, holes, pictures.space)
        moving, foreign = download(torch.stack([verdict.moving, verdict.foreign]) > 0.3)
        if forced:
            return Rigidity(nowhere, foreign, everywhere, np.array(True))
        return Rigidity(moving, foreign, download(verdict.rigid > 0), download(verdict.undisturbed))
