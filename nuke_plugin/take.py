"""Makes a take's folder, exports what it needs and writes the engine's order; then shows what came of it."""

from __future__ import annotations

import json
import math
import re
import shutil
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import nuke

from . import engine, export, fingerprint
from . import node as knobs
from .engine import Cancelled, Problem

FRAMES = "clean.%04d.exr"
TAKE_FILE = "take.json"  # what the node knew as it began
OUTCOME_FILE = "outcome.json"  # what the engine said at the end. Format 1 has the frames in the other.
NAME = re.compile(r"(render|farm|preview|matte)_(\d{4,})(_[0-9a-f]{4})?")
EXPORT_NAME = re.compile(r"[a-z]+_[0-9a-f]{12}")
RESULTS = ("render", "farm")
UNSAVED = Path("~/drcn_renders")  # not a temporary folder: the script may be saved later, and points here


class Take(NamedTuple):
    folder: Path
    notes: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.folder.name.partition("_")[0]

    @property
    def job(self) -> Path:
        return self.folder / knobs.JOB_FILE

    @property
    def pattern(self) -> Path:
        return self.folder / (export.TRACKED if self.kind == "matte" else FRAMES)

    @property
    def order(self) -> dict[str, Any]:
        return {**self.notes["order"], "take": self.folder, "job": knobs.JOB_FILE, "output": self.pattern}

    @property
    def frames(self) -> range:
        """Of the whole result, frames kept from an earlier take included. Empty until the engine has finished."""
        return range(self.notes["first"], self.notes["last"] + 1) if "first" in self.notes else range(0)

    def missing(self) -> list[int]:
        return [number for number in self.frames if not export.frame_file(self.pattern, number).exists()]

    def finished(self, outcome: dict[str, Any]) -> Take:
        _write_json(self.folder / OUTCOME_FILE, outcome)
        return read(self.folder)


def read(folder: Path) -> Take:
    notes = json.loads((folder / TAKE_FILE).read_text(encoding="utf-8"))
    if notes["version"] > knobs.FORMAT_VERSION:
        raise Problem(f"{folder} was written by a newer DRCN node. Update drcn.")
    if (folder / OUTCOME_FILE).exists():
        notes.update(json.loads((folder / OUTCOME_FILE).read_text(encoding="utf-8")))
    return Take(folder, notes)


def _write_json(file: Path, fields: dict[str, Any]) -> None:
    partial = file.with_suffix(".part")
    partial.write_text(json.dumps(fields, indent=1, ensure_ascii=False), encoding="utf-8")
    partial.replace(file)


def shown(node: nuke.Group) -> Take:
    result = knobs.result(node)
    if result is None:
        raise Problem("Render the range first.")
    return read(result.parent)


def job_settings(node: nuke.Node) -> dict[str, Any]:
    script = knobs.script()
    shot = {"shot": re.sub(r"[._]v\d+$", "", script.stem)} if script else {}
    return {**shot, **knobs.settings(node)}


def node_folder(node: nuke.Node) -> Path:
    if re.search(r"#|%\d*d", node["folder"].value()):
        raise Problem("Nuke puts frame numbers into that folder's name. Set the folder knob to one without # or %.")
    script = knobs.script()
    root = knobs.path(node, "folder") or (script.parent / "drcn" if script else UNSAVED.expanduser())
    return root / re.sub(r"[^\w.-]", "_", node.fullName())


def _number(folder: Path) -> int:
    return int(folder.name.split("_")[1])


def in_folder(folder: Path) -> list[Path]:
    """The takes, oldest first."""
    found = [file.parent for file in folder.glob(f"*/{TAKE_FILE}") if NAME.fullmatch(file.parent.name)]
    return sorted(found, key=lambda take: (_number(take), take.name))


def _script_folder() -> str | None:
    script = knobs.script()
    return script.parent.as_posix() if script else None


def of_this_shot(folder: Path) -> list[Take]:
    """A folder outside the script's may serve other shots too, whose nodes have the same name."""
    script, takes = knobs.script(), [read(take) for take in in_folder(folder)]
    if script and script.parent in folder.parents:
        return takes
    return [take for take in takes if take.notes.get("script_folder", "") == _script_folder()]


def _claim(folder: Path, kind: str, notes: dict[str, Any]) -> Take:
    """A new folder, or the last one if it holds this very order unfinished."""
    notes = {"version": knobs.FORMAT_VERSION, "script_folder": _script_folder(), **notes}
    notes = json.loads(json.dumps(notes, default=str))
    family = [take for take in in_folder(folder) if take.name.startswith(RESULTS if kind in RESULTS else kind)]
    if family and kind == "render" and read(family[-1]).notes == notes:
        return Take(family[-1], notes)
    # The last part keeps a script that is saved into another shot from finding that shot's take of the same number.
    new = folder / f"{kind}_{_number(family[-1]) + 1 if family else 1:04d}_{uuid.uuid4().hex[:4]}"
    new.mkdir(parents=True)
    _write_json(new / TAKE_FILE, notes)
    return Take(new, notes)


