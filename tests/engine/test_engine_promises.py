import gc
import weakref
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from drcn_engine.pipeline.engine import Engine
from drcn_engine.pipeline.shelf import Shelf

from drcn_engine import inpaint_arrays
from drcn_engine.footage import Settings
from drcn_engine.pipeline import frames, render, shot_motion
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.storage.store import Store
from tests.scenes import clean, crossing, error, fine, pan, panning, texture


def with_prop(holes):
    """Add a part that no frame shows, so that key fills take part."""
    holes = holes.copy()
    holes[:, 72:90, 60:100] = True
    return holes


@pytest.mark.parametrize("quality", ["draft", "final"])
def test_a_panning_background_is_recovered(device, quality):
    truth, holes = panning(), crossing()
    assert error(clean(truth, holes, device=device, quality=quality), truth, holes) < 0.06


def test_the_pixels_in_the_hole_change_no_output():
    truth, holes = panning(5, 0.5), with_prop(crossing(5))
    junk = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -1e30, -0.0, 3]), truth.shape)
    assert np.array_equal(clean(truth, holes), inpaint_arrays(np.where(holes[..., None], junk, truth), holes))


def test_a_frame_rendered_alone_equals_that_frame_of_the_whole_run(tmp_path):
    rng = np.random.default_rng(0)
    truth, holes = panning(6, 0.5) + rng.normal(0, 0.004, (6, 96, 160, 3)).astype(np.float32), with_prop(crossing(6))
    whole = clean(truth, holes, cache=tmp_path)
    assert np.array_equal(clean(truth, holes, frames="4-4")[4], whole[4])
    for entry in sorted(tmp_path.rglob("*.entry"))[::2]:
        entry.write_bytes(b"damaged")
    assert np.array_equal(clean(truth, holes, frames="1-2", cache=tmp_path)[1:3], whole[1:3])


def test_an_edited_matte_measures_only_nearby_motion_again_and_equals_a_cold_run(tmp_path, monkeypatch):
    size = (32, 48)
    truth, holes = panning(21, 0.4, size=size), crossing(21, 6, 2, 2, slice(10, 20), size)
    clean(truth, holes, cache=tmp_path)
    holes[10, 22:26, 8:12] = True
    calls, estimate = [], shot_motion.estimate
    monkeypatch.setattr(shot_motion, "estimate", lambda views: calls.append(1) or estimate(views))
    warm = clean(truth, holes, cache=tmp_path)
    assert len(calls) == 1
    assert np.array_equal(warm, clean(truth, holes))


def test_a_matte_on_one_frame_of_a_long_shot_has_only_its_neighbours_motion_measured(monkeypatch):
    size = (32, 48)
    truth, holes = panning(40, 0.4, size=size), np.zeros((40, *size), bool)
    holes[18, 10:20, 20:30] = True
    calls, estimate = [], shot_motion.estimate
    monkeypatch.setattr(shot_motion, "estimate", lambda views: calls.append(1) or estimate(views))
    assert error(clean(truth, holes), truth, holes) < 0.06 and len(calls) == 1


