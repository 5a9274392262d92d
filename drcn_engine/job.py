"""The one description of a job, behind the flags, the job file, the hosts, the farm and publishing.

Each field's description is its help text everywhere. Nothing heavy is imported here.
"""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from drcn_engine.errors import InputError
from drcn_engine.files.disk import write_whole
from drcn_engine.job_file import as_text, read_fields
from drcn_engine.versioning import check_format

FORMAT_VERSION = 1
PATH_FIELDS = ("plate", "output", "matte", "holdout", "surface", "clean_frames", "base", "weights", "cache")


def frame_range(text: str) -> range:
    """The frames of "A-B" or "A", both ends included. Either may be negative: "-5--1"."""
    match = re.fullmatch(r"\s*(-?\d+)\s*(?:[-\N{EN DASH}]\s*(-?\d+)\s*)?", text)
    if not match:
        raise ValueError("write one frame or a range, such as 1001-1050")
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise ValueError(f"the range runs backwards; write {last}-{first}")
    return range(first, last + 1)


def _range_text(value: object) -> str:
    frames = frame_range(str(value))
    return f"{frames[0]}-{frames[-1]}"


def _checked_path(path: Path) -> Path:
    if re.search(r"[\x00-\x1f]", str(path)):
        raise ValueError("a backslash inside double quotes is an escape; use forward slashes or single quotes")
    return Path(os.path.expanduser(path))


FrameRange = Annotated[str, BeforeValidator(_range_text)]
FilePath = Annotated[Path, AfterValidator(_checked_path)]


