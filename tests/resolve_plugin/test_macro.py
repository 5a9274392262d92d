"""The macro's buttons under LuaJIT, from the comp through the engine and back to the comp."""

import shlex
import time
import types
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import drcn_engine
from drcn_engine.hosts import controls, fusion_macro, resolve_take
from drcn_engine.job import Job
from tests.resolve_plugin.looking import (
    AWKWARD,
    assert_cleaned,
    in_this_process,
    job_of,
    paste,
    pictures,
    rgba,
    take_of,
    used_matte,
)
from tests.shots import frame, read_spec, write_image

FIXTURE = Path(__file__).parents[1] / "fixtures" / "hosts" / "macro_v1.setting"


def test_every_artist_field_of_the_job_is_a_control_with_its_default_and_help(node):
    for name, field in Job.model_fields.items():
        if name not in controls.WIRED:
            spec = node.output.controls[name]
            value = spec[node[name] + 1]["CCS_AddString"] if 1 in spec else node[name]
            assert value == ("" if field.default is None else field.default), name
            assert spec["INPS_StatusText"] == fusion_macro.HELP_IN_FUSION.get(name, field.description)


def test_what_the_node_tells_does_not_drop_cached_frames(node):
    assert {name for name, spec in node.output.controls.items() if spec.get("INP_Passive")} == {
        "state",
        "status",
        "command",
    }


def test_one_press_equals_the_engine_on_the_same_frames(resolve, comp, real_node, shot, tmp_path, monkeypatch):
    """The test with nothing in between: a real shell, a hostile environment and an awkward folder."""
    node = real_node
    comp.lua.globals().os.execute = resolve.real_execute
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    node.set(folder=str(tmp_path / AWKWARD), grow=1, feather=2, grain=1, pass_rest=1, shot=AWKWARD)
    node.Name = AWKWARD
    tools, attrs = list(comp.tools), dict(comp.attrs)

    assert node.press("render").startswith("Showing the result for 0-2")

    assert (comp.tools, comp.attrs, comp.undo_steps) == (tools, attrs, ["Load DRCN result"])
    job = job_of(node)
    assert (job.shot, job.output.parents[2]) == (AWKWARD, tmp_path / AWKWARD)
    assert (job.frames, job.context) == ("100-102", "98-103"), "the handles are context"
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(frame(shot.plate, number), plate.astype(np.float32))
    drcn_engine.inpaint(shot.job(grow=1, feather=2, grain="off"))
    assert np.array_equal(pictures(node), shot.result()[2:5])
    assert np.array_equal(pictures(node, [-2, -1, 3]), shot.plates[[0, 1, 5]])
    assert (node.image(1)[..., 3] == 0.5).all()


def test_the_background_comes_back_and_the_views_show_the_maps(real_node, shot):
    node = real_node
    node.press("render", as_inner_tool=True)
    written = shot.result(job_of(node).output, range(100, 103))
    names = read_spec(frame(job_of(node).output, 100)).channelnames
    assert np.array_equal(pictures(node, show="plate"), shot.plates[2:5])
    for show in ("confidence", "invented"):
        channel = names.index(f"drcn.{show}")
        np.testing.assert_allclose(pictures(node, show=show), written[..., [channel] * 3], atol=1e-3)
    assert np.array_equal(used_matte(node), shot.mattes[2:5])
    error = (pictures(node) - shot.truth[2:5])[shot.mattes[2:5] > 0]
    assert np.abs(error).mean() < 0.2 * shot.truth.std(dtype=np.float32)


@pytest.mark.parametrize("edition", ["free", "App Store"])
def test_where_no_program_may_start_it_shows_the_command_and_then_loads(resolve, node, shot, edition, monkeypatch):
    resolve.sandbox() if edition == "free" else monkeypatch.setenv("APP_SANDBOX_CONTAINER_ID", "com.blackmagic-design")
    assert "run the command below" in node.press("render")
    assert "not started" in node.press("load") and "Ctrl+C" in node.press("cancel")
    assert in_this_process(node["command"].rpartition(" ")[0]) == 2, "copied in part"
    assert in_this_process(node["command"]) == 0
    node.press("load")
    assert_cleaned(node, shot)


def test_by_default_a_render_can_be_cancelled_and_resumed(resolve, comp, shot, prefix, plain_engine):
    node = paste(comp, shot, prefix / "Macros" / "DRCN.setting")
    comp.lua.globals().os.execute = resolve.real_execute
    assert node.press("render").startswith("Started")
    comp.lua.globals().os.execute, command = in_this_process, node["command"]
    assert "still at work" in node.press("render")
    assert node.press("cancel") == "Stopping."
    for _ in range(1200):
        if not node.press("load").startswith("Running"):
            break
        time.sleep(0.1)
    assert "Cancelled" in node["status"]
    assert in_this_process(command) == 0
    node.press("load")
    assert_cleaned(node, shot)


def test_an_image_as_matte_a_holdout_and_clean_frames(comp, node, shot):
    holdout = np.zeros((48, 64), np.float32)
    holdout[16:18] = 1
    green = np.float32([0, 1, 0])
    node.ConnectInput("MainInput2", comp.add("MediaIn", lambda time: rgba(shot.mattes[time + 2, ..., None] * green)))
    node.ConnectInput("MainInput3", comp.add("RectangleMask", lambda time: holdout))
    node.ConnectInput("MainInput4", comp.add("MediaIn", lambda time: rgba(shot.truth[0])))
    node.ConnectInput("MainInput5", comp.add("RectangleMask", lambda time: 1 - holdout))
    node.set(matte_channel=fusion_macro.CHANNELS.index("G"), clean_frames="-1, 1-2", reach=1)
    assert node.press("render").startswith("Showing")
    assert sorted(path.name for path in job_of(node).clean_frames[0].parent.iterdir()) == [
        f"clean_frames.{n:04d}.exr" for n in (99, 101, 102)
    ]
    assert job_of(node).context == "99-103" and job_of(node).surface.parent.name == "surface"
    assert np.array_equal(pictures(node)[:, :18], shot.plates[2:5, :18])
    assert pictures(node)[:, 18:].max() < 2


