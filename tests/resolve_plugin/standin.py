"""A strict stand-in for a Fusion comp, under real LuaJIT. It renders real pixels from the installed macro.

It shows that the adapter's logic is right if Fusion's documents are. It cannot show that Fusion agrees with them.
"""

import re
import types
from pathlib import Path

import numpy as np
from lupa import luajit21

from tests.shots import read_image, read_spec, write_image

SOCKETS = {
    "MediaIn": (),
    "RectangleMask": (),
    "Paint": ("Input",),
    "TimeStretcher": ("Input",),
    "Loader": (),
    "Saver": ("Input",),
    "BrightnessContrast": ("Input", "EffectMask"),
    "ChannelBoolean": ("Background", "Foreground", "EffectMask"),
    "Dissolve": ("Background", "Foreground"),
}
VALUES = {
    "RectangleMask": {"Center": {}, "Width": 0.5, "Height": 0.5},
    "TimeStretcher": {"SourceTime": 0, "InterpolateBetweenFrames": 1},
    "Loader": {"Clip": "", "MissingFrames": 0}
    | dict.fromkeys(("GlobalIn", "GlobalOut", "ClipTimeStart", "ClipTimeEnd", "HoldFirstFrame", "HoldLastFrame"), 0),
    "Saver": {"Clip": "", "CreateDir": 0, "OutputFormat": "", "OpenEXRFormat.Depth": 0}
    | {"OpenEXRFormat.Compression": 8, "OpenEXRFormat.AlphaEnable": 0},
    "ChannelBoolean": {"ToRed": 0, "ToGreen": 1, "ToBlue": 2, "ToAlpha": 3}
    | {"Blend": 1, "ApplyMaskInverted": 0, "MaskChannel": 3},
    "Dissolve": {"Mix": 1},
}
WIDGETS = {f"{name}Control" for name in ("Button", "Checkbox", "Combo", "File", "Slider", "TextEdit")}
EVALUATE = """function(text, scope)
    scope.iif = function(condition, a, b) assert(type(condition) == "boolean") return condition and a or b end
    return assert(setfenv(assert(loadstring("return " .. text)), scope)())
end"""


def plain(value):
    return {key: plain(item) for key, item in value.items()} if luajit21.lua_type(value) == "table" else value


class Output:
    def __init__(self, tool):
        self.tool = tool

    def GetAttrs(self):
        return self.tool.comp.table({"OUTS_DataType": "Mask" if self.tool.ID == "RectangleMask" else "Image"})

    def GetTool(self):
        return self.tool


class FlowView:
    def GetPos(self, tool):
        return tool.place


class NumberInput:
    def __init__(self, tool, name):
        self.tool, self.name = tool, name

    def SetExpression(self, text):
        self.tool.expressions[self.name] = text


class Socket:
    def __init__(self, source):
        self.source = source

    def GetConnectedOutput(self):
        return self.source and Output(self.source)


