"""Turns the node's inputs into EXRs on disk, raw and lossless, in the plate's format."""

from __future__ import annotations

import contextlib
import itertools
import re
import uuid
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import nuke

from . import fingerprint
from . import node as knobs
from .engine import Cancelled, Problem
from .fingerprint import Fingerprint, digest

TRACKED = "matte.%04d.exr"
# Studios change the defaults of Write, so each knob that matters is set. EXR knobs exist once file_type is.
WRITE_KNOBS = (
    ("file_type", "exr"),
    ("datatype", "32 bit float"),
    ("compression", "Zip (16 scanlines)"),
    ("metadata", "default metadata"),
    ("interleave", "channels, layers and views"),
    ("autocrop", False),
    ("write_ACES_compliant_EXR", False),
    ("raw", True),
    ("premultiplied", False),
    ("use_limit", False),
)


@contextlib.contextmanager
def full_size() -> Iterator[None]:
    """Proxy mode off, and nothing in the undo history."""
    proxy = nuke.root()["proxy"]
    was_on = proxy.value()
    with knobs.no_undo():
        try:
            if was_on:
                proxy.setValue(False)
            yield
        finally:
            if was_on:
                proxy.setValue(True)


def frame_file(pattern: Path, number: int) -> Path:
    return pattern.with_name(pattern.name % number)


def write(source: nuke.Node, group: nuke.Group, channels: str, pattern: Path, numbers: Iterable[int]) -> None:
    """Render the frames that are not there yet, through a Write that does not outlive the call."""
    missing = [number for number in numbers if not frame_file(pattern, number).exists()]
    if not missing:
        return
    pattern.parent.mkdir(parents=True, exist_ok=True)
    with group:
        writer = nuke.nodes.Write()
        try:
            writer.setInput(0, source)
            knobs.set_path(writer, "file", pattern)
            for name, value in (*WRITE_KNOBS, ("channels", channels)):
                writer[name].setValue(value)
            for _, pairs in itertools.groupby(enumerate(missing), lambda pair: pair[1] - pair[0]):
                run = [number for _, number in pairs]
                try:
                    nuke.execute(writer, run[0], run[-1], 1, nuke.views())
                except RuntimeError as error:
                    if str(error).lower().startswith("cancel"):
                        raise Cancelled("Cancelled while exporting.") from None
                    raise Problem(f"Nuke could not export {pattern.name}: {error}") from None
        finally:
            nuke.delete(writer)


def _size(node: nuke.Node) -> str:
    return f"{node.format().width()}x{node.format().height()}"


def plate_on_disk(plate: nuke.Node, context: Sequence[int]) -> Path | None:
    """The files behind a Read, if they hold exactly the pixels and frame numbers that Nuke shows."""
    read: nuke.Node | None = plate
    while read is not None and read.Class() == "Dot":
        read = read.input(0)
    if read is None or read.Class() != "Read":
        return None
    if read["disable"].value() or read["premultiplied"].value() or read["frame"].value():
        return None
    colourspace = re.sub(r"^default \((.*)\)$", r"\1", read["colorspace"].value())
    if not read["raw"].value() and colourspace != nuke.root()["workingSpaceLUT"].value():
        return None
    if context[0] < read["first"].value() or context[-1] > read["last"].value():
        return None
    # Nuke moves a display window that does not start at the origin, and the matte is exported where Nuke has it.
    window = [0, 0, read.format().width() - 1, read.format().height() - 1]
    if list(read.metadata("exr/displayWindow", context[0]) or ()) != window:
        return None
    pattern = Path(re.sub(r"#+", lambda hashes: f"%0{len(hashes[0])}d", nuke.filename(read) or ""))
    if not pattern.is_absolute() or not re.fullmatch(r"[^%@]*%0\dd[^%@]*\.exr", pattern.name):
        return None
    return pattern if all(frame_file(pattern, number).is_file() for number in context) else None


