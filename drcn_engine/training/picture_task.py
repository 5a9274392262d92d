"""Training the Drafting and Revision Networks. As in the paper, each band has its own losses."""

import dataclasses
import functools
import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.device import upload
from drcn_engine.fill.path import DEPTH
from drcn_engine.imaging import blur, warp
from drcn_engine.network.drcn import DRCN, Completion
from drcn_engine.network.evidence import SIGHTED, SMOOTH, Evidence
from drcn_engine.network.pyramid import collapse, gaussians, split
from drcn_engine.training.loop import Task
from drcn_engine.training.losses import Discriminator, change_along, distribution_loss, masked_mean, strength_loss
from drcn_engine.training.pool import Batch, Pool, mix_channels, turn_vectors
from drcn_engine.training.recipe import Recipe

OCTAVES = (1, 1, 2, 1, 0, 1, 2)  # by which proxies are smaller than their plates
COLOURS = "estimate", "seam", "candidates", "truth", "detail"
KEYFRAME = slice(-2, -1)  # among all candidates
SLICES = 8
DECIBELS = 20 / math.log(10)  # in a unit of log amplitude


def evidence_of(batch: Batch) -> Evidence:
    return Evidence(**{field.name: batch[field.name] for field in dataclasses.fields(Evidence)})


def unpaired(batch: Batch) -> Batch:
    """Each pair as two consecutive members of the batch. There stays one flow to a pair."""
    return {name: field if name == "flow" else field.flatten(0, 1) for name, field in batch.items()}


def squared_error(picture: Tensor, batch: Batch) -> Tensor:
    """(B,), on proxies, in which grain in the wrong place counts little."""
    return masked_mean((picture - batch["truth"]).square(), batch["hole"])


def unsteadiness(picture: Tensor, batch: Batch) -> dict[str, Tensor]:
    """How the error changes along the true motion, over how the geometric estimate's does.

    That is `flicker` where the background was seen, and `shimmer` where a keyframe's fill is shown. Each is a sum
    over the pairs, and comes with the summed share of their holes that it speaks for.
    """
    flow, hole, figures = batch["flow"], batch["hole"], {}
    ours, plain = (
        change_along(blur((image - batch["truth"]) * hole), flow).abs()
        for image in (picture, batch["estimate"] + batch["detail"])
    )
    for name, part, floor in (("flicker", SIGHTED, 0.002), ("shimmer", KEYFRAME, 0.001)):
        where = hole * batch["priors"][:, part].sum(1, keepdim=True)
        where = where[::2] * warp(where[1::2], flow, clamp=False)
        ratio = (masked_mean(ours, where) + floor) / (masked_mean(plain, where) + floor)
        share = masked_mean(where, hole[::2])
        figures[name] = torch.stack([(ratio * share).sum(), share.sum()])
    return figures


