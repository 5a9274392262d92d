"""Training the motion judge: on exact flow where a shot is synthetic, and else on flow measured with no hole."""

import numpy as np
import torch
from torch import Tensor

from drcn_engine.imaging import blur, energy, gradients, size_of
from drcn_engine.motion.completion import FLOW, FLOW_CLUES, TRUST, guess
from drcn_engine.motion.flow import shrink
from drcn_engine.network.judge import MotionJudge
from drcn_engine.pipeline.shot_motion import GROUP
from drcn_engine.training.dataset import Example, ShotSet
from drcn_engine.training.loop import Task


def motion_examples(shots: ShotSet, index: int) -> list[Example]:
    shot, exact = shots.shot(index)
    motion, bare = shots.motion(shot), shots.motion(shot.unmatted())
    guesses = guess(motion.carried(0, motion.steps))
    thumbs = shrink(torch.cat([bare.frames.thumb(t) for t in shot.numbers]).float())
    contrast = blur(shrink(torch.cat([energy(torch.cat(gradients(thumbs[:, :3]), 1)), thumbs[:, 3:]], 1))[:, :1]).sqrt()
    # Motion matters as far as there is something to see moving.
    weight = (torch.cat([contrast[:-1], contrast[1:]]) + 0.01) * guesses.clues[:, :1]
    if exact is None:
        groups = [bare.measured(group) for group in range(-(-bare.steps // GROUP))]
        steps = torch.cat([group["steps"] for group in groups], 1).flatten(0, 1).float()
        truth, weight = steps[:, FLOW], weight * (0.2 + 0.8 * steps[:, TRUST])
    else:
        height, width = size_of(weight)
        truth = exact.flatten(0, 1)[..., :height, :width].to(weight.device)
    smooth = guesses.flows[:, :1]
    return [
        {
            "guesses": (guesses.flows[k] - smooth[k]),
            "clues": guesses.clues[k],
            "truth": truth[k] - smooth[k, 0],
            "weight": w,
        }
        for k, w in enumerate(weight)
        if w.any() and motion.joined(k % motion.steps)
    ]


def stack(examples: list[Example], device: torch.device) -> Example:
    return {name: torch.stack([example[name] for example in examples]).to(device).float() for name in examples[0]}


def turn(batch: Example, rng: np.random.Generator) -> Example:
    """Mirror and transpose at random, vectors included."""
    vectors = [batch["guesses"], batch["truth"], batch["clues"][:, FLOW_CLUES].unflatten(1, (-1, 2))]
    flips = [axis for axis in (-1, -2) if rng.random() < 0.5]
    transpose = rng.random() < 0.3
    for field in vectors:
        for axis in flips:
            field[..., -1 - axis, :, :] *= -1
        if transpose:
            field.copy_(field.flip(-3))
    return {name: value.flip(flips).transpose(-1, -2 if transpose else -1) for name, value in batch.items()}


def log_error(correction: Tensor, batch: Example) -> Tensor:
    """(B,): on a log scale, so that halving the error counts alike in easy shots and in hard ones."""
    miss = (energy(correction - batch["truth"]) + 1e-5).pow(0.4)
    return ((miss * batch["weight"]).sum((1, 2, 3)) / batch["weight"].sum((1, 2, 3)) + 0.04).log()


def motion_task(judge: MotionJudge, training: list[Example], validation: list[Example], size: int) -> Task[MotionJudge]:
    device = judge.prior.device

    def loss(rng: np.random.Generator) -> Tensor:
        batch = turn(stack([training[k] for k in rng.integers(len(training), size=size)], device), rng)
        return log_error(judge(batch["guesses"], batch["clues"]), batch).mean()

    def validate(model: MotionJudge) -> dict[str, float]:
        ratios = []
        for first in range(0, len(validation), size):
            batch = stack(validation[first : first + size], device)
            judged = model(batch["guesses"], batch["clues"])
            ratios.append(log_error(judged, batch) - log_error(torch.zeros_like(judged), batch))
        ratio = torch.cat(ratios).mean()
        return {"score": -float(ratio), "error against smooth completion": float(ratio.exp())}

    return Task("motion", judge, loss, validate)
