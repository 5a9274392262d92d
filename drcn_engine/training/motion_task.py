"""Training the motion judge."""

import numpy as np
import torch
from torch import Tensor

from drcn_engine.imaging import energy
from drcn_engine.motion.completion import FLOW_FEATURES
from drcn_engine.network.judge import MotionJudge
from drcn_engine.training.loop import Task
from drcn_engine.training.pool import Batch, Pool, turn_vectors


def log_error(correction: Tensor, batch: Batch) -> Tensor:
    """(B,): on a log scale, so that halving the error counts alike in easy shots and in hard ones."""
    miss = (energy(correction - batch["truth"]) + 1e-5).pow(0.4)
    return ((miss * batch["weight"]).sum((1, 2, 3)) / batch["weight"].sum((1, 2, 3)) + 0.04).log()


def motion_task(judge: MotionJudge, training: Pool, validation: Pool, size: int) -> Task[MotionJudge]:
    def draw(rng: np.random.Generator) -> Batch:
        batch, turns = training.draw(rng, size)
        flows = batch["features"][:, FLOW_FEATURES].unflatten(1, (-1, 2))
        flows.copy_(turn_vectors(flows, turns))
        return batch | {name: turn_vectors(batch[name], turns) for name in ("guesses", "truth")}

    def loss(batch: Batch) -> Tensor:
        return log_error(judge(batch["guesses"], batch["features"]), batch).mean()

    def validate(model: MotionJudge) -> dict[str, float]:
        ratios = []
        for batch in validation.in_order(size):
            judged = model(batch["guesses"], batch["features"])
            ratios.append(log_error(judged, batch) - log_error(torch.zeros_like(judged), batch))
        ratio = torch.cat(ratios).mean()
        return {"score": -float(ratio), "error against smooth completion": float(ratio.exp())}

    return Task("motion", judge, draw, [loss], validate)
