"""One shot's engine: analyse once, then render any frame in any order."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from drcn_engine.device import pick_device
from drcn_engine.footage import Fill, Footage, Settings
from drcn_engine.network.store import Networks, digest_of, load_weights
from drcn_engine.pipeline.effort import EFFORTS
from drcn_engine.pipeline.frames import Frames, evenly
from drcn_engine.pipeline.fringe import Widened, measure_fringe
from drcn_engine.pipeline.grain import Grain, measure_grain
from drcn_engine.pipeline.key_fill import KeyFill
from drcn_engine.pipeline.keys import Bits, choose_keys, key_fills, never_seen
from drcn_engine.pipeline.memo import Entry, numbers_entry, remembered
from drcn_engine.pipeline.render import Renderer
from drcn_engine.pipeline.shot_motion import BLOCK, GROUP, LEAD, ShotMotion
from drcn_engine.pipeline.workers import Workers
from drcn_engine.storage.store import Store
from drcn_engine.weights import SHIPPED_WEIGHTS

Progress = Callable[[str, int, int], None]  # stage, done, total
GRAIN_STEPS = 5


class Engine:
    def __init__(
        self,
        footage: Footage,
        settings: Settings,
        cache: Store,
        *,
        networks: Networks | None = None,
        thumb_side: int | None = None,
        reach: float = math.inf,
    ) -> None:
        """The keywords are for training and ablations; `reach` limits how many frames away the plate is searched."""
        self.footage, self.settings, self.reach, self.device = footage, settings, reach, pick_device(settings.device)
        self.networks = (networks or load_weights(settings.weights or SHIPPED_WEIGHTS)).to(self.device)
        self.cache = cache
        self.thumb_side = thumb_side or EFFORTS[settings.quality].thumb_side
        self.cuts: list[int] = []  # after analyse: the frame numbers that start a new take
        self.fringe = 0  # after analyse: how many pixels the object shows outside its matte
        self.keys: dict[int, KeyFill] = {}
        self.grain: Grain | None = None
        self._look_at(footage)
        self.pool = Workers(self.device, remembered(self._free_memory, 0))
        self.workers = self.pool.count  # how many frames to render at once

    def _look_at(self, footage: Footage) -> None:
        self.frames = Frames(footage, self.cache, self.device, self.thumb_side)
        self.motion = ShotMotion(self.frames, self.networks.judge, digest_of(self.networks.judge))
        self.renderer = Renderer(self.motion, self.networks.drcn, self.settings, self.reach)

    def _free_memory(self) -> None:
        self.motion.forget()

    def _mattes(self) -> Entry:
        filled = np.flatnonzero(
            list(self.pool.each(lambda i: self.frames.hole(i).any(), range(len(self.frames))))
        ).tolist()
        return numbers_entry(filled=filled, fringe=self.pool.run(lambda: measure_fringe(self.frames, filled)))

    def _survey(self, filled: list[int], shot_key: str, progress: Progress) -> Entry:
        """Motion is measured here around the frames that have a hole, and elsewhere only if a trace leads there."""
        motion = self.motion
        groups = sorted({step // GROUP for index in filled for step in (index - 1, index) if 0 <= step < motion.steps})
        steps = [step for group in groups for step in range(group * GROUP, min((group + 1) * GROUP, motion.steps))]
        blocks = sorted({step // BLOCK for step in steps})
        unseen: dict[int, Bits] = {}
        joined: dict[int, list[bool]] = {}

        def measure(group: int) -> None:
            joined[group] = motion.measured(group)["joined"].tolist()

        def trace(index: int) -> None:
            unseen[index] = never_seen(self.renderer, index)

        # Each piece is queued at the last step that it needs, and a little later, so that it seldom has to wait.
        # Neighbours in time then share what is in memory, and the cores do not all complete motion at once.
        queue: list[tuple[int, Callable[[], object]]] = [(k * GROUP, partial(measure, k)) for k in groups]
        queue += [((block + 1) * BLOCK + LEAD + GROUP, partial(motion.completed, block)) for block in blocks]
        queue += [(index + 3 * BLOCK + LEAD, partial(trace, index)) for index in filled]
        self._run_all([work for _, work in sorted(queue, key=lambda item: item[0])], progress, 0, 90)
        joins = np.array([join for group in sorted(joined) for join in joined[group]], bool)
        survey = numbers_entry(cuts=(np.array(steps)[~joins] + 1).tolist())

        def fill_keys() -> None:
            keys = choose_keys(self.renderer, unseen)
            for fill in key_fills(self.renderer, keys, shot_key).values():
                fill.thumb()
            survey.update(numbers_entry(keys=keys))

        usable = evenly(np.array(steps)[joins].tolist() if self.settings.grain else [], GRAIN_STEPS)
        self._run_all([fill_keys, lambda: survey.update(measure_grain(motion, usable))], progress, 90, 99)
        return survey

    def _run_all(self, queue: Sequence[Callable[[], object]], progress: Progress, start: int, end: int) -> None:
        with contextlib.closing(self.pool.each(lambda k: queue[k]() is None, range(len(queue)))) as finished:
            for done, _ in enumerate(finished, 1):
                progress("analyse", start + (end - start) * done // len(queue), 100)

    def analyse(self, progress: Progress = lambda *_: None) -> None:
        """The whole-shot pass. With a warm cache it asks the footage for digests alone."""
        self._look_at(self.footage)
        last = len(self.frames) - 1
        mattes = self.frames.memo.get(self.pool.run(lambda: self.frames.key("mattes", 0, last)), self._mattes)
        self.fringe = int(mattes["fringe"])
        if self.fringe:
            self._look_at(Widened(self.footage, self.fringe))
        recipe = dataclasses.replace(self.settings, device="", weights=None), digest_of(self.networks), self.reach
        shot_key = self.frames.key(("survey", recipe), 0, last)
        survey = dict(
            self.frames.memo.get(shot_key, lambda: self._survey(mattes["filled"].tolist(), shot_key, progress))
        )
        self.cuts = [self.frames.numbers[index] for index in survey.pop("cuts").tolist()]
        self.keys = key_fills(self.renderer, survey.pop("keys").tolist(), shot_key)
        self.grain = Grain(**survey) if survey else None
        progress("analyse", 100, 100)

    def render(self, number: int) -> Fill:
        """The fill of one frame. Call `analyse` first. May be called from several threads."""

        def fill() -> Fill:
            index = self.frames.numbers.index(number)
            values = self.renderer.fill(index, self.keys, self.grain)
            asked = self.footage.masks(number).hole[self.frames.hole(index)] if self.fringe else slice(None)
            parts = self.frames.space.decode(values.colour).T.contiguous(), values.confidence, values.invented
            return Fill(*(part.cpu().numpy()[asked] for part in parts))

        return self.pool.run(fill)
