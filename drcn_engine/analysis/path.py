"""The path from a shot's pictures to its analysis."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from drcn_engine.analysis.camera import BLOCK
from drcn_engine.analysis.keyframes import choose_keyframes
from drcn_engine.analysis.live import stretches_of
from drcn_engine.analysis.motion import SPAN
from drcn_engine.analysis.stages import Stages
from drcn_engine.scene.result import ShotAnalysis
from drcn_engine.workers import alone, side_by_side

Progress = Callable[[str, int, int], None]  # stage, done, total
Result = TypeVar("Result")


@dataclass(frozen=True)
class Survey:
    keyframes: list[int]
    cuts: list[int]
    motion: str
    live: list[int]  # which of the stretches have clones


def analyse(stages: Stages, filled: Sequence[int], progress: Progress) -> ShotAnalysis:
    """`filled` are the frames that have a hole. With a warm cache nothing is computed, and no picture is read."""
    store, key = stages.entries.store, stages.key("survey", [field.name for field in dataclasses.fields(Survey)])
    if known := store.recall(key):
        survey = Survey(**known)
    else:
        survey = _survey(stages, filled, progress)
        store.remember(key, dataclasses.asdict(survey))
    grain = alone(partial(stages.grain, filled), stages.pictures.device) if stages.settings.grain else None
    stretches, trace = stretches_of(filled, survey.cuts), partial(stages.trace, survey.keyframes)
    planned = alone(partial(stages.live.settle, [stretches[k] for k in survey.live]), stages.pictures.device)
    progress("analyse", 100, 100)
    return ShotAnalysis(
        sources=stages.sources(survey.keyframes),
        trace=trace,
        clones=partial(stages.live.clones, planned, trace),
        grain=grain if grain and len(grain.strength) else None,
        cuts=survey.cuts,
        motion=survey.motion,
    )


def _survey(stages: Stages, filled: Sequence[int], progress: Progress) -> Survey:
    """Motion is measured here around the frames that have a hole, and elsewhere only if a trace leads there."""
    pictures, camera, motion = stages.pictures, stages.camera, stages.motion
    blocks, runs = stages.blocks_of(filled), list(dict.fromkeys(map(pictures.run_of, filled)))

    def each(tasks: Sequence[Callable[[], Result]], start: int, end: int) -> list[Result]:
        """`start` and `end` are in percent of the analysis."""
        results = []
        with contextlib.closing(side_by_side(tasks, pictures.device)) as finished:
            for result in finished:
                results.append(result)
                progress("analyse", start + (end - start) * len(results) // len(tasks), 100)
        return results

    def warm(stage: Callable[..., object], *arguments: object) -> Callable[[], None]:
        """A task that leaves its result in the store, and not in memory."""

        def task() -> None:
            stage(*arguments)

        return task

    each([warm(pictures.proxy, i) for i in sorted({i for block in blocks for i in camera.frames_of(block)})], 0, 15)
    each([warm(camera.moves, block) for block in blocks], 15, 20)
    findings = each([partial(_findings, stages, block) for block in blocks], 20, 60)
    each([warm(motion.corrections, span) for span in sorted({block // SPAN for block in blocks})], 60, 72)
    claims = [claim for claim in each([partial(stages.claim, run) for run in runs], 72, 88) if claim]
    keys = alone(partial(choose_keyframes, motion, claims, stages.cells, stages.reach), pictures.device)
    sources = stages.sources(keys)
    last = [warm(stages.grain, filled)] * stages.settings.grain + [warm(k.fill) for k in sources.keyframes.values()]
    each([*last, *(warm(stages.trace, keys, run) for run in runs)], 88, 98)
    kinds = Counter(kind for kind, _ in findings)
    cuts = [cut for _, cuts in findings for cut in cuts]
    stretches = stretches_of(filled, cuts) if stages.live.enabled else []
    cloned = each([partial(stages.live.is_cloned, stretch) for stretch in stretches], 98, 99)
    return Survey(keys, cuts, max(kinds, key=kinds.__getitem__, default="locked"), np.flatnonzero(cloned).tolist())


def _findings(stages: Stages, block: int) -> tuple[str, list[int]]:
    """What most of the hole follows in a block, and the frames there that start a new take."""
    camera, cuts = stages.camera, np.flatnonzero(stages.motion.measured(block).cut) + block * BLOCK + 1
    holes = camera.holes_of(camera.frames_of(block))
    if 2 * (holes & camera.rigidity(block).rigid).sum() < holes.sum():
        return "free", cuts.tolist()
    return "locked" if (camera.moves(block).matrices == np.eye(3)).all() else "planar", cuts.tolist()
