"""Numbered shots, whose examples worker processes make and keep on disk."""

import contextlib
import functools
import multiprocessing
import os
import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import threadpoolctl
import torch

from drcn_engine.errors import DrcnError
from drcn_engine.network.store import load_weights
from drcn_engine.storage.store import Store
from drcn_engine.training.examples import Example, examples_of, steps_for
from drcn_engine.training.loop import Watch, save_whole
from drcn_engine.training.pool import Pool
from drcn_engine.training.recipe import Recipe
from drcn_engine.training.shots import KnownShot, make_shot
from drcn_engine.training.sources import Clip
from drcn_engine.workers import worker_count


def _settle_in() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1)
    if hasattr(os, "nice"):  # the process that feeds the device must never wait for a core
        os.nice(5)


@contextlib.contextmanager
def worker_processes() -> Iterator[Executor]:
    pool = ProcessPoolExecutor(worker_count(torch.device("cpu")), multiprocessing.get_context("spawn"), _settle_in)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


_networks = functools.cache(load_weights)


@dataclass(frozen=True)
class ShotSet:
    """Each shot follows from the key and its number alone, so a set can grow."""

    name: str
    key: str
    clips: list[Clip]
    stills: list[Path]
    recipe: Recipe
    weights: Path  # with which the engine gathers the examples
    folder: Path

    def _rng(self, index: int, use: int) -> np.random.Generator:
        return np.random.default_rng([int(self.key, 16), index, use])

    def shot(self, index: int) -> KnownShot:
        return make_shot(self._rng(index, 0), f"{self.key}-{index}", self.clips, self.stills, self.recipe.data)

    def path(self, index: int) -> Path:
        return self.folder / f"{index}.pt"

    def make(self, index: int) -> str:
        """Write a shot's examples. One odd shot must not end a long run, so what went wrong is returned."""
        targets, crop = self.recipe.data.targets, self.recipe.crop
        try:
            with tempfile.TemporaryDirectory(prefix="drcn-") as cache, torch.inference_mode():
                shot, networks = self.shot(index), _networks(self.weights)
                made = examples_of(self._rng(index, 1), shot, networks, Store(Path(cache)), targets, crop)
        except DrcnError:
            raise
        except Exception:
            return traceback.format_exc(-2)
        save_whole({stage: _packed(examples) for stage, examples in made.items()}, self.path(index))
        return ""


def _packed(examples: list[Example]) -> Example:
    halves = [{name: field.half() for name, field in example.items()} for example in examples]
    sound = [example for example in halves if all(field.isfinite().all() for field in example.values())]
    return {name: torch.stack([example[name] for example in sound]).contiguous() for name in (sound or [{}])[0]}


class Supply:
    """The first `count` shots of a set, which the workers make in order."""

    def __init__(self, shots: ShotSet, count: int, workers: Executor) -> None:
        self.shots, self.count = shots, count
        self.making = {k: workers.submit(shots.make, k) for k in range(count) if not shots.path(k).exists()}


class Intake:
    """Moves one stage's examples from a supply to a pool on the device."""

    def __init__(self, supply: Supply, stage: str, device: torch.device, watch: Watch) -> None:
        targets = supply.shots.recipe.data.targets
        self.supply, self.stage, self.watch, self.taken = supply, stage, watch, 0
        self.pool = Pool(supply.count * (targets if stage == "picture" else 2 * steps_for(targets)), device)

    def take(self, least: int = 0) -> None:
        """All the shots that are ready, after waiting for `least` of them and for one example."""
        shots, count = self.supply.shots, self.supply.count
        while self.taken < count:
            waiting = self.taken < least or not len(self.pool)
            if making := self.supply.making.get(self.taken):
                if not (waiting or making.done()):
                    return
                if waiting:
                    self.watch.check()
                    self.watch.progress(f"{shots.name} shots", self.taken, min(max(least, self.taken + 1), count))
                if failure := making.result():
                    self.watch.log(f"{shots.name} shot {self.taken} is left out. {failure}")
            if shots.path(self.taken).exists():
                self.pool.add(torch.load(shots.path(self.taken), weights_only=True, mmap=True)[self.stage])
            self.taken += 1
