"""Previews, tracking, painting, takes, the farm and publishing."""

import shutil

import numpy as np
import pytest

import drcn_engine
from drcn_engine.job import Job
from tests.hosts.tracking import hold_shapes, need_the_model, slow_down
from tests.nuke_plugin.looking import in_red
from tests.resolve_plugin.looking import (
    CLIP,
    assert_cleaned,
    in_this_process,
    job_of,
    pictures,
    rgba,
    take_of,
    used_matte,
)

GREEN = (0.0, 1.5, 0.0)


def test_from_a_shape_on_one_frame_to_a_published_plate(comp, real_node, shot, tmp_path):
    """With the real tracker and the real engine."""
    need_the_model()
    node, rough, truth = real_node, slow_down(shot)[3], shot.truth[2:5]
    node.ConnectInput("MainInput2", comp.add("RectangleMask", lambda time: rough))
    comp.CurrentTime = 1

    assert node.press("track").startswith("Showing the tracked matte for -2-3")
    node.press("render")

    result, used = pictures(node), used_matte(node) > 0
    assert used[shot.mattes[2:5] > 0].all() and used.sum() < 5 * np.count_nonzero(shot.mattes[2:5])
    assert result.max() < 2 and np.array_equal(result[~used], shot.plates[2:5][~used])
    assert np.abs(result - truth)[used].mean() < 0.5 * truth.std(dtype=np.float32)

    node.press("paint")
    spot = shot.mattes[comp.CurrentTime + 2] > 0
    comp.active.strokes[comp.CurrentTime] = spot, GREEN
    node.press("render")
    assert np.allclose(node.image(comp.CurrentTime)[spot][:, :3], GREEN, atol=0.1)

    node.set(publish_root=str(tmp_path / "published"), shot="sh010", task="paint")
    assert "Published" in node.press("publish")
    (manifest,) = (tmp_path / "published").rglob("manifest.json")
    assert len(list(manifest.parent.rglob("*.exr"))) == 3


def test_frames_with_no_result_are_red_unless_they_are_to_pass(comp, node, shot):
    for show in ("result", "matte"):
        np.testing.assert_allclose(pictures(node, CLIP, show), in_red(shot.plates, shot.mattes), atol=1e-6)
    assert np.array_equal(pictures(node, CLIP, "plate"), shot.plates)
    node.set(pass_rest=1)
    assert np.array_equal(pictures(node, CLIP), shot.plates) and not pictures(node, CLIP, "patch", slice(4)).any()

    node.press("render")
    green = np.float32([0, 1, 0])
    node.ConnectInput("MainInput2", comp.add("MediaIn", lambda time: rgba(shot.mattes[time + 2, ..., None] * green)))
    node.set(matte_channel=2, invert_matte=1)
    np.testing.assert_allclose(pictures(node, CLIP, "matte"), in_red(shot.plates, 1 - shot.mattes), atol=1e-6)


@pytest.mark.parametrize("lost", ["clean/clean.0101.exr", "clean", "."])
def test_a_lost_take_gives_no_picture_and_never_the_plate(comp, node, lost):
    comp.CurrentTime = 1
    node.set(pass_rest=1)
    node.press("preview")
    node.press("render")
    gone = take_of(node) / lost
    shutil.rmtree(gone) if gone.is_dir() else gone.unlink()
    for show in (0, 2, 5):
        node.set(show=show)
        assert node.image(1) is None
    node.set(show=0)
    comp.sources_hold = True  # as a Loader that loops would
    assert not node.image(1)[..., :3].any()
    assert node.press("render").startswith("Showing the result")


def test_the_patch_over_the_plate_gives_the_result(node, shot):
    node.set(feather=3)
    node.press("render")
    patch = pictures(node, show="patch", channels=slice(4))
    alpha = patch[..., 3:]
    assert ((alpha > 0) & (alpha < 1)).any() and not patch[alpha[..., 0] == 0].any()
    np.testing.assert_allclose(patch[..., :3] + shot.plates[2:5] * (1 - alpha), pictures(node), atol=1e-6)