def mean_errors(done: Completion, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The (B, 1, H, W) true error; and the logs of its (B,) mean in the hole, and of the expected one's."""
    error = (done.picture.detach() + batch["detail"] - batch["truth"]).abs().mean(1, keepdim=True) + 1e-3
    true, expected = ((masked_mean(field, batch["hole"]) + 1e-4).log() for field in (error, done.error))
    return error, true, expected


def losses_of(network: DRCN, rival: Discriminator, done: Completion, batch: Batch) -> Batch:
    hole, low = batch["hole"], done.low_level
    bands = [band + detail for band, detail in zip(done.bands, split(batch["detail"], DEPTH), strict=True)]
    truths, holes = split(batch["truth"], DEPTH), gaussians(hole, DEPTH)
    # Invented detail cannot be in the right place, and asking that of it would only blur it.
    recovered = gaussians(batch["priors"][:, SIGHTED].sum(1, keepdim=True).clamp(0.03, 1), DEPTH)
    # Errors count against the geometric estimate's, so that easy shots are not drowned by hard ones.
    scale = masked_mean((batch["estimate"] + batch["detail"] - batch["truth"]).abs(), hole) + 0.006
    terms: Batch = defaultdict(lambda: hole.new_zeros(()))
    terms["low"] = (masked_mean((bands[-1] - truths[-1]).abs(), holes[-1]) / scale).mean()
    with torch.no_grad():  # a target that could move would let the features collapse
        ideal = network.drafting.encode(truths[-1][:, None], torch.ones_like(low.known[:, None]), low)
    present = (low.log_priors[:, SIGHTED] > -8).float()
    miss = (done.draft.aligned[:, SIGHTED] - ideal).abs().mean(2) / (ideal.abs().mean() + 1e-3)
    terms["alignment"] = (miss * present).sum() / (present.sum() + 1)

    scored = []
    for band, truth, mask, real in zip(bands[:-1], truths, holes, recovered, strict=False):
        scored.append(torch.lerp(truth, band, real.sqrt()))
        fooling, telling = rival(band, truth, mask)
        for name, term in {
            "detail": (masked_mean((band - truth).abs() * real, mask) / scale).mean(),
            "strength": strength_loss(band, truth, mask) / DEPTH,
            "distribution": distribution_loss(band, truth, mask, batch["directions"]) / DEPTH,
            "adversarial": fooling / DEPTH,
            "rival": telling,
        }.items():
            terms[name] = terms[name] + term
    terms["picture"] = 0.5 * (squared_error(collapse([*scored, bands[-1]]), batch) + 0.005**2).log().mean()

    # Each pixel's expected error must fit, and so must each square's: frames are ranked by it.
    error, true, expected = mean_errors(done, batch)
    by_pixel = masked_mean(error / done.error + done.error.log(), hole)
    terms["confidence"] = by_pixel.mean() + F.smooth_l1_loss(expected, true)
    for name, figure in unsteadiness(done.picture + batch["detail"], batch).items():
        terms[name] = figure[0] / len(batch["flow"])
    # The smooth fill is nearer the truth than any invention, and looks far worse.
    low_share = (done.draft.scores + low.log_priors).softmax(1)[:, SMOOTH:] * low.log_priors[:, KEYFRAME].exp()
    fine_share = done.weights[:, SMOOTH:] * batch["priors"][:, KEYFRAME]
    terms["washing"] = (masked_mean(low_share, holes[-1]) + masked_mean(fine_share, hole)).mean()
    return terms


def figures_of(network: DRCN, validation: Pool, size: int) -> dict[str, float]:
    """Against the geometric estimate, which is the weighted mean of the candidates."""
    parts = defaultdict(list)
    for batch in map(unpaired, validation.in_order(size)):
        done, hole = network(evidence_of(batch), DEPTH, 1), batch["hole"]
        picture = done.picture + batch["detail"]
        before, after = (squared_error(x, batch) + 0.002**2 for x in (batch["estimate"] + batch["detail"], picture))
        seen = masked_mean(batch["priors"][:, SIGHTED].sum(1, keepdim=True), hole) > 0.8
        parts["gain"].append((10 * (before / after).log10())[seen])
        bands = zip(split(picture, DEPTH)[:-1], split(batch["truth"], DEPTH), gaussians(hole, DEPTH), strict=False)
        parts["strength"] += [strength_loss(*band).expand(len(hole)) for band in bands]
        parts["errors"].append(torch.stack(mean_errors(done, batch)[1:], 1))
        for name, figure in unsteadiness(picture, batch).items():
            parts[name].append(figure[None])
    gain, strength = (float(torch.cat(parts[name]).mean().nan_to_num()) for name in ("gain", "strength"))
    sums = (torch.cat(parts[name]).sum(0).add(1e-3).tolist() for name in ("flicker", "shimmer"))
    flicker, shimmer = (total / share for total, share in sums)
    true, expected = torch.cat(parts["errors"]).T
    return {
        "score": gain - DECIBELS * (strength + math.log(flicker * shimmer) / 4),
        "gain dB": gain,
        "strength error": strength,
        "flicker": flicker,
        "shimmer": shimmer,
        "confidence error": float((true - expected).abs().mean()),
    }


def picture_task(network: DRCN, training: Pool, validation: Pool, recipe: Recipe) -> Task[DRCN]:
    device, size = training.device, recipe.picture.batch
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        rival = Discriminator().to(device)
    weights = recipe.losses.model_dump() | {"rival": 1}

    def draw(rng: np.random.Generator) -> Batch:
        batch, turns = training.draw(rng, size)
        batch["flow"] = turn_vectors(batch["flow"], turns)
        orders = np.array([rng.permutation(3) if rng.random() < 0.5 else range(3) for _ in range(size)])
        colours = upload(np.eye(3, dtype=np.float32)[orders], device)
        batch |= {name: mix_channels(batch[name], colours) for name in COLOURS}
        directions = F.normalize(upload(rng.standard_normal((SLICES, 27), np.float32), device))
        return unpaired(batch) | {"directions": directions.view(SLICES, 3, 3, 3)}

    def loss(octave: int, batch: Batch) -> Tensor:
        terms = losses_of(network, rival, network(evidence_of(batch), DEPTH, octave), batch)
        return torch.stack([weights[name] * term for name, term in terms.items()]).sum()

    losses = {octave: functools.partial(loss, octave) for octave in OCTAVES}
    validate = functools.partial(figures_of, validation=validation, size=size)
    return Task("picture", network, draw, [losses[octave] for octave in OCTAVES], validate, rival)
