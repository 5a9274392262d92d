"""Pairing a job's plate with its mattes and clean frames, from names and headers alone."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

from drcn_engine.errors import InputError
from drcn_engine.files import movie
from drcn_engine.files import sequence as sequences
from drcn_engine.files.channels import Channel, colour_channels, named
from drcn_engine.files.frames import check_readable, read_header
from drcn_engine.files.header import Header, Window, check_size
from drcn_engine.files.mattes import candidates
from drcn_engine.files.sequence import describe_frames, find_sequence
from drcn_engine.job import Job, frame_range
from drcn_engine.movies import file_of, is_movie
from drcn_engine.run.problems import Problems


@dataclass(frozen=True)
class Picture:
    """A frame's colour."""

    header: Header
    channels: Sequence[Channel]

    @property
    def part(self) -> int:
        return self.channels[0].part

    @property
    def window(self) -> Window:
        return self.header.parts[self.part].window


@dataclass(frozen=True)
class MatteFiles:
    """A matte, a holdout or a surface, by the plate's frame numbers."""

    role: str
    name: str
    channels: tuple[str, ...]  # as the user gave them
    ids: tuple[str, ...]
    view: str | None
    headers: dict[int, Header] = field(default_factory=dict)

    @property
    def option(self) -> str:
        return f"--{self.role}-channel"

    def options(self, header: Header) -> list[list[Channel]]:
        """For each name that the user gave, the channels that it could mean."""
        names = self.channels or (None,)
        return [candidates(header, name, self.view, self.option, by_id=bool(self.ids)) for name in names]

    def labelled(self, header: Header, labels: Sequence[str]) -> list[Channel]:
        if self.ids:  # a Cryptomatte's depth may change from frame to frame
            return [channel for group in self.options(header) for channel in group]
        return [candidates(header, label, self.view, self.option)[0] for label in labels]


@dataclass
class Inputs:
    """Complete only if the survey found no errors."""

    numbers: list[int] = field(default_factory=list)  # the context
    frames: list[int] = field(default_factory=list)  # those of them to fill
    plate_paths: dict[int, Path] = field(default_factory=dict)  # the whole sequence
    plates: dict[int, Picture] = field(default_factory=dict)
    canvas: Window = field(default_factory=lambda: Window(0, 0, 0, 0))  # covers every frame's data window
    mattes: dict[str, MatteFiles] = field(default_factory=dict)  # by role: "matte", and any "holdout" or "surface"
    cleans: dict[int, Picture] = field(default_factory=dict)
    files: set[Path] = field(default_factory=set)  # every file of every input, whether read or not

    def sources(self) -> list[dict[int, Header]]:
        """The headers, by frame, of the plate, the clean frames and each of the mattes."""
        pictures = [{n: picture.header for n, picture in group.items()} for group in (self.plates, self.cleans)]
        return pictures + [files.headers for files in self.mattes.values()]


def picture_at(path: Path, job: Job, *, is_plate: bool = True) -> Picture:
    """A clean frame may be a plain RGB file even where the plate has views and layers."""
    header = read_header(path)
    if header.format == movie.FORMAT and sequences.FORMATS.get(job.output.suffix.lower()) in ("png", "tiff"):
        header = movie.as_codes(header)
    if all(part.unreadable for part in header.parts):
        check_readable(header, 0)
    view = job.view if is_plate or job.view in header.views else None
    layer = job.layer if is_plate or (job.layer and named(header, job.layer, view)) else None
    picture = Picture(header, colour_channels(header, view, layer))
    check_readable(header, picture.part)
    return picture


def shifted_canvas(canvas: Window, plate: Picture, header: Header, part: int) -> Window:
    """The canvas in another file's coordinates. Formats that have none lie at the corner of the display window."""
    if header.format == "exr" or header.parts[part].window == plate.window:
        return canvas
    return canvas._replace(x=canvas.x - plate.header.display.x, y=canvas.y - plate.header.display.y)


def same_size(plate: Picture, header: Header, part: int) -> bool:
    return header.display.shape == plate.header.display.shape or header.parts[part].window == plate.window


def _sizes(plate: Picture, header: Header) -> str:
    theirs, ours = header.display, plate.header.display
    return f"{header.path} is {theirs.width}x{theirs.height}, but the plate is {ours.width}x{ours.height}"


def survey(job: Job, problems: Problems) -> Inputs:
    inputs, found = Inputs(files={job.weights} if job.weights else set()), {}
    paths = {"matte": job.matte, "holdout": job.holdout, "surface": job.surface}
    for role, path in {"plate": job.plate, **paths}.items():
        with problems.noting():
            if path is not None:
                found[role] = find_sequence(path)
                inputs.files.update(map(file_of, found[role].paths.values()))
    if "plate" in found:
        _survey_plate(job, found["plate"], found.get("matte"), inputs, problems)
    channels = {"matte": job.matte_channel, "holdout": (job.holdout_channel,), "surface": (job.surface_channel,)}
    for role, path in paths.items():
        names, ids = tuple(filter(None, channels[role])), job.matte_id if role == "matte" else ()
        if role in found or (path is None and (names or ids)):
            files = MatteFiles(role, found[role].name if path else str(job.plate), names, ids, job.view)
            inputs.mattes[role] = _survey_matte(job, files, found.get(role), inputs, problems)
    for path in job.clean_frames:
        with problems.noting():
            _survey_clean(job, path, inputs)
    return inputs


