"""A shot's examples: squares of what the engine really shows the networks, imperfect warps and all, and the answers."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.analysis.camera import BLOCK, Camera
from drcn_engine.analysis.keyframes import choose_keyframes
from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.analysis.stages import Stages
from drcn_engine.fill.detail import restore_detail
from drcn_engine.fill.pages import pixels_of
from drcn_engine.fill.path import Filler
from drcn_engine.footage import Settings
from drcn_engine.imaging import blur, double, energy, gradients, halve, size_of
from drcn_engine.motion.carry import Steps
from drcn_engine.motion.completion import guess
from drcn_engine.network.evidence import Evidence
from drcn_engine.network.store import Networks
from drcn_engine.scene.pictures import Pictures
from drcn_engine.storage.store import Store
from drcn_engine.training.scenes import CELL, Rng
from drcn_engine.training.shots import KnownShot

Example = dict[str, Tensor]

CANDIDATES = 6
STEPS_PER_TARGET = 1.5  # that become examples of motion, each of them both ways
END_ODDS = 2.0  # of a shot's first and last step: sightings come from one side only


@dataclass(frozen=True)
class TrueMotion:
    flows: Tensor  # (2, T, 2, h, w) in cells
    trust: Tensor  # (2, T, 1, h / 2, w / 2)


def true_motion(shot: KnownShot, bare: Pictures, networks: Networks) -> TrueMotion:
    """Exact where the shot is synthetic, and else measured with no hole in the way."""
    if shot.flows is not None:
        flows = torch.from_numpy(shot.flows).permute(0, 1, 4, 2, 3)
        return TrueMotion(flows, torch.ones_like(flows[:, :, :1, ::2, ::2]))
    motion = ShotMotion(Camera(bare, "auto"), networks.judge)
    blocks = [motion.measured(block) for block in range(motion.blocks)]
    flows = torch.from_numpy(np.concatenate([block.flows for block in blocks], 1)).float()
    steps = Steps.unpacked(torch.from_numpy(np.concatenate([block.steps for block in blocks], 1)).float())
    return TrueMotion(flows, steps.trust)


def some(rng: Rng, steps: list[int], count: int, last: int) -> list[int]:
    odds = np.array([END_ODDS if step in (0, last) else 1 for step in steps])
    return rng.choice(steps, min(count, len(steps)), False, odds / odds.sum()).tolist() if steps else []


def square(field: Tensor, top: int, left: int, side: int, mode: str = "replicate") -> Tensor:
    """Of a (..., H, W) field, made up to size at the bottom and right."""
    part = field[..., top : top + side, left : left + side]
    return F.pad(part, (0, side - part.shape[-1], 0, side - part.shape[-2]), mode)


def start_about(centre: int, side: int, length: int) -> int:
    return max(min(centre - side // 2, length - side), 0)


def motion_examples(rng: Rng, motion: ShotMotion, bare: Pictures, true: TrueMotion, count: int) -> list[Example]:
    """From the steps that the engine would ask the judge about."""
    free = [s for s in range(motion.steps) if not motion.camera.rigidity(s // BLOCK).undisturbed]
    chosen = some(rng, [s for s in free if motion.joined(s, s + 1)], count, motion.steps - 1)
    if not chosen:
        return []
    steps, past, future = motion.carried(range(motion.blocks))
    guesses = guess(steps[:, chosen], past[:, chosen], future[:, chosen])
    # Motion matters as far as there is something to see moving.
    frames = [*chosen, *(step + 1 for step in chosen)]
    images = halve(torch.from_numpy(np.stack([bare.proxy(frame).image[:3] for frame in frames])).float())
    contrast = blur(halve(energy(torch.cat(gradients(images), 1)))).sqrt()
    weights = (contrast + 0.01) * guesses.features[:, :1] * (0.2 + 0.8 * true.trust[:, chosen].flatten(0, 1))
    truths, examples = halve(true.flows[:, chosen].flatten(0, 1)) / 2, []
    for flows, features, truth, weight in zip(guesses.flows, guesses.features, truths, weights, strict=True):
        if len(spots := weight[0].nonzero()):
            side, spot = min(size_of(weight)), spots[rng.integers(len(spots))].tolist()
            top, left = (start_about(at, side, length) for at, length in zip(spot, size_of(weight), strict=True))
            fields = {"guesses": flows - flows[0], "features": features, "truth": truth - flows[0], "weight": weight}
            examples.append({name: square(field, top, left, side) for name, field in fields.items()})
    return examples


def with_all_candidates(evidence: Evidence) -> Evidence:
    """Empty pairs change nothing in the networks' answer, and let all examples share a batch."""

    def fill_up(field: Tensor) -> Tensor:
        empty = field.new_zeros((len(field), CANDIDATES - field.shape[1], *field.shape[2:]))
        return torch.cat([field[:, :-2], empty, field[:, -2:]], 1)

    changed = {name: fill_up(getattr(evidence, name)) for name in ("candidates", "priors", "features")}
    return dataclasses.replace(evidence, **changed)


