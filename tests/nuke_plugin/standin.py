"""A strict stand-in for the `nuke` module. It renders real pixels, and has only the knobs and values Nuke documents.

It shows that the adapter's logic is right if those documents are. It cannot show that Nuke agrees with them.
"""

import atexit
import functools
import queue
import re
import subprocess
import threading
import types
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tests.shots import read_image, read_spec, write_image

RGBA = {"R": "rgba.red", "G": "rgba.green", "B": "rgba.blue", "A": "rgba.alpha"}
LAYERS = {"rgba": [*RGBA.values()], "rgb": [*RGBA.values()][:3], "alpha": ["rgba.alpha"], "none": []}
KINDS = {1: "EvalString", 2: "File", 3: "Int", 4: "Enumeration", 6: "Boolean", 20: "Tab", 22: "PyScript", 26: "Text"}
STRING, FILE, INT, BOOLEAN = ("EvalString", ""), ("File", ""), ("Int", 0), ("Boolean", False)


def menu(*values):
    return "Enumeration", values[0], values


COMMON = {"name": STRING, "label": STRING, "help": STRING, "xpos": INT, "ypos": INT}
COMMON |= {"selected": BOOLEAN, "disable": BOOLEAN}
KNOBS = {
    "Root": {"proxy": BOOLEAN, "project_directory": FILE, "workingSpaceLUT": menu("linear", "scene_linear")}
    | {"format": ("Format", "64 48 0 0 64 48 1")},
    "Group": {},
    "Input": {"number": INT},
    "Output": {},
    "Dot": {},
    "NoOp": {},
    "Multiply": {"value": ("Double", 1.0)},
    "RotoPaint": {},
    "Assert": {"expression": ("Double", 1.0), "message": STRING},
    "Expression": dict.fromkeys(("expr0", "expr1", "expr2", "expr3", "temp_name0", "temp_expr0"), STRING),
    "Merge2": {"operation": menu("over", "stencil", "from"), "output": menu(*LAYERS)},
    "Switch": {"which": ("Double", 0.0)},
    "Copy": {f"{side}{index}": ("Channel", "none") for side in ("from", "to") for index in range(4)}
    | {"channels": menu("none", *LAYERS), "bbox": menu("union", "B", "A")},
    "Read": dict.fromkeys(("first", "last", "origfirst", "origlast"), ("Int", 1))
    | {"file": FILE, "format": ("Format", ""), "raw": BOOLEAN, "premultiplied": BOOLEAN, "frame": STRING}
    | {"colorspace": menu("default (linear)", "default", "sRGB"), "version": INT}
    # From here on the defaults are those of an awkward studio.
    | {"on_error": menu("nearest frame", "error", "black", "checkerboard")},
    "Write": {"file": FILE, "file_type": menu(" ", "exr"), "channels": menu("rgb", *LAYERS), "raw": BOOLEAN}
    | {"premultiplied": ("Boolean", True), "use_limit": ("Boolean", True)},
}
EXR_KNOBS = {
    "datatype": menu("16 bit half", "32 bit float"),
    "compression": menu("DWAA", "Zip (1 scanline)", "Zip (16 scanlines)", "none"),
    "metadata": menu("no metadata", "default metadata", "default metadata and exr/*", "all metadata"),
    "interleave": menu("channels", "channels and layers", "channels, layers and views"),
    "autocrop": ("Boolean", True),
    "write_ACES_compliant_EXR": ("Boolean", True),
}


def tclsh(*arguments, text):
    done = subprocess.run(["tclsh", *arguments], input=text, capture_output=True, encoding="utf-8")
    if done.returncode or done.stderr:
        raise RuntimeError(done.stderr)
    return done.stdout


