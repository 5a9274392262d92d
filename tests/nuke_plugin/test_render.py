"""The buttons, from the graph through the engine and back to the graph."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import drcn_engine
from drcn_engine.job import Job
from tests.hosts.tracking import hold_shapes
from tests.nuke_plugin.looking import assert_cleaned, job_of, pictures, status
from tests.shots import frame, write_image


def test_the_background_comes_back(real, node, shot):
    real.render(node)
    assert_cleaned(node, shot)
    error = pictures(node, shot.numbers) - shot.truth
    assert np.abs(error[shot.mattes > 0]).mean() < 0.2 * shot.truth.std(dtype=np.float32)


def test_the_views_and_the_matte_channel(nuke, drcn, node, shot):
    drcn.render(node)
    nuke.GUI = True
    assert np.array_equal(pictures(node, shot.numbers, "drcn.matte")[..., 0], shot.mattes)
    node["show"].setValue("plate")
    assert np.array_equal(pictures(node, shot.numbers), shot.plates)
    for view in ("confidence", "invented"):
        node["show"].setValue(view)
        assert np.array_equal(pictures(node, shot.numbers), pictures(node, shot.numbers, *[f"drcn.{view}"] * 3))


def test_overscan_a_small_roto_proxy_mode_and_other_channels(nuke, drcn, node, shot):
    """The plate reaches past the format. The roto has a box of its own on each frame, and is in mask.a."""
    rng = np.random.default_rng(0)
    extra = rng.random((48, 64, 2), np.float32)
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        pixels = np.dstack([plate.astype(np.float32), extra])
        write_image(frame(shot.plate, number), pixels, ["R", "G", "B", "A", "depth.Z"], (-3, -2), (0, 0, 56, 44))
        rows, columns = np.nonzero(matte)
        top, left = rows.min(), columns.min()
        roto = matte[top : rows.max() + 1, left : columns.max() + 1]
        write_image(frame(shot.matte, number), roto, ["mask.a"], (int(left) - 3, int(top) - 2), (0, 0, 64, 48))
    node.setInput(0, nuke.add("Multiply", node.input(0), value=1.1))
    node["matte_channel"].setValue("mask.a")
    nuke.root()["proxy"].setValue(True)

    drcn.render(node)

    assert nuke.root()["proxy"].value()
    assert_cleaned(node, shot, gain=1.1)
    assert (node.image(1002).size, node.image(1002).box) == ((56, 44), (-3, -2, 61, 46))
    assert np.array_equal(node.image(1002).array("rgba.alpha", "depth.Z"), extra * np.float32(1.1))


@pytest.mark.parametrize(
    ("knobs", "direct"),
    [
        ({}, True),
        ({"raw": True, "colorspace": "sRGB"}, True),
        ({"colorspace": "sRGB"}, False),
        ({"colorspace": "default"}, False),
        ({"premultiplied": True}, False),
        ({"frame": "1"}, False),
        ({"last": 1004}, False),
    ],
)
def test_a_read_is_exported_unless_its_files_are_what_nuke_shows(nuke, drcn, node, shot, read, knobs, direct):
    node.setInput(0, nuke.add("Dot", read(shot.plate, **knobs)))
    node["context"].setValue("1001-1005")
    assert (Path(drcn.take.prepare(node, "render").order["plate"]).parent == shot.plate.parent) == direct
    assert ("plate.1001.exr" not in nuke.exported) == direct


def test_a_read_with_a_shifted_display_window_is_exported(nuke, drcn, node, shot):
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(frame(shot.plate, number), plate, origin=(5, 7), display=(5, 7, 64, 48))
    drcn.render(node)
    assert "plate.1001.exr" in nuke.exported
    assert_cleaned(node, shot)


def test_exports_serve_until_something_upstream_changes(nuke, drcn, node, shot):
    gain = nuke.add("Multiply", node.input(0))
    node.setInput(0, gain)

    def exported():
        nuke.exported.clear()
        drcn.take.prepare(node, "render")
        return {name.split(".")[0] for name in nuke.exported}

    assert exported() == {"plate", "matte"}
    node["grow"].setValue(3)
    gain["xpos"].setValue(40)
    assert exported() == set()
    write_image(frame(shot.matte, 1004), shot.mattes[0])
    assert exported() == {"matte"}
    gain["value"].setValue(2.0)
    assert "plate" in exported()
    node.input(1)["help"].setValue("[python anything()]")
    assert exported() == exported() == {"matte"}


def test_holdout_and_clean_frames_reach_the_job(nuke, drcn, node, shot, read, tmp_path):
    holdout = np.zeros((48, 64), np.float32)
    holdout[16:18] = 1
    node.setInput(2, read(write_image(tmp_path / "holdout.exr", holdout)))
    node.setInput(3, read(write_image(tmp_path / "paint.exr", shot.truth[0])))
    node["clean_frames"].setValue("1002, 1004-1005")
    drcn.render(node)
    assert [path.name[-4:] for path in job_of(drcn, node).clean_frames] == ["1002", "1004", "1005"]
    result = pictures(node, shot.numbers)
    assert np.array_equal(result[:, 16:18], shot.plates[:, 16:18])
    assert result[:, 18:].max() < 2


def test_a_preview_shows_over_the_result_on_its_frame_only(nuke, drcn, node, shot):
    drcn.render(node)
    before = pictures(node, shot.numbers, "drcn.matte")
    nuke.now = 1003
    node["grow"].setValue(2)
    drcn.preview(node)
    nuke.GUI = True
    changed = (pictures(node, shot.numbers, "drcn.matte") != before).any(axis=(1, 2, 3))
    assert changed.tolist() == [False, False, True, False, False]
    node["grow"].setValue(0)
    assert drcn.out_of_date(node), "the preview is still on show"
    drcn.clear_preview(node)
    assert np.array_equal(pictures(node, shot.numbers, "drcn.matte"), before) and not drcn.out_of_date(node)


def test_rendering_part_again_keeps_the_rest_and_is_one_undo_step(nuke, drcn, node, shot):
    drcn.render(node)
    before, mattes = pictures(node, shot.numbers), pictures(node, shot.numbers, "drcn.matte")
    node["frames"].setValue("1002-1003")
    node["grow"].setValue(2)
    nuke.undo_steps.clear()

    drcn.render(node)

    kept = [0, 3, 4]
    assert np.array_equal(pictures(node, shot.numbers)[kept], before[kept])
    grown = pictures(node, shot.numbers, "drcn.matte").sum(axis=(1, 2, 3)) > mattes.sum(axis=(1, 2, 3))
    assert grown.tolist() == [False, True, True, False, False]
    assert len(nuke.undo_steps) == 1
    nuke.undo()
    assert np.array_equal(pictures(node, shot.numbers, "drcn.matte"), mattes)


def test_a_new_range_reaches_as_far_as_the_kept_frames(drcn, node, shot):
    node["frames"].setValue("1001")
    drcn.render(node)
    node["context"].setValue("1003-1005")
    node["frames"].setValue("1004-1005")
    with pytest.raises(drcn.Problem, match="1002-1005 must be rendered"):
        drcn.render(node)
    node["context"].setValue("")
    node["frames"].setValue("1004-1005")
    drcn.render(node)
    assert job_of(drcn, node).frames == "1002-1005"
    assert_cleaned(node, shot)


@pytest.mark.parametrize("exported", [False, True])
def test_a_narrower_context_loses_no_kept_frames(nuke, drcn, node, shot, exported):
    if exported:
        node.setInput(0, nuke.add("NoOp", node.input(0)))
    drcn.render(node)
    node["frames"].setValue("1003")
    node["context"].setValue("1002-1004")
    drcn.render(node)
    assert_cleaned(node, shot)


def test_frames_of_an_older_plate_are_not_kept(nuke, drcn, node):
    drcn.render(node)
    node.setInput(0, nuke.add("Multiply", node.input(0), value=2.0))
    node["frames"].setValue("1002")
    with pytest.raises(drcn.Problem, match="turn off 'keep other frames'"):
        drcn.render(node)
    node["keep_rest"].setValue(False)
    drcn.render(node)
    assert job_of(drcn, node).base is None


def test_a_copy_of_the_node_never_writes_where_the_original_reads(nuke, drcn, node, shot):
    drcn.render(node)
    original, files = pictures(node, shot.numbers), job_of(drcn, node).output.parent
    stamps = {file: file.stat().st_mtime_ns for file in files.iterdir()}
    copy = drcn.create()
    for source, target in ((node, copy), (node.node("Result"), copy.node("Result"))):
        for knob in source.allKnobs():
            if knob.name() != "name":
                target[knob.name()].setValue(knob._value)
    for index in (0, 1):
        copy.setInput(index, node.input(index))
    copy["grow"].setValue(3)
    copy["frames"].setValue("1003")
    drcn.render(copy)
    assert files.parent not in job_of(drcn, copy).output.parents
    assert {file: file.stat().st_mtime_ns for file in files.iterdir()} == stamps
    assert np.array_equal(pictures(node, shot.numbers), original)


def test_an_unfinished_take_is_resumed_and_a_changed_job_is_not(drcn, node):
    first = drcn.take.prepare(node, "render")
    assert drcn.take.prepare(node, "render").folder == first.folder
    node["grow"].setValue(1)
    assert drcn.take.prepare(node, "render").folder != first.folder


def test_an_unsaved_script_renders_under_home_but_not_on_the_farm(nuke, drcn, node, tmp_path):
    nuke.root()["name"].setValue("")
    assert tmp_path / "home" / "drcn_renders" in drcn.take.prepare(node, "render").folder.parents
    with pytest.raises(drcn.Problem, match="Save the script"):
        drcn.submit(node)


def set_knob(name, value):
    return lambda nuke, node: node[name].setValue(value)


def smaller_matte(nuke, node):
    file = Path(nuke.root().name()).with_name("half.exr")
    node.input(1)["file"].setValue(str(write_image(file, np.ones((24, 32), np.float32))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda nuke, node: node.setInput(0, None), "Connect a plate"),
        (lambda nuke, node: node.setInput(1, None), "Connect a roto"),
        (lambda nuke, node: node.setInput(3, node.input(0)), "List its painted frames"),
        (lambda nuke, node: nuke.view_names.append("right"), "several views"),
        (lambda nuke, node: setattr(node["grow"], "animated", True), "grow knob is animated"),
        (lambda nuke, node: node.input(1)["last"].setValue(1009) or node["context"].setValue("1001-1009"), "No such"),
        (smaller_matte, "matte is 32x24, but the plate is 64x48"),
        (set_knob("matte_channel", "mask.a"), "has no mask.a.*rgba.alpha"),
        (set_knob("clean_frames", "1002"), "nothing is connected to the clean input"),
        (set_knob("use_tracked", True), "No matte has been tracked"),
        (set_knob("frames", "1003-1001"), "cannot be '1003-1001'"),
        (set_knob("frames", "1001-1100"), "context is 1001-1005"),
        (set_knob("folder", "take #1"), "without # or %"),
        (lambda nuke, node: nuke.root()["name"].setValue(nuke.root().name() + "#/a.nk"), "without # or %"),
        (set_knob("device", "abacus"), "device cannot be 'abacus'"),
        (set_knob("drcn_version", 3), "format 3"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_script_as_it_was(nuke, drcn, node, spoil, message):
    spoil(nuke, node)
    nuke.root()["proxy"].setValue(True)
    nuke.undo_steps.clear()
    count = node.numNodes(), nuke.root().numNodes()
    with pytest.raises(drcn.Problem, match=message) as raised:
        drcn.render(node)
    assert str(raised.value).splitlines()[0] in status(node)
    assert (node.numNodes(), nuke.root().numNodes()) == count
    assert nuke.root()["proxy"].value() and nuke.undo_steps == [] and nuke.undo_off == 0


def test_the_engines_warnings_are_shown(drcn, node, shot):
    node.input(1)["file"].setValue(str(write_image(shot.folder / "empty.exr", 0 * shot.mattes[0])))
    drcn.render(node)
    assert "empty" in status(node).split("<br>")[1]


def test_the_farms_controls_reach_deadline(drcn, node, tmp_path, monkeypatch):
    (tmp_path / "deadlinecommand").write_text("#!/bin/sh\necho Result=Success\necho JobID=7\n")
    (tmp_path / "deadlinecommand").chmod(0o755)
    monkeypatch.setenv("DEADLINE_PATH", str(tmp_path))
    for name, value in {"pool": "-paint", "group": "gpu", "priority": 70, "chunk": 2, "device": "cpu"}.items():
        node[name].setValue(value)
    drcn.submit(node)
    farm = Path(node["drcn_farm_job"].evaluate()).with_name("farm")
    lines = {line for file in farm.rglob("*") if file.is_file() for line in file.read_text(errors="replace").split()}
    assert {"Pool=-paint", "Group=gpu", "Priority=70"} <= lines
    assert json.loads((farm / "farm.json").read_text())["chunk"] == 2


def test_the_farm_button_writes_a_job_and_its_result_loads_when_whole(drcn, node, shot):
    node["scheduler"].setValue("openjd")
    drcn.submit(node)
    job = Path(node["drcn_farm_job"].evaluate())
    assert (job.parent / "farm" / "template.yaml").exists()
    with pytest.raises(drcn.Problem, match="lacks 5 of its frames"):
        drcn.load_farm_result(node)
    drcn_engine.inpaint(Job.load(job))
    drcn.load_farm_result(node)
    assert_cleaned(node, shot)
    assert not drcn.out_of_date(node)


def test_publish_takes_the_whole_current_result_and_refuses_a_stale_one(drcn, node, shot, tmp_path):
    drcn.render(node)
    node["frames"].setValue("1002")
    node["grow"].setValue(1)
    drcn.render(node)
    node["publish_root"].setValue("published")
    node["task"].setValue("paint")
    drcn.publish(node)
    (manifest,) = (tmp_path / "published").rglob("manifest.json")
    assert {"sh010", "paint"} <= set(manifest.parts) and json.loads(manifest.read_text())
    assert len(list(manifest.parent.rglob("*.exr"))) == len(shot.numbers)
    node["grow"].setValue(2)
    with pytest.raises(drcn.Problem, match="out of date"):
        drcn.publish(node)


def test_the_self_test_passes(drcn, plugin_folder, capsys, tmp_path, monkeypatch):
    hold_shapes(monkeypatch)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    runpy.run_path(str(plugin_folder / "drcn_selftest.py"))
    assert "PASSED" in capsys.readouterr().out
