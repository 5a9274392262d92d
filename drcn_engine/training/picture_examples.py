"""Examples for the Drafting and Revision Networks: the evidence that the pipeline gathers, and the answer."""

import dataclasses
import math

import numpy as np
import torch
from torch.nn import functional as F

from drcn_engine.footage import Settings
from drcn_engine.imaging import size_of
from drcn_engine.network.evidence import Evidence
from drcn_engine.network.store import Networks
from drcn_engine.pipeline.detail import full_size
from drcn_engine.pipeline.engine import Engine
from drcn_engine.pipeline.frames import Frames
from drcn_engine.pipeline.render import DEPTH
from drcn_engine.training.dataset import Example, ShotSet

TILES_PER_FRAME = 2
FIELDS = [field.name for field in dataclasses.fields(Evidence)]


def picture_examples(networks: Networks, shots: ShotSet, index: int) -> list[Example]:
    """Some shots have references withheld, some a clean frame, and some only a draft's evidence."""
    shot, rng = shots.shot(index)[0], shots.rng(index, 1)
    settings = Settings(grain=False, quality="draft" if rng.random() < 0.08 else "final", device=str(shots.device))
    reach = rng.choice([0, 3, math.inf], p=[0.04, 0.04, 0.92])
    painted = (int(rng.integers(len(shot.truth))),) if rng.random() < 0.06 else ()
    shot = dataclasses.replace(shot, clean_numbers=painted)
    engine = Engine(shot, settings, shots.cache, networks=networks, thumb_side=shots.thumb_side, reach=reach)
    engine.analyse()
    answers = Frames(shot.unmatted(), shots.cache, shots.device, shots.thumb_side)
    answers.space = engine.frames.space
    examples = []
    targets = [t for t in rng.permutation(len(shot.truth)).tolist() if shot.holes[t].any() and t not in painted]
    for target in targets[: shots.data.targets]:
        # A key frame is met once with nothing to copy from, and that has to be learnt too.
        keys = engine.keys if rng.random() < 0.8 else {}
        layers, window, _ = next(engine.renderer.windows(target, keys))
        evidence = layers.evidence(window)
        done = networks.drcn(evidence, DEPTH, engine.renderer.octave)
        picture, boxes = full_size(layers, window, done)[0], layers.boxes(window)
        truth, seen = (torch.cat([frames.crop(target, box) for box in boxes]) for frames in (answers, engine.frames))
        inside = truth[:, 3:] - seen[:, 3:]
        truth, picture, hole = (F.avg_pool2d(x, engine.frames.factor) for x in (truth[:, :3], picture, inside))
        # What the full-size detail adds is kept, or the networks would learn to sharpen what is sharp in the end.
        fields = {name: getattr(evidence, name) for name in FIELDS}
        fields |= {"truth": truth, "hole": hole, "detail": (picture - done.picture) * hole.sign()}
        examples += [
            {name: field[k] for name, field in fields.items()} for k in range(min(len(boxes), TILES_PER_FRAME))
        ]
    return examples


def crop_batch(examples: list[Example], side: int, rng: np.random.Generator, device: torch.device) -> Example:
    """Squares about random pixels of the hole, mirrored, transposed and recoloured at random."""
    crops = []
    for example in examples:
        height, width = size_of(example["hole"])
        cell = height // example["clues"].shape[-2]
        spots = example["hole"][0, ::cell, ::cell].nonzero()
        centre = spots[rng.integers(len(spots))].tolist() if len(spots) else (0, 0)
        top, left = (
            max(min(at * cell - side // 2, end - side), 0) // cell
            for at, end in zip(centre, (height, width), strict=True)
        )
        flips, transpose = [axis for axis in (-1, -2) if rng.random() < 0.5], rng.random() < 0.5
        colours = rng.permutation(3).tolist() if rng.random() < 0.3 else None
        crop = {}
        for name, field in example.items():
            unit = 1 if name == "clues" else cell
            length = side // cell * unit
            part = field[..., top * unit : top * unit + length, left * unit : left * unit + length].to(device).float()
            if size_of(part) != (length, length):
                margins = 0, length - part.shape[-1], 0, length - part.shape[-2]
                part = F.pad(part, margins, mode="constant" if name == "hole" else "replicate")
            if colours and name in ("estimate", "seam", "layers", "truth", "detail"):
                part = part[..., colours, :, :]
            crop[name] = part.flip(flips).transpose(-1, -2 if transpose else -1)
        crops.append(crop)
    return {name: torch.stack([crop[name] for crop in crops]) for name in crops[0]}


def evidence_of(batch: Example) -> Evidence:
    return Evidence(**{name: batch[name] for name in FIELDS})
