"""The warm engine, as a real process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import drcn_engine
from tests.nuke_plugin.looking import job_of, pictures, status


def test_a_render_in_the_gui_equals_the_engine_on_the_same_files(nuke, installed, node, shot, tmp_path, monkeypatch):
    """With nothing in between: a real process, a hostile environment and an awkward script path."""
    nuke.GUI = True
    nuke.root()["name"].setValue(str(tmp_path / "café [exit] $x; 'a' \"b\" {c" / "shot.nk"))
    (tmp_path / "numpy.py").write_text("raise SystemExit('Nuke\\'s own numpy')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    node["grow"].setValue(1)
    node["feather"].setValue(2)

    node["render"].execute()
    assert not node["drcn_has_result"].value(), "the button returns before the engine does"
    nuke.finish()

    assert nuke.messages == [] and nuke.open_bars == 0
    assert any(isinstance(value, int) and value > 0 for value in nuke.progress)
    drcn_engine.inpaint(shot.job(grow=1, feather=2))
    assert np.array_equal(pictures(node, shot.numbers), shot.result())
    assert tmp_path / "café [exit] $x; 'a' \"b\" {c" in job_of(installed, node).output.parents

    (first,) = installed.engine._idle
    node["preview"].execute()
    nuke.finish()
    assert "Preview of frame 1001" in status(node) and installed.engine._idle == [first]
    assert psutil.Process(first.process.pid).net_connections("all") == []


def test_the_engine_outlasts_an_error_is_restarted_when_it_dies_and_ends_with_its_input(installed, node):
    def press():
        installed.delete_unused(node)
        (engine,) = installed.engine._idle
        return engine.process

    first = press()
    with pytest.raises(installed.Problem, match="No such file"):
        installed.engine.run({"action": "collect", "take": "absent"}, Path("/opt/Nuke"), print, lambda: False)
    assert press() is first
    first.kill()  # and pressed at once, perhaps before its death can be seen
    second = press()
    assert second is not first and status(node) == "<span>Every take is in use.</span>"
    second.stdin.close()  # as when Nuke quits or crashes
    assert second.wait(60) == 0


def test_an_idle_engine_frees_the_card_and_then_leaves():
    source = """if True:
        import sys, types
        from drcn_engine.cli import serve
        mps = types.SimpleNamespace(is_available=lambda: False)
        cuda = types.SimpleNamespace(empty_cache=lambda: print("freed"))
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda, backends=types.SimpleNamespace(mps=mps))
        serve.FREE_AFTER_S = serve.LEAVE_AFTER_S = 0.01
        serve.serve()"""
    with subprocess.Popen([sys.executable, "-c", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        assert engine.stdout.read().strip() == b"freed" and engine.wait() == 0


@pytest.fixture
def engine_script(tmp_path, monkeypatch):
    """Makes the adapter start this Python source in place of the engine."""

    def use(source):
        file = tmp_path / "python"
        file.write_text(f"#!{sys.executable}\n{source}")
        file.chmod(0o755)
        monkeypatch.setenv("DRCN_PYTHON", str(file))

    return use


def test_cancel_ends_even_an_engine_that_does_not_listen(nuke, installed, node, engine_script, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pid")
    engine_script(
        f"import os, time\nwith open({str(tmp_path / 'pid')!r}, 'w') as f: f.write(str(os.getpid()))\ntime.sleep(99)"
    )
    monkeypatch.setattr(installed.engine, "GRACE_S", 0.01)
    nuke.GUI = True
    installed.render(node)
    pid = int((tmp_path / "pid").read_text())
    installed.render(node)
    assert "already at work" in nuke.messages.pop()
    nuke.cancel_pressed = True
    nuke.finish()
    assert not psutil.pid_exists(pid)
    assert "Cancelled" in status(node) and nuke.messages == [] and nuke.open_bars == 0


def test_a_second_node_does_not_wait_for_the_first(nuke, installed, node, engine_script, monkeypatch):
    answer = '{"event": "error", "message": "answered"}'
    engine_script(f"import sys\nfor line in sys.stdin:\n    if 'preview' in line: print({answer!r}, flush=True)")
    other = installed.create()
    for index in (0, 1):
        other.setInput(index, node.input(index))
    nuke.GUI = True
    installed.render(node)
    while installed.engine._idle:
        time.sleep(0.01)
    installed.preview(other)
    nuke.finish()
    assert nuke.messages == ["<span>answered</span>"]
    nuke.cancel_pressed = True
    nuke.finish()


def test_what_a_dying_engine_prints_is_shown_as_text(nuke, installed, node, engine_script):
    engine_script("raise SystemExit('Error: <b>[exit] $x')")
    nuke.GUI = True
    installed.render(node)
    nuke.finish()
    assert nuke.messages == ["<span>Error: &lt;b&gt;&#91;exit] &#36;x</span>"]


def test_a_node_deleted_while_rendering_is_let_go(nuke, installed, node, engine_script):
    engine_script("")
    nuke.GUI = True
    installed.render(node)
    nuke.delete(node)
    nuke.finish()
    assert nuke.messages == []


def test_a_missing_interpreter_says_how_to_mend_it(installed, node, monkeypatch, tmp_path):
    monkeypatch.setenv("DRCN_PYTHON", str(tmp_path / "gone"))
    with pytest.raises(installed.Problem, match="drcn install nuke"):
        installed.render(node)


def test_only_nukes_own_folders_leave_the_search_paths(installed):
    inherited = {"LD_LIBRARY_PATH": "/opt/Nuke:/opt/Nuke/lib:/opt/Nuke2:/cuda", "PYTHONHOME": "/x", "OCIO": "c.ocio"}
    expected = {"LD_LIBRARY_PATH": "/opt/Nuke2:/cuda", "OCIO": "c.ocio"}
    assert installed.engine.environment(inherited, Path("/opt/Nuke")) == expected