def survey_plate(job: Job, problems: Problems) -> Inputs:
    """As `survey`, of the plate alone."""
    inputs = Inputs()
    _survey_plate(job, find_sequence(job.plate), None, inputs, problems)
    return inputs


def _survey_plate(
    job: Job, plate: sequences.Sequence, matte: sequences.Sequence | None, inputs: Inputs, problems: Problems
) -> None:
    inputs.plate_paths = plate.paths
    has = f"{plate.name} has {describe_frames(plate.paths)}"
    context = frame_range(job.context) if job.context else range(min(plate.paths), max(plate.paths) + 1)
    inputs.numbers = [number for number in plate.paths if number in context]
    frames = frame_range(job.frames) if job.frames else context
    inputs.frames = [number for number in inputs.numbers if number in frames]
    if not inputs.numbers:
        problems.errors.append(f"{has}, and none in --context {job.context}. Change the range.")
        return
    if outside := [number for number in plate.paths if number in frames and number not in context]:
        problems.errors.append(f"--context {job.context} leaves out {describe_frames(outside)} of --frames. Widen it.")
    elif not inputs.frames:
        problems.errors.append(f"{has}, and none in --frames {job.frames}. Change the range.")
    elif job.frames and (frames[0] < min(plate.paths) or frames[-1] > max(plate.paths)):
        problems.warnings.append(f"{has}, so --frames {job.frames} is cut to those.")

    # A gap is meant if the matte has it too. If the matte has the frame, the plate has lost it.
    span = range(inputs.numbers[0], inputs.numbers[-1] + 1)
    offset = _offset(job, "matte", matte, inputs) if matte else 0
    matted = [number + offset for number in matte.paths] if matte and not matte.still else []
    wanted = [n for n in matted if n in span or (job.frames and n in frames) or (job.context and n in context)]
    lost = [number for number in wanted if number not in plate.paths]
    if plate.pattern and lost:
        problems.errors.append(
            f"{plate.pattern.path(lost[0])} is missing: the matte has {describe_frames(lost)} and the plate does not. "
            "Restore the plate, or keep --context and --frames to the frames that it has."
        )
    elif len(span) > len(inputs.numbers):
        problems.warnings.append(f"{has}: there are gaps.")
    if (
        (plate.pattern or is_movie(job.plate))
        and not lost
        and not job.context
        and (beyond := [number for number in matted if number not in span])
    ):
        problems.warnings.append(f"{has}, but the matte also has {describe_frames(beyond)}. Is the plate complete?")

    def check(number: int) -> Picture:
        picture = picture_at(plate.paths[number], job)
        first = firsts.setdefault(0, picture)
        if picture.header.display.shape != first.header.display.shape:
            raise InputError(f"{_sizes(first, picture.header)} at first. Render it again, or set --context.")
        return picture

    firsts: dict[int, Picture] = {}
    inputs.plates = problems.each(inputs.numbers, check)
    if is_movie(job.plate) and movie.movie_at(job.plate).video.is_interlaced:
        problems.warnings.append(f"{plate.name} is interlaced. If the fill combs, deinterlace it first.")
    if inputs.plates:
        inputs.canvas = reduce(Window.union, (picture.window for picture in inputs.plates.values()))
        with problems.noting():
            check_size(f"The area that the data windows of {plate.name} cover", inputs.canvas)


def _survey_matte(
    job: Job, files: MatteFiles, sequence: sequences.Sequence | None, inputs: Inputs, problems: Problems
) -> MatteFiles:
    """With no sequence, the matte is a channel of the plate."""
    role, paths = files.role, {}
    headers = {picture.header.path: picture.header for picture in inputs.plates.values()}
    if sequence is None:
        paths = {number: picture.header.path for number, picture in inputs.plates.items()}
    elif sequence.still:
        paths = dict.fromkeys(inputs.numbers, next(iter(sequence.paths.values())))
        _check_still(job, role, sequence, inputs, problems)
    else:
        offset = _offset(job, role, sequence, inputs)
        paths = {n: sequence.paths[n - offset] for n in inputs.numbers if n - offset in sequence.paths}
        if missing := [number for number in inputs.numbers if number not in paths]:
            problems.errors.append(_uncovered(role, sequence, offset, missing, inputs.plate_paths))

    def check(number: int) -> Header:
        path = paths[number]
        header = headers.get(path) or headers.setdefault(path, read_header(path))
        part = files.options(header)[0][0].part
        check_readable(header, part)
        plate = inputs.plates.get(number)
        if plate and job.matte_fit == "exact" and not same_size(plate, header, part):
            raise InputError(
                f"{_sizes(plate, header)}. "
                "Give --matte-fit scale to stretch it, or --matte-fit place to lay it on as it is."
            )
        return header

    return replace(files, headers=problems.each(paths, check))