def crop_of(
    stages: Stages, shot: KnownShot, keys: list[int], frame: int, y: int, x: int, side: int
) -> tuple[Example, tuple[int, int]]:
    """The evidence and the answer on `side` cells about a cell of the hole; and that square's top and left."""
    pictures = stages.pictures
    filler = Filler(stages.sources(keys), stages.network, stages.settings, None)
    tile = next(
        tile
        for tiles in filler.batches([frame])
        for tile in tiles
        if 0 <= y - tile.core.top < tile.core.height and 0 <= x - tile.core.left < tile.core.width
    )
    batch = filler.prepare(stages.trace(keys, pictures.run_of(frame)), [tile])
    done, box = filler.merge(batch), tile.box.scaled(CELL)
    picture = restore_detail(batch.layout, batch.maps, done, pixels_of(filler.sources), filler.relight)
    plate = torch.from_numpy(box.cut(shot.plates[frame])).permute(2, 0, 1)[None].float()
    hole = halve(torch.from_numpy(box.cut(shot.holes[frame]))[None, None].float())
    fields = vars(with_all_candidates(batch.evidence)) | {
        "truth": pictures.space.encode(halve(plate)),
        "hole": hole,
        # What the full-size detail adds is kept, or the networks would learn to sharpen what is sharp in the end.
        "detail": (pictures.space.encode(halve(pictures.space.decode(picture))) - done.picture) * hole.sign(),
    }
    top, left = (
        start_about(y - tile.box.top, side, tile.box.height),
        start_about(x - tile.box.left, side, tile.box.width),
    )
    example = {}
    for name, field in fields.items():
        unit, mode = field.shape[-2] // tile.box.height, "constant" if name == "hole" else "replicate"
        example[name] = square(field[0], top * unit, left * unit, side * unit, mode)
    return example, (tile.box.top + top, tile.box.left + left)


def picture_examples(rng: Rng, stages: Stages, shot: KnownShot, flows: Tensor, count: int, side: int) -> list[Example]:
    """Each is the same place in two consecutive frames, with the true `flow` from the first square to the second."""
    pictures, motion = stages.pictures, stages.motion
    claims = [claim for run in dict.fromkeys(map(pictures.run_of, shot.numbers)) if (claim := stages.claim(run))]
    keyframes = choose_keyframes(motion, claims, stages.cells, stages.reach)
    holes = torch.from_numpy(np.stack([pictures.proxy(frame).hole for frame in shot.numbers]))
    steps = [s for s in range(motion.steps) if motion.joined(s, s + 1) and not {s, s + 1} & set(shot.clean_numbers)]
    examples = []
    for step in some(rng, [s for s in steps if holes[s].any() and holes[s + 1].any()], count, motion.steps - 1):
        # A keyframe is met once with nothing to copy from, and that has to be learnt too.
        keys, flow = keyframes if rng.random() < 0.9 else [], flows[0, step]
        spots, later = holes[step].nonzero(), holes[step + 1].nonzero()
        spot = spots[rng.integers(len(spots))]
        reached = spot + flow[:, spot[0], spot[1]].flip(0)
        nearest = later[(later - reached).square().sum(1).argmin()]
        first, (top, left) = crop_of(stages, shot, keys, step, int(spot[0]), int(spot[1]), side)
        second, corner = crop_of(stages, shot, keys, step + 1, int(nearest[0]), int(nearest[1]), side)
        between = square(flow, top, left, side) + torch.tensor([left - corner[1], top - corner[0]]).view(2, 1, 1)
        pair = {name: torch.stack([first[name], second[name]]) for name in first}
        examples.append(pair | {"flow": double(between[None] * 2)[0]})
    return examples


def examples_of(
    rng: Rng, shot: KnownShot, networks: Networks, store: Store, targets: int, crop: int
) -> dict[str, list[Example]]:
    """For each stage. Some shots have sightings withheld, some a clean frame, and some only a draft's evidence."""
    settings = Settings(grain=False, quality="draft" if rng.random() < 0.06 else "final")
    reach = float(rng.choice([0, 3, math.inf], p=[0.02, 0.03, 0.95]))
    shot = dataclasses.replace(shot, clean_numbers=(int(rng.integers(len(shot.truth))),) * (rng.random() < 0.07))
    pictures, bare = (Pictures(s, store, torch.device("cpu"), shot.proxy_side) for s in (shot, shot.unmatted()))
    stages, true = Stages(pictures, networks, settings, reach), true_motion(shot, bare, networks)
    return {
        "picture": picture_examples(rng, stages, shot, true.flows, targets, crop // CELL),
        "motion": motion_examples(rng, stages.motion, bare, true, steps_for(targets)),
    }


def steps_for(targets: int) -> int:
    return math.ceil(STEPS_PER_TARGET * targets)
