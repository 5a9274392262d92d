"""Puts an adapter where its host finds it, and takes it away again. Only files on its own record are ever removed."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files.disk import write_whole
from drcn_engine.hosts import controls, fusion_macro, nuke_group
from drcn_engine.hosts.lua import lua
from drcn_engine.versioning import check_format

FORMAT_VERSION = 1
NUKE_LINE = b'import nuke; nuke.pluginAddPath("./drcn_plugin")  # added by drcn install'
NUKE_LINE_PATTERN = re.compile(rb"\r?\n%b(\r?\n)?\Z|^%b\r?\n" % ((re.escape(NUKE_LINE),) * 2), re.MULTILINE)
LUA_MODULES = ("span", "host", "engine", "fingerprint", "nodes", "takes", "buttons", "timeline", "adapter", "selftest")
MENU_SCRIPTS = {
    "Edit/DRCN Clean Clip": "timeline.clean(resolve)",
    "Color/DRCN Clean Clip": "timeline.clean(resolve)",
    "Comp/DRCN Self-test": "selftest.on_comp(comp)",
    "Utility/DRCN Timeline Self-test": "selftest.on_timeline(resolve)",
}
APP_STORE_FOLDERS = "Library/Containers/com.blackmagic-design.DaVinciResolve*/Data/Library/Application Support/Fusion"


@dataclass(frozen=True)
class Host:
    title: str
    home: str  # our own folder, below the prefix
    user_prefix: Callable[[], Path]
    files: Callable[[Path], dict[str, bytes]]  # by path below the prefix

    def record(self, prefix: Path) -> Path:
        return prefix / self.home / "install.json"


def _sources(package: str) -> Path:
    """Found without importing it: the Nuke adapter imports `nuke`."""
    return Path(__file__).parents[2] / package


def _selftest_shot(home: str) -> dict[str, bytes]:
    from drcn_engine.hosts.selftest import write_shot

    with tempfile.TemporaryDirectory() as name:
        write_shot(Path(name))
        return {f"{home}/selftest/{file.parent.name}/{file.name}": file.read_bytes() for file in Path(name).glob("*/*")}


def _nuke_files(prefix: Path) -> dict[str, bytes]:
    sources = [file for file in _sources("nuke_plugin").iterdir() if file.suffix in (".py", ".png")]
    return {
        **{f"drcn_plugin/drcn_nuke/{file.name}": file.read_bytes() for file in sources},
        "drcn_plugin/drcn.nk": nuke_group.group_text().encode(),
        "drcn_plugin/menu.py": b"import drcn_nuke.gui\n\ndrcn_nuke.gui.register()\n",
        "drcn_plugin/drcn_selftest.py": b"import drcn_nuke.selftest\n\ndrcn_nuke.selftest.main()\n",
        **_selftest_shot("drcn_plugin"),
    }


def _adapter(home: str) -> str:
    """One file, so that a button needs to find no other."""
    sources = {file.stem: file.read_text(encoding="utf-8") for file in _sources("resolve_plugin").glob("*.lua")}
    facts = lua(fusion_macro.install_facts(sys.executable, home))
    parts = [f"-- Written by `drcn install resolve`.\nlocal INSTALL = {facts}\n", sources["prelude"]]
    parts += [f"local {name} = (function()\n{sources[name]}end)()\n" for name in LUA_MODULES]
    return "\n".join([*parts, "adapter.timeline, adapter.selftest = timeline, selftest\nreturn adapter\n"])


def _resolve_files(prefix: Path) -> dict[str, bytes]:
    home = (prefix / "Scripts" / "drcn").as_posix()
    texts = {"Macros/DRCN.setting": fusion_macro.macro_text(home), "Scripts/drcn/adapter.lua": _adapter(home)}
    for name, call in MENU_SCRIPTS.items():
        texts[f"Scripts/{name}.lua"] = f"{fusion_macro.find_adapter('fusion', home)}assert(adapter)().{call}\n"
    return {name: text.encode() for name, text in texts.items()} | _selftest_shot("Scripts/drcn")


def _fusion_folder() -> Path:
    folders = {
        "darwin": Path.home() / "Library/Application Support/Blackmagic Design/DaVinci Resolve",
        "win32": Path(os.environ.get("APPDATA", Path.home())) / "Blackmagic Design/DaVinci Resolve/Support",
    }
    usual = folders.get(sys.platform, Path.home() / ".local/share/DaVinciResolve") / "Fusion"
    # The App Store's editions read their own container only.
    stores = sorted(Path.home().glob(APP_STORE_FOLDERS)) if not usual.exists() else []
    return stores[0] if stores else usual


def _nuke_folder() -> Path:
    """On Windows too, Nuke takes HOME before the user's profile."""
    return Path(os.environ.get("HOME") or Path.home()) / ".nuke"


HOSTS = {
    "nuke": Host("Nuke", "drcn_plugin", _nuke_folder, _nuke_files),
    "resolve": Host("Resolve", "Scripts/drcn", _fusion_folder, _resolve_files),
}


