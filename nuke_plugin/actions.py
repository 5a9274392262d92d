"""What the node's buttons do. Saved scripts call these by name."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Callable

import nuke

from . import engine, export, fingerprint, painting, take, task
from . import node as knobs
from .engine import Problem


def _button(action: Callable[[nuke.Group], None]) -> Callable[[nuke.Group], None]:
    @functools.wraps(action)
    def press(node: nuke.Group) -> None:
        with task.reported(node):
            knobs.check_version(node)
            task.check_idle(node)
            action(node)

    return press


def _say(node: nuke.Group, message: str) -> None:
    with knobs.no_undo():
        knobs.set_status(node, message)


def _make(node: nuke.Group, kind: str) -> None:
    engine.warm(task.nuke_folder())
    new = take.prepare(node, kind)
    task.start(node, new.order, lambda outcome: take.load(node, new.finished(outcome)))


@_button
def add_shape_frame(node: nuke.Group) -> None:
    with knobs.one_undo("Add a DRCN shape frame"):
        knobs.add_number(node, "shape_frames", nuke.frame())


@_button
def track(node: nuke.Group) -> None:
    """Follow the shapes of the matte input through the context, and use that matte."""
    if not knobs.numbers(node, "shape_frames"):
        add_shape_frame(node)
    if not knobs.text(knobs.inner(node, "Tracked"), "file"):  # it may have been turned on ahead of time
        node["use_tracked"].setValue(False)
    _make(node, "matte")


@_button
def preview(node: nuke.Group) -> None:
    """Clean the current frame from its neighbours, and show it over the result until the next render."""
    _make(node, "preview")


@_button
def clear_preview(node: nuke.Group) -> None:
    with knobs.one_undo("Clear DRCN preview"):
        node["drcn_has_preview"].setValue(False)
        knobs.set_status(node, "Preview cleared.")


@_button
def render(node: nuke.Group) -> None:
    """Clean the range and show the result."""
    _make(node, "render")


@_button
def check_next(node: nuke.Group) -> None:
    """Go to the next of the result's frames to check, which come worst first."""
    frames = take.shown(node).notes.get("check_frames")
    if not frames:
        raise Problem("This take names no frames to check.")
    index = (frames.index(nuke.frame()) + 1) % len(frames) if nuke.frame() in frames else 0
    nuke.frame(frames[index])
    _say(node, f"Frame {frames[index]} is number {index + 1} of {len(frames)} to check.")


@_button
def paint(node: nuke.Group) -> None:
    """Set up paint on the frame that drcn advises, or on the current one if it advises no new one."""
    result = take.shown(node)
    advised = result.notes.get("paint_frame")
    if advised is None or advised in knobs.numbers(node, "clean_frames"):
        advised = nuke.frame()
    painting.set_up(node, result, advised)


@_button
def paint_current(node: nuke.Group) -> None:
    painting.set_up(node, take.shown(node), nuke.frame())


def _step(node: nuke.Group, step: int) -> None:
    """With no result on show, the newest take is the earlier one."""
    result = knobs.result(node)
    takes = take.of_this_shot(result.parent.parent if result else take.node_folder(node))
    folders = [one.folder for one in takes]
    at = folders.index(result.parent) if result and result.parent in folders else len(folders)
    for other in takes[at + 1 :] if step > 0 else reversed(takes[:at]):
        if other.kind in take.RESULTS and other.frames and not other.missing():
            take.load(node, other)
            return
    _say(node, f"There is no {'later' if step > 0 else 'earlier'} take.")


@_button
def earlier_take(node: nuke.Group) -> None:
    _step(node, -1)


@_button
def later_take(node: nuke.Group) -> None:
    _step(node, 1)


def _files_in_use() -> list[Path]:
    """Of every Read, those inside DRCN nodes included, and of every job that is on the farm."""
    files = [knobs.text(read, "file") for read in nuke.allNodes("Read", nuke.root(), recurseGroups=True)]
    groups = nuke.allNodes("Group", nuke.root(), recurseGroups=True)
    files += [knobs.text(group, "drcn_farm_job") for group in groups if knobs.is_drcn(group)]
    return [Path(knobs.text(nuke.root(), "project_directory"), file).resolve() for file in files if file]


@_button
def delete_unused(node: nuke.Group) -> None:
    """Delete the takes and exports that neither this script nor one saved beside it uses. The GUI asks first."""
    script, folder = knobs.script(), take.node_folder(node)
    if script is None:
        raise Problem("Save the script first. Unsaved scripts share one folder of takes.")
    if fingerprint.limited_licence():
        raise Problem(f"This licence hides the script's nodes from Python. Delete old takes from {folder} by hand.")
    takes, ours = take.in_folder(folder), [one.folder for one in take.of_this_shot(folder)]
    exports = [one for one in folder.glob("inputs/*") if take.EXPORT_NAME.fullmatch(one.name)]
    read = {file.parent for file in _files_in_use()}
    in_use = [one for one in takes + exports if one.resolve() in read or one not in ours + exports]
    order: dict[str, Any] = {"action": "delete_unused", "take": folder, "root": folder, "scripts": script.parent}
    for name, folders in (("folders", takes + exports), ("in_use", in_use)):
        order[name] = [one.relative_to(folder).as_posix() for one in folders]

    def answered(outcome: Any) -> None:
        if not outcome["question"]:
            _say(node, outcome["message"])
        elif nuke.ask(knobs.rich_text(outcome["message"])):
            task.start(node, {**order, "confirmed": True}, answered)

    task.start(node, {**order, "confirmed": not nuke.GUI}, answered)


@_button
def submit(node: nuke.Group) -> None:
    """Export the inputs and hand the range to the farm. `load_farm_result` shows it once it is done."""
    if knobs.script() is None and knobs.path(node, "folder") is None:
        raise Problem("Save the script, or set the folder knob, so that the job lands where the farm can read it.")
    new = take.prepare(node, "farm")

    def sent(outcome: Any) -> None:
        with knobs.one_undo("Submit DRCN job"):
            knobs.set_path(node, "drcn_farm_job", new.job, relative=True)
            knobs.set_status(node, outcome["message"])

    task.start(node, new.order, sent)


@_button
def load_farm_result(node: nuke.Group) -> None:
    job = knobs.path(node, "drcn_farm_job")
    if job is None:
        raise Problem("This node has sent nothing to the farm.")
    sent = take.read(job.parent)
    order = {"action": "collect", "take": sent.folder, "job": job.name}
    task.start(node, order, lambda outcome: take.load(node, sent.finished(outcome)))


@_button
def publish(node: nuke.Group) -> None:
    """Validate the result and publish it as a new version."""
    result, root = take.shown(node), knobs.path(node, "publish_root")
    if root is None:
        raise Problem("Set the publish root, on the Publish tab.")
    if fingerprint.out_of_date(node):
        raise Problem("The result is out of date. Render it again before publishing.")
    order = {"action": "publish", "take": result.folder, "job": knobs.JOB_FILE, "root": root}
    order.update(item for item in take.job_settings(node).items() if item[0] in engine.record()["publishing"])
    # A plate that was never exported need not have moved with the script.
    plate = node.input(0)
    files = export.plate_on_disk(plate, result.frames) if plate else None
    order.update({"plate": files} if files else {})
    task.start(node, order, lambda outcome: _say(node, outcome["message"]))
