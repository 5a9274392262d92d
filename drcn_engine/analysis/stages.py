"""The stages that rest on the whole shot, each made once and then read from the store."""

import dataclasses
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from drcn_engine.analysis.camera import BLOCK, Camera
from drcn_engine.analysis.grain import measure_grain
from drcn_engine.analysis.inventing import fill_keyframe
from drcn_engine.analysis.keyframes import Claim, Gap, claim_of, never_seen, pull_from_keyframes
from drcn_engine.analysis.live import LiveFills
from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.analysis.points import cells_around
from drcn_engine.analysis.tracing import trace
from drcn_engine.fill.path import Filler
from drcn_engine.footage import Settings
from drcn_engine.network.store import Networks, digest_of
from drcn_engine.scene.effort import EFFORTS
from drcn_engine.scene.pictures import Pictures
from drcn_engine.scene.result import Grain
from drcn_engine.scene.sources import KeyFill, Keyframe, Sources
from drcn_engine.scene.trace import Cells, Sightings, Trace
from drcn_engine.screening.sampling import evenly
from drcn_engine.storage.store import key_of

GRAIN_STEPS = 5


class Stages:
    def __init__(self, pictures: Pictures, networks: Networks, settings: Settings, reach: float = math.inf) -> None:
        """`reach` limits how many frames away the plate is searched."""
        self.pictures, self.entries, self.network, self.settings = pictures, pictures.entries, networks.drcn, settings
        self.reach, self.effort = 0 if settings.source == "spatial" else reach, EFFORTS[settings.quality]
        self.camera = Camera(pictures, settings.motion)
        self.motion = ShotMotion(self.camera, networks.judge)
        recipe = dataclasses.replace(settings, device="", weights=None, grain=True), digest_of(networks), self.reach
        self.shot_key = pictures.key(recipe, 0, len(pictures) - 1)
        self.live = LiveFills(self.motion, settings, self.shot_key)

    def key(self, *stage: object) -> str:
        return key_of(self.shot_key, stage)

    def blocks_of(self, indices: Sequence[int]) -> list[int]:
        """Those with a step to or from one of these frames."""
        steps = {step for index in indices for step in (index - 1, index) if 0 <= step < self.motion.steps}
        return sorted({step // BLOCK for step in steps})

    def cells(self, frames: range) -> Cells:
        make = partial(cells_around, self.pictures, frames, self.effort.ring)
        return self.entries.get(self.key("cells", frames), Cells, make)

    def sightings(self, frames: range) -> Sightings:
        def make() -> Sightings:
            # Where the camera's motion is all there is, the hypotheses agree.
            rigid = all(self.camera.rigidity(block).undisturbed for block in self.blocks_of(frames))
            hypotheses = 1 if rigid else self.effort.hypotheses
            return trace(self.motion, self.cells(frames), frames, hypotheses, self.reach).stored()

        return self.entries.get(self.key("sightings", frames), Sightings, make)

    def gap(self, frames: range) -> Gap:
        cells = self.cells(frames)
        return Gap(frames, cells, never_seen(cells, self.sightings(frames)))

    def claim(self, frames: range) -> Claim | None:
        return claim_of(self.gap(frames), len(self.pictures), self.pictures.grid.cells)

    def trace(self, keys: Sequence[int], frames: range) -> Trace:
        def from_keys() -> Sightings:
            return pull_from_keyframes(self.motion, self.gap(frames), keys, self.effort.ring, self.reach).stored()

        parts = self.sightings(frames), self.entries.get(self.key("invented", frames, keys), Sightings, from_keys)
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Trace(self.cells(frames), Sightings(*map(np.concatenate, fields)))

    def sources(self, keys: Sequence[int]) -> Sources:
        """Each keyframe inherits those before it."""
        sources = Sources(self.pictures)
        for count, index in enumerate(keys):
            key = self.key("keyframe", keys[: count + 1])
            fill = partial(self.entries.get, key, KeyFill, partial(self._fill_keyframe, sources, index))
            sources = dataclasses.replace(sources, keyframes={**sources.keyframes, index: Keyframe(key, fill)})
        return sources

    def _fill_keyframe(self, earlier: Sources, index: int) -> KeyFill:
        known = self.trace(list(earlier.keyframes), self.pictures.run_of(index))
        (values,) = Filler(earlier, self.network, self.settings, None).fill(known, [index], [index])
        return fill_keyframe(self.pictures, index, values, quick=self.effort.quick_invention)

    def grain(self, filled: Sequence[int]) -> Grain:
        def make() -> Grain:
            steps = [step for block in self.blocks_of(filled) for step in self.camera.frames_of(block)[:-1]]
            return measure_grain(self.motion, evenly([s for s in steps if self.motion.joined(s, s + 1)], GRAIN_STEPS))

        return self.entries.get(self.key("grain"), Grain, make)