def test_a_preview_is_marked_and_exports_only_its_neighbours_and_each_of_them_once(comp, node, shot):
    node.set(preview_reach=4, background=1)

    def exported(now):
        comp.CurrentTime, comp.exported = now, []
        assert node.press("preview").startswith("Showing the preview")
        return sorted((name.split("_")[1], time) for name, time in comp.exported)

    assert exported(0) == [(name, time) for name in ("matte", "plate") for time in (-2, 0, 2)]
    (shown,), hole = pictures(node, [0]), shot.mattes[2, :-1] > 0
    assert (shown[-1] == (1, 1, 0)).all() and shown[:-1][hole].max() < 2
    assert np.array_equal(shown[:-1][~hole], shot.plates[2, :-1][~hole]) and "The preview is" in node["state"]
    assert exported(1) == [("matte", 1), ("plate", 1)]
    node.set(grow=1)
    assert exported(1) == [] and "from 4 frames of -2-2" in node["status"]
    comp.FindTool("RectangleMask1").values["Width"] = 0.3
    assert exported(1) == [("matte", time) for time in (-2, 0, 1, 2)]
    node.press("clear_preview")
    assert len(exported(1)) == 8


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda comp, node: node.set(grow=1), "a control"),
        (lambda comp, node: node.set(clean_frames="1"), "a control"),
        (lambda comp, node: comp.FindTool("RectangleMask1").values.update(Width=0.3), "upstream"),
        (lambda comp, node: setattr(comp.FindTool("MediaIn1"), "pictures", lambda time: None), "upstream"),
        (lambda comp, node: node.ConnectInput("MainInput5", comp.add("RectangleMask")), "upstream"),
        (lambda comp, node: comp.attrs.update(COMPN_RenderEnd=3), "reaches past"),
        (lambda comp, node: node.set(shot="sh020", show=2, pool="paint", frames="1"), None),
        (lambda comp, node: setattr(comp.FindTool("MediaIn1"), "place", (5, 5)), None),
    ],
)
def test_the_node_says_when_it_is_out_of_date_and_then_does_not_publish(comp, node, change, reason, tmp_path):
    between = comp.add("BrightnessContrast")
    between.ConnectInput("Input", comp.FindTool("MediaIn1"))
    node.ConnectInput("MainInput1", between)
    node.set(publish_root=str(tmp_path / "published"))
    node.press("render")
    assert node["state"] == "The result is up to date."
    change(comp, node)
    if reason != "a control":  # that it sees at once
        assert "needs up to" in node.press("check")
    assert (reason or "up to date") in node["state"]
    assert reason is None or "out of date" in node.press("publish")


def test_shapes_are_tracked_and_the_matte_shows(comp, node, shot, monkeypatch):
    calls = hold_shapes(monkeypatch)
    node.press("track")
    comp.CurrentTime = 2
    node.press("add_shape_frame")
    node.set(model="/studio/sam2")
    node.press("track")
    assert calls == [[100], [100, 102, "sam2"]]
    tracked = shot.mattes[[2, 2, 2, 2, 4, 4]]
    np.testing.assert_allclose(pictures(node, CLIP, "matte"), in_red(shot.plates, tracked), atol=1e-6)
    node.press("render")
    assert np.array_equal(used_matte(node), tracked[2:5])


def test_painting_goes_to_the_advised_frame_and_more_frames_join_it(comp, node, shot, monkeypatch):
    monkeypatch.setattr("drcn_engine.run.summary.least_confident", lambda records: [102, 100])
    shot.mattes[:, 40:44, 2:6] = 1  # never seen
    node.press("render")
    visited, comp.CurrentTime = [], 1
    for _ in range(3):
        node.press("check_next")
        visited.append(comp.CurrentTime)
    assert visited == [2, 0, 2]

    comp.CurrentTime, comp.undo_steps = 0, []
    node.press("paint")
    assert (comp.CurrentTime, node["clean_frames"], len(comp.undo_steps)) == (1, "1", 1)
    assert np.array_equal(comp.active.image(1), node.image(1))
    comp.active.strokes[1] = np.s_[40:44, 2:6], GREEN
    comp.CurrentTime = 2
    node.press("paint_current")
    assert "clean frame already" in node.press("paint_current")
    node.press("render")
    assert node["clean_frames"] == "1 2" and (pictures(node)[:, 40:44, 2:6] == GREEN).all()


