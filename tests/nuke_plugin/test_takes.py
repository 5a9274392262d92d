"""Where takes lie, switching between them, and deleting them."""

import shutil
import types
from pathlib import Path

import numpy as np
import pytest

from drcn_engine.hosts import nuke_group, nuke_script
from tests.nuke_plugin.looking import assert_cleaned, job_of, pictures, status


def names(folder):
    return sorted(path.name[:-5] for path in folder.glob("*_0*"))


def render_with(drcn, node, **knobs):
    for name, value in knobs.items():
        node[name].setValue(value)
    drcn.render(node)
    return job_of(drcn, node).output.parent


def save(nuke, node):
    """As much of the script as says which take the node shows."""
    text = nuke_group.group_text().replace(" drcn_version", " drcn_has_result true\n drcn_version")
    file = nuke_group.quote(node.node("Result")["file"].value())
    script = Path(nuke.root().name())
    script.write_text(text.replace("  name Result", f"  file {file}\n  name Result"), encoding="utf-8")
    return script


def test_the_result_follows_a_shot_that_moves_and_stays_for_a_script_that_moves_alone(nuke, drcn, node, shot, tmp_path):
    here, there = tmp_path / 'a [1] "b" $c', tmp_path / "there"
    nuke.root()["name"].setValue(str(here / "sh010.nk"))
    take = render_with(drcn, node, publish_root="published", task="paint").relative_to(here)

    nuke.root()["name"].setValue(str(tmp_path / "copy on the farm.nk"))
    assert_cleaned(node, shot)
    assert nuke_script.renders(save(nuke, node)) == [("DRCN1", here / take / "job.json")]

    (there / "deeper").mkdir(parents=True)
    here.rename(there := there / "deeper")
    nuke.root()["name"].setValue(str(there / "sh010.nk"))
    assert_cleaned(node, shot)
    assert nuke_script.renders(save(nuke, node)) == [("DRCN1", there / take / "job.json")]
    drcn.publish(node)
    assert list(there.rglob("manifest.json"))


def test_takes_are_stepped_through_and_unfinished_ones_passed_over(drcn, node, shot):
    mattes = []
    for grow in (0, 1, 2):
        render_with(drcn, node, grow=grow)
        mattes.append(pictures(node, shot.numbers, "drcn.matte"))
        node["feather"].setValue(1)
        drcn.take.prepare(node, "render")
        node["feather"].setValue(0)
    for button, index in ((drcn.earlier_take, 1), (drcn.earlier_take, 0), (drcn.earlier_take, 0), (drcn.later_take, 1)):
        button(node)
        assert np.array_equal(pictures(node, shot.numbers, "drcn.matte"), mattes[index])
    assert drcn.out_of_date(node)
    drcn.later_take(node)
    assert not drcn.out_of_date(node)


def test_only_what_nothing_uses_is_deleted(nuke, drcn, node, shot, tmp_path, read):
    folder = render_with(drcn, node).parent
    saved = render_with(drcn, node, grow=1)
    save(nuke, node).rename(tmp_path / "sh010_v002.nk")
    read(render_with(drcn, node, grow=2) / "clean.####.exr")
    node.setInput(0, nuke.add("NoOp", node.input(0)))
    render_with(drcn, node, grow=3)
    node.setInput(0, nuke.add("NoOp", node.input(0)))
    render_with(drcn, node, grow=4)  # the base of the next
    render_with(drcn, node, frames="1002")
    (folder / "render_0009").mkdir()
    (folder / "inputs" / "mine").mkdir()
    assert len(names(folder)) == 7, "nothing goes unasked"

    drcn.delete_unused(node)

    assert names(folder) == ["render", "render_0002", "render_0003", "render_0005", "render_0006"] and saved.exists()
    assert len(list(folder.glob("inputs/plate_*"))) == 1 and (folder / "inputs" / "mine").exists()
    node["publish_root"].setValue("published")
    node["task"].setValue("paint")
    drcn.publish(node)
    assert list(tmp_path.rglob("manifest.json"))


@pytest.mark.parametrize("answer", [False, True])
def test_the_gui_asks_before_deleting(nuke, drcn, node, answer):
    first, _ = render_with(drcn, node), render_with(drcn, node, grow=1)
    nuke.GUI, nuke.answer = True, answer
    drcn.delete_unused(node)
    for _ in range(1 + answer):
        nuke.finish()
    assert "Delete 1 unused" in nuke.messages[0] and first.exists() != answer


def test_a_folder_that_serves_several_shots_keeps_the_others_takes(nuke, drcn, node, tmp_path):
    node["folder"].setValue(str(tmp_path / "scratch"))
    nuke.root()["name"].setValue(str(tmp_path / "sh010" / "comp.nk"))
    theirs = render_with(drcn, node)
    nuke.root()["name"].setValue(str(tmp_path / "sh020" / "comp.nk"))
    old, ours = render_with(drcn, node, grow=1), render_with(drcn, node, grow=2)
    drcn.delete_unused(node)
    drcn.earlier_take(node)
    assert theirs.exists() and not old.exists() and job_of(drcn, node).output.parent == ours


def test_disk_use_is_estimated_before_anything_is_exported(nuke, drcn, node, monkeypatch, tmp_path):
    node.setInput(0, nuke.add("NoOp", node.input(0)))
    needed = 64 * 48 * 12 * (5 + 5)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: types.SimpleNamespace(free=needed - 1))
    with pytest.raises(drcn.Problem, match="Make room"):
        drcn.render(node)
    nuke.GUI, nuke.answer = True, False
    drcn.render(node)
    assert "Go on?" in nuke.messages.pop() and "Nothing was exported" in status(node)
    assert nuke.exported == [] and not (tmp_path / "drcn").exists()
    nuke.GUI = False
    monkeypatch.setattr(shutil, "disk_usage", lambda path: types.SimpleNamespace(free=needed))
    drcn.render(node)
    assert sum(file.stat().st_size for file in (tmp_path / "drcn").rglob("*.exr")) < 1.2 * needed
