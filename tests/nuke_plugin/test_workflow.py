"""Previews, tracking, painting and the views."""

import re

import numpy as np
import pytest

from tests.hosts.tracking import hold_shapes, need_the_model, slow_down
from tests.nuke_plugin.looking import assert_cleaned, in_red, job_of, pictures, status
from tests.shots import frame, make_shot, write_image

GREEN = (0.0, 1.5, 0.0)


def test_from_a_shape_on_one_frame_to_a_published_plate(nuke, real, node, shot, read, tmp_path):
    """With the real tracker and the real engine."""
    need_the_model()
    node.setInput(1, read(write_image(tmp_path / "shape.exr", slow_down(shot)[2])))
    nuke.now = 1003

    real.track(node)
    real.render(node)

    result, used = pictures(node, shot.numbers), pictures(node, shot.numbers, "drcn.matte")[..., 0] > 0
    assert used[shot.mattes > 0].all() and used.sum() < 5 * np.count_nonzero(shot.mattes)
    assert result.max() < 2 and np.array_equal(result[~used], shot.plates[~used])
    assert np.abs(result - shot.truth)[used].mean() < 0.5 * shot.truth.std(dtype=np.float32)

    real.paint(node)
    spot = shot.mattes[nuke.now - 1001] > 0
    node.input(3).strokes[nuke.now] = spot, GREEN
    assert real.out_of_date(node)
    real.render(node)
    assert np.allclose(node.image(nuke.now).array()[spot], GREEN, atol=0.1)

    node["publish_root"].setValue("published")
    node["task"].setValue("paint")
    real.publish(node)
    (manifest,) = (tmp_path / "published").rglob("manifest.json")
    assert len(list(manifest.parent.rglob("*.exr"))) == len(shot.numbers)


def test_a_preview_exports_only_its_neighbours_and_each_of_them_once(nuke, drcn, node, read, tmp_path, plain_engine):
    shot = make_shot(tmp_path / "long", frames=30)
    node.setInput(0, nuke.add("NoOp", read(shot.plate, last=1030)))
    node.setInput(1, read(shot.matte, last=1030))
    node.setInput(3, node.input(0))
    node["clean_frames"].setValue("1001 1017")
    node["preview_reach"].setValue(7)

    def exported(now):
        nuke.now, nuke.exported = now, []
        drcn.preview(node)
        return sorted(nuke.exported)

    near = [1008, 1012, 1015, 1016, 1017, 1020]  # every fourth frame, its own and a clean one
    assert exported(1015) == ["clean.1017.exr", *(f"{name}.{at}.exr" for name in ("matte", "plate") for at in near)]
    assert plain_engine[-1].footage.numbers == near and "gaps" not in status(node)
    assert exported(1017) == ["matte.1024.exr", "plate.1024.exr"]
    node["grow"].setValue(1)
    assert exported(1017) == []
    node["layer"].setValue("absent")
    with pytest.raises(drcn.Problem, match=re.escape(str(tmp_path / "drcn"))):
        drcn.preview(node)


def test_a_preview_fills_from_frames_well_away(nuke, real, node, read, tmp_path):
    """The square moves a pixel a frame, so its nearest neighbours would reveal little."""
    shot = make_shot(tmp_path / "long", frames=40)
    for index, pattern in enumerate((shot.plate, shot.matte)):
        node.setInput(index, read(pattern, last=1040))
    nuke.now, hole = 1021, shot.mattes[20] > 0
    real.preview(node)
    error = np.abs(node.image(1021).array() - shot.truth[20])[hole]
    assert error.mean() < 0.2 * shot.truth.std(dtype=np.float32) and len(nuke.exported) == 5


def test_a_preview_is_marked_and_never_replaces_the_result_in_a_batch_render(nuke, drcn, node, shot):
    drcn.render(node)
    before = pictures(node, shot.numbers)
    nuke.now = 1003
    drcn.preview(node)
    assert np.array_equal(pictures(node, shot.numbers), before)
    nuke.GUI = True
    shown = pictures(node, shot.numbers)
    assert (shown[2, -1] == (1, 1, 0)).all() and np.array_equal(shown[2, :-1], before[2, :-1])
    assert np.array_equal(shown[[0, 1, 3, 4]], before[[0, 1, 3, 4]])


def test_frames_with_no_result_are_red_in_the_gui_and_an_error_in_a_batch_render(nuke, drcn, node, shot):
    for rendered in ([], [1002]):
        if rendered:
            node["frames"].setValue("1002")
            drcn.render(node)
        nuke.GUI = True
        np.testing.assert_allclose(pictures(node, [1004]), in_red(shot.plates, shot.mattes)[3:4], atol=1e-6)
        nuke.GUI = False
        with pytest.raises(RuntimeError, match="uncleaned plate"):
            node.image(1004)
    node["pass_rest"].setValue(True)
    assert np.array_equal(pictures(node, [1004]), shot.plates[3:4])
    node["show"].setValue("plate")
    with pytest.raises(RuntimeError, match="Set show to result"):
        node.image(1002)