def test_takes_are_stepped_through_and_only_unused_ones_deleted(resolve, comp, node, prefix, tmp_path):
    folders, mattes = [], []
    for grow in range(4):
        node.set(grow=grow, frames="1" if grow == 3 else "")
        node.press("render")
        folders.append(take_of(node))
        mattes.append(used_matte(node))
    for button, index in (("earlier", 2), ("earlier", 1), ("later", 2), ("later", 3), ("later", 3)):
        node.press(f"{button}_take")
        assert np.array_equal(used_matte(node), mattes[index])

    pool = resolve.project.pool
    pool.CreateEmptyTimeline("another")
    files = {"FilePath": str(job_of(node).plate).replace("####", "%04d"), "StartIndex": 98, "EndIndex": 99}
    media = pool.ImportMedia([files])[1]
    other = pool.AppendToTimeline(resolve.table({1: {"mediaPoolItem": media, "startFrame": 0, "endFrame": 2}}))[1]
    other.AddFusionComp().add("Loader").SetInput("Clip", f"{folders[0]}/clean/clean.0100.exr")
    (folders[0].parent / "DRCN_result_of_another_node").mkdir()

    assert "Press the button again" in node.press("delete_unused") and folders[1].exists()
    node.press("check")
    assert "Press the button again" in node.press("delete_unused"), "another button withdraws the question"
    assert node.press("delete_unused").startswith("Deleted 1")
    left = set(folders[0].parent.iterdir())
    assert left == {folders[0], folders[2], folders[3], folders[0].with_name("DRCN_result_of_another_node")}
    node.press("earlier_take")
    node.press("earlier_take")
    assert take_of(node) == folders[0]


def test_a_large_export_is_asked_about_first(comp, node, monkeypatch):
    size = {"TOOLI_ImageWidth": 20_000, "TOOLI_ImageHeight": 10_000}
    monkeypatch.setattr(comp.FindTool("MediaIn1"), "GetAttrs", lambda *_: comp.table(size))
    assert "up to 21.60 GB" in node.press("render") and comp.exported == []
    assert node.press("render").startswith("Showing")


def test_takes_go_to_the_projects_folders_or_beside_a_saved_comp_which_they_follow(resolve, comp, node, shot, tmp_path):
    def root():
        assert node.press("render").startswith("Showing")
        return take_of(node).parent.relative_to(tmp_path).as_posix()

    assert root() == "media/drcn"
    resolve.project.settings["projectMediaLocation"], resolve.storage.volumes = "", [str(tmp_path / "raid")]
    assert root() == "raid/drcn"
    resolve.project.settings["perfCacheClipsLocation"] = str(tmp_path / "cache")
    assert root() == "cache/drcn"
    resolve.project = None  # Fusion Studio
    assert "Save the comp" in node.press("render")
    comp.attrs["COMPS_FileName"] = str(tmp_path / "here" / "a.comp")
    assert root() == "here/drcn"
    (tmp_path / "here").rename(tmp_path / "there")
    comp.attrs["COMPS_FileName"] = str(tmp_path / "there" / "a.comp")
    assert_cleaned(node, shot)


def test_the_farm_button_writes_a_job_and_its_result_loads_when_whole(node, shot):
    node.set(scheduler=1, chunk=2, device="cpu", pool="for Deadline only")
    assert "load farm result" in node.press("submit")
    farm = take_of(node, "farm")
    assert (farm / "farm" / "template.yaml").exists()
    assert "lacks 3 of its frames" in node.press("load_farm_result")
    drcn_engine.inpaint(Job.load(farm / "job.yaml"))
    assert node.press("load_farm_result").startswith("Showing the result for 0-2")
    assert_cleaned(node, shot)
    assert np.array_equal(used_matte(node), shot.mattes[2:5]) and node["state"] == "The result is up to date."


@pytest.mark.parametrize("sandboxed", [False, True])
def test_the_self_test_passes(resolve, comp, prefix, sandboxed, plain_engine, monkeypatch):
    hold_shapes(monkeypatch)
    if sandboxed:
        resolve.sandbox()
    for _ in range(12):
        resolve.run_menu_script(prefix / "Scripts" / "Comp" / "DRCN Self-test.lua", comp)
        if "run the command" not in comp.FindTool("DRCN")["status"]:
            break
        assert sandboxed and in_this_process(comp.FindTool("DRCN")["command"]) == 0
    assert comp.FindTool("DRCN")["status"] == "Self-test: PASSED"


def test_the_self_test_fails_a_node_that_falls_back_to_the_plate(resolve, comp, prefix, plain_engine):
    node = comp.paste(prefix / "Macros" / "DRCN.setting")
    inner = {tool.original: tool for tool in node.children}
    inner["DRCN_Gone"].expressions["SourceTime"] = "time"
    resolve.run_menu_script(prefix / "Scripts" / "Comp" / "DRCN Self-test.lua", comp)
    assert node["status"] == "Self-test: FAILED: it is not true that a render fails when the take is lost"
