"""Water keeps moving in the fill, and nothing else is cloned."""

import cv2
import numpy as np
import pytest

from drcn_engine import engine, inpaint_arrays
from drcn_engine.analysis.live import DISSOLVE, stretches_of
from tests.scenes import SIZE, clean, fine, panning, stops, texture

FRAMES, BANK = 10, 32


def ripples(frames, seed):
    """(T, H, W) of unit strength. They last a few frames, and no flow explains them."""
    rng = np.random.default_rng(seed)
    sheets = [cv2.GaussianBlur(rng.standard_normal(SIZE, np.float32), (0, 0), 4, sigmaY=2) for _ in range(frames + 4)]
    waves = np.stack([sum(sheets[t : t + 5]) for t in range(frames)])
    return waves / waves.std()


def lake(frames=FRAMES, bank=BANK):
    shot = np.float32([0.1, 0.15, 0.2]) * np.exp(0.4 * ripples(frames, 0))[..., None]
    shot[:, :bank] = texture()[:bank]
    return shot


def block(frames=FRAMES, rows=slice(44, 84), columns=slice(30, 66)):
    holes = np.zeros((frames, *SIZE), bool)
    holes[:, rows, columns] = True
    return holes


def change(shot, where):
    """(T - 1,): between frames."""
    return np.abs(np.diff(stops(shot), axis=0))[:, where].mean((1, 2))


def moves_as_its_source(result, truth, where, clone):
    """On every frame. A patch so small changes too unevenly to be held against any other."""
    ratios = change(result, where) / change(truth, np.roll(where, 2 * np.array(clone.offset), (0, 1)))
    return ratios.min() > 0.7 and ratios.max() < 1.3


@pytest.fixture
def cloned(monkeypatch):
    """The clones of each frame that is filled."""
    found, apply = {}, engine.with_clones

    def noting(pictures, index, values, clones):
        found[index] = clones
        return apply(pictures, index, values, clones)

    monkeypatch.setattr(engine, "with_clones", noting)
    return found


def test_water_keeps_moving_and_its_bank_stays_put(cloned):
    truth, holes = lake(), block(rows=slice(8, 84))
    result = clean(truth, holes)
    water = block(rows=slice(48, 78), columns=slice(36, 60))[0]
    assert 0.7 < change(result, water).mean() / change(truth, water).mean() < 1.3
    assert moves_as_its_source(result, truth, water, cloned[0][0])
    assert 0.75 < fine(result)[:, water].std() / fine(truth)[:, water].std() < 1.25
    assert np.abs(np.diff(stops(result), axis=0))[:, 10:20, 32:64].mean() < 0.03
    assert len({clones[0].offset for clones in cloned.values()}) == 1
    assert np.array_equal(result[~holes], truth[~holes])


def test_what_is_under_the_matte_is_never_cloned(cloned):
    truth, holes = lake(3, 0), block(3) | block(3, slice(50, 70), slice(90, 100))
    result = clean(truth, holes, source="live")
    assert all(cloned.values())
    assert np.array_equal(result, inpaint_arrays(truth, holes, source="live", encoding="linear"))


def test_live_can_be_forced_on_a_change_that_is_too_faint_to_be_found(cloned):
    truth, holes = texture(contrast=0.3) * np.exp(0.02 * ripples(6, 1))[..., None], block(6)
    clean(truth, holes)
    assert not any(cloned.values())
    result = clean(truth, holes, source="live")
    assert moves_as_its_source(result, truth, block(1, slice(50, 78), slice(36, 60))[0], cloned[0][0])


def test_grain_and_a_subject_beside_the_hole_are_not_lively(cloned):
    truth = panning(FRAMES, 0.5) * np.exp(np.random.default_rng(0).normal(0, 0.15, (FRAMES, *SIZE, 3)).astype("f4"))
    truth[:, 40:90, 68:84] = lake()[:, 40:90, 68:84]
    clean(truth, block())
    assert len(cloned) == FRAMES and not any(cloned.values())


def test_a_frame_is_the_same_alone_as_in_the_whole_shot(cloned):
    truth, holes = lake(), block()
    whole = clean(truth, holes)
    assert all(cloned.values())
    assert np.array_equal(clean(truth, holes, frames="5-5")[5], whole[5])


def test_stretches_dissolve_into_each_other_but_not_across_a_cut():
    stretches = stretches_of(range(3, 200), [130])
    weights = np.array([[stretch.weight(index) for index in range(3, 200)] for stretch in stretches])
    assert len(stretches) > 3 and weights.sum(0) == pytest.approx(1)
    steps = np.abs(np.diff(weights)).max(0)
    assert steps[130 - 4] == 1 and np.delete(steps, 130 - 4).max() == pytest.approx(1 / DISSOLVE)
