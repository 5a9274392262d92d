"""What each part of the engine brings, on the validation shots of a training run.

    python -m tests.benchmarks.ablations FOOTAGE RUN [--shots N] [--also NAME=WEIGHTS ...]

FOOTAGE and RUN are as for `drcn train`, with the shipped recipe. Parts are switched off in trained weights, which
are not trained again. PSNR is in the hole, in the working space, after a slight blur; the strength error is the
log ratio of the fine detail's amplitude to the truth's.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
import torch

from drcn_engine.engine import Engine
from drcn_engine.footage import Settings
from drcn_engine.imaging import blur
from drcn_engine.network.pyramid import split
from drcn_engine.network.store import Networks, load_weights
from drcn_engine.storage.store import Store
from drcn_engine.training.dataset import worker_processes
from drcn_engine.training.losses import masked_mean
from drcn_engine.training.recipe import DEFAULT_RECIPE, Recipe
from drcn_engine.training.run import TrainingRun
from drcn_engine.weights import SHIPPED_WEIGHTS

FRAMES = (0, 8, 13)


def without(*parts):
    """The shipped weights with these parts as they are before training, when they change nothing."""
    networks, blank = load_weights(SHIPPED_WEIGHTS), Networks().state_dict()
    networks.load_state_dict({name: value for name, value in blank.items() if name.startswith(parts)}, strict=False)
    return networks


def measure(shot, store, networks, reach):
    """Each frame's PSNR and strength error."""
    engine = Engine(shot, Settings(device="cpu"), store, networks=networks, proxy_side=shot.proxy_side, reach=reach)
    engine.analyse()
    numbers, space = [number for number in FRAMES if shot.holes[number].any()], engine.filler.pictures.space
    for number, fill in zip(numbers, engine.fills(numbers), strict=True):
        hole, truth = shot.holes[number], shot.plates[number].astype(np.float32)
        result = truth.copy()
        result[hole] = fill.colour
        result, truth = (space.encode(torch.from_numpy(x).permute(2, 0, 1)[None]) for x in (result, truth))
        mask = torch.from_numpy(hole)[None, None].float()
        ours, theirs = (float(split(x, 1)[0][0][:, hole].abs().mean()) + 5e-4 for x in (result, truth))
        error = float(masked_mean(blur((result - truth) * mask).square(), mask))
        yield -10 * math.log10(error + 1e-6), abs(math.log(ours / theirs))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--also", nargs="*", default=[], metavar="NAME=WEIGHTS")
    parser.add_argument("--shots", type=int, default=24)
    options = parser.parse_args()
    recipe = Recipe.load(DEFAULT_RECIPE.with_name("gpu.yaml"))
    with worker_processes() as workers:
        shots = TrainingRun(recipe, [options.footage], options.run, "cpu", None).shot_sets(workers)["validation"]
    alignment = (f"drcn.drafting.alignment.{part}" for part in ("motion.2", "offsets", "modulation"))
    variants = {
        "whole": (without(), math.inf),
        "no networks": (Networks(), math.inf),
        "no motion judge": (without("judge"), math.inf),
        "no Drafting or Revision": (without("drcn"), math.inf),
        "no Revision": (without("drcn.revision"), math.inf),
        "no deformable alignment": (without(*alignment), math.inf),
        "neighbours only (2 frames)": (without(), 2),
    }
    for name, path in (entry.split("=", 1) for entry in options.also):
        variants[name] = load_weights(Path(path)), math.inf
    figures = {name: [] for name in variants}
    for shot in map(shots.shot, range(options.shots)):
        with tempfile.TemporaryDirectory(prefix="drcn-") as cache:
            for name, variant in variants.items():
                figures[name] += measure(shot, Store(Path(cache)), *variant)
    print(f"{'':30}{'PSNR':>8}{'strength error':>16}")
    for name, frames in figures.items():
        psnr, strength = np.mean(frames, 0)
        print(f"{name:30}{psnr:8.2f}{strength:16.3f}", flush=True)


if __name__ == "__main__":
    main()
