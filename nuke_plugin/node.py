"""Reads and sets the Group's knobs and inner nodes."""

from __future__ import annotations

import contextlib
import html
import re
from pathlib import Path
from typing import Any, Iterator, cast

import nuke

from . import engine
from .engine import Problem

FORMAT_VERSION = 2
INPUTS = ("plate", "matte", "holdout", "clean", "surface")
MATTES = ("matte", "holdout", "surface")
JOB_FILE = "job.json"
SCRIPT_FOLDER = "[file dirname [value root.name]]"


def create() -> nuke.Group:
    """Add a DRCN node below the selection."""
    return cast(nuke.Group, nuke.nodePaste((engine.HOME / "drcn.nk").as_posix()))


def is_drcn(node: nuke.Node) -> bool:
    return node.knob("drcn_version") is not None


def check_version(node: nuke.Node) -> None:
    version = int(node["drcn_version"].value())
    if version > FORMAT_VERSION:
        raise Problem(f"This node is format {version}, but the plugin reads up to {FORMAT_VERSION}. Update drcn.")


def roles(node: nuke.Node, among: tuple[str, ...] = INPUTS) -> list[str]:
    """The inputs that the node has: one of format 1 has no surface."""
    return [role for role in among if role != "surface" or node["drcn_version"].value() > 1]


def source(node: nuke.Node, role: str) -> nuke.Node | None:
    return node.input(INPUTS.index(role)) if role in roles(node) else None


def inner(node: nuke.Group, name: str) -> nuke.Node:
    found = node.node(name)
    if found is None:
        raise Problem(f"The node {name} is missing from inside {node.name()}. Make a new DRCN node.")
    return found


def text(node: nuke.Node, name: str) -> str:
    """A string or file knob, with its Tcl evaluated."""
    return str(cast(Any, node[name]).evaluate() or "").strip()


def script() -> Path | None:
    """The script's file, or None before it is first saved."""
    name = nuke.root().name()
    return None if name in ("", "Root") else Path(name).absolute()


def path(node: nuke.Node, name: str) -> Path | None:
    """A file knob, made absolute against the script's folder."""
    if not text(node, name):
        return None
    given, saved = Path(text(node, name)).expanduser(), script()
    if given.is_absolute():
        return given
    if saved is None:
        raise Problem(f"The {name} knob is relative, but the script is not saved. Save it, or give a full path.")
    return saved.parent / given


def _escaped(file: Path) -> str:
    return re.sub(r'([\\\[\]$"])', r"\\\1", file.as_posix())


def _from_script(file: Path, folder: Path) -> str:
    """Tcl for a file below the script's folder, which follows the script when the shot moves.

    Where the script alone has moved, as on a farm that renders a copy, it gives the folder of today.
    """
    below = f"{SCRIPT_FOLDER}/{_escaped(file.parent.relative_to(folder))}"
    choice = f'[lindex [list "{_escaped(folder)}" {SCRIPT_FOLDER}] [file isdirectory "{below}"]]'
    return f"{choice}/{_escaped(file.relative_to(folder))}"


def set_path(node: nuke.Node, name: str, file: Path, relative: bool = False) -> None:
    """With `relative`, the path goes through the script's folder if it can."""
    saved = script() if relative else None
    node[name].setValue(_from_script(file, saved.parent) if saved and saved.parent in file.parents else _escaped(file))
    if Path(text(node, name)).parent != file.parent:
        raise Problem(f"Nuke reads {file.parent} as another path. Set the folder knob to one without # or %.")


def set_reader(read: nuke.Node, file: Path, format: str, frames: range) -> None:
    set_path(read, "file", file, relative=True)
    read["format"].fromScript(format)
    for prefix in ("", "orig"):
        read[prefix + "first"].setValue(frames[0])
        read[prefix + "last"].setValue(frames[-1])
    read["raw"].setValue(True)
    read["on_error"].setValue("error")


def frames_of(read: nuke.Node) -> range:
    return range(int(read["first"].value()), int(read["last"].value()) + 1)


def channel(node: nuke.Group, role: str) -> str:
    """The channel picked for one of MATTES, in full: `value()` shortens rgba.alpha to alpha."""
    return inner(node, role.capitalize() + "Channel")["from0"].toScript()


def settings(node: nuke.Node, kind: str = "controls") -> dict[str, Any]:
    """The job's fields that are knobs, or another list of the install's. Empty ones are left to their defaults."""
    fields: dict[str, Any] = {}
    for name in engine.record()[kind]:
        knob = node.knob(name)
        if knob is None:
            continue
        if knob.Class() == "File_Knob":
            file = path(node, name)
            fields[name] = file.as_posix() if file else ""
        elif knob.Class() == "EvalString_Knob":
            fields[name] = text(node, name)
        elif knob.isAnimated() and not knob.hasExpression():
            raise Problem(f"The {name} knob is animated, but one value serves the whole shot. Remove its keys.")
        else:
            fields[name] = int(knob.value()) if knob.Class() == "Int_Knob" else knob.value()
    return {name: value for name, value in fields.items() if value != ""}


def frame_range(words: str, knob: str) -> range:
    match = re.fullmatch(r"(-?\d+)\s*(?:[-\u2013]\s*(-?\d+))?", words)
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise Problem(f"The {knob} knob cannot be {words!r}. Write one frame or a range, such as 1001-1050.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def numbers(node: nuke.Node, name: str) -> list[int]:
    """The frames that a knob lists."""
    parts = text(node, name).replace(",", " ").split()
    return sorted({number for part in parts for number in frame_range(part, name.replace("_", " "))})


def add_number(node: nuke.Node, name: str, number: int) -> None:
    if number not in numbers(node, name):
        node[name].setValue(f"{node[name].value()} {number}".strip())


def tracked(node: nuke.Group) -> Path | None:
    """The tracked matte, at the current frame, if the node uses it."""
    if node.knob("use_tracked") is None or not node["use_tracked"].value():
        return None
    file = path(inner(node, "Tracked"), "file")
    if file is None:
        raise Problem("No matte has been tracked. Press 'track matte', or turn off 'use tracked matte'.")
    return file


def result(node: nuke.Group) -> Path | None:
    """The sequence that the node shows as its result, at the current frame."""
    return path(inner(node, "Result"), "file") if node["drcn_has_result"].value() else None


def renders() -> list[tuple[str, str | None]]:
    """Each enabled DRCN node of the open script, with the job file of its result; None if it has none."""
    found = []
    for node in nuke.allNodes("Group", nuke.root(), recurseGroups=True):
        if is_drcn(node) and not node["disable"].value():
            check_version(node)
            frames = result(cast(nuke.Group, node))
            found.append((node.fullName(), str(frames.with_name(JOB_FILE)) if frames else None))
    return found


def rich_text(message: str) -> str:
    """Labels and dialogs take HTML and may evaluate Tcl."""
    inert = re.sub(r"[\\\[$]", lambda match: f"&#{ord(match[0])};", html.escape(message))
    return "<span>" + inert.replace("\n", "<br>") + "</span>"


def set_status(node: nuke.Node, message: str) -> None:
    node["drcn_status"].setValue(rich_text(message))


@contextlib.contextmanager
def one_undo(name: str) -> Iterator[None]:
    undo = nuke.Undo()
    undo.begin(name)
    try:
        yield
    finally:
        undo.end()


@contextlib.contextmanager
def no_undo() -> Iterator[None]:
    undo = nuke.Undo()
    undo.disable()
    try:
        yield
    finally:
        undo.enable()