@pytest.mark.parametrize(
    ("size", "frames"), [((1, 1), 2), ((1, 37), 3), ((41, 2), 3), ((7, 9), 1), ((33, 65), 2), ((1081, 2049), 2)]
)
def test_odd_sizes(size, frames):
    colour = np.float32([0.5, 0.25, 2])
    truth, holes = np.tile(colour, (frames, *size, 1)), np.zeros((frames, *size), bool)
    holes[0, -min(size[0] // 2 + 1, 30) :, -min(size[1] // 2 + 1, 30) :] = True
    np.testing.assert_allclose(clean(truth, holes), truth, rtol=0.02)


def test_a_hole_in_the_last_odd_rows_and_columns_gets_its_own_pixels():
    truth, holes = np.stack([texture((45, 67))] * 3), np.zeros((3, 45, 67), bool)
    holes[1, -14:, -19:] = True
    assert error(clean(truth, holes, grain="off"), truth, holes) < 0.02


@pytest.mark.parametrize(("width", "quality"), [(1300, "final"), (2000, "final"), (2000, "draft")])
def test_detail_finer_than_a_thumbnail_is_recovered(width, quality):
    rng, size = np.random.default_rng(0), (120, width)
    wide = cv2.resize(texture((30, width // 4 + 8)), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    wide *= 1 + 0.3 * cv2.GaussianBlur(rng.standard_normal(wide.shape[:2], np.float32), (0, 0), 0.7)[..., None]
    truth, holes = pan(wide, 5, 2, size), crossing(5, 60, 500, 70, slice(30, 90), size)
    miss = fine(clean(truth, holes, quality=quality, grain="off")) - fine(truth)
    assert miss[holes].std() < 0.5 * fine(truth)[holes].std()


def test_one_frame_gets_the_scenes_own_colours():
    truth, holes = texture()[None], crossing(1, start=70)
    fill = clean(truth, holes)[holes]
    assert fill.min() > 0.5 * truth.min() and fill.max() < 2 * truth.max() and fill.std() > 0.4 * truth.std()


def test_empty_and_full_mattes():
    truth, holes = panning(3, 0), np.zeros((3, 96, 160), bool)
    assert np.array_equal(clean(truth, holes), truth)
    holes[1] = True
    assert error(clean(truth, holes), truth, holes) < 0.06
    assert np.abs(clean(truth, holes | True)).max() < 0.05


def test_highlights_and_negative_values_survive():
    truth, holes = panning(8, 0), crossing()
    truth[:, 34:46, 60:90], truth[:, 52:62, 60:90] = 1000, -0.5
    result = clean(truth, holes)
    np.testing.assert_allclose(result[:, 36:44, 62:88], 1000, rtol=0.05)
    np.testing.assert_allclose(result[:, 54:60, 62:88], -0.5, rtol=0.05)


@pytest.mark.parametrize("gain", [1e-3, 1e3])
def test_very_dark_and_very_bright_plates_work_as_well(gain):
    truth, holes = panning(), crossing()
    assert error(clean(truth * np.float32(gain), holes) / gain, truth, holes) < 0.06


def test_values_that_are_not_finite_poison_nothing():
    truth, holes = panning(), crossing()
    plate = truth.copy()
    plate[:, 26, ::9], plate[:, 70, ::7] = np.nan, np.inf
    assert error(clean(plate, holes), truth, holes) < 0.08


def test_a_motion_blurred_object_under_a_soft_matte_leaves_no_ghost():
    truth = panning()
    matte = np.stack([cv2.blur(hole.astype(np.float32), (15, 1)) for hole in crossing(width=12)])
    result = inpaint_arrays(truth * (1 - matte[..., None]) + matte[..., None] * np.float32([8, 0, 8]), matte)
    edge = (matte > 0.01) & (matte < 0.9)
    assert error(result, truth, edge) < 0.06 and np.abs((result - truth)[edge].mean(0)).max() < 0.003


def test_a_hole_too_large_for_one_window_is_filled_without_seams(monkeypatch):
    truth, holes = panning(4), crossing(4, 50, 4, 34, slice(8, 88))
    whole = clean(truth, holes)
    monkeypatch.setattr(render, "WINDOW_PIXELS", 2500)
    parts = clean(truth, holes)
    assert not np.array_equal(whole, parts) and error(parts, whole, holes) < 0.03


def test_running_out_of_device_memory_is_retried_with_the_same_pixels(tmp_path, monkeypatch):
    engine = Engine(ArrayFootage(panning(3), crossing(3)), Settings(), Store(tmp_path))
    engine.analyse()
    expected, fill, failures = engine.render(1), engine.renderer.fill, [torch.cuda.OutOfMemoryError()]

    def failing(*arguments):
        if failures:
            raise failures.pop()
        assert not engine.frames.memo._recent
        return fill(*arguments)

    monkeypatch.setattr(engine.renderer, "fill", failing)
    assert np.array_equal(engine.render(1).colour, expected.colour)


def test_a_finished_job_leaves_no_analysis_in_memory(monkeypatch):
    memos, alive, make = weakref.WeakSet(), [], frames.Memo
    monkeypatch.setattr(frames, "Memo", lambda *arguments: memos.add(memo := make(*arguments)) or memo)
    gc.disable()
    try:
        clean(panning(5, 0.5), with_prop(crossing(5)), progress=lambda *_: alive.append(len(memos)))
        assert alive[-1] and not memos
    finally:
        gc.enable()


def test_pixels_do_not_depend_on_how_much_analysis_is_kept(monkeypatch):
    truth, holes = panning(6, 0.5), with_prop(crossing(6))
    expected = clean(truth, holes)
    monkeypatch.setattr(frames, "KEPT_PER_CELL", 1)
    assert np.array_equal(clean(truth, holes), expected)
    monkeypatch.setattr(Shelf, "put", Mock(side_effect=OSError(28, "No space left on device")))
    assert np.array_equal(clean(truth, holes), expected)


def test_every_tensor_is_made_on_the_engines_device(tmp_path):
    """With another default device, a tensor that does not name its own lands there and the mix raises."""
    rng = np.random.default_rng(0)
    truth = panning(13, 0.3, size=(48, 64)) + rng.normal(0, 0.004, (13, 48, 64, 3)).astype(np.float32)
    holes = np.zeros((13, 48, 64), bool)
    holes[:, 16:34, 22:44] = True
    expected = Engine(ArrayFootage(truth, holes), Settings(device="cpu"), Store(tmp_path / "plain"))
    engine = Engine(ArrayFootage(truth, holes), Settings(device="cpu"), Store(tmp_path / "odd"))
    expected.analyse()
    run = engine.pool.run

    def elsewhere(work):
        with torch.device("meta"):
            return run(work)

    engine.pool.run = elsewhere
    engine.analyse()
    assert engine.keys and engine.grain
    assert np.array_equal(engine.render(0).colour, expected.render(0).colour)