@functools.cache
def interpreter():
    script = Path(__file__).with_name("evaluate.tcl")
    process = subprocess.Popen(["tclsh", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    atexit.register(process.communicate)
    return process


def evaluate_tcl(text, script_name=""):
    if not re.search(r"[\[$\\]", text):
        return text
    print(f"x{text.encode().hex()} x{script_name.encode().hex()}", file=interpreter().stdin)
    failed, answer = interpreter().stdout.readline().split()
    if int(failed):
        raise RuntimeError(bytes.fromhex(answer[1:]).decode())
    return bytes.fromhex(answer[1:]).decode()


@functools.cache
def parse(text):
    """Each node of a script as (class, parent, inputs, knobs), where 1 is the first node and 0 is none."""
    nodes = []
    for line in tclsh(Path(__file__).with_name("read_nk.tcl"), text=text).splitlines():
        head, inputs, words = line.split(":")
        node_class, parent = [*head.split(), 0][:2]
        words = [bytes.fromhex(word[1:]).decode() for word in words.split()]
        knobs = list(zip(words[::2], words[1::2], strict=True))
        nodes.append((node_class, int(parent), [int(word) for word in inputs.replace(",", " ").split()], knobs))
    return nodes


@dataclass(frozen=True)
class Image:
    size: tuple  # of the format: (width, height)
    box: tuple  # (left, top, right, bottom), y down
    planes: dict  # by name, a function that gives the pixels: as in Nuke, only what is asked for is read

    def within(self, box, name):
        pixels = np.zeros((box[3] - box[1], box[2] - box[0]), np.float32)
        left, top, right, bottom = (*map(max, box[:2], self.box[:2]), *map(min, box[2:], self.box[2:]))
        if name in self.planes and left < right and top < bottom:
            own = self.planes[name]()[
                top - self.box[1] : bottom - self.box[1], left - self.box[0] : right - self.box[0]
            ]
            pixels[top - box[1] : bottom - box[1], left - box[0] : right - box[0]] = own
        return pixels

    def changed(self, names, change):
        """With the named planes given by `change(name)`."""
        return replace(self, planes=self.planes | {name: functools.partial(change, name) for name in names})

    def array(self, *names):
        return np.dstack([self.within(self.box, name) for name in names or LAYERS["rgb"]])


class Knob:
    def __init__(self, node, name, kind, default, values=()):
        self._node, self._name, self._kind, self._values = node, name, kind, values
        self._value = self._default = default
        self.tooltip = self.script = self.expression = ""
        self.animated = False

    def Class(self):
        return self._kind + "_Knob"

    def name(self):
        return self._name

    def isAnimated(self):
        return self.animated

    def setExpression(self, text):
        assert self._kind == "Double"
        self.expression = text

    def hasExpression(self):
        return bool(self.expression)

    def value(self):
        self._node.touch()
        if self._kind == "Channel":
            return self._value.removeprefix("rgba.")
        return float(self._value) if self._kind == "Int" else self._value

    def setValue(self, value):
        self._node.touch()
        wanted = {"Int": int, "Boolean": bool, "Double": float}.get(self._kind, str)
        assert type(value) is wanted and value in (self._values or [value]), f"{self._name} cannot be {value!r}"
        assert self._kind != "Channel" or re.fullmatch(r"\w+\.\w+", value)
        self._node.host.remember(functools.partial(setattr, self, "_value", self._value))
        self._value = value
        if (self._name, value) == ("file_type", "exr"):
            self._node.declare(EXR_KNOBS)

    def toScript(self):
        return str(self._value).lower() if self._kind == "Boolean" else str(self._value)

    def fromScript(self, text):
        assert self._kind != "Format" or re.fullmatch(r"\d+ \d+ 0 0 \d+ \d+ [\d.]+( \w+)?", text)
        if self._kind == "Double" and text.startswith("{"):
            self.expression = text.strip('{}"').replace("\\$", "$")
        else:
            convert = {"Int": int, "Double": float, "Boolean": {"true": True, "false": False}.get}
            self.setValue(convert.get(self._kind, str)(text))

    def evaluate(self, frame=None):
        assert self._kind in ("EvalString", "File")
        text = evaluate_tcl(self._value, self._node.host.root()["name"].value())
        if self._kind == "EvalString":
            return text
        frame = self._node.host.now if frame is None else frame
        return re.sub(r"#+|%0(\d)d", lambda token: f"{frame:0{token[1] or len(token[0])}d}", text) or None

    def execute(self):
        exec(self.script, {"nuke": self._node.host.about(self._node, self)})


class Node:
    def __init__(self, host, node_class, parent):
        self.host, self._class, self._parent = host, node_class, parent
        self._knobs, self._links, self._inputs, self.alive = {}, {}, [], True
        self.strokes = {}  # of a RotoPaint: by frame, the rows and columns and their colour
        self.declare(COMMON | KNOBS[node_class])
        if parent is not None:
            parent.children.append(self)
            host.remember(lambda: parent.children.remove(self))
            self.rename(node_class + "1")

    def declare(self, knobs):
        self._knobs |= {name: Knob(self, name, *kind) for name, kind in knobs.items()}

    def rename(self, name):
        while any(other.name() == name for other in self._parent.children if other is not self):
            name += "_"
        self["name"]._value = name

    def add_user_knob(self, words):
        number, name, *words = words
        assert name not in self._knobs and name not in self._links, f"two knobs are called {name}"
        assert {word for word in words if word[0] in "+-"} <= {"+STARTLINE", "-STARTLINE", "+INVISIBLE"}
        words = [word for word in words if word[0] not in "+-"]
        options = dict(zip(words[::2], words[1::2], strict=True))
        assert options.keys() <= set("ltTM")
        if number == "41":
            self._links[name] = options["T"].split(".")
            return
        kind, values = KINDS[int(number)], tuple(options.get("M", "").split())
        default = {"Int": 0, "Boolean": False, "Enumeration": values[:1] and values[0], "Text": options.get("T")}
        self.declare({name: (kind, default.get(kind, ""), values)})
        self[name].tooltip, self[name].script = options.get("t", ""), options.get("T", "")

    def touch(self):
        assert threading.current_thread() is threading.main_thread(), "a node was touched from another thread"
        if not self.alive:
            raise ValueError("A PythonObject is not attached to a node")

    def knob(self, name):
        self.touch()
        if name in self._links:
            return self.node(self._links[name][0])[self._links[name][1]]
        return self._knobs.get(name)

    def __getitem__(self, name):
        if self.knob(name) is None:
            raise NameError(f"{self._class} has no knob {name}")
        return self.knob(name)

    def allKnobs(self):
        return list(self._knobs.values())

    def writeKnobs(self, flags):
        assert flags == Nuke.WRITE_NON_DEFAULT_ONLY | Nuke.TO_SCRIPT
        changed = [knob for knob in self.allKnobs() if knob._value != knob._default]
        strokes = f"\ncurves {self.strokes!r}" if self.strokes else ""
        return "".join(f"\n{knob.name()} {knob.toScript()!r}" for knob in changed) + strokes

    def Class(self):
        return self._class

    def name(self):
        return self["name"].value() or "Root"

    def fullName(self):
        inside = self._parent is not None and self._parent is not self.host.root()
        return f"{self._parent.fullName()}.{self.name()}" if inside else self.name()

    def parent(self):
        return self._parent

    def inputs(self):
        return len(self._inputs)

    def input(self, index):
        self.touch()
        return self._inputs[index] if index < len(self._inputs) else None

    def setInput(self, index, node):
        assert node is None or node._parent is self._parent, "a pipe cannot cross a group's edge"
        self._inputs += [None] * (index + 1 - len(self._inputs))
        self.host.remember(functools.partial(self._inputs.__setitem__, index, self._inputs[index]))
        self._inputs[index] = node

    def dependencies(self, what):
        assert what == Nuke.EXPRESSIONS
        names = {name for knob in self.allKnobs() for name in re.findall(r"(\w+)\.\w+", knob.expression)}
        return [self._named(name) for name in sorted(names)]

    def xpos(self):
        return int(self["xpos"].value())

    def ypos(self):
        return int(self["ypos"].value())

    def setXYpos(self, x, y):
        self["xpos"].setValue(x)
        self["ypos"].setValue(y)

    def redraw(self):
        pass

    def _named(self, name):
        return self._parent if name == "parent" else self._parent.node(name)

    def _origin(self):
        return self if self._class == "Read" else self._through(0)._origin()

    def firstFrame(self):
        return int(self._origin()["first"].value())

    def lastFrame(self):
        return int(self._origin()["last"].value())

    def format(self):
        size = self["format"].value().split() if self._class == "Root" else self.image(self.host.now, False).size
        width, height = (int(side) // (2 if self.host.root()["proxy"].value() else 1) for side in size[:2])
        return types.SimpleNamespace(width=lambda: width, height=lambda: height, pixelAspect=lambda: 1.0)

    def channels(self):
        return list(self.image(self.host.now, False).planes)

    def metadata(self, key, frame):
        assert key == "exr/displayWindow"
        window = read_spec(self._file(frame)).roi_full
        return [window.xbegin, window.ybegin, window.xend - 1, window.yend - 1]

    def _through(self, index):
        if self._class == "Input":
            return self._parent.input(int(self["number"].value()))
        if self._class == "Group" and not self["disable"].value():
            return next(child for child in self.children if child.Class() == "Output")
        return self.input(index)

    def _values(self, text):
        """With each knob that the expression names replaced by its number."""

        def value(match):
            knob = self._named(match[1])[match[2]]
            return str(knob._values.index(knob.value()) if knob._values else int(knob.value()))

        return re.sub(r"([A-Za-z]\w*)\.(\w+)", value, text)

    def _number(self, name, frame):
        text = self._values(self[name].expression).replace("frame", str(frame)).replace("$gui", str(int(self.host.GUI)))
        return float(evaluate_tcl(f"[expr {{{text}}}]")) if text else self[name].value()

    def _file(self, frame):
        frame = min(max(frame + int(self["frame"].value() or 0), self.firstFrame()), self.lastFrame())
        file = self["file"].evaluate(frame)
        if not file or not Path(file).exists():
            assert self._parent is self.host.root() or self["on_error"].value() == "error", "a lost frame would be held"
            raise RuntimeError(f"{self.name()}: {file}: Read error: No such file or directory")
        return file

    def _read(self, frame, for_real):
        file, curved = self._file(frame), not self["raw"].value() and self["colorspace"].value() == "sRGB"
        spec, pixels = read_spec(file), functools.cache(lambda: read_image(file).astype(np.float32))
        left, top, size = spec.x - spec.full_x, spec.y - spec.full_y, (spec.full_width, spec.full_height)
        assert self["format"].value().split()[:2] in ([], [str(side) for side in size])
        names = [RGBA.get(name, name) for name in spec.channelnames]

        def plane(name):
            return np.abs(pixels()[..., names.index(name)]) ** 2.2 if curved else pixels()[..., names.index(name)]

        return Image(size, (left, top, left + spec.width, top + spec.height), {}).changed(names, plane)

    def _both(self, frame, for_real, bbox):
        """B with the box asked for, and A."""
        b, a = (self.input(index).image(frame, for_real) for index in (0, 1))
        union = (*map(min, a.box[:2], b.box[:2]), *map(max, a.box[2:], b.box[2:]))
        box = {"union": union, "B": b.box, "A": a.box}[bbox]
        return Image(b.size, box, {}).changed(b.planes, functools.partial(b.within, box)), a

    def _copy(self, frame, for_real):
        b, a = self._both(frame, for_real, self["bbox"].value())
        sources = {name: name for name in LAYERS[self["channels"].value()]}
        sources |= {self[f"to{index}"].toScript(): self[f"from{index}"].toScript() for index in range(4)}
        sources.pop("none", None)
        assert not a.planes or set(sources.values()) <= a.planes.keys(), "Copy reads a missing channel"
        return b.changed(sources, lambda name: a.within(b.box, sources[name]))

    def _merge2(self, frame, for_real):
        b, a = self._both(frame, for_real, "union")
        operations = {
            "stencil": lambda name: b.within(b.box, name) * (1 - a.within(b.box, "rgba.alpha")),
            "from": lambda name: b.within(b.box, name) - a.within(b.box, name),
        }
        return b.changed(LAYERS[self["output"].value()], operations[self["operation"].value()])

    def _expression(self, frame, for_real):
        image = self.input(0).image(frame, for_real)
        texts = {name: self[f"expr{index}"].value() for index, name in enumerate(LAYERS["rgba"])}

        def plane(name):
            scope = {letter: image.within(image.box, own) for letter, own in zip("rgba", RGBA.values(), strict=True)}
            scope |= {"height": image.size[1], "y": image.size[1] - 1 - np.arange(image.box[1], image.box[3])[:, None]}
            scope |= {"clamp": lambda values: values.clip(0, 1), "where": np.where}
            scope[self["temp_name0"].value()] = eval(self._values(self["temp_expr0"].value()) or "0", scope)
            values = eval(re.sub(r"(.*)\?(.*):(.*)", r"where(\1, \2, \3)", texts[name]), scope)
            return np.broadcast_to(np.float32(values), scope["r"].shape)

        return image.changed(filter(texts.get, texts), plane)

    def _multiply(self, frame, for_real):
        image, gain = self.input(0).image(frame, for_real), np.float32(self._number("value", frame))
        return image.changed(image.planes, lambda name: image.planes[name]() * gain)

    def _rotopaint(self, frame, for_real):
        image = self.input(0).image(frame, for_real)

        def plane(name):
            pixels, (where, colour) = image.within(image.box, name), self.strokes[frame]
            pixels[where] = colour[LAYERS["rgb"].index(name)]
            return pixels

        return image.changed(LAYERS["rgb"] * (frame in self.strokes), plane)

    def image(self, frame, for_real=True):
        """Without `for_real` only the format and the channels are wanted, and an Assert lets that pass."""
        if self._class in ("Read", "Copy", "Merge2", "Expression", "Multiply", "RotoPaint"):
            return getattr(self, "_" + self._class.lower())(frame, for_real)
        if self._class == "Assert" and for_real and not self._number("expression", frame):
            raise RuntimeError(self["message"].value())
        source = self._through(int(self._number("which", frame)) if self._class == "Switch" else 0)
        return source.image(frame, for_real) if source else Image((64, 48), (0, 0, 1, 1), {})


class Group(Node):
    def __init__(self, host, node_class, parent):
        self.children = []
        super().__init__(host, node_class, parent)

    def node(self, name):
        self.touch()
        return next((child for child in self.children if child.name() == name), None)

    def nodes(self):
        return list(self.children)

    def numNodes(self):
        return len(self.children)

    def __enter__(self):
        self.host.context.append(self)

    def __exit__(self, *error):
        self.host.context.pop()


class Nuke(types.ModuleType):
    """Names in camel case, and those that `nuke` has, are Nuke's; the rest are for the tests."""

    EXPRESSIONS, TO_SCRIPT, WRITE_NON_DEFAULT_ONLY = 1, 1, 16
    EXE_PATH, NUKE_VERSION_STRING = "/opt/Nuke/Nuke", "stand-in"
    Node, Group = Node, Group

    def __init__(self):
        super().__init__("nuke")
        self.GUI, self.env, self.now, self.view_names = False, {"nc": False}, 1001, ["main"]
        self.undo_steps, self.open_step, self.undo_off = [], None, 0
        self.messages, self.progress, self.exported, self.callbacks, self.commands = [], [], [], {}, {}
        self.main_thread_calls, self.cancel_pressed, self.open_bars = queue.Queue(), False, 0
        self.answer = True  # to a question
        self.context = [Group(self, "Root", None)]
        self.nodes = types.SimpleNamespace(**{name: functools.partial(self.add, name) for name in KNOBS})

    def add(self, node_class, *inputs, **values):
        node = (Group if node_class == "Group" else Node)(self, node_class, self.context[-1])
        for index, source in enumerate(inputs):
            node.setInput(index, source)
        for name, value in values.items():
            node[name].setValue(value)
        return node

    def about(self, node, knob=None):
        self.thisNode, self.thisKnob = lambda: node, lambda: knob
        return self

    def remember(self, undo):
        if self.open_step is not None:
            self.open_step.append(undo)
        elif not self.undo_off:
            self.undo_steps.append([undo])

    def undo(self):
        for undo in reversed(self.undo_steps.pop()):
            undo()

    def finish(self):
        """Nuke's event loop: runs what a worker hands to the main thread."""
        self.main_thread_calls.get(timeout=120)()

    def Undo(self):
        def end():
            self.undo_steps.append(self.open_step)
            self.open_step = None

        return types.SimpleNamespace(
            begin=lambda name: setattr(self, "open_step", []),
            end=end,
            disable=lambda: setattr(self, "undo_off", self.undo_off + 1),
            enable=lambda: setattr(self, "undo_off", self.undo_off - 1),
        )

    def ProgressTask(host, title):
        class Bar:
            setMessage = setProgress = staticmethod(host.progress.append)

            def isCancelled(self):
                return host.cancel_pressed

            def __del__(self):
                host.open_bars -= 1

        assert host.GUI
        host.open_bars += 1
        return Bar()

    def executeInMainThread(self, call, args=()):
        assert threading.current_thread() is not threading.main_thread(), "this hangs Nuke"
        self.main_thread_calls.put(functools.partial(call, *args))

    def message(self, text):
        assert self.GUI and threading.current_thread() is threading.main_thread()
        self.messages.append(text)

    def menu(self, name):
        assert self.GUI and name == "Nodes"
        return types.SimpleNamespace(addCommand=lambda label, code, icon: self.commands.update({label: (code, icon)}))

    def addAutolabel(self, call, nodeClass):
        self.callbacks["autolabel", nodeClass] = call

    def addKnobChanged(self, call, nodeClass):
        self.callbacks["knobChanged", nodeClass] = call

    def root(self):
        return self.context[0]

    def frame(self, number=None):
        assert number is None or type(number) is int
        self.now = self.now if number is None else number
        return self.now

    def ask(self, text):
        self.message(text)
        return self.answer

    def show(self, node):
        assert self.GUI
        self.panel = node

    def connectViewer(self, index, node):
        assert self.GUI and index == 0
        self.viewed = node

    def views(self):
        return self.view_names

    def filename(self, node):
        return evaluate_tcl(node["file"].value(), self.root()["name"].value())

    def allNodes(self, node_class, group, recurseGroups=False):
        inside = [child for child in group.children if isinstance(child, Group) and recurseGroups]
        deeper = [node for child in inside for node in self.allNodes(node_class, child, True)]
        return [child for child in group.children if child.Class() == node_class] + deeper

    def delete(self, node):
        node.parent().children.remove(node)
        node.alive = False

    def nodePaste(self, file):
        made = [None]
        for node_class, parent, inputs, knobs in parse(Path(file).read_text(encoding="utf-8")):
            with made[parent] or self.context[-1]:
                node = self.root() if node_class == "Root" else self.add(node_class, *(made[at] for at in inputs))
            made.append(node)
            for name, value in knobs:
                if name == "addUserKnob":
                    node.add_user_knob(value.split("\t"))
                elif name == "name" and node_class != "Root":
                    node.rename(value)
                elif name != "inputs":
                    node[name].fromScript(value)
        return made[1]

    def execute(self, writer, first, last, step, views):
        assert views == self.view_names and writer.Class() == "Write" and not self.root()["proxy"].value()
        lossless = {"datatype": "32 bit float", "interleave": "channels, layers and views", "raw": True}
        lossless |= dict.fromkeys(("autocrop", "write_ACES_compliant_EXR", "premultiplied", "use_limit"), False)
        assert {name: writer[name].value() for name in lossless} == lossless
        assert writer["compression"].value() != "DWAA"
        for frame in range(first, last + 1, step):
            image, file = writer.image(frame), Path(writer["file"].evaluate(frame))
            names = [
                name for name, own in RGBA.items() if own in LAYERS[writer["channels"].value()] and own in image.planes
            ]
            if not names or not file.parent.is_dir():
                raise RuntimeError(f"Cannot write {file}")
            write_image(file, image.array(*map(RGBA.get, names)), names, image.box[:2], (0, 0, *image.size))
            self.exported.append(file.name)
