"""A training run: first the motion judge, then, on the warps that it gives, the Drafting and Revision Networks."""

import copy
import functools
import math
import time
from collections.abc import Callable
from pathlib import Path

from drcn_engine.device import pick_device
from drcn_engine.errors import InputError
from drcn_engine.network.store import Networks, digest_of, load_weights, save_weights
from drcn_engine.pipeline.frames import ANALYSIS_VERSION
from drcn_engine.storage.store import key_of
from drcn_engine.training.dataset import Example, ShotSet
from drcn_engine.training.loop import OutOfTime, Watch, fit
from drcn_engine.training.motion_task import motion_examples, motion_task
from drcn_engine.training.picture_examples import picture_examples
from drcn_engine.training.picture_task import picture_task
from drcn_engine.training.recipe import Recipe
from drcn_engine.training.shots import Sources


class TrainingRun:
    """Everything lives in `folder`, named by what it was made from: a changed recipe never resumes a stale stage."""

    def __init__(self, recipe: Recipe, footage: list[Path], folder: Path, device: str, start: Path | None) -> None:
        self.recipe, self.folder, self.weights_path = recipe, folder, folder / "weights.safetensors"
        if start and start.resolve() == self.weights_path.resolve():
            raise InputError(f"{start} would be overwritten by this run. Give --output another folder.")
        place, data = pick_device(device), recipe.data
        self.networks = (load_weights(start) if start else Networks(recipe.seed)).to(place)
        sources = Sources.find(footage).split(data.held_out, recipe.seed)
        self.sets = [
            ShotSet(name, count, part, data, recipe.seed, folder, place)
            for name, count, part in zip(
                ("training", "validation"), (data.shots, data.validation_shots), sources, strict=True
            )
        ]

    def _examples(self, kind: str, make: Callable[[ShotSet, int], list[Example]], watch: Watch) -> list[list[Example]]:
        examples = [shots.examples(kind, make, watch) for shots in self.sets]
        if not all(examples):
            raise InputError("The recipe's shots gave no examples. Raise data.shots and data.validation_shots.")
        return examples

    def _checkpoint(self, stage: str, *settings: object) -> Path:
        return self.folder / f"{stage}-{key_of(self.sets[0].key, digest_of(self.networks), *settings)[:8]}.pt"

    def fit_motion(self, watch: Watch) -> None:
        stage = self.recipe.motion
        if stage.steps:
            training, validation = self._examples("motion", motion_examples, watch)
            task = motion_task(self.networks.judge, training, validation, stage.batch)
            fit(task, stage, self.recipe.seed, self._checkpoint("motion", stage.batch, stage.learning_rate), watch)

    def fit_picture(self, watch: Watch) -> None:
        recipe, stage = self.recipe, self.recipe.picture
        if stage.steps:
            make = functools.partial(picture_examples, copy.deepcopy(self.networks))
            kind = f"picture-{digest_of(self.networks)[:8]}-{recipe.data.targets}-{ANALYSIS_VERSION}"
            training, validation = self._examples(kind, make, watch)
            checkpoint = self._checkpoint("picture", stage.batch, stage.learning_rate, recipe.crop, recipe.losses)
            fit(picture_task(self.networks.drcn, training, validation, recipe), stage, recipe.seed, checkpoint, watch)

    def train(
        self, minutes: float | None, progress: Callable[[str, int, int], None], log: Callable[[str], None]
    ) -> bool:
        """False if the time ran out. Either way the best weights so far are written."""
        self.folder.mkdir(parents=True, exist_ok=True)

        def record(line: str) -> None:
            with (self.folder / "validation.log").open("a") as file:
                print(line, file=file)
            log(line)

        watch = Watch(time.monotonic() + (math.inf if minutes is None else minutes * 60), progress, record)
        try:
            self.fit_motion(watch)
            self.fit_picture(watch)
        except OutOfTime:
            return False
        finally:
            save_weights(self.networks, self.weights_path)
        return True