def _check_matte(node: nuke.Group, role: str, plate: nuke.Node) -> None:
    source = knobs.source(node, role)
    if source is None and role == "matte":
        raise Problem("Connect a roto to the matte input. For a channel of the plate, connect the plate there too.")
    if source is None:
        return
    if knobs.channel(node, role) not in source.channels():
        raise Problem(
            f"The {role} input has no {knobs.channel(node, role)}. "
            f"Set the {role} channel to one of: {', '.join(source.channels())}."
        )
    # A Roto with no input has the script's format, and still draws in the plate's pixels.
    if _size(source) not in (_size(plate), _size(nuke.root())):
        raise Problem(f"The {role} is {_size(source)}, but the plate is {_size(plate)}. Add a Reformat.")


def listed_frames(node: nuke.Group, name: str, context: range) -> list[int]:
    numbers = knobs.numbers(node, name)
    outside = [number for number in numbers if number not in context]
    if outside:
        what = name.replace("_frames", " frame").capitalize()
        raise Problem(f"{what} {outside[0]} lies outside the context, {context[0]}-{context[-1]}.")
    return numbers


def clean_frames(node: nuke.Group, context: range) -> list[int]:
    numbers, clean = listed_frames(node, "clean_frames", context), knobs.source(node, "clean")
    if numbers and clean is None:
        raise Problem("Clean frames are listed, but nothing is connected to the clean input.")
    if clean is not None and not numbers:
        raise Problem("The clean input is connected. List its painted frames in the clean frames knob.")
    return numbers


class _Export(NamedTuple):
    source: str  # the node inside the group
    channels: str
    pattern: Path
    numbers: Sequence[int]


class Exports:
    """What a take needs of the node's inputs, checked and named before anything is written.

    Each export is filed under its fingerprint, so it is never changed and serves until something upstream does.
    """

    def __init__(self, node: nuke.Group, plate: nuke.Node, folder: Path) -> None:
        if len(nuke.views()) > 1:
            raise Problem("The script has several views. Clean each eye in a script of its own, or use `drcn inpaint`.")
        self.node, self.plate, self.folder = node, plate, folder
        self.prints = fingerprint.of_inputs(node)
        self._wanted: list[_Export] = []

    def _add(self, role: str, known: Fingerprint, export: _Export, *also: object) -> Path:
        name = digest(known[:2], also) if known.complete else uuid.uuid4().hex[:12]
        pattern = self.folder / f"{role}_{name}" / export.pattern
        self._wanted.append(export._replace(pattern=pattern))
        return pattern

    def picture(self, role: str, numbers: Sequence[int]) -> Path:
        return self._add(role, self.prints[role], _Export(role, "rgba", Path(f"{role}.%04d.exr"), numbers))

    def plate_files(self, span: Sequence[int]) -> Path:
        return plate_on_disk(self.plate, span) or self.picture("plate", span)

    def matte(self, role: str, numbers: Sequence[int]) -> Path:
        """The input itself, even where the node uses a tracked matte."""
        _check_matte(self.node, role, self.plate)
        export = _Export(role.capitalize() + "Channel", "alpha", Path(f"{role}.%04d.exr"), numbers)
        also = knobs.channel(self.node, role), _size(self.plate), self.prints["plate"].graph
        shapes = role == "matte" and knobs.tracked(self.node)
        return self._add(role, fingerprint.upstream(self.node, role) if shapes else self.prints[role], export, *also)

    def job_fields(self, context: Sequence[int], span: Sequence[int], painted: Sequence[int]) -> dict[str, Any]:
        """The plate covers `span`: kept frames too."""
        tracked = knobs.tracked(self.node)
        fields: dict[str, Any] = {"plate": self.plate_files(span), "matte_channel": "A"}
        fields["matte"] = tracked.with_name(TRACKED) if tracked else self.matte("matte", context)
        for role in ("holdout", "surface"):
            if knobs.source(self.node, role) is not None:
                fields.update({role: self.matte(role, context), role + "_channel": "A"})
        if painted:
            pattern = self.picture("clean", painted)
            fields["clean_frames"] = [f"{frame_file(pattern, number)}@{number}" for number in painted]
        return fields

    def colour_frames_to_write(self) -> int:
        colour = [export for export in self._wanted if export.channels == "rgba"]
        return sum(not frame_file(export.pattern, number).exists() for export in colour for number in export.numbers)

    def write(self) -> None:
        for export in self._wanted:
            write(knobs.inner(self.node, export.source), self.node, *export[1:])
