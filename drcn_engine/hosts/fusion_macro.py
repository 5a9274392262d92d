"""Writes the DRCN macro as a Fusion .setting. It holds stock tools only, so a comp renders without the plugin.

Everything is wired in advance, because Resolve has been seen to ignore connections made by a script.
"""

from collections.abc import Mapping
from dataclasses import replace

from drcn_engine.hosts import controls
from drcn_engine.hosts.controls import Control
from drcn_engine.hosts.lua import Typed, lua, typed

FORMAT_VERSION = 2
PANEL = "DRCN_Panel"  # the tool that carries the controls and gives the output
CHANNELS = ("A", "R", "G", "B")
COLOURS = ("ToRed", "ToGreen", "ToBlue")
# Sources of a ChannelBoolean. 0 to 3 are the foreground's red, green, blue and alpha.
FOREGROUND_ALPHA, UNCHANGED, BLACK, WHITE = 3, 4, 15, 16
LAYERS = ("clean", "maps", "patch")  # of a take, each a sequence in a folder of that name
NO_SUCH_FRAME = -1_000_000
SOCKETS = {"Plate": "Input", "Matte": "EffectMask", "Holdout": "EffectMask", "Clean": "Input", "Surface": "EffectMask"}
SHOWS = {view: f"{PANEL}.show == {index}" for index, view in enumerate(controls.VIEWS)}

HELP_IN_FUSION = {
    "frames": "The frames to write, as A-B in comp frames. Default: the render range.",
    "context": "The frames that may be read, as A-B in comp frames. Default: the render range and its handles.",
}
REACH = Control("reach", "integer", "How many frames of the clip's handles serve as context, at each end.", 48)
STATE = Control("state", "text", "Whether the result still fits. Press Check after changes upstream.", "No result yet.")
STATUS = Control("status", "text", "What the node last did.", "Not rendered yet.")
COMMAND = Control("command", "text", "Where scripts may not start programs, run this in a terminal, then press Load.")
READOUTS = (STATE, STATUS, COMMAND)
RUNNING = (
    Control("background", "checkbox", "Keep working, free to cancel, and press Load when the engine is done.", True),
    Control("load", "button", "Show the result if it is ready, and otherwise how far the engine has come."),
    Control("cancel", "button", "Stop the work that runs in the background."),
    Control("check", "button", "See whether the result is out of date, and how much disk a render needs."),
)
FOLDER = Control(
    "folder",
    "folder",
    "Where exports and results go. Default: drcn, in the project's media or cache folder, or beside a saved comp.",
    page="Takes",
)


def _controls() -> list[Control]:
    shared = [replace(one, help=HELP_IN_FUSION.get(one.name, one.help)) for one in controls.in_panel_order()]
    matte, *other_picks = (
        Control(f"{role}_channel", "menu", tip + " A mask has only the one.", "A", CHANNELS, "Options")
        for role, tip in controls.CHANNEL_HELP.items()
    )
    names = [one.name for one in shared]
    shared[names.index("render") + 1 : names.index("render") + 1] = [*RUNNING, *READOUTS]
    shared.insert(names.index("context") + 1, REACH)
    return [replace(matte, page=controls.MAIN_PAGE), *other_picks, FOLDER, *shared]


def _changes_the_picture(control: Control) -> bool:
    fields = {field.name for field in controls.job_controls()} - set(controls.NOT_THE_PICTURE)
    return control.name in {*fields, "clean_frames", "use_tracked", REACH.name} or control.choices == CHANNELS


def find_adapter(owner: str, home: str) -> str:
    """Lua that sets `adapter` to the adapter's code, or nil. `home` serves when it is not on the Scripts: path."""
    return (
        f'local adapter = loadfile({owner}:MapPath("Scripts:/drcn/adapter.lua"))\n'
        f"  or loadfile({lua(home + '/adapter.lua')})\n"
    )


def _default(control: Control) -> str | int:
    if control.kind == "menu":
        return control.choices.index(str(control.default))
    return int(control.default or 0) if control.kind in ("integer", "checkbox", "button") else control.default


