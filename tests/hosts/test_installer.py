import json
import sys
import tomllib
import types
from pathlib import Path

import pytest
from click.testing import CliRunner

from drcn_engine import hosts
from drcn_engine.cli import main
from drcn_engine.errors import DrcnError, InputError
from drcn_engine.hosts import installer

ROOT = Path(__file__).parents[2]
check_interpreter = installer._check_interpreter


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("APPDATA", str(tmp_path / "Roaming"))
    monkeypatch.delenv("NUKE_PATH", raising=False)
    monkeypatch.setattr(installer, "_check_interpreter", lambda: None)  # a process each; it has its own test
    return tmp_path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("theirs", [b"", b"a = 1", b"a = 1\n", b"\xef\xbb\xbf# caf\xe9\r\nif a:\r\n    b()\r\n"])
def test_installing_twice_and_removing_gives_the_users_files_back(home, theirs):
    (home / ".nuke").mkdir()
    (home / ".nuke" / "menu.py").write_bytes(theirs)
    if theirs:
        (home / ".nuke" / "init.py").write_bytes(theirs)
    before = contents(home)
    hosts.install("nuke")
    (home / ".nuke/drcn_plugin/drcn_nuke/__pycache__").mkdir()
    (home / ".nuke/drcn_plugin/drcn_nuke/__pycache__/node.pyc").touch()
    hosts.install("nuke")
    init = (home / ".nuke" / "init.py").read_bytes()
    assert init.startswith(theirs) and init.count(b"pluginAddPath") == 1
    assert hosts.remove("nuke")
    assert contents(home) == before and not (home / ".nuke" / "drcn_plugin").exists()
    assert not hosts.remove("nuke")


def test_lines_added_after_ours_survive_removal_even_with_other_line_ends(home):
    (home / "init.py").write_bytes(b"a = 1")
    hosts.install("nuke", home)
    (home / "init.py").write_bytes(((home / "init.py").read_bytes() + b"b = 2\n").replace(b"\n", b"\r\n"))
    hosts.remove("nuke", home)
    assert (home / "init.py").read_bytes() == b"a = 1\r\nb = 2\r\n"


def test_init_py_adds_the_plugins_folder_and_the_record_names_this_interpreter(home, monkeypatch):
    added = []
    monkeypatch.setitem(sys.modules, "nuke", types.SimpleNamespace(pluginAddPath=added.append))
    exec((hosts.install("nuke") / "init.py").read_text())
    assert json.loads((home / ".nuke" / added[0] / "install.json").read_text())["python"] == sys.executable


@pytest.mark.parametrize(
    ("platform", "folder"),
    [
        ("linux", ".local/share/DaVinciResolve/Fusion"),
        ("darwin", "Library/Application Support/Blackmagic Design/DaVinci Resolve/Fusion"),
        (
            "darwin",
            installer.APP_STORE_FOLDERS.replace("*", "Lite"),
        ),
        ("win32", "Roaming/Blackmagic Design/DaVinci Resolve/Support/Fusion"),
    ],
)
def test_resolves_folder_on_each_system(home, monkeypatch, platform, folder):
    monkeypatch.setattr(installer, "sys", types.SimpleNamespace(platform=platform, executable="C:/my env/python"))
    (home / folder / "Macros").mkdir(parents=True)
    (home / folder / "Macros" / "Mine.setting").write_text("{}")
    before = contents(home)
    assert hosts.install("resolve") == home / folder
    assert 'python = "C:/my env/python"' in (home / folder / "Scripts/drcn/adapter.lua").read_text()
    hosts.remove("resolve")
    assert contents(home) == before


def test_a_file_of_the_users_is_never_replaced(home):
    (home / "Macros").mkdir()
    (home / "Macros" / "DRCN.setting").write_text("mine")
    with pytest.raises(InputError, match="drcn did not install it"):
        hosts.install("resolve", home)
    assert list(contents(home).values()) == [b"mine"]


def edit_record(home, **changes):
    file = home / ".nuke" / "drcn_plugin" / "install.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_an_update_drops_the_files_that_it_no_longer_has(home):
    old = hosts.install("nuke") / "drcn_plugin" / "drcn_nuke" / "old.py"
    old.touch()
    files = json.loads((old.parents[1] / "install.json").read_text())["files"]
    edit_record(home, files=[*files, "drcn_plugin/drcn_nuke/old.py"])
    hosts.install("nuke")
    assert not old.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"version": 2}, "format 2"), ({"files": ["../precious"]}, "damaged"), ({"files": 3}, "damaged")],
)
def test_a_record_that_cannot_be_trusted_removes_nothing(home, changes, message):
    (home / "precious").touch()
    hosts.install("nuke")
    edit_record(home, **changes)
    before = contents(home)
    with pytest.raises(InputError, match=message):
        hosts.remove("nuke")
    assert contents(home) == before and message in hosts.status()[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda home: None, f"running {sys.executable}"),
        (lambda home: edit_record(home, python=str(home / "gone")), "is gone"),
        (lambda home: edit_record(home, drcn="0.0.1"), "from drcn 0.0.1"),
        (lambda home: (home / ".nuke" / "init.py").write_text(""), "no longer loads it"),
        (lambda home: (home / ".nuke" / "drcn_plugin" / "drcn.nk").unlink(), "drcn.nk is missing"),
    ],
)
def test_status_tells_a_working_install_from_a_broken_one(home, spoil, message):
    hosts.install("nuke")
    spoil(home)
    nuke, resolve = hosts.status()
    assert message in nuke and resolve.startswith("Resolve: not installed")


def test_the_command_installs_to_a_studio_folder_that_status_finds(home, monkeypatch):
    arguments = ["install", "nuke", "--prefix", str(home / "studio")]
    assert "NUKE_PATH" in CliRunner().invoke(main, arguments).output
    monkeypatch.setenv("NUKE_PATH", str(home / "studio"))
    assert str(home / "studio") in hosts.status()[0]
    assert "Removed" in CliRunner().invoke(main, [*arguments, "--remove"]).output
    assert contents(home) == {}


def test_an_interpreter_that_needs_pythonpath_is_refused(home, monkeypatch):
    (home / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (home / "python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(home / "python"))
    with pytest.raises(DrcnError, match="virtual environment"):
        check_interpreter()


def test_rez_resolves_the_package_without_touching_pythonpath(home, monkeypatch):
    monkeypatch.setenv("REZ_DISABLE_HOME_CONFIG", "1")
    from rez.resolved_context import ResolvedContext

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    root = home / "packages" / "drcn" / version
    root.mkdir(parents=True)
    (root / "package.py").write_bytes((ROOT / "install" / "package.py").read_bytes())
    context = ResolvedContext([f"drcn=={version}"], package_paths=[str(home / "packages")], add_implicit_packages=False)
    environ = context.get_environ({})
    assert environ["NUKE_PATH"] == str(root / "nuke") and environ["PATH"].startswith(str(root / "bin"))
    assert "PYTHONPATH" not in environ
    assert f'version = "{version}"' in (root / "package.py").read_text()