class Tool:
    def __init__(self, comp, kind, name, parent=None):
        self.comp, self.ID, self.Name, self.ParentTool = comp, kind, name, parent
        self.links, self.values = dict.fromkeys(SOCKETS.get(kind, ())), dict(VALUES.get(kind, {}))
        self.data, self.controls, self.expressions = {}, {}, {}
        self.pictures = None  # of a MediaIn or a mask: frame -> pixels
        self.files, self.strokes, self.place = [], {}, (0, 0)  # strokes, by frame: where, and a colour
        if kind == "Dissolve":
            self.Mix = NumberInput(self, "Mix")

    def GetAttrs(self):
        return self.comp.table({"TOOLI_ImageWidth": 64, "TOOLI_ImageHeight": 48} if self.ID == "MediaIn" else {})

    def GetInputList(self):
        return self.comp.table([Socket(source) for source in (*self.links.values(), None)])

    def settings(self):
        links = {name: {"SourceOp": source.Name} for name, source in self.links.items() if source}
        made = {"Pictures": str(id(self.pictures)), "Strokes": repr(self.strokes), **self.expressions}
        return {"Inputs": self.values | links | made, "ViewInfo": {"Pos": list(self.place)}}

    def GetData(self, name):
        return self.comp.table(self.data.get(name))

    def SetData(self, name, value):
        self.data[name] = plain(value)

    def GetInput(self, name):
        return self.values.get(name)

    def SetInput(self, name, value):
        assert not self.comp.locked, "Resolve ignores values set under the lock"
        assert isinstance(value, str) == isinstance(self.values[name], str) and value is not None, (name, value)
        self.values[name] = value
        if (self.ID, name) == ("Loader", "Clip"):
            file = Path(self.comp.MapPath(value))
            assert re.search(r"\.\d+\.exr$", value), value
            self.files = [one.name for one in sorted(file.parent.glob(re.sub(r"\d+\.exr$", "*.exr", file.name)))]
            start = self.comp.attrs["COMPN_GlobalStart"]
            self.values.update(
                GlobalIn=start, GlobalOut=start + max(len(self.files) - 1, 0), ClipTimeEnd=0, ClipTimeStart=0
            )
        assert self.ID != "Loader" or self.values["GlobalIn"] <= self.values["GlobalOut"]

    def ConnectInput(self, name, source):
        source = source.tool if isinstance(source, Output) else source
        assert name in self.links and self.ParentTool is None, "only tools outside the macro are wired by script"
        assert source.ID != "RectangleMask" or name == "EffectMask"
        self.links[name] = source

    def Delete(self):
        self.comp.tools.remove(self)

    def value(self, name, time):
        if name not in self.expressions:
            return self.values[name]
        others = {tool.original: tool.values for tool in self.ParentTool.children} if self.ParentTool else {}
        named = {tool: values for tool, values in others.items() if tool in self.expressions[name]}
        return self.comp.evaluate(self.expressions[name], self.comp.table({**self.values, **named, "time": time}))

    def _source(self, name, time):
        return self.links[name] and self.links[name].image(time)

    def _loader(self, time):
        index = time - self.values["GlobalIn"] + self.values["ClipTimeStart"]
        if not (self.values["GlobalIn"] <= time <= self.values["GlobalOut"] and index < len(self.files)):
            return None
        assert index <= self.values["ClipTimeEnd"] and self.values["MissingFrames"] == 0
        file = Path(self.comp.MapPath(self.values["Clip"])).with_name(self.files[index])
        if not file.exists():
            return None
        names, pixels = read_spec(file).channelnames, read_image(file)
        missing = {name: np.full(pixels.shape[:2], float(name == "A")) for name in "RGBA"}
        return np.dstack([pixels[..., names.index(n)] if n in names else missing[n] for n in "RGBA"]).astype(np.float32)

    def _dissolve(self, time):
        wanted, other = ("Background", "Foreground")[:: -1 if self.value("Mix", time) else 1]
        picture = self._source(wanted, time)
        return self._source(other, time) if picture is None else picture

    def _timestretcher(self, time):
        assert self.values["InterpolateBetweenFrames"] == 0
        return self._source("Input", self.value("SourceTime", time))

    def _paint(self, time):
        picture = self._source("Input", time)
        for where, colour in [self.strokes[time]] if time in self.strokes else []:
            picture[..., :3][where] = colour
        return picture

    def _rectanglemask(self, time):
        """Fusion's y points up."""
        (x, y), width, height = (
            (self.values["Center"] or {1: 0.5, 2: 0.5}).values(),
            *map(self.GetInput, ("Width", "Height")),
        )
        rows, columns = 1 - (np.arange(48)[:, None] + 0.5) / 48, (np.arange(64) + 0.5) / 64
        return np.float32((abs(rows - y) < height / 2) & (abs(columns - x) < width / 2))

    def _channelboolean(self, time):
        back = self._source("Background", time)
        if back is None:
            return None
        front = self._source("Foreground", time)
        front = back if front is None else front
        planes = []
        for index, name in enumerate(("ToRed", "ToGreen", "ToBlue", "ToAlpha")):
            sources = {**dict(enumerate(front.transpose(2, 0, 1))), 4: back[..., index], 15: 0, 16: 1}
            planes.append(np.broadcast_to(np.float32(sources[self.value(name, time)]), back.shape[:2]))
        mask = self._source("EffectMask", time)
        if mask is not None:
            mask = mask[..., self.value("MaskChannel", time)] if mask.ndim == 3 else mask
            mask = np.float32(abs(self.value("ApplyMaskInverted", time) - mask))[..., None]
        share = np.float32(self.value("Blend", time)) * (1 if mask is None else mask)
        return np.where(share == 1, np.dstack(planes), np.dstack(planes) * share + back * (1 - share))

    def image(self, time):
        """(H, W, 4), or (H, W) of a mask, or None where the tool has no picture.

        This is the worst case for a lost file: no tool fails, and each makes do with whatever inputs it has.
        """
        if self.pictures:
            has = self.comp.attrs["COMPN_GlobalStart"] <= time <= self.comp.attrs["COMPN_GlobalEnd"]
            return self.pictures(time) if has or self.comp.sources_hold else None
        return getattr(self, f"_{self.ID.lower()}", lambda time: self._source("Input", time))(time)


