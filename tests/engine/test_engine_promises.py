import dataclasses
import gc
import multiprocessing
import subprocess
import sys
import threading
import weakref

import cv2
import numpy as np
import pytest
import torch

from drcn_engine import inpaint_arrays, workers
from drcn_engine.analysis import measuring
from drcn_engine.device import BATCHING
from drcn_engine.fill.path import Filler
from drcn_engine.scene import pictures
from tests.scenes import clean, crossing, error, fine, pan, panning, texture


def count_flows(monkeypatch):
    calls, estimate = [], measuring.estimate
    monkeypatch.setattr(measuring, "estimate", lambda *arguments: calls.append(1) or estimate(*arguments))
    return calls


def with_prop(holes):
    """Add a part that no frame shows, so that key fills take part."""
    holes = holes.copy()
    holes[:, 72:90, 60:100] = True
    return holes


@pytest.mark.parametrize("motion", ["auto", "free"])
@pytest.mark.parametrize("quality", ["draft", "final"])
def test_a_panning_background_is_recovered(device, quality, motion):
    truth, holes = panning(), crossing()
    assert error(clean(truth, holes, device=device, quality=quality, motion=motion), truth, holes) < 0.06


def test_the_pixels_in_the_hole_change_no_output():
    truth, holes = panning(5, 0.5), with_prop(crossing(5))
    junk = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -1e30, -0.0, 3]), truth.shape)
    assert np.array_equal(clean(truth, holes), inpaint_arrays(np.where(holes[..., None], junk, truth), holes))


@pytest.mark.parametrize("batching", BATCHING)
def test_a_frame_rendered_alone_equals_that_frame_of_the_whole_run(tmp_path, monkeypatch, device, batching):
    monkeypatch.setenv("DRCN_BATCH_AS", batching)
    controls = {"device": device, "motion": "free"}
    rng = np.random.default_rng(0)
    truth, holes = panning(6, 0.5) + rng.normal(0, 0.004, (6, 96, 160, 3)).astype(np.float32), with_prop(crossing(6))
    whole = clean(truth, holes, cache=tmp_path, **controls)
    assert np.array_equal(clean(truth, holes, frames="4-4", **controls)[4], whole[4])
    for entry in sorted(tmp_path.rglob("*.entry"))[::2]:
        entry.write_bytes(b"damaged")
    assert np.array_equal(clean(truth, holes, frames="1-2", cache=tmp_path, **controls)[1:3], whole[1:3])


def test_a_cards_batches_give_nearly_the_processors_picture(monkeypatch):
    truth, holes = panning(18, 0.5), crossing(18, speed=6)
    expected = clean(truth, holes, motion="free")
    monkeypatch.setenv("DRCN_BATCH_AS", "cuda")
    assert error(clean(truth, holes, motion="free"), expected, holes) < 0.02


def test_pixels_do_not_depend_on_the_number_of_cores(monkeypatch):
    truth, holes = panning(10, 0.5), with_prop(crossing(10, speed=9))
    monkeypatch.setattr(workers, "worker_count", lambda device: 1)
    expected = clean(truth, holes, motion="free")
    monkeypatch.setattr(workers, "worker_count", lambda device: 12)
    assert np.array_equal(clean(truth, holes, motion="free"), expected)


def test_an_edited_matte_measures_only_nearby_motion_again_and_equals_a_cold_run(tmp_path, monkeypatch):
    size = (32, 48)
    truth, holes = panning(65, 0.2, size=size), np.zeros((65, *size), bool)
    holes[:, 10:20, 8:14], holes[1::2] = True, False
    holes[1::2, 10:20, 28:34] = True
    clean(truth, holes, cache=tmp_path, motion="free")
    holes[3, 22:26, 8:12] = True
    calls = count_flows(monkeypatch)
    warm = clean(truth, holes, cache=tmp_path, motion="free")
    assert len(calls) == 1
    assert np.array_equal(warm, clean(truth, holes, motion="free"))


def test_a_matte_on_one_frame_of_a_long_shot_has_only_its_neighbours_motion_measured(monkeypatch):
    size = (32, 48)
    truth, holes = panning(40, 0.4, size=size), np.zeros((40, *size), bool)
    holes[19, 10:20, 20:30] = True
    calls = count_flows(monkeypatch)
    assert error(clean(truth, holes, motion="free"), truth, holes) < 0.06 and len(calls) == 1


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
def test_detail_finer_than_a_proxy_is_recovered(width, quality):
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


def test_a_hole_too_large_to_finish_at_once_comes_out_the_same_in_strips(monkeypatch):
    rng = np.random.default_rng(0)
    truth = panning(4) + rng.normal(0, 0.004, (4, 96, 160, 3)).astype(np.float32)
    holes = crossing(4, 50, 4, 34, slice(8, 88))
    whole, finished, finish = clean(truth, holes), [], Filler._finish
    monkeypatch.setitem(BATCHING, "cpu", dataclasses.replace(BATCHING["cpu"], pixels=1500))
    monkeypatch.setattr(Filler, "_finish", lambda *arguments: finished.append(1) or finish(*arguments))
    assert error(clean(truth, holes), whole, holes) < 1e-3 and len(finished) > 8


def test_running_out_of_device_memory_is_retried_with_the_same_pixels(monkeypatch):
    truth, holes = panning(3), crossing(3)
    expected, merge, failures = clean(truth, holes), Filler.merge, [torch.cuda.OutOfMemoryError()]

    def failing(*arguments):
        if failures:
            raise failures.pop()
        return merge(*arguments)

    monkeypatch.setattr(Filler, "merge", failing)
    assert np.array_equal(clean(truth, holes), expected) and not failures


def test_a_finished_job_leaves_no_analysis_in_memory(monkeypatch):
    kept, alive, make = weakref.WeakSet(), [], pictures.Entries
    monkeypatch.setattr(pictures, "Entries", lambda *arguments: kept.add(entries := make(*arguments)) or entries)
    gc.disable()
    try:
        clean(panning(5, 0.5), with_prop(crossing(5)), progress=lambda *_: alive.append(len(kept)))
        assert alive[-1] and not kept
    finally:
        gc.enable()


def test_pixels_do_not_depend_on_how_much_analysis_is_kept(monkeypatch):
    truth, holes = panning(10, 0.5), with_prop(crossing(10, speed=9))
    expected = clean(truth, holes, motion="free")
    monkeypatch.setattr(pictures, "KEPT_BYTES_PER_CELL", 1)
    monkeypatch.setattr(pictures, "LEAST_KEPT_BYTES", 1)
    assert np.array_equal(clean(truth, holes, motion="free"), expected)


def test_torchs_settings_change_nothing_and_are_left_as_they_were():
    truth, holes = panning(3), with_prop(crossing(3))
    expected, threads, in_new_thread = clean(truth, holes), torch.get_num_threads(), []
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(3)
    try:
        assert np.array_equal(clean(truth, holes), expected)
        thread = threading.Thread(target=lambda: in_new_thread.append(torch.get_num_threads()))
        thread.start(), thread.join()
        assert (torch.get_default_dtype(), torch.get_num_threads(), in_new_thread) == (torch.float64, 3, [3])
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(threads)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_clean_a_shot_after_its_parent_has():
    truth, holes = panning(3), with_prop(crossing(3))
    clean(truth, holes, device="cpu")
    child = multiprocessing.get_context("fork").Process(target=clean, args=(truth, holes), kwargs={"device": "cpu"})
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_every_tensor_stays_on_the_engines_device(pytestconfig):
    """In a process of its own, since a backend cannot be taken away again."""
    command = [sys.executable, "-m", "tests.engine.second_device"]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]
