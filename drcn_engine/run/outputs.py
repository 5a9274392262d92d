"""Where a job's frames go, and which of them come from an earlier result."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from drcn_engine.errors import InputError
from drcn_engine.files.disk import settled
from drcn_engine.files.frames import format_of
from drcn_engine.files.raster import check_conversion
from drcn_engine.files.sequence import FORMATS, describe_frames, find_sequence, numbered_pattern, written_pattern
from drcn_engine.files.thumbnails import check_no_thumbnail_part
from drcn_engine.job import Job
from drcn_engine.movies import frame_path, is_movie, split_frame
from drcn_engine.run.inputs import Inputs, Picture, picture_at
from drcn_engine.run.problems import Problems

JOIN_FRAMES = 6


@dataclass
class Outputs:
    paths: dict[int, Path] = field(default_factory=dict)  # every frame of the result, filled or copied
    copies: dict[int, Picture] = field(default_factory=dict)  # the base's frames outside the range
    joins: dict[int, tuple[Picture, float]] = field(default_factory=dict)  # a base frame, and the new fill's share


def survey_outputs(job: Job, inputs: Inputs, problems: Problems) -> Outputs:
    outputs = Outputs()
    with problems.noting():
        if job.base:
            _survey_base(job, job.base, inputs, outputs, problems)
    with problems.noting():
        outputs.paths = output_paths(job.output, sorted([*inputs.frames, *outputs.copies]), inputs.plate_paths)
    if not outputs.paths:
        return outputs
    first = next(iter(outputs.paths.values()))
    with problems.noting():
        for picture in inputs.plates.values():
            check_no_thumbnail_part(picture.header, picture.part)
        if inputs.plates:
            check_conversion(next(iter(inputs.plates.values())).header, format_of(first), job.output)
    if job.aovs and format_of(first) != "exr":
        problems.errors.append(f"{job.output} cannot hold the layers of --aovs. End its name in .exr.")
    if any(picture.header.format != format_of(first) for picture in outputs.copies.values()):
        problems.errors.append(f"{job.base} and {job.output} are different formats. Write the format of the base.")
    return outputs


def output_paths(output: Path, numbers: list[int], plate_paths: Mapping[int, Path]) -> dict[int, Path]:
    """The file of each of these frames, for an output that is a pattern, a folder, a movie or one name."""
    output = settled(output) if output.name == ".." else settled(output.parent) / output.name
    pattern = written_pattern(output)
    if output.is_dir() or not (output.suffix or pattern):
        return {number: output / _frame_name(plate_paths[number]) for number in numbers}
    if is_movie(output):
        if pattern:
            raise InputError(f"{output} is a movie, which is one file. Take the frame number out of its name.")
        return {number: frame_path(output, place) for place, number in enumerate(numbers, 1)}
    if output.suffix.lower() not in FORMATS:
        raise InputError(
            f"Cannot write {output}. End the name in .exr, .dpx, .tif, .png, .mov or .mp4, as in clean.####.exr."
        )
    numbered = numbered_pattern(output)
    if not pattern and numbered and len(plate_paths) > 1 and numbered[1] in plate_paths:
        pattern = numbered[0]
    if pattern:
        return {number: pattern.path(number) for number in numbers}
    if len(numbers) > 1:
        raise InputError(f"{output} has no place for the frame number. Write {output.stem}.####{output.suffix}.")
    return dict.fromkeys(numbers, output)


def _frame_name(plate: Path) -> str:
    file, number = split_frame(plate)
    return file.name if number is None else f"{file.stem}.{number:04d}.exr"


def _survey_base(job: Job, path: Path, inputs: Inputs, outputs: Outputs, problems: Problems) -> None:
    base = find_sequence(path)
    inputs.files.update(base.paths.values())
    if is_movie(path) or is_movie(job.output):
        raise InputError(
            "--base keeps frames bit for bit, which a movie cannot do. "
            "Write frames, such as clean.####.exr, or leave out --base and render the whole movie."
        )
    if not job.frames:
        raise InputError(f"--base {path} needs --frames, to say which frames to do again.")
    if not inputs.frames:
        return
    first, last = inputs.frames[0], inputs.frames[-1]
    span = [n for n in inputs.plate_paths if min(first, *base.paths) <= n <= max(last, *base.paths)]
    if missing := [number for number in span if number not in base.paths and number not in inputs.frames]:
        raise InputError(f"The base {base.name} lacks {describe_frames(missing)}. Restore it, or widen --frames.")
    if not base.paths.keys() & set(span):
        raise InputError(
            f"The base {base.name} has {describe_frames(base.paths)}, none of the plate's. Check the path."
        )

    def check(number: int) -> Picture:
        picture = picture_at(base.paths[number], job)
        if picture.header.display != inputs.plates.get(number, picture).header.display:
            raise InputError(
                f"{picture.header.path} is not the size of the plate. Give an earlier result of this shot."
            )
        return picture

    outputs.copies = problems.each((number for number in span if not first <= number <= last), check)
    shares = _join_shares(inputs.frames, span[0] < first, span[-1] > last, inputs.cleans)
    pictures = problems.each((number for number in shares if number in base.paths), check)
    outputs.joins = {number: (picture, shares[number]) for number, picture in pictures.items()}


def _join_shares(frames: list[int], before: bool, after: bool, painted: Collection[int]) -> dict[int, float]:
    """The new fill dissolves in from each end that meets the base. It is whole at the middle and at a clean frame."""
    shares: dict[int, float] = {}
    for meets, inwards in ((before, frames), (after, frames[::-1])):
        nearest_paint = next((step for step, number in enumerate(inwards) if number in painted), JOIN_FRAMES)
        length = min(JOIN_FRAMES, (len(frames) - 1) // 2, nearest_paint) if meets else 0
        shares |= {number: (step + 1) / (length + 1) for step, number in enumerate(inwards[:length])}
    return shares


def check_writable(folder: Path, remedy: str) -> None:
    folder = settled(folder)
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write in {folder}: {nearest} is not a folder that you may write to. {remedy}.")