class Job(BaseModel):
    """What to clean, how, and where to write it. Wrong values raise InputError."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = Field(FORMAT_VERSION, ge=1, description="Format version of the job file.")
    plate: FilePath = Field(
        description="The shot: plate.####.exr, plate.%04d.exr, one of its frames, its folder, or a movie."
    )
    output: FilePath = Field(description="Where to write the clean plate, such as clean.####.exr or clean.mov.")
    matte: FilePath | None = Field(
        None, description="What to remove, in white: a sequence, a movie, or one still for every frame."
    )
    matte_channel: tuple[str, ...] = Field(
        (),
        description="The matte's channel, such as A or mask.a. With no matte file, a channel of the plate. "
        "Several are joined.",
    )
    matte_id: tuple[str, ...] = Field(
        (),
        description="What to take from an id matte: a number, a palette entry, a colour such as #ff0000, "
        "or a Cryptomatte object's name, with * for any text. Several are joined.",
    )
    matte_threshold: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="Matte values up to this count as black. Default: 0.002, and more for 8-bit and lossy files.",
    )
    matte_offset: int | None = Field(
        None, description="Added to the matte's frame numbers to give the plate's: 1000 pairs matte 1 with plate 1001."
    )
    matte_fit: Literal["exact", "scale", "place"] = Field(
        "exact",
        description="A matte of another size is refused (exact), stretched (scale) or laid on as it is (place).",
    )
    invert_matte: bool = Field(False, description="Remove where the matte is black.")
    grow: int = Field(0, ge=0, le=1000, description="Widen the matte by this many pixels.")
    feather: int = Field(0, ge=0, le=1000, description="Blend outwards from the hole over this many pixels.")
    matte_mode: Literal["replace", "mix"] = Field(
        "replace", description="Replace all that the matte touches, or mix plate and fill by the matte's value."
    )
    holdout: FilePath | None = Field(
        None, description="Matte of a foreground that stays in front and is never pulled into the hole."
    )
    holdout_channel: str | None = Field(
        None, description="The holdout's channel. With no holdout file, a channel of the plate."
    )
    surface: FilePath | None = Field(
        None, description="Matte of a moving surface that the hole lies on, such as a face. The fill moves with it."
    )
    surface_channel: str | None = Field(
        None, description="The surface's channel. With no surface file, a channel of the plate."
    )
    shadows: Literal["keep", "remove"] = Field(
        "keep", description="Keep the object's shadow, or find it outside the matte and remove it too."
    )
    clean_frames: tuple[FilePath, ...] = Field(
        (), description="Painted clean frames. The frame number comes from the file's name, or write FILE@1012."
    )
    clean_alpha: bool = Field(False, description="A clean frame counts only where its alpha is solid.")
    frames: FrameRange | None = Field(None, description="The frames to write, as A-B. Default: all of the context.")
    context: FrameRange | None = Field(
        None, description="The frames that may be read, as A-B. Default: the whole sequence."
    )
    base: FilePath | None = Field(
        None, description="An earlier result. Frames outside the range are copied from it, and the new ones join it."
    )
    view: str | None = Field(None, description="The view to clean in a stereo file. Default: the file's first view.")
    layer: str | None = Field(None, description="The EXR layer or part that holds the picture. Default: the main one.")
    source: Literal["auto", "temporal", "spatial", "live"] = Field(
        "auto",
        description="Fill from other frames (temporal), from the hole's surroundings (spatial), or both (auto). "
        "Live clones from each frame anew, so that water and smoke keep moving.",
    )
    motion: Literal["auto", "locked", "planar", "free"] = Field(
        "auto", description="How the background moves: not at all (locked), as a plane (planar), or in any way (free)."
    )
    grain: Literal["match", "off"] = Field("match", description="Match the plate's grain; off for degrained plates.")
    relight: Literal["on", "off"] = Field("on", description="Match pulled pixels to each frame's lighting.")
    encoding: Literal["auto", "linear", "log", "display"] = Field(
        "auto", description="How the plate's values relate to light. The output keeps the plate's encoding."
    )
    quality: Literal["draft", "final"] = Field("final", description="Draft is quicker, for trying out a matte.")
    aovs: bool = Field(False, description="Add the EXR channels drcn.matte, drcn.confidence and drcn.invented.")
    device: str = Field("auto", description="Where to compute: auto, cpu, cuda, cuda:N or mps.")
    weights: FilePath | None = Field(None, description="A safetensors file to use in place of the shipped weights.")
    overwrite: bool = Field(False, description="Replace output frames that another job or program wrote.")
    cache: FilePath | None = Field(
        None, description="Folder for the shot's analysis. Default: $DRCN_CACHE, else the user's cache folder."
    )
    shot: str | None = Field(None, description="The shot's name, for publishing.")
    task: str | None = Field(None, description="The task's name, for publishing.")
    handles: int = Field(0, ge=0, description="Frames at each end that lie outside the cut, for publishing.")
    colorspace: str | None = Field(None, description="The plate's OCIO colour space, for review and publishing.")

    def __init__(self, /, **fields: Any) -> None:
        version = str(fields.get("version"))
        check_format("The job", int(version) if version.isdecimal() else 0, FORMAT_VERSION)
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError("\n".join(_problems(error))) from None

    @field_validator(
        *("matte_fit", "matte_mode", "shadows", "source", "motion", "grain", "relight", "encoding", "quality"),
        "device",
        mode="before",
    )
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("grain", "relight", mode="before")
    @classmethod
    def _switch(cls, value: object, info: Any) -> object:
        """Other YAML libraries read a bare `off` as false, and write it back so."""
        on = cls.model_fields[info.field_name].default
        return {"true": on, "yes": on, "on": on, "false": "off", "no": "off"}.get(str(value).lower(), value)

    @field_validator("clean_frames", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str | os.PathLike) else value

    @field_validator("matte_channel", "matte_id", mode="before")
    @classmethod
    def _names(cls, value: object) -> object:
        """One or many. An id may be given as a number."""
        given = () if value in (None, "") else value if isinstance(value, list | tuple | set | range) else (value,)
        return tuple(str(name) if isinstance(name, Integral) else name for name in given)

    @field_validator("matte_id")
    @classmethod
    def _split_at_commas(cls, ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(filter(None, (name.strip() for listed in ids for name in listed.split(","))))

    @field_validator("device")
    @classmethod
    def _known_device(cls, value: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value):
            raise ValueError("choose auto, cpu, cuda, cuda:N or mps")
        return value

    @model_validator(mode="after")
    def _has_a_matte(self) -> Self:
        if not (self.matte or self.matte_channel or self.matte_id):
            raise ValueError("Nothing says what to remove. Give --matte, or --matte-channel for a channel of the plate")
        return self

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        return type(self)(**{**self.model_dump(exclude_unset=True), **changes})

    @classmethod
    def load(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """Read a job file. Its paths are relative to the file; those in `overrides` are left as they are."""
        path = Path(path)
        try:
            fields = read_fields(path, PATH_FIELDS)
            folder = path.parent.resolve()
            return cls(**{**_map_paths(fields, lambda text: _from_file(text, folder)), **overrides})
        except InputError as error:
            raise InputError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a job file, with paths relative to it so that the folder can move."""
        path = Path(os.path.realpath(path))
        if path.exists() and path.suffix.lower() not in (".yaml", ".yml", ".json"):
            raise InputError(f"{path} exists and is not a job file. End the name in .yaml.")
        folder = path.parent.resolve()
        fields = {"version": self.version, **self.model_dump(mode="json", exclude_defaults=True)}
        fields = _map_paths(fields, lambda text: _for_file(Path(text), folder))
        try:
            write_whole(path, as_text(fields, path.suffix))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def _problems(error: ValidationError) -> Iterator[str]:
    for problem in error.errors():
        key = str(problem["loc"][0]) if problem["loc"] else ""
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            nearest = difflib.get_close_matches(key.lower(), Job.model_fields, n=1, cutoff=0)[0]
            yield f"Unknown key {key!r}. Did you mean {nearest!r}?"
        elif problem["type"] == "missing":
            yield f"No {key} is given. {Job.model_fields[key].description}"
        else:
            yield f"{key} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}." if key else f"{reason}."


def _map_paths(fields: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def apply(value: object) -> object:
        if isinstance(value, list):
            return [apply(item) for item in value]
        return change(value) if isinstance(value, str) else value

    return {key: apply(value) if key in PATH_FIELDS else value for key, value in fields.items()}


def _from_file(text: str, folder: Path) -> str:
    text = os.path.expanduser(text.replace("\\", "/"))
    return text if re.match(r"[A-Za-z]:/", text) else os.path.normpath(folder / text)


def _for_file(path: Path, folder: Path) -> str:
    real = path.parent.resolve() / path.name
    if real.parts[:2] != folder.parts[:2]:  # another drive or volume does not move with the job
        return path.absolute().as_posix()
    return Path(os.path.relpath(real, folder)).as_posix()
