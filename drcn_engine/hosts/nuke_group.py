"""Writes the DRCN Group as Nuke's Tcl text. It holds stock nodes only, so a comp renders without the plugin."""

import re
from collections.abc import Iterator

from drcn_engine.hosts import controls
from drcn_engine.hosts.controls import Control

FORMAT_VERSION = 2
KNOB_IDS = {"text": 1, "file": 2, "folder": 2, "integer": 3, "menu": 4, "checkbox": 6, "button": 22}
INPUTS = ("plate", "matte", "holdout", "clean", "surface")

FOLDER = Control("folder", "folder", "Where exports and results go. Default: drcn, beside the script.", page="Takes")
STATE = {
    "drcn_version": 3,
    "drcn_has_result": 6,
    "drcn_has_preview": 6,
    "drcn_result_from": 1,
    "drcn_preview_from": 1,
    "drcn_farm_job": 2,
}
REFUSAL = (
    "DRCN would put out the uncleaned plate. Set show to result, and render this frame "
    "or turn on 'pass unrendered frames'."
)
PLATE, MATTE, PATCH = (controls.VIEWS.index(view) for view in ("plate", "matte", "patch"))
EMPTY = len(controls.VIEWS)  # the input of the Show switch that follows the views


def quote(text: str) -> str:
    return '"' + re.sub(r'([\[{}"\\$])', r"\\\1", text).replace("\n", r"\n") + '"'


def _knob(control: Control) -> Iterator[str]:
    words = f"{KNOB_IDS[control.kind]} {control.name} l {quote(control.label)} t {quote(control.help)}"
    words += " -STARTLINE" if control.same_line else " +STARTLINE"
    if control.kind == "menu":
        words += " M {" + " ".join(control.choices) + "}"
    if control.kind == "button":
        words += " T " + quote(f"import drcn_nuke\ndrcn_nuke.{control.name}(nuke.thisNode())")
    yield f"addUserKnob {{{words}}}"
    if control.default:
        yield f"{control.name} {'true' if control.default is True else quote(str(control.default))}"


def _knobs() -> Iterator[str]:
    for page in controls.PAGES:
        yield f"addUserKnob {{20 {page.lower()}_tab l {page}}}"
        for role, tip in controls.CHANNEL_HELP.items():
            if page == (controls.MAIN_PAGE if role == "matte" else "Options"):
                words = f'l "{role} channel" t {quote(tip)} T {role.capitalize()}Channel.from0'
                yield f"addUserKnob {{41 {role}_channel {words}}}"
        for control in (FOLDER, *controls.in_panel_order()):
            if control.page == page:
                yield from _knob(control)
        if page == controls.MAIN_PAGE:
            yield 'addUserKnob {26 drcn_status l status t "What the node last did." T "Not rendered yet."}'
    for name, knob_id in STATE.items():
        yield f"addUserKnob {{{knob_id} {name} +INVISIBLE}}"
    yield f"drcn_version {FORMAT_VERSION}"


def _covers(role: str) -> str:
    read = role.capitalize()
    return f"(parent.drcn_has_{role} && frame >= {read}.first && frame <= {read}.last)"


def _expression(text: str) -> str:
    return "{{" + quote(text) + "}}"


def _copies(*pairs: tuple[str, str]) -> dict[str, str]:
    return {f"{side}{index}": pair[at] for index, pair in enumerate(pairs) for at, side in enumerate(("from", "to"))}


def _per_channel(*expressions: str) -> dict[str, str]:
    """The knobs of an Expression node, for red, green, blue and perhaps alpha."""
    return {f"expr{index}": quote(text) for index, text in enumerate(expressions)}


Node = tuple[str, str, tuple[str, ...], tuple[int, int], dict[str, str]]  # class, name, inputs, place and knobs
_ALPHA = _copies(("rgba.alpha", "rgba.alpha"))
_READ = {"raw": "true", "on_error": "error"}  # a studio's default might hold a frame in place of a lost one