class Macro(Tool):
    def __init__(self, comp, name, setting):
        super().__init__(comp, setting["constructor"], name)
        tools = {
            inner: Tool(comp, fields["constructor"], f"{inner}_7", self) for inner, fields in setting["Tools"].items()
        }
        for inner, tool in tools.items():
            fields, tool.original = setting["Tools"][inner], inner
            tool.data, tool.controls = fields.get("CustomData", {}), fields.get("UserControls", {})
            assert tool.ID in SOCKETS and not tool.controls.keys() & {*tool.values, *tool.links}
            for control, spec in tool.controls.items():
                assert spec["INPID_InputControl"] in WIDGETS
                tool.values[control] = {"Text": "", "Number": spec.get("INP_Default", 0)}[spec["LINKID_DataType"]]
            for key, given in fields["Inputs"].items():
                if "SourceOp" in given:
                    assert key in tool.links
                    assert given["Source"] == ("Mask" if tools[given["SourceOp"]].ID == "RectangleMask" else "Output")
                    tool.links[key] = tools[given["SourceOp"]]
                else:
                    tool.SetInput(key, given["Value"])
                    tool.expressions |= {key: given["Expression"]} if "Expression" in given else {}
        self.children = list(tools.values())
        self.published = {key: (tools[link["SourceOp"]], link["Source"]) for key, link in setting["Inputs"].items()}
        assert all(name in tool.links or name in tool.values for tool, name in self.published.values())
        self.output = tools[setting["Outputs"]["MainOutput1"]["SourceOp"]]

    def GetChildrenList(self):
        return self.comp.table(self.children)

    def FindMainInput(self, index):
        tool, name = self.published.get(f"MainInput{index}", (None, None))
        return tool and Socket(tool.links[name])

    def FindMainOutput(self, index):
        assert index == 1
        return Output(self)

    def ConnectInput(self, name, source):
        tool, socket = self.published[name]
        assert source is None or source.ID != "RectangleMask" or socket == "EffectMask"
        tool.links[socket] = source

    def image(self, time):
        return self.output.image(time)

    def __getitem__(self, name):
        tool, control = self.published[name]
        return tool.GetInput(control)

    def set(self, **values):
        for name, value in values.items():
            tool, control = self.published[name]
            tool.SetInput(control, value)
            self.comp.run(tool.controls[control].get("INPS_ExecuteOnChange", ""), tool=tool)

    def press(self, button, as_inner_tool=False):
        """Fusion may hand a button either the macro or the tool that defines it. Returns the status."""
        tool, control = self.published[button]
        self.comp.run(tool.controls[control]["BTNCS_Execute"], tool=tool if as_inner_tool else self)
        assert not self.comp.locked and not self.comp.open_undo
        return self["status"]