def test_a_preview_and_a_partial_render_change_their_own_frames_only(comp, node, shot):
    node.press("render")
    before, mattes = pictures(node), used_matte(node)

    def changed():
        return (used_matte(node) != mattes).any(axis=(1, 2)).tolist()

    comp.CurrentTime = 2
    node.set(grow=2)
    node.press("preview")
    assert changed() == [False, False, True]
    node.press("clear_preview")
    assert changed() == [False, False, False]
    node.set(frames="1", context="1-3")
    assert node.press("render").startswith("Showing the result for 0-2")
    assert changed() == [False, True, False]
    assert np.array_equal(pictures(node)[[0, 2]], before[[0, 2]])
    node.ConnectInput("MainInput1", comp.add("MediaIn", lambda time: rgba(2 * shot.plates[time + 2])))
    assert "turn off 'keep other frames'" in node.press("render")


def no_handles(comp, node):
    comp.FindTool("MediaIn1").pictures = lambda time: None if time < 0 else np.ones((48, 64, 4))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda comp, node: node.ConnectInput("MainInput1", None), "Connect a plate"),
        (lambda comp, node: node.ConnectInput("MainInput2", None), "Connect a mask"),
        (lambda comp, node: node.set(frames="2-1"), "Frames cannot be '2-1'"),
        (lambda comp, node: node.set(context="%s"), "Context cannot be '%s'"),
        (lambda comp, node: node.set(frames="0-9"), "the context is -2-3"),
        (lambda comp, node: node.set(clean_frames="1"), "Give both, or neither"),
        (lambda comp, node: node.set(folder="renders"), "to a full path"),
        (lambda comp, node: node.set(device='"; os.exit() --'), "device cannot be '\"; os.exit() --'"),
        (lambda comp, node: setattr(comp, "render_fails", True), "failed or was cancelled"),
        (no_handles, "no plate for frames -2--1"),
        (lambda comp, node: setattr(comp.lua.globals().os, "execute", lambda command: 127), "did not start"),
        (lambda comp, node: node.output.data.update(drcn_version=3), "format 3"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_comp_as_it_was(comp, node, spoil, message):
    spoil(comp, node)
    tools, attrs = list(comp.tools), dict(comp.attrs)
    assert node.press("render").startswith("Failed. ") and message in node["status"]
    assert (comp.tools, comp.attrs, comp.undo_steps) == (tools, attrs, [])


def test_an_engine_that_is_killed_does_not_seem_to_run_for_ever(comp, node, monkeypatch):
    monkeypatch.setattr(resolve_take, "_spawn", lambda *_: types.SimpleNamespace(wait=lambda: -9))
    comp.lua.globals().os.execute = lambda command: CliRunner().invoke(resolve_take.main, command.split()[4:]).exit_code
    for _ in range(2):
        assert "stopped with code -9" in node.press("render")


def test_on_windows_the_command_survives_cmd(comp, node, monkeypatch):
    commands = []
    comp.lua.execute("jit.os = 'Windows'")
    comp.lua.globals().os.execute = lambda command: commands.append(command) or 1
    monkeypatch.setenv("DRCN_PYTHON", "C:\\my env\\python.exe")
    node.set(shot="é & %PATH% ^ ! <a>")
    node.press("render")
    assert commands[0].startswith('""C:\\my env\\python.exe" -I') and commands[0][-1] == '"'
    assert "shot=+C3+A9+20+26+20+25PATH+25+20+5E+20+21+20+3Ca+3E " in commands[0]


def test_only_resolves_own_folders_leave_the_search_paths():
    inherited = {"LD_LIBRARY_PATH": "/opt/resolve/libs:/opt/resolver:/cuda", "PYTHONHOME": "/x", "OCIO": "c.ocio"}
    assert resolve_take.environment(inherited) == {"LD_LIBRARY_PATH": "/opt/resolver:/cuda", "OCIO": "c.ocio"}


def test_drcn_python_names_the_interpreter(comp, node, monkeypatch):
    commands = []
    comp.lua.globals().os.execute = lambda command: commands.append(command) or 1
    monkeypatch.setenv("DRCN_PYTHON", f"/{AWKWARD}/python")
    node.press("render")
    assert shlex.split(commands[0])[0] == shlex.split(node["command"])[0] == f"/{AWKWARD}/python"


def test_a_node_saved_in_format_1_shows_its_result_and_renders_part_of_it_again(resolve, comp, node, shot, prefix):
    node.press("render")
    resolve.maps["Scripts"] = prefix / "Scripts"
    old = paste(comp, shot, FIXTURE)
    take = {"folder": str(take_of(node)), "role": "result", "first": 0, "last": 2, "offset": 100}
    (take_of(node) / "status.lua").write_text('return ""')  # as that format's engine left it
    old.output.data["drcn_pending"] = take
    assert old.press("load").startswith("Showing the result for 0-2")
    assert np.array_equal(pictures(old), pictures(node))

    old.set(grow=2, frames="1")
    assert old.press("render").startswith("Showing the result for 0-2")
    assert_cleaned(old, shot)
    grown = pictures(old, show="matte")[..., 0] != shot.mattes[2:5]  # there, the matte as it was used
    assert grown.any(axis=(1, 2)).tolist() == [False, True, False]
    assert old.press("preview").startswith("Showing the preview")
