"""Cleans a tiny shot in a real Nuke and checks the pixels. `drcn install nuke` prints the command that runs it."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from pathlib import Path

import nuke

from . import actions, engine, export, fingerprint, take, task
from . import node as knobs
from .engine import Problem

FRAMES = range(1001, 1006)
SCRIPT = "selftest.nk"  # never saved: its folder is all that counts


def _expect(holds: object, claim: str) -> None:
    print(("ok      " if holds else "FAILED  ") + claim)
    if not holds:
        raise Problem("The self-test failed: " + claim)


def _read(name: str) -> nuke.Node:
    read = nuke.nodes.Read()
    knobs.set_path(read, "file", engine.HOME / "selftest" / name / f"{name}.%04d.exr")
    read["format"].fromScript("64 48 0 0 64 48 1")
    for knob, value in (("first", FRAMES[0]), ("last", FRAMES[-1]), ("raw", True)):
        read[knob].setValue(value)
    return read


def _write(node: nuke.Node, folder: Path) -> None:
    with export.full_size():
        export.write(node, nuke.root(), "rgba", folder / "out.%04d.exr", FRAMES)


def _check_pixels(node: nuke.Group, folder: Path, claim: str, shown: str = "result") -> None:
    node["show"].setValue(shown)
    _write(node, folder)
    node["show"].setValue("result")
    order = {"action": "judge", "take": folder, "root": engine.HOME / "selftest" / "plate", "shown": shown}
    try:
        engine.run(order, task.nuke_folder(), lambda event: None, lambda: False)
    except Problem as fault:
        _expect(False, f"{claim}: {fault}")
    _expect(True, claim)


def _check_refused(node: nuke.Group, folder: Path, claim: str) -> None:
    with contextlib.suppress(Problem):
        _write(node, folder)
    _expect(not list(folder.glob("*.exr")), claim)


def _first_render(node: nuke.Group, folder: Path) -> None:
    _check_pixels(node, folder / "overlay", "the matte shows in red before any render", "matte")
    _check_refused(node, folder / "unrendered", "a node with no result fails a batch render")
    nuke.frame(FRAMES[2])
    actions.preview(node)
    _expect("drcn.matte" in node.channels(), "a preview shows on its frame")
    actions.render(node)
    _check_pixels(node, folder / "direct", "a plate straight from a Read is cleaned, under an awkward path")
    _expect(not list(folder.glob("drcn*/*/inputs/plate_*")), "that plate was not exported")
    _check_pixels(node, folder / "patch", "the patch over the plate gives the result", "patch")
    _expect(not fingerprint.out_of_date(node), "a new result is up to date")


def _later_renders(node: nuke.Group, folder: Path) -> None:
    between = nuke.nodes.NoOp()
    between.setInput(0, node.input(0))
    node.setInput(0, between)
    _expect(fingerprint.out_of_date(node), "a change upstream makes it out of date")
    nuke.root()["proxy"].setValue(True)
    actions.render(node)
    _check_pixels(node, folder / "exported", "an exported plate is cleaned at full size in proxy mode")
    actions.check_next(node)
    actions.paint(node)
    node["frames"].setValue(knobs.text(node, "clean_frames"))
    actions.render(node)
    _check_pixels(node, folder / "partial", "rendering a painted frame again keeps the others")
    node["frames"].setValue("")
    node["task"].setValue("paint")
    knobs.set_path(node, "publish_root", folder / "published")
    actions.publish(node)
    _expect(list(folder.glob("published/**/manifest.json")), "it is published")


def _takes(node: nuke.Group, folder: Path) -> Path:
    """Returns the script's new folder."""
    last = knobs.result(node)
    actions.earlier_take(node)
    _expect(knobs.result(node) != last, "an earlier take can be shown")
    actions.later_take(node)
    actions.delete_unused(node)
    _expect(len(list(folder.glob("drcn*/*/render_*"))) == 2, "only the takes that the result needs are left")
    moved = folder.with_name("moved")
    folder.rename(moved)
    nuke.root()["name"].setValue((moved / SCRIPT).as_posix())
    _check_pixels(node, moved / "again", "the result follows the script's folder")
    shutil.rmtree(take.shown(node).folder)
    knobs.inner(node, "Result")["version"].setValue(1)  # as the reload button does
    _check_refused(node, moved / "lost", "a lost take fails a render")
    return moved


def _tracking(node: nuke.Group) -> None:
    try:
        actions.track(node)
    except Problem as error:
        if "drcn[matte]" not in str(error):
            raise
        print(f"skipped tracking: {error}")
    else:
        _expect(knobs.frames_of(knobs.inner(node, "Tracked")) == FRAMES, "a shape on one frame is tracked")


def main() -> None:
    print(f"DRCN self-test in Nuke {nuke.NUKE_VERSION_STRING}")
    _expect(not nuke.GUI, "Nuke runs without its GUI (nuke -ti)")
    folder = Path(tempfile.mkdtemp()) / "caf\u00e9 x; 'a'"
    nuke.root()["name"].setValue((folder / SCRIPT).as_posix())
    plate, matte = _read("plate"), _read("matte")
    node = knobs.create()
    node.setInput(0, plate)
    node.setInput(1, matte)
    node["folder"].setValue(r"drcn \[1\] \$x")
    count = node.numNodes()
    _first_render(node, folder)
    _later_renders(node, folder)
    folder = _takes(node, folder)
    _tracking(node)
    _expect(node.numNodes() == count, "no stray nodes are left")
    print(f"PASSED. Its files are in {folder}")
