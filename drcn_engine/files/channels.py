"""Finding channels by the names that people and programs give them."""

import re
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files.header import Header

_ROLES = {"red": "r", "green": "g", "blue": "b", "alpha": "a"}
# Names of the main picture, the surest first: a renderer's "color" may be its albedo.
_MAIN_NAMES = (r"", r"rgba?", r"beauty|(.*\.)?combined", r"c|colou?r|main|plate|image|default|subimage0*")
_MAIN_LAYER = re.compile("|".join(_MAIN_NAMES))


@dataclass(frozen=True)
class Channel:
    part: int
    name: str  # as in the file
    label: str  # for messages, and unique among the view's channels
    layer: str  # lower case, without the view; "" for the main layer
    role: str  # r, g, b, a, y, or the rest of the name in lower case
    prefix: str  # the layer before the main one's names are merged

    @property
    def is_ours(self) -> bool:
        """One of the AOVs of an earlier run."""
        return self.layer == "drcn"

    @property
    def is_colour(self) -> bool:
        return not self.layer and self.role in ("r", "g", "b")


Stored = dict[Channel, NDArray[Any]]  # each (H, W), its part's data window, in its stored type


def channels_of(header: Header, view: str | None = None) -> list[Channel]:
    """The channels of one view, and those that belong to none."""
    chosen = view if view in header.views else next(iter(header.views), "")
    found = []
    for number, part in enumerate(header.parts):
        part_layer = re.sub(rf"(^|[._]){re.escape(part.view)}$", "", part.name) if part.view else part.name
        for name in part.channels:
            *layers, last = name.split(".")
            own_view = part.view or ("" if layers or len(header.parts) > 1 else next(iter(header.views), ""))
            if named_view := next((layer for layer in reversed(layers) if layer in header.views), None):
                own_view = named_view
                layers.remove(named_view)
            elif not part.view and any(f"{other}.{name}" in part.channels for other in header.views):
                own_view = header.views[0]  # Nuke puts the view first, and leaves it out for the default one
            if own_view in ("", chosen):
                prefix = ".".join(layers) or (part_layer if len(header.parts) > 1 else "")
                label = f"{prefix}.{last}" if prefix else last
                layer = "" if _MAIN_LAYER.fullmatch(prefix.lower()) else prefix.lower()
                found.append(Channel(number, name, label, layer, _role(last), prefix.lower()))
    return found


def _role(name: str) -> str:
    return _ROLES.get(name.lower(), name.lower())


def listed(channels: list[Channel]) -> str:
    return ", ".join(channel.label for channel in channels[:60]) + (" and more" if len(channels) > 60 else "")


def named(header: Header, name: str, view: str | None = None) -> list[Channel]:
    """The channel that `name` spells, or all those of the layer or part that it names."""
    channels = channels_of(header, view)
    prefix, _, last = name.lower().rpartition(".")
    layer = "" if _MAIN_LAYER.fullmatch(prefix) else prefix
    whole = name.lower()
    for matches in (
        [channel for channel in channels if channel.label == name],
        [channel for channel in channels if f"{header.parts[channel.part].name}.{channel.name}" == name],
        [channel for channel in channels if (channel.layer, channel.role) == (layer, _role(last))],
        [channel for channel in channels if channel.name.lower() == whole],
        [channel for channel in channels if whole == "rgb" and channel.is_colour],
        [channel for channel in channels if whole in (channel.prefix, header.parts[channel.part].name.lower())],
        [channel for channel in channels if whole == "rgba" and not channel.layer],
    ):
        if matches:
            return matches
    return []


def colour_channels(header: Header, view: str | None = None, layer: str | None = None) -> list[Channel]:
    """Red, green and blue of one part, or the one channel of a greyscale image."""
    if view is not None and view not in header.views:
        has = f"It has {', '.join(header.views)}" if header.views else "It is not a stereo file; leave out --view"
        raise InputError(f"{header.path} has no view {view!r}. {has}.")
    every = channels_of(header, view)
    groups: dict[tuple[int, str], dict[str, Channel]] = {}
    for channel in every if layer is None else named(header, layer, view):
        if header.parts[channel.part].channels[channel.name].name != "uint32" and not channel.is_ours:
            groups.setdefault((channel.part, channel.prefix), {})[channel.role] = channel
    colour = [[roles[role] for role in "rgb"] for roles in groups.values() if roles.keys() >= set("rgb")]
    grey = [
        [channel]
        for roles in groups.values()
        for role, channel in roles.items()
        if role != "a" or len(roles) == len(groups) == 1
    ]
    luminance = [group for group in grey if group[0].role == "y"]
    main = [
        [group for group in groups if re.fullmatch(names, group[0].prefix)]
        for groups in (colour, luminance)
        for names in _MAIN_NAMES
    ]
    options = next(filter(None, [*main, colour, grey]), [])
    if len(options) == 1:
        return options[0]
    problem = "does not say which layer is the picture" if layer is None else f"has no colour layer {layer!r}"
    raise InputError(f"{header.path} {problem}. Choose one with --layer; its channels are {listed(every)}.")
