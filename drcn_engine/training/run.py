"""A training run: the Drafting and Revision Networks and then the motion judge, on examples from the same shots."""

import copy
import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from torch import nn

from drcn_engine.device import pick_device
from drcn_engine.errors import InputError
from drcn_engine.files.disk import check_not_inputs
from drcn_engine.network.store import Networks, digest_of, load_weights, save_weights
from drcn_engine.scene.pictures import ANALYSIS_VERSION
from drcn_engine.storage.store import key_of
from drcn_engine.training.dataset import Intake, ShotSet, Supply, worker_processes
from drcn_engine.training.loop import Fitting, OutOfTime, Task, Watch, fit
from drcn_engine.training.motion_task import motion_task
from drcn_engine.training.picture_task import picture_task
from drcn_engine.training.recipe import Recipe, Stage
from drcn_engine.training.sources import Clip, Sources, identity


class TrainingRun:
    """Everything lives in `folder`, named by what it was made from: a changed recipe never resumes a stale stage."""

    def __init__(self, recipe: Recipe, footage: list[Path], folder: Path, device: str, start: Path | None) -> None:
        self.recipe, self.folder, self.weights_path = recipe, folder, folder / "weights.safetensors"
        check_not_inputs([self.weights_path], [start] if start else [])
        if any(folder.resolve().is_relative_to(source.resolve()) for source in footage):
            raise InputError(f"{folder} is inside the footage, and would be taken for more of it. Choose another -o.")
        self.device = pick_device(device)
        self.networks = load_weights(start) if start else Networks(recipe.seed)  # the best so far
        self._start = digest_of(self.networks)
        self._start_path = folder / f"start-{self._start}.safetensors"
        training, validation = Sources.find(footage).split(recipe.data.held_out, recipe.seed)
        self.sources = {"training": training, "validation": validation}

    def shot_sets(self, workers: Executor) -> dict[str, ShotSet]:
        recipe, data, sets = self.recipe, self.recipe.data, {}
        unpack = functools.partial(Clip.unpack, parent=self.folder / "clips", least=data.frames)
        clips = {name: workers.map(unpack, sources.clips) for name, sources in self.sources.items()}
        settings = data.model_dump(exclude={"shots", "first_shots", "validation_shots", "targets"})
        for name, sources in self.sources.items():
            key = key_of(name, [identity(path) for path in (*sources.clips, *sources.stills)], recipe.seed, settings)
            folder = self.folder / f"{name}-{key_of(key, self._start, data.targets, recipe.crop, ANALYSIS_VERSION)[:8]}"
            sets[name] = ShotSet(name, key, list(clips[name]), sources.stills, recipe, self._start_path, folder)
        return sets

    def _fit(self, name: str, stage: Stage, supplies: list[Supply], watch: Watch) -> None:
        recipe, part = self.recipe, self.networks.drcn if name == "picture" else self.networks.judge
        validation, training = (Intake(supply, name, self.device, watch) for supply in supplies)
        validation.take(recipe.data.validation_shots)
        training.take(recipe.data.first_shots or recipe.data.shots)
        if not (len(training.pool) and len(validation.pool)):
            raise InputError(f"The shots gave no {name} examples. Raise data.shots and data.validation_shots.")
        pools = training.pool, validation.pool
        task: Task[Any]
        if name == "picture":
            task = picture_task(copy.deepcopy(self.networks.drcn).to(self.device), *pools, recipe)
        else:
            task = motion_task(copy.deepcopy(self.networks.judge).to(self.device), *pools, stage.batch)

        def keep(best: nn.Module) -> None:
            part.load_state_dict(best.state_dict())
            save_weights(self.networks, self.weights_path)

        def refresh() -> str:
            training.take()
            return f", {len(training.pool)} examples from {training.taken} shots"

        settings = stage.batch, stage.learning_rate, recipe.losses if name == "picture" else None
        checkpoint = self.folder / f"{name}-{key_of(training.supply.shots.folder.name, settings)[:8]}.pt"
        fit(Fitting(task, stage, graph=recipe.cuda_graph), recipe.seed, checkpoint, watch, keep, refresh)

    def train(
        self, minutes: float | None, progress: Callable[[str, int, int], None], log: Callable[[str], None]
    ) -> bool:
        """False if the time ran out. The best weights so far are on disk throughout."""
        began, data = time.monotonic(), self.recipe.data

        def record(line: str) -> None:
            line = f"{time.monotonic() - began:6.0f} s  {line}"
            with (self.folder / "validation.log").open("a", encoding="utf-8") as file:
                print(line, file=file)
            log(line)

        for path in (self._start_path, self.weights_path):
            if not path.exists():
                save_weights(self.networks, path)
        watch = Watch(began + (math.inf if minutes is None else minutes * 60), progress, record)
        try:
            watch.check()
            with worker_processes() as workers:
                sets, counts = self.shot_sets(workers), {"validation": data.validation_shots, "training": data.shots}
                supplies = [Supply(sets[name], count, workers) for name, count in counts.items()]
                for name, stage in (("picture", self.recipe.picture), ("motion", self.recipe.motion)):
                    if stage.steps:
                        self._fit(name, stage, supplies, watch)
        except OutOfTime:
            return False
        return True