def test_a_lost_take_is_an_error_even_where_other_frames_pass(nuke, drcn, node):
    drcn.render(node)
    node["pass_rest"].setValue(True)
    frame(str(job_of(drcn, node).output).replace("%04d", "####"), 1003).unlink()
    for nuke.GUI in (False, True):
        with pytest.raises(RuntimeError, match="No such file"):
            node.image(1003)


def test_the_matte_shows_over_the_plate_before_any_render(node, shot):
    node["show"].setValue("matte")
    np.testing.assert_allclose(pictures(node, shot.numbers), in_red(shot.plates, shot.mattes), atol=1e-6)
    node["invert_matte"].setValue(True)
    np.testing.assert_allclose(pictures(node, shot.numbers), in_red(shot.plates, 1 - shot.mattes), atol=1e-6)


def test_the_patch_over_the_plate_gives_the_result(drcn, node, shot):
    node["feather"].setValue(3)
    node["frames"].setValue("1001-1004")
    node["pass_rest"].setValue(True)
    drcn.render(node)
    result = pictures(node, shot.numbers)
    node["show"].setValue("patch")
    patch, alpha = pictures(node, shot.numbers), pictures(node, shot.numbers, "rgba.alpha")
    assert ((alpha > 0) & (alpha < 1)).any() and not patch[alpha[..., 0] == 0].any() and not alpha[4].any()
    np.testing.assert_allclose(patch + shot.plates * (1 - alpha), result, atol=1e-6)


def test_shapes_on_several_frames_are_tracked_and_can_be_corrected(nuke, drcn, node, shot, monkeypatch):
    calls = hold_shapes(monkeypatch)
    node["show"].setValue("matte")
    node["use_tracked"].setValue(True)
    nuke.now = 1002
    drcn.track(node)
    np.testing.assert_allclose(pictures(node, shot.numbers), in_red(shot.plates, shot.mattes[[1] * 5]), atol=1e-6)
    node["show"].setValue("result")
    drcn.render(node)
    write_image(frame(shot.matte, 1004), shot.mattes[3])
    assert not drcn.out_of_date(node), "the shapes count only once they are tracked"

    nuke.now = 1004
    drcn.add_shape_frame(node)
    nuke.now = 1001
    node["model"].setValue("sam2")
    drcn.track(node)
    assert calls == [[1002], [1002, 1004, "sam2"]] and drcn.out_of_date(node)
    drcn.render(node)
    assert np.array_equal(pictures(node, shot.numbers, "drcn.matte")[..., 0], shot.mattes[[1, 1, 1, 3, 3]])
    node["use_tracked"].setValue(False)
    drcn.render(node)
    assert_cleaned(node, shot)


def test_painting_goes_to_the_advised_frame_and_more_frames_join_it(nuke, drcn, node, shot, monkeypatch):
    monkeypatch.setattr("drcn_engine.run.summary.least_confident", lambda records: [1004, 1002])
    for number, matte in zip(shot.numbers, shot.mattes.copy(), strict=True):
        matte[40:44, 2:6] = 1  # never seen
        write_image(frame(shot.matte, number), matte)
    drcn.render(node)
    visited = []
    nuke.now = 999
    for _ in range(3):
        drcn.check_next(node)
        visited.append(nuke.now)
    assert visited == [1004, 1002, 1004]

    nuke.GUI, nuke.now, nuke.undo_steps = True, 1001, []
    drcn.paint(node)
    assert (nuke.now, node["clean_frames"].value()) == (1003, "1003")
    assert nuke.panel is nuke.viewed is node.input(3) and len(nuke.undo_steps) == 1
    assert np.array_equal(pictures(node.input(3), [1003]), pictures(node, [1003]))
    node.input(3).strokes[1003] = np.s_[40:44, 2:6], GREEN
    nuke.GUI, nuke.now = False, 999
    with pytest.raises(drcn.Problem, match="no frame 999"):
        drcn.paint(node)
    nuke.now = 1005
    drcn.paint_current(node)
    assert np.array_equal(pictures(node.input(3), [1005]), pictures(node, [1005]))

    drcn.render(node)
    assert len(job_of(drcn, node).clean_frames) == 2 and (pictures(node, shot.numbers)[:, 40:44, 2:6] == GREEN).all()
    nuke.exported.clear()
    drcn.render(node)
    assert nuke.exported == [], "paint that lies on a path from the script's folder is exported once"
    with pytest.raises(drcn.Problem, match="clean frame already"):
        drcn.paint_current(node)


def test_the_surface_input_and_the_new_controls_reach_the_job(drcn, node, shot, read):
    node.setInput(4, read(write_image(shot.folder / "wall.exr", np.ones((48, 64), np.float32), ["mask.a"])))
    node["surface_channel"].setValue("mask.a")
    for name, value in {"shadows": "remove", "motion": "locked", "source": "live", "matte_threshold": "0.1"}.items():
        node[name].setValue(value)
    job = drcn.take.prepare(node, "render").order
    assert (job["shadows"], job["motion"], job["source"], job["surface_channel"]) == ("remove", "locked", "live", "A")
    node["shadows"].setValue("keep")
    drcn.render(node)
    assert job_of(drcn, node).surface.name == "surface.%04d.exr" and "Result for 1001-1005" in status(node)