class Comp:
    """Methods in camel case are Fusion's; the rest are for the tests."""

    def __init__(self, resolve, clip, cut, item=None):
        self.resolve, self.lua, self.table, self.item = resolve, resolve.lua, resolve.table, item
        self.tools, self.CurrentTime, self.active, self.sources_hold = [], cut[0], None, False
        self.locked, self.open_undo, self.undo_steps, self.render_fails, self.exported = False, None, [], False, []
        self.attrs = {"COMPN_GlobalStart": clip[0], "COMPN_GlobalEnd": clip[-1], "COMPS_FileName": ""}
        self.attrs |= {"COMPN_RenderStart": cut[0], "COMPN_RenderEnd": cut[-1]}
        self.CurrentFrame = types.SimpleNamespace(FlowView=FlowView())
        self.evaluate = self.lua.eval(EVALUATE)

    def run(self, source, tool):
        """As a button does: with no `resolve` in reach."""
        self.lua.globals().comp, self.lua.globals().tool, self.lua.globals().resolve = self, tool, None
        self.lua.execute(source)

    def paste(self, file):
        self.Paste(self.resolve.read_setting(Path(file).read_text(encoding="utf-8")))
        return self.tools[-1]

    def add(self, kind, pictures=None):
        self.tools.append(Tool(self, kind, f"{kind}{1 + sum(kind == tool.ID for tool in self.tools)}"))
        self.tools[-1].pictures = pictures
        return self.tools[-1]

    def Paste(self, setting):
        ((name, fields),) = plain(setting)["Tools"].items()
        self.tools.append(Macro(self, name, fields))
        return True

    def AddTool(self, kind, x, y):
        assert kind in SOCKETS and self.locked, "an unlocked comp opens a file dialog"
        self.add(kind).place = x, y
        return self.tools[-1]

    def GetToolList(self, selected):
        assert selected is False
        return self.table(self.tools)

    def CopySettings(self, tool):
        return self.table({"Tools": {tool.Name: tool.settings()}})

    def GetPrefs(self, name):
        return {"Comp.FrameFormat.Width": 64, "Comp.FrameFormat.Height": 48}[name]

    def FindTool(self, name):
        return next((tool for tool in self.tools if tool.Name == name), None)

    def SetActiveTool(self, tool):
        self.active = tool

    def Lock(self):
        self.locked = True

    def Unlock(self):
        self.locked = False

    def StartUndo(self, name):
        assert self.open_undo is None
        self.open_undo = name

    def EndUndo(self, keep):
        self.undo_steps += [self.open_undo] * keep
        self.open_undo = None

    def GetAttrs(self):
        return self.table(self.attrs)

    def SetAttrs(self, attrs):
        assert plain(attrs).keys() <= self.attrs.keys()
        self.attrs |= plain(attrs)

    def MapPath(self, path):
        if path.startswith("Comp:"):
            return f"{Path(self.attrs['COMPS_FileName']).parent}{path[5:]}"
        return self.resolve.fusion.MapPath(path)

    def Render(self, options):
        options = plain(options)
        assert options.keys() <= {"Tool", "Start", "End", "HiQ", "Wait", "RenderFlags"} and not self.locked
        assert options["Wait"] and options["HiQ"] and (self.item is None or self.resolve.page == "fusion")
        saver = options["Tool"].values
        assert (
            saver["OutputFormat"] == "OpenEXRFormat" and saver["CreateDir"] == saver["OpenEXRFormat.AlphaEnable"] == 1
        )
        assert saver["OpenEXRFormat.Depth"] == 2 and saver["OpenEXRFormat.Compression"] <= 4, "not lossless"
        self.attrs |= {"COMPN_RenderStart": options["Start"], "COMPN_RenderEnd": options["End"]}
        for time in range(options["Start"], options["End"] + 1):
            if (pixels := options["Tool"].image(time)) is not None:
                write_image(re.sub(r"0000\.exr$", f"{time:04d}.exr", saver["Clip"]), pixels.astype(np.float32))
                self.exported.append((Path(saver["Clip"]).parent.name, time))
        return None if self.render_fails else True