def _user_control(control: Control, home: str) -> dict[str | int, object]:
    widgets = {"text": "TextEdit", "file": "File", "folder": "File", "integer": "Slider", "checkbox": "Checkbox"}
    fields: dict[str | int, object] = {
        "LINKS_Name": control.label.title(),
        "LINKID_DataType": "Text" if isinstance(_default(control), str) else "Number",
        "INPID_InputControl": (widgets | {"menu": "Combo", "button": "Button"})[control.kind] + "Control",
        "INPS_StatusText": control.help,
        "INP_External": False,  # one value serves the whole shot, so nothing can be animated
    }
    if control in READOUTS:
        fields["INP_Passive"] = True  # or each word written there would drop the cached frames
    if _changes_the_picture(control):
        fields["INPS_ExecuteOnChange"] = (
            find_adapter("comp", home) + "if adapter then adapter().changed(comp, tool) end"
        )
    if fields["LINKID_DataType"] == "Number":
        fields |= {"INP_Default": _default(control), "INP_Integer": True}
    if control.kind == "integer":
        fields |= {"INP_MinAllowed": 0, "INP_MinScale": 0, "INP_MaxScale": 100}
    elif control.kind == "text":
        fields |= (
            {"TEC_Lines": 2 if control == STATE else 4, "TEC_Wrap": True} if control in READOUTS else {"TEC_Lines": 1}
        )
    elif control.kind == "folder":
        fields["FC_PathBrowse"] = True
    elif control.kind == "menu":
        fields |= {index: {"CCS_AddString": choice} for index, choice in enumerate(control.choices)}
    elif control.kind == "button":
        fields["BTNCS_Execute"] = find_adapter("comp", home) + (
            f'assert(adapter, "Run `drcn install resolve` on this machine.")().press(comp, tool, "{control.name}")'
        )
    return fields


def _tool(kind: str, place: tuple[int, int], inputs: Mapping[str, object], **fields: object) -> Typed:
    """Among `inputs`, the name of one of our tools is a link to it, and anything else a value."""

    def setting(value: object) -> Typed:
        if isinstance(value, str) and value.startswith("DRCN_"):
            return typed("Input", SourceOp=value, Source="Output")
        return value if isinstance(value, Typed) else typed("Input", Value=value)

    view = typed("OperatorInfo", Pos=[130 * place[0], 50 * place[1]])
    return typed(kind, Inputs={name: setting(value) for name, value in inputs.items()}, ViewInfo=view, **fields)


def _expression(text: str) -> Typed:
    return typed("Input", Value=0, Expression=text)


def _choice(condition: str, then: object, otherwise: object) -> Typed:
    return _expression(f"iif({condition}, {then}, {otherwise})")


def _loader(role: str, layer: str, place: tuple[int, int]) -> Typed:
    """Names change on pasting, so the adapter finds it by its data."""
    return _tool("Loader", place, {}, CustomData={"drcn_role": role, "drcn_layer": layer})


def _overlay() -> dict[str, Typed]:
    """DRCN_Live: the plate, with the matte in use laid over it in red, unless the plate itself is asked for."""
    wanted = f"{SHOWS['matte']} or not ({SHOWS['plate']} or {PANEL}.pass_rest == 1)"
    red: dict[str, object] = {
        "Background": "DRCN_Plate",
        **dict(zip((*COLOURS, "ToAlpha"), (WHITE, BLACK, BLACK, UNCHANGED), strict=True)),
        "Blend": _choice(wanted, 0.5, 0),
        "ApplyMaskInverted": _expression(f"{PANEL}.invert_matte"),
    }
    channel = _choice(f"{PANEL}.matte_channel == 0", FOREGROUND_ALPHA, f"{PANEL}.matte_channel - 1")
    either = {"Background": "DRCN_Matte", "Foreground": "DRCN_TrackedOver", "Mix": _expression(f"{PANEL}.use_tracked")}
    return {
        "DRCN_Matte": _tool("ChannelBoolean", (1, 0), red | {"MaskChannel": channel}),
        "DRCN_Tracked": _loader("tracked", "tracked", (0, 1)),
        "DRCN_TrackedOver": _tool("ChannelBoolean", (1, 1), red | {"EffectMask": "DRCN_Tracked"}),
        "DRCN_Live": _tool("Dissolve", (2, 0), either),
    }


def _take(role: str, row: int) -> dict[str, Typed]:
    """DRCN_RoleView: the take as Show asks for it. Every view needs the clean frame, so none hides its loss."""
    name = f"DRCN_{role.title()}"
    # The maps hold confidence and invented as red and green, in the order of the Show menu.
    grey = _choice(f"{SHOWS['confidence']} or {SHOWS['invented']}", f"{PANEL}.show - 2", UNCHANGED)
    maps = {"Background": name + "Clean", "Foreground": name + "Maps", **dict.fromkeys(COLOURS, grey)}
    patch = {to: _choice(SHOWS["patch"], index, UNCHANGED) for index, to in enumerate((*COLOURS, "ToAlpha"))}
    return {
        **{name + layer.title(): _loader(role, layer, (at, row + 1)) for at, layer in enumerate(LAYERS, 1)},
        name + "Grey": _tool("ChannelBoolean", (2, row), maps | {"ToAlpha": UNCHANGED}),
        name + "View": _tool(
            "ChannelBoolean", (3, row), {"Background": name + "Grey", "Foreground": name + "Patch", **patch}
        ),
    }


def _shown(tool: str) -> str:
    return f"time >= {tool}First and time <= {tool}Last and not ({SHOWS['plate']} or {SHOWS['matte']})"