def _read_record(host: Host, prefix: Path) -> dict[str, Any] | None:
    file = host.record(prefix)
    if not file.exists():
        return None
    try:
        record: dict[str, Any] = json.loads(file.read_bytes())
        check_format(file, record["version"], FORMAT_VERSION)
        if record["python"] and all(
            (prefix / name).is_relative_to(prefix) and ".." not in name for name in record["files"]
        ):
            return record
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{file} is damaged. Delete {file.parent}, then install again.")


def _check_interpreter() -> None:
    """Hosts start the engine isolated from PYTHONPATH and the user's site-packages."""
    if subprocess.run([sys.executable, "-I", "-c", "import drcn_engine, pydantic"], capture_output=True).returncode:
        raise DrcnError(
            f"{sys.executable} finds drcn only through PYTHONPATH or a --user install, which a host cannot use. "
            "Install drcn into a virtual environment, and run this from there."
        )


def _delete(host: Host, prefix: Path, names: list[str]) -> None:
    for name in names:
        (prefix / name).unlink(missing_ok=True)
    for folder in sorted((prefix / host.home).rglob("*"), reverse=True):
        if folder.name == "__pycache__":
            shutil.rmtree(folder)
        with contextlib.suppress(OSError):  # a file, or a folder that still holds something
            folder.rmdir()


def install(name: str, prefix: Path | None = None) -> Path:
    """Install or update the adapter for "nuke" or "resolve", and return the folder that it went under."""
    host = HOSTS[name]
    prefix = (prefix or host.user_prefix()).expanduser().absolute()
    _check_interpreter()
    files = host.files(prefix)
    ours = (_read_record(host, prefix) or {}).get("files", [])
    foreign = [prefix / file for file in files if file not in ours and (prefix / file).exists()]
    if foreign:
        raise InputError(f"{foreign[0]} is already there, and drcn did not install it. Move it away first.")

    _delete(host, prefix, [file for file in ours if file not in files])
    record = {
        "version": FORMAT_VERSION,
        "drcn": metadata.version("drcn"),
        "python": sys.executable,
        **controls.facts(),
        "files": sorted(files),
    }
    # The record goes first, so that an install that stops halfway can be repeated or removed.
    contents = {host.record(prefix): json.dumps(record, indent=1).encode()}
    for path, content in (contents | {prefix / file: content for file, content in files.items()}).items():
        write_whole(path, content)
    if name == "nuke" and not _on_nuke_path(prefix):
        with (prefix / "init.py").open("ab") as init:
            init.write(b"\n" + NUKE_LINE + b"\n")
    return prefix


def _on_nuke_path(prefix: Path) -> bool:
    return (prefix / "init.py").exists() and bool(NUKE_LINE_PATTERN.search((prefix / "init.py").read_bytes()))


def remove(name: str, prefix: Path | None = None) -> bool:
    """Undo `install`. False if there was nothing to undo."""
    host = HOSTS[name]
    prefix = (prefix or host.user_prefix()).expanduser().absolute()
    record = _read_record(host, prefix)
    hooked = name == "nuke" and _on_nuke_path(prefix)
    if hooked:
        init = prefix / "init.py"
        theirs = NUKE_LINE_PATTERN.sub(b"", init.read_bytes())
        if theirs or init.is_symlink():
            init.write_bytes(theirs)
        else:
            init.unlink()
    if record:
        _delete(host, prefix, record["files"])
        host.record(prefix).unlink()
        with contextlib.suppress(OSError):
            (prefix / host.home).rmdir()
    return hooked or record is not None


def _health(name: str, prefix: Path, record: dict[str, Any]) -> str:
    missing = [file for file in record["files"] if not (prefix / file).exists()]
    if missing:
        return f"{missing[0]} is missing"
    if name == "nuke" and not _on_nuke_path(prefix):
        return "init.py no longer loads it"
    if not Path(record["python"]).exists():
        return f"its interpreter {record['python']} is gone"
    if record.get("drcn") != metadata.version("drcn"):
        return f"it is from drcn {record.get('drcn')}"
    return ""


def status() -> list[str]:
    """One line for each install that can be found, and one for a host that has none."""
    lines = []
    for name, host in HOSTS.items():
        shared = os.environ.get("NUKE_PATH", "") if name == "nuke" else ""
        prefixes = dict.fromkeys([host.user_prefix(), *(Path(entry) for entry in shared.split(os.pathsep) if entry)])
        found = []
        for prefix in prefixes:
            try:
                record = _read_record(host, prefix)
            except (InputError, OSError) as error:
                found.append(str(error))
                continue
            if record and (fault := _health(name, prefix, record)):
                found.append(f"installed in {prefix}, but {fault}. Run `drcn install {name}` again.")
            elif record:
                found.append(f"installed in {prefix}, running {record['python']}")
        lines += [f"{host.title}: {line}" for line in found or [f"not installed. Run `drcn install {name}`."]]
    return lines
