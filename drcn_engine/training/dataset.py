"""Examples made by the real pipeline, imperfect warps and all, and kept on disk between runs."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from drcn_engine.network.judge import MotionJudge
from drcn_engine.pipeline.frames import Frames
from drcn_engine.pipeline.shot_motion import ShotMotion
from drcn_engine.pipeline.workers import Workers
from drcn_engine.storage.store import Store, key_of
from drcn_engine.training.loop import Watch, save_whole
from drcn_engine.training.recipe import Data
from drcn_engine.training.shots import KnownShot, Sources, make_shot

Example = dict[str, Tensor]


class ShotSet:
    """Numbered shots. Each follows from the seed and its number alone, so a set can grow."""

    def __init__(
        self, name: str, count: int, sources: Sources, data: Data, seed: int, folder: Path, device: torch.device
    ):
        self.name, self.count, self.sources, self.data, self.device = name, count, sources, data, device
        files = [path.name for path in (*sources.clips, *sources.stills)]
        self.key = key_of(name, files, seed, data.model_dump(exclude={"shots", "validation_shots", "targets"}))
        self.folder = folder / f"{name}-{self.key[:8]}"
        self.cache = Store(self.folder / "analysis")
        self.thumb_side = max(data.size) // 2  # cells of four pixels, so that a shot is like a piece of a 720p plate

    def rng(self, index: int, use: int = 0) -> np.random.Generator:
        return np.random.default_rng([int(self.key, 16), index, use])

    def shot(self, index: int) -> tuple[KnownShot, Tensor | None]:
        """A shot and, if it is synthetic, its exact (2, T - 1, 2, H/8, W/8) flows on that grid."""
        path, name = self.folder / "shots" / f"{index}.pt", f"{self.key}-{index}"
        if not path.exists():
            shot, flows = make_shot(self.rng(index), name, self.sources, self.data)
            exact = None if flows is None else torch.from_numpy(flows[:, :, 4::8, 4::8] / 8).permute(0, 1, 4, 2, 3)
            save_whole((torch.from_numpy(shot.truth), torch.from_numpy(shot.holes), shot.encoding, exact), path)
        truth, holes, encoding, exact = torch.load(path, weights_only=True, mmap=True)
        return KnownShot(name, truth.numpy(), holes.numpy(), encoding), exact

    def motion(self, shot: KnownShot) -> ShotMotion:
        """For the stages that come before the judge."""
        return ShotMotion(Frames(shot, self.cache, self.device, self.thumb_side), MotionJudge(), "")

    def examples(self, kind: str, make: Callable[["ShotSet", int], list[Example]], watch: Watch) -> list[Example]:
        """All shots' examples of one kind, mapped from disk rather than read."""

        def prepare(index: int) -> Path:
            path = self.folder / kind / f"{index}.pt"
            if not path.exists():
                watch.check()
                save_whole([{k: v.half().cpu().clone() for k, v in e.items()} for e in make(self, index)], path)
            return path

        examples: list[Example] = []
        with contextlib.closing(Workers(self.device, lambda: None).each(prepare, range(self.count))) as paths:
            for done, path in enumerate(paths, 1):
                examples += torch.load(path, weights_only=True, mmap=True)
                watch.progress(f"{self.name} shots", done, self.count)
        return examples
