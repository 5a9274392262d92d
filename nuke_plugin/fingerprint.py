"""Tells whether what feeds a node has changed, without rendering it.

Nuke's own hashes cover one frame only, so this reads the knobs upstream, keys and shapes included.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import Any, Iterator, NamedTuple, cast

import nuke

from . import engine
from . import node as knobs

# A knob's further lines, such as those of Roto's toolbox, never start with a letter.
COSMETIC = re.compile(
    r"^(xpos|ypos|selected|name|label|tile_color|gl_color|note_font\w*|hide_input|postage_stamp\w*|bookmark"
    r"|toolbox|toolbar_\w+|drcn_status) .*(\n[^\w\n].*)*\n?",
    re.MULTILINE,
)
# Tcl that reaches outside the script, or into a node that Nuke may not list as a dependency.
UNKNOWABLE = re.compile(r"\[(python|getenv|exec|file|date|clock)\b|\[(value|knob) (?!(this|parent)\.\w+\\?\])\w+\.")
# Paths from the script's folder are known all the same, since the files that they lead to are looked at.
FROM_SCRIPT = re.compile(r"\[file (dirname \\?\[value root\.name|isdirectory)")
ROOT_KNOBS = ("format", "fps", "colorManagement", "OCIO_config", "customOCIOConfigPath", "workingSpaceLUT", "gsv")
ROOT_LUTS = ("int8Lut", "int16Lut", "logLut", "floatLut")


class Fingerprint(NamedTuple):
    graph: str
    files: str  # empty when the files were not looked at
    complete: bool  # false when the pixels could change while `graph` and `files` stay the same


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def limited_licence() -> bool:
    """Indie and Non-commercial let Python reach only ten nodes."""
    for key in ("indie", "nc"):
        with contextlib.suppress(KeyError):
            if cast(Any, nuke.env)[key]:
                return True
    return False


def _sources(node: nuke.Node) -> Iterator[nuke.Node | None]:
    yield from (node.input(index) for index in range(node.inputs()))
    yield from node.dependencies(nuke.EXPRESSIONS)
    if node.Class() == "Input":
        yield node.parent().input(int(node["number"].value()))
    elif isinstance(node, nuke.Group) and node.Class() != "Root":
        yield from sorted(node.nodes(), key=lambda child: child.name())


def _files(file: Path) -> list[tuple[str, int, int]]:
    """Name, size and time of every frame of the sequence that `file` belongs to."""
    frame = re.fullmatch(r"(.*?)-?\d+(\D*)", file.name)
    pattern = re.escape(frame[1]) + r"-?\d+" + re.escape(frame[2]) if frame else re.escape(file.name)
    try:
        with os.scandir(file.parent) as entries:
            found = [entry for entry in entries if re.fullmatch(pattern, entry.name) and entry.is_file()]
        return sorted((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns) for entry in found)
    except OSError:
        return []


def upstream(node: nuke.Group, role: str, look_at_files: bool = True) -> Fingerprint:
    """Covers all that is upstream of one input, by pipes, expressions and the insides of groups."""
    start = knobs.source(node, role)
    if start is None or limited_licence():
        return Fingerprint("", "", start is None)
    root = nuke.root()
    graph: list[object] = [root[name].toScript() for name in ROOT_KNOBS + ROOT_LUTS if root.knob(name) is not None]
    files: list[object] = []
    complete = True
    order = {node.fullName(): -2, root.fullName(): -1, start.fullName(): 0}
    pending = [start]
    for source in pending:
        values = COSMETIC.sub("", source.writeKnobs(nuke.WRITE_NON_DEFAULT_ONLY | nuke.TO_SCRIPT))
        complete = complete and not UNKNOWABLE.search(FROM_SCRIPT.sub("", values))
        links = list(_sources(source))
        for link in links:
            if link is not None and link.fullName() not in order:
                order[link.fullName()] = len(pending)
                pending.append(link)
        places = [None if link is None else order[link.fullName()] for link in links]
        complete = complete and -2 not in places and -1 not in places
        graph.append((source.Class(), values.strip(), places))
        if look_at_files and source.Class() != "Write":
            for knob in source.allKnobs():
                if knob.Class() == "File_Knob" and knobs.text(source, knob.name()):
                    project = knobs.text(root, "project_directory")
                    frames = _files(Path(project, knobs.text(source, knob.name())))
                    complete = complete and (bool(frames) or knob.name() != "file")
                    files.append(frames)
    return Fingerprint(digest(graph), digest(files) if look_at_files else "", complete)


def of_inputs(node: nuke.Group, look_at_files: bool = True) -> dict[str, Fingerprint]:
    """A tracked matte stands in for the matte input. Its folder is never written again, so its name says all."""
    tracked = knobs.tracked(node)
    known = {"matte": Fingerprint(tracked.parent.name, "", True)} if tracked else {}
    return {role: known.get(role) or upstream(node, role, look_at_files) for role in knobs.roles(node)}


def made_from(node: nuke.Group, inputs: dict[str, Fingerprint]) -> str:
    """Two digests, as kept beside a result: of the knobs and the graph, and of the files.

    Saved nodes hold them, so a change to how they are made would put every result out of date.
    """
    others = engine.record()["not_the_picture"]
    picture = sorted(item for item in knobs.settings(node).items() if item[0] not in others)
    channels = [knobs.channel(node, role) for role in knobs.roles(node, knobs.MATTES)]
    picks = (*channels, knobs.numbers(node, "clean_frames"))
    graph = digest(picture, picks, [one.graph for one in inputs.values()])
    return f"{graph} {digest([one.files for one in inputs.values()])}"


def out_of_date(node: nuke.Group, look_at_files: bool = True) -> bool:
    """Whether the result or the preview on show came from other inputs or settings than the node has now."""
    shown = [role for role in ("result", "preview") if node[f"drcn_has_{role}"].value()]
    if not shown:
        return False
    count = 2 if look_at_files else 1
    now = made_from(node, of_inputs(node, look_at_files)).split()[:count]
    return any(node[f"drcn_{role}_from"].value().split()[:count] != now for role in shown)
