"""Training the Drafting and Revision Networks. As in the paper, each band has its own losses."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.network.drcn import DRCN, Completion
from drcn_engine.network.pyramid import collapse, gaussians, split
from drcn_engine.pipeline.render import DEPTH
from drcn_engine.training.dataset import Example
from drcn_engine.training.loop import Task
from drcn_engine.training.losses import Discriminator, distribution_loss, masked_mean, strength_loss
from drcn_engine.training.picture_examples import crop_batch, evidence_of
from drcn_engine.training.recipe import Recipe

OCTAVES = (0, 1, 1, 1, 1, 2)  # by which thumbnails are smaller than their plates
VALIDATION_CROPS = 160


def squared_error(picture: Tensor, batch: Example) -> Tensor:
    """(B,), on thumbnails, in which grain in the wrong place counts little."""
    return masked_mean((picture - batch["truth"]).square(), batch["hole"])


def losses_of(
    network: DRCN, rival: Discriminator, done: Completion, batch: Example, rng: np.random.Generator
) -> Example:
    hole, picture = batch["hole"], done.picture + batch["detail"]
    bands = [band + detail for band, detail in zip(done.bands, split(batch["detail"], DEPTH), strict=True)]
    truths, holes = split(batch["truth"], DEPTH), gaussians(hole, DEPTH)
    # Invented detail cannot be in the right place, and asking that of it would only blur it.
    recovered = gaussians(batch["priors"][:, :-2].sum(1, keepdim=True).clamp(0.03, 1), DEPTH)
    # Errors count against the geometric estimate's, so that easy shots are not drowned by hard ones.
    scale = masked_mean((batch["estimate"] + batch["detail"] - batch["truth"]).abs(), hole) + 0.006
    terms: Example = defaultdict(lambda: hole.new_zeros(()))
    terms["low"] = (masked_mean((bands[-1] - truths[-1]).abs(), holes[-1]) / scale).mean()
    low = done.low_level
    with torch.no_grad():  # a target that could move would let the features collapse
        ideal = network.drafting.encode(truths[-1][:, None], torch.ones_like(low.known[:, None]), low)
    present = (low.log_priors[:, :-2] > -8).float()
    miss = (done.draft.aligned[:, :-2] - ideal).abs().mean(2) / (ideal.abs().mean() + 1e-3)
    terms["alignment"] = (miss * present).sum() / (present.sum() + 1)
    scored = []
    for band, truth, mask, real in zip(bands[:-1], truths, holes, recovered, strict=False):
        scored.append(torch.lerp(truth, band, real.sqrt()))
        terms["detail"] = terms["detail"] + (masked_mean((band - truth).abs() * real, mask) / scale).mean()
        terms["strength"] = terms["strength"] + strength_loss(band, truth, mask) / DEPTH
    number = int(rng.integers(DEPTH))
    texture = bands[number], truths[number], holes[number]
    directions = F.normalize(torch.from_numpy(rng.standard_normal((8, 27), np.float32))).view(8, 3, 3, 3)
    terms["distribution"] = distribution_loss(*texture, directions.to(hole.device))
    terms["adversarial"], terms["rival"] = rival(*texture)
    terms["picture"] = 0.5 * (squared_error(collapse([*scored, bands[-1]]), batch) + 0.004**2).log().mean()
    error = (picture.detach() - batch["truth"]).abs().mean(1, keepdim=True) + 1e-3
    terms["confidence"] = masked_mean(error / done.error + done.error.log(), hole).mean()
    return terms


def figures_of(network: DRCN, batches: list[Example]) -> dict[str, float]:
    """Where the background was seen, the gain in dB over the geometric estimate; everywhere, the detail's strength."""
    gains, misses = [], []
    for batch in batches:
        picture = network(evidence_of(batch), DEPTH, 1).picture + batch["detail"]
        before, after = (squared_error(x, batch) + 0.002**2 for x in (batch["estimate"] + batch["detail"], picture))
        seen = masked_mean(batch["priors"][:, :-2].sum(1, keepdim=True), batch["hole"]) > 0.8
        gains.append((10 * (before / after).log10())[seen])
        bands = zip(
            split(picture, DEPTH)[:-1], split(batch["truth"], DEPTH), gaussians(batch["hole"], DEPTH), strict=False
        )
        misses += [strength_loss(*band) for band in bands]
    gain, miss = float(torch.cat(gains).mean().nan_to_num()), float(torch.stack(misses).mean())
    return {"score": gain - 8.7 * miss, "gain dB": gain, "strength error": miss}  # 8.7 turns a log ratio into dB


def picture_task(network: DRCN, training: list[Example], validation: list[Example], recipe: Recipe) -> Task[DRCN]:
    device = next(network.parameters()).device
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        rival = Discriminator().to(device)
    weights = recipe.losses.model_dump() | {"rival": 1}

    def draw(examples: list[Example], rng: np.random.Generator) -> Example:
        count = len(examples[rng.integers(len(examples))]["layers"])
        alike = [example for example in examples if len(example["layers"]) == count]
        return crop_batch(
            [alike[k] for k in rng.integers(len(alike), size=recipe.picture.batch)], recipe.crop // 2, rng, device
        )

    def loss(rng: np.random.Generator) -> Tensor:
        batch = draw(training, rng)
        terms = losses_of(network, rival, network(evidence_of(batch), DEPTH, int(rng.choice(OCTAVES))), batch, rng)
        return torch.stack([weights[name] * term for name, term in terms.items()]).sum()

    fixed = np.random.default_rng(0)
    batches = [
        draw(validation, fixed) for _ in range(-(-min(VALIDATION_CROPS, 2 * len(validation)) // recipe.picture.batch))
    ]
    return Task("picture", network, loss, lambda model: figures_of(model, batches), rival)