def _overlay() -> Iterator[Node]:
    """The matte in use, in red over the plate. Copy takes B first, and gives B's format and other channels."""
    for column, role in enumerate(controls.CHANNEL_HELP, 6):
        yield "Copy", role.capitalize() + "Channel", ("plate", role), (column, 1), _ALPHA
    yield "Read", "Tracked", (), (5, 0), _READ
    yield "Copy", "TrackedChannel", ("plate", "Tracked"), (5, 1), _ALPHA
    yield "Switch", "InUse", ("MatteChannel", "TrackedChannel"), (5, 2), {"which": _expression("parent.use_tracked")}
    share = {"temp_name0": "share", "temp_expr0": quote("abs(parent.invert_matte - clamp(a)) / 2")}
    tint = _per_channel("r + (1 - r) * share", "g - g * share", "b - b * share")
    yield "Expression", "Tint", ("InUse",), (5, 3), share | tint
    yield "Copy", "Overlay", ("plate", "Tint"), (5, 4), {"channels": "rgb", "bbox": "B"}


def _takes() -> Iterator[Node]:
    """The take over the plate, and the views of it."""
    for column, name in enumerate(("Result", "Preview")):
        yield "Read", name, (), (column, 0), _READ
    yellow = zip("rgb", (1, 1, 0), strict=True)
    bar = _per_channel(*(f"y < height / 60 ? {value} : {channel}" for channel, value in yellow))
    yield "Expression", "Marked", ("Preview",), (1, 1), bar
    # A preview that was left on show must not replace a rendered frame on the farm.
    which = _expression(f"{_covers('preview')} && ($gui || !{_covers('result')})")
    yield "Switch", "Source", ("Result", "Marked"), (0, 2), {"which": which}
    maps = _copies(*((f"drcn.{name}", f"drcn.{name}") for name in ("matte", "confidence", "invented")))
    yield "Copy", "Fill", ("plate", "Source"), (2, 2), {"channels": "rgb", **maps, "bbox": "B"}
    for column, name in enumerate(("confidence", "invented")):
        grey = _copies(*((f"drcn.{name}", f"rgba.{colour}") for colour in ("red", "green", "blue")))
        yield "Copy", name.capitalize(), ("Fill", "Fill"), (column, 4), grey
    # The result less what it keeps of the plate, so that merging the patch over the plate gives the result again.
    used = _copies(("drcn.matte", "rgba.alpha"))
    yield "Copy", "Used", ("Fill", "Fill"), (3, 3), used
    yield "Merge2", "Kept", ("plate", "Used"), (4, 3), {"operation": "stencil", "output": "rgb"}
    yield "Merge2", "Patch", ("Used", "Kept"), (3, 4), {"operation": "from", "output": "rgb"}
    yield "Expression", "Empty", ("plate",), (4, 4), _per_channel("0", "0", "0", "0")


def _nodes() -> Iterator[Node]:
    for index, name in enumerate(INPUTS):
        yield "Input", name, (), (index + 5 if index else 2, 0), {"number": str(index)} if index else {}
    yield from _overlay()
    yield from _takes()
    covered = f"{_covers('result')} || {_covers('preview')}"
    otherwise = f"(parent.show == {PATCH} ? {EMPTY} : (parent.pass_rest ? {PLATE} : {MATTE}))"
    which = f"(parent.show == {PLATE} || parent.show == {MATTE} || {covered}) ? parent.show : {otherwise}"
    views = ("Fill", "plate", "Confidence", "Invented", "Overlay", "Patch", "Empty")
    yield "Switch", "Show", views, (2, 5), {"which": _expression(which)}
    allowed = f"$gui || parent.show == {MATTE} || (parent.show != {PLATE} && (parent.pass_rest || {covered}))"
    yield "Assert", "Guard", ("Show",), (2, 6), {"expression": _expression(allowed), "message": quote(REFUSAL)}
    yield "Output", "Output1", ("Guard",), (2, 7), {}


def group_text() -> str:
    lines = [
        "set cut_paste_input [stack 0]",
        "version 13.0 v1",
        "add_layer {drcn drcn.matte drcn.confidence drcn.invented}",
        "push $cut_paste_input",
        "Group {",
        " name DRCN1",
        " help " + quote("Removes what the matte covers, filling it from the rest of the shot."),
        " selected true",
        *(" " + line for line in _knobs()),
        "}",
    ]
    for node_class, name, inputs, (column, row), knobs in _nodes():
        lines += [f"push $N{source}" for source in reversed(inputs)]
        knobs = {"inputs": str(len(inputs)), **knobs, "name": name, "xpos": str(130 * column), "ypos": str(110 * row)}
        lines += [f" {node_class} {{", *(f"  {knob} {value}" for knob, value in knobs.items()), " }"]
        if node_class != "Output":
            lines.append(f"set N{name} [stack 0]")
    return "\n".join([*lines, "end_group", ""])
