"""The controls that both nodes have. Those of `Job` are read from it, so that names, defaults and help exist once."""

from dataclasses import dataclass
from typing import Any, Literal

from drcn_engine.job import PATH_FIELDS, Job

Kind = Literal["text", "file", "folder", "integer", "checkbox", "menu", "button"]

# An adapter fills these in from its inputs and its takes, or the host has nodes for them. The rest are controls.
WIRED = frozenset(
    {"version", "plate", "output", "matte", "matte_channel", "matte_id", "matte_offset", "holdout", "holdout_channel"}
    | {"surface", "surface_channel", "clean_frames", "base", "view", "aovs", "overwrite", "cache"}
)
PUBLISHING = ("shot", "task", "handles", "colorspace")
# These change which frames are written, where they are computed or how they are published, and not the picture.
NOT_THE_PICTURE = ("frames", "device", *PUBLISHING)
RANGES = ("frames", "context")
MAIN_PAGE = "DRCN"
PAGES = (MAIN_PAGE, "Options", "Takes", "Engine", "Publish")
_FIELD_PAGES = (
    dict.fromkeys(("invert_matte", "grow", "feather", "shadows", "source", "motion", "quality", *RANGES), MAIN_PAGE)
    | dict.fromkeys(("device", "weights"), "Engine")
    | dict.fromkeys(PUBLISHING, "Publish")
)

FRAME_BYTES_PER_PIXEL = 12  # float colour that does not compress; a matte's flat areas take next to nothing
ASK_ABOVE_GB = 20


@dataclass(frozen=True)
class Control:
    name: str
    kind: Kind
    help: str
    default: str | int = ""
    choices: tuple[str, ...] = ()
    page: str = MAIN_PAGE
    title: str = ""
    same_line: bool = False  # as the control before it

    @property
    def label(self) -> str:
        return self.title or self.name.replace("_", " ")


def job_controls() -> list[Control]:
    controls = []
    for name, schema in Job.model_json_schema()["properties"].items():
        if name in WIRED:
            continue
        kinds: dict[str | None, Kind] = {"integer": "integer", "boolean": "checkbox"}
        kind = "menu" if "enum" in schema else "file" if name in PATH_FIELDS else kinds.get(schema.get("type"), "text")
        default = "" if schema["default"] is None else schema["default"]
        choices, page = tuple(schema.get("enum", ())), _FIELD_PAGES.get(name, "Options")
        controls.append(Control(name, kind, schema["description"], default, choices, page, same_line=name == "feather"))
    return controls


def _button(name: str, title: str, help: str, page: str = MAIN_PAGE, same_line: bool = False) -> Control:
    return Control(name, "button", help, page=page, title=title, same_line=same_line)


CHANNEL_HELP = {
    "matte": "The channel of the matte input that is white where something is to be removed.",
    "holdout": "The channel of the holdout input that marks a foreground to keep, and never to pull into the hole.",
    "surface": "The channel of the surface input that marks the moving surface on which the hole lies.",
}
VIEWS = ("result", "plate", "confidence", "invented", "matte", "patch")
PREVIEW_REACH = Control(
    "preview_reach",
    "integer",
    "How many frames away a preview looks, on each side. More suits a slow object, and less a fast camera.",
    12,
    page="Options",
)
PREVIEW_STEPS = 2  # frames read on each side. Spread over the reach they reveal far more than the nearest would.

TRACKING = (
    Control("shape_frames", "text", "The frames on which the matte input marks the object. Empty: the current one."),
    _button("add_shape_frame", "add this frame", "Add the current frame to the shape frames."),
    _button("track", "track matte", "Follow the shapes through the whole context, and use that matte.", same_line=True),
    Control("model", "folder", "The tracking model's folder, for machines with no network.", page="Engine"),
    Control("use_tracked", "checkbox", "Use the tracked matte in place of the matte input.", title="use tracked matte"),
)
RENDERING = (
    Control(
        "keep_rest",
        "checkbox",
        "When only part of the result is rendered again, keep its other frames and join the new ones to them.",
        default=True,
        title="keep other frames",
    ),
    Control(
        "pass_rest",
        "checkbox",
        "Frames that have no result put out the plate. While this is off they show the matte in red.",
        title="pass unrendered frames",
    ),
    Control(
        "show",
        "menu",
        "What the node puts out. Confidence is white where the fill is sure; invented, where no frame shows the spot. "
        "Matte lays the matte over the plate. Patch is the fill alone, premultiplied by its alpha.",
        "result",
        VIEWS,
    ),
    _button("preview", "preview this frame", "Clean the current frame from its neighbours, until the next render."),
    _button("clear_preview", "clear preview", "Stop showing the previewed frame.", same_line=True),
    _button("render", "render range", "Clean the range and show the result."),
)
PAINTING = (
    _button("check_next", "next frame to check", "Go to the next of the frames that drcn is least sure of."),
    _button("paint", "paint this frame", "Go to the frame where paint helps most, and set it up as a clean frame."),
    _button("paint_current", "paint current frame", "Set the current frame up as a clean frame.", same_line=True),
    Control("clean_frames", "text", "The frames of the clean input that are painted, such as 1001 1040."),
)
TAKES = (
    _button("earlier_take", "earlier take", "Show the render before the one on show.", "Takes"),
    _button("later_take", "later take", "Show the render after the one on show.", "Takes", same_line=True),
    _button("delete_unused", "delete unused takes", "Delete the takes and exports that nothing uses.", "Takes"),
)
FARM = (
    Control(
        "scheduler",
        "menu",
        "Deadline jobs are submitted. For Open Job Description a template is written, for you to submit.",
        "deadline",
        ("deadline", "openjd"),
        page="Engine",
    ),
    Control("pool", "text", "The Deadline pool. Empty: the farm's default.", page="Engine"),
    Control("group", "text", "The Deadline group, such as the workers with a GPU. Empty: any.", page="Engine"),
    Control("priority", "integer", "The Deadline priority.", 50, page="Engine"),
    Control("chunk", "integer", "Frames in a farm task.", 25, page="Engine", title="chunk size"),
)
SUBMITTING = (
    _button("submit", "submit to farm", "Export the inputs and send the range to the farm.", "Engine"),
    _button("load_farm_result", "load farm result", "Show what the farm rendered, once it is whole.", "Engine", True),
)
PUBLISH = (
    Control("publish_root", "folder", "The folder that versions are published under.", page="Publish"),
    _button("publish", "publish", "Validate the result and publish it as a new version.", "Publish"),
)


def in_panel_order() -> list[Control]:
    """In the order of the work: matte, settings, ranges, rendering, painting."""
    fields = sorted(job_controls(), key=lambda control: control.name in RANGES)
    return [*TRACKING, *fields, PREVIEW_REACH, *RENDERING, *PAINTING, *TAKES, *FARM, *SUBMITTING, *PUBLISH]


def facts() -> dict[str, Any]:
    """What an adapter needs to know of the engine before it may start it."""
    return {
        "controls": [control.name for control in job_controls()],
        "track_controls": ["device", "encoding", "layer", "model"],
        "farm_controls": [control.name for control in FARM],
        "not_the_picture": list(NOT_THE_PICTURE),
        "publishing": list(PUBLISHING),
        "preview_reach": PREVIEW_REACH.default,
        "preview_steps": PREVIEW_STEPS,
        "frame_bytes_per_pixel": FRAME_BYTES_PER_PIXEL,
        "ask_above_gb": ASK_ABOVE_GB,
    }
