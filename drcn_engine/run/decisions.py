"""What is judged once for a whole shot, from its pixels: the mattes' channels and coverage, and the encoding."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

import drcn_engine
from drcn_engine.errors import InputError
from drcn_engine.files.channels import channels_of, listed
from drcn_engine.files.encoding import Frames, choose_encoding
from drcn_engine.files.matte_levels import lifted_black_error
from drcn_engine.footage import Encoding
from drcn_engine.job import Job
from drcn_engine.movies import file_of
from drcn_engine.run.digests import digests_of, frame_digest
from drcn_engine.run.driver import spread
from drcn_engine.run.file_footage import IO_THREADS, FileFootage
from drcn_engine.run.inputs import Inputs
from drcn_engine.run.matte_reading import Reading, judge_matte
from drcn_engine.run.problems import Problems
from drcn_engine.storage.store import Store, key_of

HOLE_FIELDS = {"matte_fit", "invert_matte", "grow", "feather", "matte_mode", "clean_alpha", "view", "layer"}
HOLE_FIELDS |= {"matte_id", "matte_threshold", "shadows"}


@dataclass(frozen=True)
class Decisions:
    readings: dict[str, Reading]  # of each matte, by role
    coverage: dict[str, str]  # of each: "empty" or "full" on every frame, else "some"
    encoding: Encoding
    encoding_reason: str


def open_footage(job: Job, inputs: Inputs, cache: Store) -> tuple[FileFootage, Decisions]:
    """The decisions are cached, so that a farm task decodes no frame to make them again."""
    controls = sorted(job.model_dump(include=HOLE_FIELDS).items()), tuple(inputs.canvas)
    sources, digests = inputs.sources(), dict[Path, str]()
    for source in sources:
        digests |= digests_of((header for header in source.values() if file_of(header.path) not in digests), cache)
    contents = {
        n: [frame_digest(source[n], digests) if n in source else None for source in sources] for n in inputs.numbers
    }
    asked = [files.channels for files in inputs.mattes.values()], list(inputs.mattes), job.encoding, job.colorspace
    key = key_of("decisions", drcn_engine.__version__, controls, asked, contents)
    footage = FileFootage(job, inputs)
    try:
        if known := cache.recall(key):
            readings = {role: Reading(**reading) for role, reading in known["readings"].items()}
            decisions = Decisions(**known | {"readings": readings})
        else:
            decisions = _decide(footage)
            cache.remember(key, asdict(decisions))
    except BaseException:
        footage.close()
        raise
    footage.readings, footage.encoding, footage.file_digests = decisions.readings, decisions.encoding, digests
    footage.frame_digests = {n: key_of(files, controls, decisions.readings) for n, files in contents.items()}
    return footage, decisions


def _decide(footage: FileFootage) -> Decisions:
    problems, footage.readings = Problems(), {}
    for role, files in footage.inputs.mattes.items():
        with problems.noting():
            footage.readings[role] = judge_matte(footage.job, files, footage.decode, IO_THREADS)
    problems.raise_any()
    coverage = _coverage(footage)
    _check_clean_frames(footage)
    return Decisions(footage.readings, coverage, *_encoding(footage))


def _check_clean_frames(footage: FileFootage) -> None:
    """A PNG painted for a linear plate, or a linear EXR for a log DPX, has been through a colour conversion."""
    for number, picture in footage.inputs.cleans.items():
        clean, plate = footage.clean_frame(number), footage.inputs.plates[number]
        if clean.clean is not None and not clean.clean.any():
            raise InputError(f"The alpha of {picture.header.path} is solid nowhere. Leave out --clean-alpha.")
        if picture.header.format == plate.header.format:
            continue
        shared = ~footage.masks(number).hole if clean.clean is None else ~footage.masks(number).hole & clean.clean
        rows, columns = (axis[:: 1 + axis.size // 10_000] for axis in np.nonzero(shared))
        change = np.abs(clean.pixels[rows, columns].astype(np.float32) - footage.plate(number)[rows, columns])
        if change.size and np.median(np.nan_to_num(change)) > 0.05:
            raise InputError(
                f"{picture.header.path} does not match the plate's values outside the matte. "
                f"Save it in the plate's colour space, as {plate.header.format.upper()}."
            )


def _coverage(footage: FileFootage) -> dict[str, str]:
    coverage = {}
    for role, files in footage.inputs.mattes.items():
        some = gaps = False
        lowest = 1.0
        for number in spread(footage.numbers)[: 1 if footage.one_hole else None]:
            matte = footage.matte(role, number)
            matte = matte.inverted() if role == "matte" and footage.job.invert_matte else matte
            mask, window = matte.mask(), footage.canvas.overlap(footage.inputs.plates[number].window)
            some, gaps = some or bool(mask.any()), gaps or not mask[window].all()
            if some and gaps:
                break
            lowest = min(lowest, float(matte.values.min())) if some else lowest
        coverage[role] = "empty" if not some else "some" if gaps else "full"
        if coverage[role] != "full":
            continue
        if role == "matte" and (footage.job.matte_threshold == 0 or files.ids):
            continue
        if lowest < 0.5 and footage.job.matte_mode == "replace":
            raise lifted_black_error(describe(footage, role, "full"), role, lowest)
        if not files.channels and len(channels_of(files.headers[footage.numbers[0]], footage.job.view)) > 1:
            raise InputError(f"{describe(footage, role, 'full')}. If that is meant, name it with {files.option}.")
    return coverage


def describe(footage: FileFootage, role: str, coverage: str) -> str:
    files = footage.inputs.mattes[role]
    channels = listed(channels_of(files.headers[footage.numbers[0]], footage.job.view))
    used = "+".join(footage.readings[role].labels)
    return f"The {role} {files.name} (channels: {channels}) is {coverage} on every frame in {used}"


def _encoding(footage: FileFootage) -> tuple[Encoding, str]:
    def frames() -> Frames:
        first, *rest = footage.numbers
        yield footage.plate(first), footage.masks(first)  # which is enough for most plates
        footage.read_ahead(rest)
        yield from ((footage.plate(number), footage.masks(number)) for number in rest)
        footage.read_ahead(())

    headers = [picture.header for picture in footage.inputs.plates.values()]
    return choose_encoding(footage.job.encoding, footage.job.colorspace, headers, frames())
