"""The optimisation loop: seeded step by step, so that a resumed run equals an unbroken one."""

import copy
import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from drcn_engine.files.disk import atomic
from drcn_engine.training.graph import Replayed
from drcn_engine.training.pool import Batch
from drcn_engine.training.recipe import Stage

Model = TypeVar("Model", bound=nn.Module)
WARM_UP = 100
FALLING = 0.6  # the last share of a stage, over which the learning rate falls to nothing
AVERAGED_STEPS = 200
REFRESH_STEPS = 25
SAVE_SECONDS = 60


class OutOfTime(Exception):
    """The time budget is spent, and everything done so far is saved."""


@dataclass(frozen=True)
class Watch:
    """How a run is timed and reported."""

    deadline: float
    progress: Callable[[str, int, int], None]
    log: Callable[[str], None]

    def check(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTime


def save_whole(state: object, path: Path) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        torch.save(state, file)


@dataclass(frozen=True)
class Task(Generic[Model]):
    name: str
    model: Model
    draw: Callable[[np.random.Generator], Batch]
    losses: Sequence[Callable[[Batch], Tensor]]  # taken in turn; each includes the loss of any rival
    validate: Callable[[Model], dict[str, float]]  # the figure named "score" decides; more is better
    rival: nn.Module | None = None  # trained alongside, and not shipped


@dataclass
class Standing:
    """How far a stage has come."""

    step: int = 0
    seconds: float = 0
    stale: int = 0  # validations since the best
    score: float = -math.inf

    def share_of(self, stage: Stage) -> float:
        return max(self.step / stage.steps, self.seconds / (60 * (stage.minutes or math.inf)))


class Fitting(Generic[Model]):
    """A task's optimiser, the running average of its weights, and the best of those so far."""

    def __init__(self, task: Task[Model], stage: Stage, *, graph: bool) -> None:
        self.task, self.stage, self.standing = task, stage, Standing()
        self.average, self.best = copy.deepcopy(task.model), copy.deepcopy(task.model)
        self.trained = nn.ModuleList([task.model, *([task.rival] if task.rival else [])])
        self._weights, self._means = list(task.model.parameters()), list(self.average.parameters())
        self.device = self._weights[0].device
        graph = graph and self.device.type == "cuda"
        self.optimiser = torch.optim.AdamW(
            self.trained.parameters(), betas=(0.9, 0.98), weight_decay=0.03, fused=True, capturable=graph
        )
        steps = {loss: functools.partial(self._descend, loss) for loss in task.losses}
        self._steps = {loss: Replayed(step, self.device) if graph else step for loss, step in steps.items()}

    def _descend(self, loss_of: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        self.optimiser.zero_grad()
        loss = loss_of(batch)
        torch.autograd.backward(loss)
        norms = torch.stack([nn.utils.clip_grad_norm_(part.parameters(), 1.0) for part in self.trained])
        # As under a gradient scaler, the fused optimiser skips a bad step without the host having to look.
        self.optimiser.found_inf = (~norms.sum().isfinite()).float()  # type: ignore[attr-defined]
        self.optimiser.param_groups[0]["lr"] = batch["learning rate"]
        self.optimiser.step()
        return loss.detach()

    def advance(self, seed: int) -> Tensor:
        """One step, and its loss."""
        step = self.standing.step
        # Steady, then down to nothing: a run can be made longer until then.
        pace = min((step + 1) / WARM_UP, 1, (1 - self.standing.share_of(self.stage)) / FALLING)
        rate = torch.full((), self.stage.learning_rate * pace, device=self.device)
        batch = self.task.draw(np.random.default_rng([seed, step])) | {"learning rate": rate}
        loss = self._steps[self.task.losses[step % len(self.task.losses)]](batch)
        get_ema_multi_avg_fn(1 - max(1 / AVERAGED_STEPS, 10 / (step + 10)))(self._means, self._weights, None)
        self.standing.step += 1
        return loss

    def validate(self) -> str:
        with torch.no_grad():
            figures = self.task.validate(self.average)
        self.standing.stale += 1
        if figures["score"] > self.standing.score:
            self.standing.stale, self.standing.score = 0, figures["score"]
            self.best.load_state_dict(self.average.state_dict())
        return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())

    @property
    def _parts(self) -> dict[str, nn.Module]:
        return {"trained": self.trained, "average": self.average, "best": self.best}

    def save(self, path: Path) -> None:
        state = {"standing": vars(self.standing), "moments": self.optimiser.state_dict()["state"]}
        save_whole(state | {name: part.state_dict() for name, part in self._parts.items()}, path)

    def load(self, path: Path) -> None:
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        self.standing = Standing(**state["standing"])
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state["moments"]})
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


def fit(
    fitting: Fitting[Model],
    seed: int,
    checkpoint: Path,
    watch: Watch,
    keep: Callable[[Model], None],
    refresh: Callable[[], str] = str,
) -> None:
    """Train until the steps, the minutes or the patience run out.

    `keep` is given the best model so far. `refresh` may take in new examples, and says how many there are.
    """
    name, stage = fitting.task.name, fitting.stage
    if checkpoint.exists():
        fitting.load(checkpoint)
    else:
        watch.log(f"{name} step 0: {fitting.validate()}")
    keep(fitting.best)
    standing, saved = fitting.standing, time.monotonic()
    began, logged, stock = saved - standing.seconds, copy.copy(standing), refresh()
    while standing.share_of(stage) < 1 and standing.stale < stage.patience:
        if time.monotonic() >= min(saved + SAVE_SECONDS, watch.deadline):
            fitting.save(checkpoint)
            saved = time.monotonic()
            watch.check()
        loss = fitting.advance(seed)
        if standing.step % REFRESH_STEPS == 0:
            stock = refresh()
            loss.item()  # keeps the clock honest: the host may be far ahead of the device
        standing.seconds = time.monotonic() - began
        if standing.step % stage.validate_every == 0 or standing.share_of(stage) >= 1:
            speed = (standing.step - logged.step) / max(standing.seconds - logged.seconds, 1e-9)
            state = f"loss {float(loss):.3f}, {speed:.1f} steps a second, {standing.seconds:.0f} s{stock}"
            watch.log(f"{name} step {standing.step}: {fitting.validate()}; {state}")
            keep(fitting.best)
            logged = copy.copy(standing)
        watch.progress(name, min(round(100 * standing.share_of(stage)), 100), 100)
    fitting.save(checkpoint)
