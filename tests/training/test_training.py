import dataclasses

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from drcn_engine.cli.train import train
from drcn_engine.errors import InputError
from drcn_engine.fill.path import DEPTH
from drcn_engine.network.store import Networks, digest_of, load_weights
from drcn_engine.storage.store import Store
from drcn_engine.training import loop
from drcn_engine.training.examples import examples_of, with_all_candidates
from drcn_engine.training.losses import Discriminator, change_along, distribution_loss, strength_loss
from drcn_engine.training.masks import KINDS, make_masks
from drcn_engine.training.motion_task import motion_task
from drcn_engine.training.picture_task import evidence_of, picture_task, unpaired
from drcn_engine.training.pool import TURNS, Pool, turn, turn_vectors
from drcn_engine.training.recipe import DEFAULT_RECIPE, Recipe, Stage
from drcn_engine.training.scenes import CELL, layered_scene
from drcn_engine.training.shots import KnownShot
from drcn_engine.training.sources import Clip, Sources
from drcn_engine.weights import SHIPPED_WEIGHTS
from tests.scenes import panning, texture

CPU = torch.device("cpu")
TINY = """
data: {shots: 3, validation_shots: 3, frames: 4, size: [64, 96], targets: 1}
motion: {steps: 3, batch: 2, validate_every: 3}
picture: {steps: 3, batch: 2, validate_every: 3}
crop: 32
"""


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for seed in range(2):
        cv2.imwrite(str(folder / f"still {seed}.png"), (texture((120, 200), seed) * 500).clip(0, 255).astype(np.uint8))
        movie = cv2.VideoWriter(str(folder / f"{seed}.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 24, (160, 96))
        for frame in panning(8, seed=seed):
            movie.write((frame * 500).clip(0, 255).astype(np.uint8))
        movie.release()
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_masks_are_seeded_and_only_some_kinds_move(kind):
    masks, again = (make_masks(kind, 6, 90, 160, np.random.default_rng(1)) for _ in range(2))
    assert np.array_equal(masks, again) and 0 < masks.mean() < 0.5
    assert np.array_equal(masks[0], masks[-1]) == (kind in ("stationary", "rig", "markers"))


def test_a_layered_scenes_flow_is_exact(footage):
    scene = layered_scene(np.random.default_rng(2), Sources.find([footage]).stills, 3, (64, 96))
    frames, flows = scene.frames.astype(np.float32), scene.flows.repeat(CELL, 2).repeat(CELL, 3) * CELL
    grid = np.dstack(np.indices((64, 96), np.float32)[::-1])
    for flow, start, end in ((flows[0, 0], 0, 1), (flows[1, 1], 2, 1)):
        moved = cv2.remap(frames[end], grid + flow, None, cv2.INTER_CUBIC)
        assert np.median(np.abs(moved - frames[start])) < 0.25 * np.median(np.abs(frames[end] - frames[start]))


def test_validation_shares_no_file_with_training(footage):
    training, validation = Sources.find([footage]).split(0.2, 0)
    assert len({*training.clips, *validation.clips, *training.stills, *validation.stills}) == 4
    assert len(validation.clips) == len(validation.stills) == 1


def test_bad_footage_and_recipes_name_their_cause(footage, tmp_path):
    with pytest.raises(InputError, match="0 clips and 0 stills"):
        Sources.find([tmp_path])
    with pytest.raises(InputError, match="holds 8 readable frames"):
        Clip.unpack(footage / "0.avi", tmp_path, 17)
    (tmp_path / "recipe.yaml").write_text("picture: {stepz: 3}")
    with pytest.raises(InputError, match=r"picture\.stepz"):
        Recipe.load(tmp_path / "recipe.yaml")


def test_texture_losses_prefer_other_texture_to_none():
    truth, other = torch.randn(2, 2, 3, 48, 48, generator=torch.Generator().manual_seed(0)) * 0.02
    hole, directions = torch.ones(2, 1, 48, 48), torch.eye(27)[:8].view(8, 3, 3, 3)
    assert strength_loss(other, truth, hole) < 0.2 * strength_loss(truth * 0.3, truth, hole)
    assert distribution_loss(other, truth, hole, directions) < 0.3 * distribution_loss(
        truth * 0.3, truth, hole, directions
    )


def test_each_adversarial_loss_reaches_only_its_own_side():
    rival, band = Discriminator(), torch.full((1, 3, 16, 16), 0.01, requires_grad=True)
    fooling, telling = rival(band, torch.zeros(1, 3, 16, 16), torch.ones(1, 1, 16, 16))
    sides = [band, next(rival.parameters())]
    assert [g is None for g in torch.autograd.grad(fooling, sides, allow_unused=True)] == [False, True]
    assert [g is None for g in torch.autograd.grad(telling, sides, allow_unused=True)] == [True, False]


@pytest.fixture(scope="module")
def pools(footage, tmp_path_factory):
    """Examples of each stage, from a scene with parallax."""
    rng = np.random.default_rng(2)
    scene = layered_scene(rng, Sources.find([footage]).stills, 6, (96, 128))
    light = (scene.frames / np.float32(255)) ** 2
    shot = KnownShot("test", light, light, make_masks("walker", 6, 96, 128, rng), scene.flows)
    with torch.no_grad():
        made = examples_of(rng, shot, Networks(), Store(tmp_path_factory.mktemp("cache")), 3, 64)
    pools = {stage: Pool(len(examples), CPU) for stage, examples in made.items()}
    for stage, examples in made.items():
        pools[stage].add({name: torch.stack([example[name] for example in examples]).half() for name in examples[0]})
    return pools


def task_of(stage, pools):
    if stage == "motion":
        return motion_task(Networks().judge, pools[stage], pools[stage], 2)
    return picture_task(Networks().drcn, pools[stage], pools[stage], Recipe.load())


def test_the_flow_of_a_pair_joins_its_frames_however_they_are_turned(pools):
    (batch,) = pools["picture"].in_order(9)
    misses = []
    for number in range(TURNS):
        turns = torch.full((len(batch["flow"]),), number)
        flow, truth = turn_vectors(turn(batch["flow"], turns), turns), turn(batch["truth"], turns).flatten(0, 1)
        misses.append(change_along(truth, flow).abs().mean().item())
        assert misses[-1] < change_along(truth, -flow).abs().mean()
    assert misses == pytest.approx([misses[0]] * TURNS, rel=1e-3)


@pytest.mark.parametrize("kept", [[0, 1, 4, 5], [4, 5]])
def test_empty_candidates_change_nothing(pools, kept):
    evidence = evidence_of(unpaired(next(pools["picture"].in_order(1))))
    fewer = {name: getattr(evidence, name)[:, kept] for name in ("candidates", "priors", "features")}
    fewer["priors"][:, -1].clamp_min_(0.003)
    evidence, network = dataclasses.replace(evidence, **fewer), load_weights(SHIPPED_WEIGHTS).drcn
    plain, padded = (network(shown, DEPTH, 1).picture for shown in (evidence, with_all_candidates(evidence)))
    assert torch.allclose(plain, padded, atol=1e-5)


BRISK = Stage(steps=99, batch=2, learning_rate=0.01, validate_every=99, patience=1)


@pytest.mark.parametrize(("stage", "steps"), [("picture", 12), ("motion", 50)])
def test_training_lowers_the_loss(pools, stage, steps):
    """On one batch: over so few steps, the noise of drawing others would outweigh what is learnt."""
    task = task_of(stage, pools)
    batch = task.draw(np.random.default_rng(0))
    before = task.losses[0](batch).item()
    fitting = loop.Fitting(dataclasses.replace(task, draw=lambda _: batch), BRISK, graph=True)
    for _ in range(steps):
        fitting.advance(0)
    assert task.losses[0](batch).item() < before - 0.005


@pytest.mark.parametrize("stage", ["picture", "motion"])
def test_training_resumes_exactly(pools, stage, tmp_path):
    whole, resumed = (loop.Fitting(task_of(stage, pools), BRISK, graph=True) for _ in range(2))
    for step in range(5):
        if step == 3:
            whole.save(tmp_path / "checkpoint.pt")
        whole.advance(0)
    resumed.load(tmp_path / "checkpoint.pt")
    for _ in range(2):
        resumed.advance(0)
    assert digest_of(resumed.trained) == digest_of(whole.trained)
    assert digest_of(resumed.average) == digest_of(whole.average)


def fit_line(checkpoint, monkeypatch, stop_at=np.inf, target=3.0, spoilt=0.0, **changes):
    """The best weight, and the seconds spent, where a step takes a second."""
    model, kept = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.zeros_(model.weight)
    task = loop.Task(
        "line",
        model,
        lambda rng: {"goal": torch.tensor(np.nan if rng.random() < spoilt else rng.normal(3, 0.1))},
        [lambda batch: (model.weight - batch["goal"]).square().sum()],
        lambda candidate: {"score": -abs(float(candidate.weight) - target)},
    )
    stage = Stage(**{"steps": 200, "batch": 1, "learning_rate": 0.1, "validate_every": 20, "patience": 99} | changes)
    fitting = loop.Fitting(task, stage, graph=False)
    monkeypatch.setattr(loop.time, "monotonic", lambda: fitting.standing.step)
    loop.fit(fitting, 0, checkpoint, loop.Watch(stop_at, lambda *_: None, len), lambda m: kept.append(m.weight.item()))
    return kept[-1], fitting.standing.seconds


def test_a_run_that_was_out_of_time_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    whole, _ = fit_line(tmp_path / "whole.pt", monkeypatch)
    with pytest.raises(loop.OutOfTime):
        fit_line(tmp_path / "parts.pt", monkeypatch, stop_at=70)
    assert fit_line(tmp_path / "parts.pt", monkeypatch)[0] == whole == pytest.approx(3, abs=0.1)


def test_training_stops_when_validation_does_and_keeps_the_best(tmp_path, monkeypatch):
    assert fit_line(tmp_path / "line.pt", monkeypatch, target=0, patience=2) == (0, 40)


def test_a_stage_fits_its_minutes_across_a_break(tmp_path, monkeypatch):
    with pytest.raises(loop.OutOfTime):
        fit_line(tmp_path / "line.pt", monkeypatch, stop_at=70, steps=9999, minutes=3)
    assert fit_line(tmp_path / "line.pt", monkeypatch, steps=9999, minutes=3) == (pytest.approx(3, abs=0.1), 180)


def test_a_step_that_is_not_finite_is_skipped(tmp_path, monkeypatch):
    assert fit_line(tmp_path / "line.pt", monkeypatch, spoilt=0.1)[0] == pytest.approx(3, abs=0.1)


def test_the_gpu_recipe_loads():
    assert Recipe.load(DEFAULT_RECIPE.with_name("gpu.yaml")).picture.minutes


def test_the_command_runs_out_of_time_resumes_and_writes_weights_that_load(footage, tmp_path):
    (tmp_path / "recipe.yaml").write_text(TINY)
    weights = tmp_path / "run" / "weights.safetensors"
    arguments = [str(footage), "-o", str(weights.parent), "--recipe", str(tmp_path / "recipe.yaml")]
    assert "Out of time" in CliRunner().invoke(train, [*arguments, "--minutes", "0"], catch_exceptions=False).stderr
    assert digest_of(load_weights(weights)) == digest_of(Networks(1))
    log = CliRunner().invoke(train, arguments, catch_exceptions=False).stderr
    assert "motion step 3" in log and "picture step 3" in log and "Wrote" in log and "left out" not in log
    load_weights(weights)
    with pytest.raises(InputError, match="is an input"):
        CliRunner().invoke(train, [*arguments, "--start", str(weights)], catch_exceptions=False)