def _offset(job: Job, role: str, matte: sequences.Sequence, inputs: Inputs) -> int:
    """What is added to a matte's numbers to give the plate's."""
    plate = inputs.plate_paths
    # A movie has no numbers of its own, so one as long as the plate can only run with it.
    is_twin = is_movie(Path(matte.name)) and len(matte.paths) == len(plate) == max(plate) - min(plate) + 1
    if is_twin and (role != "matte" or job.matte_offset is None):
        return min(plate) - min(matte.paths)
    in_step = role != "matte" and matte.paths.keys() >= set(inputs.numbers)
    return 0 if in_step else job.matte_offset or 0


def _check_still(job: Job, role: str, still: sequences.Sequence, inputs: Inputs, problems: Problems) -> None:
    """A lone file with a frame number may be all that there is so far of a moving matte."""
    (path,) = still.paths.values()
    numbers = [] if still.held or len(inputs.numbers) < 2 else _frames_named(path, inputs)
    offsets = {0, job.matte_offset or 0}
    if matching := [
        number + offset for number in numbers for offset in offsets if number + offset in inputs.plate_paths
    ]:
        problems.errors.append(
            f"The {role} {path} is named as frame {matching[0]} alone, "
            f"but the plate has {describe_frames(inputs.numbers)}. "
            f"Render its other frames, or write --{role} {path}{sequences.HELD} to hold it for all of them."
        )
    elif numbers:
        problems.warnings.append(f"The {role} {path} is one numbered file, and is held for every frame.")


def _frames_named(path: Path, inputs: Inputs) -> list[int]:
    return sequences.frames_named(path.name, [plate.name for plate in list(inputs.plate_paths.values())[:2]])


def _uncovered(role: str, sequence: sequences.Sequence, offset: int, missing: list[int], plate: Collection[int]) -> str:
    shift = min(plate) - min(sequence.paths)
    has = f"The {role} {sequence.name} has {describe_frames(sequence.paths)}"
    overlaps = any(number + offset in plate for number in sequence.paths)
    if shift != offset and (not overlaps or len(plate) == len(sequence.paths)):
        return (
            f"{has}, but the plate has {describe_frames(plate)}. If they start together, give --matte-offset {shift}."
        )
    first = f" ({sequence.pattern.path(missing[0] - offset).name} is missing)" if sequence.pattern else ""
    return (
        f"{has}, and nothing for the plate's {describe_frames(missing)}{first}. "
        f"Render the rest of the {role}, or narrow --context."
    )


def _survey_clean(job: Job, given: Path, inputs: Inputs) -> None:
    if not given.exists() and (tied := re.fullmatch(r"(.+)@(-?\d+)", given.name)):
        paths = {int(tied[2]): given.with_name(tied[1])}
    elif given.is_dir() or (not given.exists() and sequences.written_pattern(given)):
        paths = find_sequence(given).paths
    else:
        read_header(given)  # that it is missing matters more than how it is named
        numbers = {number for number in _frames_named(given, inputs) if number in inputs.plate_paths}
        numbered = sequences.numbered_pattern(given)
        if numbered and numbered[1] in numbers and numbered[0].head.endswith("."):
            numbers = {numbered[1]}
        numbers = set(inputs.plate_paths) if len(inputs.plate_paths) == 1 else numbers
        if inputs.plate_paths and len(numbers) != 1:
            raise InputError(
                f"The name of {given} does not say which of the plate's {describe_frames(inputs.plate_paths)} "
                f"it was painted on. Write it as {given.name}@{min(inputs.plate_paths)}, with that frame's number."
            )
        paths = dict.fromkeys(numbers, given)
    inputs.files.update(paths.values())
    for number, path in paths.items():
        clean, plate = picture_at(path, job, is_plate=False), inputs.plates.get(number)
        if inputs.numbers and number not in inputs.numbers:
            raise InputError(
                f"{path} is for frame {number}, but only {describe_frames(inputs.numbers)} may be read. "
                "Check the number, or widen --context."
            )
        if number in inputs.cleans and inputs.cleans[number].header.path != path:
            raise InputError(f"{path} and {inputs.cleans[number].header.path} are both for frame {number}. Keep one.")
        if plate and not same_size(plate, clean.header, clean.part):
            raise InputError(f"{_sizes(plate, clean.header)}. Paint on the plate at its own size.")
        if job.clean_alpha and not named(clean.header, "A", job.view):
            raise InputError(f"{path} has no alpha. Save it with one, or leave out --clean-alpha.")
        inputs.cleans[number] = clean