def _check_room(node: nuke.Group, folder: Path, pixels: int) -> None:
    facts = engine.record()
    needed = pixels * facts["frame_bytes_per_pixel"] / 1e9
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e9
    words = f"This take needs up to {needed:.2f} GB in {folder}, where {free:.0f} GB are free."
    knobs.set_status(node, words)
    if nuke.GUI and needed > min(free, facts["ask_above_gb"]) and not nuke.ask(knobs.rich_text(words + " Go on?")):
        raise Cancelled(words + " Nothing was exported.")
    if not nuke.GUI and needed > free:
        raise Problem(words + " Make room, or set the folder knob.")


def _text(frames: range) -> str:
    return f"{frames[0]}-{frames[-1]}"


def _neighbours(node: nuke.Group, frame: int, context: range, painted: list[int]) -> list[int]:
    """What a preview reads. Multiples of one step, so that the next preview finds most of them exported."""
    knob, facts = node.knob("preview_reach"), engine.record()
    reach = int(facts["preview_reach"] if knob is None else knob.value())
    step = max(1, math.ceil(reach / facts["preview_steps"]))
    wanted = {number for number in context if number % step == 0 or number in painted}
    return sorted({frame, *(number for number in wanted if abs(number - frame) <= reach)})


def _inpaint_order(node: nuke.Group, kind: str, exports: export.Exports, context: range) -> tuple[dict[str, Any], int]:
    """With the number of frames that the engine will write."""
    order, painted = job_settings(node), export.clean_frames(node, context)
    wanted = str(nuke.frame()) if kind == "preview" else order.get("frames", _text(context))
    frames = knobs.frame_range(wanted, "frames")
    if frames[0] not in context or frames[-1] not in context:
        raise Problem(f"Cannot render {_text(frames)}: the context is {_text(context)}. Change one of them.")
    result, kept = knobs.result(node), frames
    order.update(frames=_text(frames), context=_text(context))
    if kind == "preview":
        near = order["neighbours"] = _neighbours(node, frames[0], context, painted)
        order.update(exports.job_fields(near, near, [number for number in painted if number in near]))
        return order, 1
    if result and node["keep_rest"].value():
        order["earlier"], kept = result.with_name(FRAMES), knobs.frames_of(knobs.inner(node, "Result"))
    span = range(min(context.start, kept.start), max(context.stop, kept.stop))
    order.update(exports.job_fields(context, span, painted))
    order.update(knobs.settings(node, "farm_controls") if kind == "farm" else {})
    return order, len({*frames, *kept})


def _track_order(node: nuke.Group, exports: export.Exports, context: range) -> dict[str, Any]:
    numbers = export.listed_frames(node, "shape_frames", context)
    pattern = exports.matte("matte", numbers)
    shapes = {number: export.frame_file(pattern, number) for number in numbers}
    order = knobs.settings(node, "track_controls")
    return {**order, "plate": exports.plate_files(context), "context": _text(context), "shapes": shapes}


def prepare(node: nuke.Group, kind: str) -> Take:
    """Export the inputs for a "render", a "farm" render, a "preview" or a tracked "matte"."""
    plate = node.input(0)
    if plate is None:
        raise Problem("Connect a plate to the node.")
    context = knobs.frame_range(knobs.text(node, "context") or f"{plate.firstFrame()}-{plate.lastFrame()}", "context")
    folder = node_folder(node)
    with export.full_size():
        exports = export.Exports(node, plate, folder / "inputs")
        if kind == "matte":
            order, count = _track_order(node, exports, context), 0
        else:
            order, count = _inpaint_order(node, kind, exports, context)
        width, height, aspect = plate.format().width(), plate.format().height(), plate.format().pixelAspect()
        _check_room(node, folder, width * height * (count + exports.colour_frames_to_write()))
        exports.write()
    order["action"] = {"farm": "submit", "matte": "track"}.get(kind, kind)
    format_text = f"{width} {height} 0 0 {width} {height} {aspect}"
    made_from = fingerprint.made_from(node, exports.prints)
    return _claim(folder, kind, {"format": format_text, "made_from": made_from, "order": order})


def load(node: nuke.Group, take: Take) -> None:
    """Show a finished take, as the node's result, preview or tracked matte, in one undo step."""
    missing = take.missing()
    if missing:
        raise Problem(f"{take.folder} lacks {len(missing)} of its frames, from {missing[0]} on.")
    role = {"matte": "tracked", "preview": "preview"}.get(take.kind, "result")
    title = {"tracked": "Tracked matte", "preview": "Preview", "result": "Result"}[role]
    with knobs.one_undo("Load DRCN " + role):
        knobs.set_reader(knobs.inner(node, role.capitalize()), take.pattern, take.notes["format"], take.frames)
        node["drcn_has_preview"].setValue(role == "preview")
        if role == "tracked":
            node["use_tracked"].setValue(True)
        else:
            node[f"drcn_has_{role}"].setValue(True)
            node[f"drcn_{role}_from"].setValue(take.notes["made_from"])
        heading = f"{title} for {_text(take.frames)}, in {take.folder}"
        knobs.set_status(node, f"{heading}\n{take.notes.get('message', '')}".strip())