def _over(role: str, below: str, above: str, place: tuple[int, int]) -> Typed:
    """The take on its own frames, which the adapter sets as First and Last."""
    number = {"LINKID_DataType": "Number", "INPID_InputControl": "SliderControl", "INP_Integer": True}
    span = typed("ordered()", **{name: {"LINKS_Name": name, **number} for name in ("First", "Last")})
    inputs = {"Background": below, "Foreground": above, "Mix": _choice(_shown(""), 1, 0), "First": 1, "Last": 0}
    return _tool("Dissolve", place, inputs, CustomData={"drcn_role": role}, UserControls=span)


def _gate(source: str, shut: str, place: tuple[int, int]) -> Typed:
    """The source, or no picture at all while `shut` holds."""
    time = _choice(shut, NO_SUCH_FRAME, "time")
    return _tool("TimeStretcher", place, {"Input": source, "SourceTime": time, "InterpolateBetweenFrames": 0})


def _tools(home: str) -> dict[str | int, object]:
    """A Dissolve that lacks one input puts out the other, and most tools pass their background when they lack the rest.

    So the take is the background all the way to the output, and on its frames each Dissolve's other input is made to
    lack a picture too. Should a tool upstream answer for any frame at all, that picture is blacked out.
    """
    on_take = _shown("DRCN_ResultOver.")
    blank = dict.fromkeys((*COLOURS, "ToAlpha"), _choice(f"({on_take}) or {SHOWS['patch']}", BLACK, UNCHANGED))
    bar = typed("Input", SourceOp="DRCN_Bar", Source="Mask")
    yellow = dict(zip((*COLOURS, "ToAlpha"), (WHITE, WHITE, BLACK, UNCHANGED), strict=True))
    output = dict.fromkeys(COLOURS, UNCHANGED) | {"ToAlpha": _choice(SHOWS["patch"], UNCHANGED, FOREGROUND_ALPHA)}
    values = {control.name: _default(control) for control in _controls() if control.kind != "button"}
    sockets = [name for name in SOCKETS if name != "Matte"]
    tools = {
        **{f"DRCN_{name}": _tool("BrightnessContrast", (-1, row), {}) for row, name in enumerate(sockets)},
        **_overlay(),
        "DRCN_Gone": _gate("DRCN_Live", on_take, (3, 0)),
        "DRCN_Blank": _tool("ChannelBoolean", (4, 0), {"Background": "DRCN_Gone", **blank}),
        **_take("result", 2),
        "DRCN_ResultOver": _over("result", "DRCN_Blank", "DRCN_ResultView", (5, 2)),
        **_take("preview", 4),
        "DRCN_Bar": _tool("RectangleMask", (4, 5), {"Center": [0.5, 0], "Width": 1, "Height": 1 / 30}),
        "DRCN_Marked": _tool("ChannelBoolean", (4, 4), {"Background": "DRCN_PreviewView", "EffectMask": bar, **yellow}),
        "DRCN_Cleared": _gate("DRCN_Marked", f"not ({_shown('DRCN_PreviewOver.')})", (5, 4)),
        "DRCN_PreviewOver": _over("preview", "DRCN_ResultOver", "DRCN_Cleared", (6, 4)),
        PANEL: _tool(
            "ChannelBoolean",
            (7, 0),
            {"Background": "DRCN_PreviewOver", "Foreground": "DRCN_Plate", **output, **values},
            CustomData={"drcn_version": FORMAT_VERSION},
            UserControls=typed("ordered()", **{control.name: _user_control(control, home) for control in _controls()}),
        ),
    }
    return dict(tools.items())


def macro_text(home: str) -> str:
    """`home` is the installed folder of adapter.lua."""
    inputs: dict[str | int, object] = {
        f"MainInput{index}": typed("InstanceInput", SourceOp=f"DRCN_{name}", Source=source, Name=name)
        for index, (name, source) in enumerate(SOCKETS.items(), 1)
    }
    for control in sorted(_controls(), key=lambda control: controls.PAGES.index(control.page)):
        page = "Controls" if control.page == controls.MAIN_PAGE else control.page
        inputs[control.name] = typed("InstanceInput", SourceOp=PANEL, Source=control.name, Page=page)
    macro = typed(
        "GroupOperator",
        Inputs=Typed("ordered()", inputs),
        Outputs={"MainOutput1": typed("InstanceOutput", SourceOp=PANEL, Source="Output")},
        ViewInfo=typed("GroupInfo", Pos=[0, 0]),
        Tools=Typed("ordered()", _tools(home)),
    )
    return lua({"Tools": typed("ordered()", DRCN=macro), "ActiveTool": "DRCN"}) + "\n"


def install_facts(python: str, home: str) -> dict[str, object]:
    """What the Lua needs to know of this install."""
    return controls.facts() | {
        "version": FORMAT_VERSION,
        "python": python,
        "home": home,
        "choices": {control.name: list(control.choices) for control in _controls() if control.choices},
        "paths": {control.name: True for control in _controls() if control.kind in ("file", "folder")},
        "channels": list(CHANNELS),
        "views": {view: index for index, view in enumerate(controls.VIEWS)},
        "reach": REACH.default,
    }
