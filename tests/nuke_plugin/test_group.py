"""The node's text, as tclsh reads it."""

import ast
import json
import sys
from pathlib import Path

import pytest

import drcn_engine
from drcn_engine.hosts import controls, nuke_group
from drcn_engine.job import Job
from tests.nuke_plugin.looking import assert_cleaned, pictures, status
from tests.nuke_plugin.standin import parse

ROOT = Path(__file__).parents[2]


def test_the_inputs_keep_their_places(node):
    inputs = {child["number"].value(): child.name() for child in node.nodes() if child.Class() == "Input"}
    assert inputs == dict(enumerate(("plate", "matte", "holdout", "clean", "surface")))


def test_every_artist_field_of_the_job_is_a_knob_with_its_default_and_help(node):
    for name, field in Job.model_fields.items():
        if name not in controls.WIRED:
            assert node[name].value() == ("" if field.default is None else field.default), name
            assert node[name].tooltip == field.description


def test_only_buttons_hold_python_so_a_comp_renders_without_the_plugin():
    for _, _, _, knobs in parse(nuke_group.group_text()):
        for name, value in knobs:
            assert name not in ("onCreate", "knobChanged", "updateUI", "autolabel")
            assert value.startswith("22\t") or not ("python" in value or "import" in value)


def test_each_button_calls_a_function_of_the_adapter(installed, node, monkeypatch):
    buttons = [knob for knob in node.allKnobs() if knob.Class() == "PyScript_Knob"]
    pressed = []
    for button in buttons:
        monkeypatch.setattr(installed, button.name(), pressed.append)
        button.execute()
    assert pressed == [node] * 14


def test_quoted_text_stays_text():
    text = 'café "a" $b [exit] {c} \\d; e\nf'
    assert parse(f"NoOp {{\n label {nuke_group.quote(text)}\n}}\n")[0][3] == [("label", text)]


@pytest.mark.parametrize("damage", [("push $Nplate", "push $Nothing"), ("end_group", ""), (" }\nset", "\nset")])
def test_the_tcl_check_can_fail(damage):
    with pytest.raises(RuntimeError):
        parse(nuke_group.group_text().replace(*damage))


def test_the_adapter_is_python_3_7_on_the_standard_library():
    allowed = {*sys.stdlib_module_names, "nuke"}
    for file in (ROOT / "nuke_plugin").glob("*.py"):
        for statement in ast.walk(ast.parse(file.read_text(encoding="utf-8"), feature_version=(3, 7))):
            if isinstance(statement, ast.Import):
                assert {alias.name.split(".")[0] for alias in statement.names} <= allowed, file
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                assert statement.module.split(".")[0] in allowed, file


@pytest.fixture
def old(nuke, installed):
    nuke.nodePaste(str(ROOT / "tests" / "fixtures" / "hosts" / "comp_v1.nk"))
    return nuke.root().node("DRCN1")


def test_a_node_saved_in_format_1_is_found_and_is_not_put_out_of_date(nuke, drcn, old):
    assert drcn.renders() == [("DRCN1", "/shots/café [1]/drcn/DRCN1/render_0002/job.json")]
    for index, name in enumerate(("plate", "matte")):
        old.setInput(index, nuke.add("Read", file=f"/shots/{name}.####.exr", first=1001, last=1005))
    old["drcn_result_from"].setValue("e62f55384d7b 5e7e0d6acf9a 4963ca65a1b7")  # as that format's plugin gave it
    assert drcn.out_of_date(old)
    old["grow"].setValue(2)
    assert not drcn.out_of_date(old)


def test_a_node_and_a_take_of_format_1_render_part_again(nuke, drcn, old, shot, read, tmp_path):
    folder = tmp_path / "drcn" / "DRCN1" / "render_0002"
    drcn_engine.inpaint(shot.job(output=folder / "clean.####.exr", aovs=True))
    notes = {"version": 1, "first": 1001, "last": 1005, "format": "64 48 0 0 64 48 1.0", "made_from": "", "summary": ""}
    (folder / "take.json").write_text(json.dumps(notes))
    old.setInput(0, read(shot.plate))
    old.setInput(1, read(shot.matte))
    old["drcn_has_result"].setValue(False)
    drcn.earlier_take(old)
    assert_cleaned(old, shot)

    old["grow"].setValue(2)
    old["frames"].setValue("1003")
    drcn.render(old)
    assert_cleaned(old, shot)
    grown = pictures(old, shot.numbers, "drcn.matte")[..., 0] != shot.mattes
    assert grown.any(axis=(1, 2)).tolist() == [False, False, True, False, False]
    drcn.preview(old)
    assert "from 2 frames" in status(old)
