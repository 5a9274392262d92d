"""Running a job on arrays in memory."""

import contextlib
import operator
import tempfile
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drcn_engine.errors import InputError
from drcn_engine.files.encoding import measured_encoding
from drcn_engine.files.header import Window, check_size
from drcn_engine.files.matte_ids import is_id
from drcn_engine.files.matte_levels import Codes, Haze, Levels
from drcn_engine.files.mattes import THRESHOLD, THRESHOLD_8_BIT, Matte, solid, thinned
from drcn_engine.files.samples import to_float, to_stored
from drcn_engine.footage import CleanFrame, Fill, Pixels
from drcn_engine.job import Job, frame_range
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.run.composite import aovs_of, composite, stored_channels
from drcn_engine.run.driver import Progress, finish_frames, quiet, start_engine
from drcn_engine.run.hole import make_hole
from drcn_engine.run.shadowing import with_shadow
from drcn_engine.shadows import Unshadowed
from drcn_engine.storage.store import Store

CONTROLS = (
    *("invert_matte", "grow", "feather", "matte_mode", "clean_alpha", "frames"),
    *("matte_id", "matte_threshold", "shadows"),
    *("source", "motion", "grain", "relight", "encoding", "quality", "device", "weights", "cache"),
)


def inpaint_arrays(
    plate: ArrayLike,
    matte: ArrayLike,
    *,
    holdout: ArrayLike | None = None,
    surface: ArrayLike | None = None,
    clean_frames: Mapping[int, ArrayLike] | None = None,
    first_frame: int = 0,
    aovs: NDArray[Any] | None = None,
    progress: Progress | None = None,
    **controls: Any,
) -> NDArray[Any]:
    """The clean plate, in the plate's shape and type. The arguments are not changed.

    Args:
        plate: (T, H, W, C), or (H, W, C) for one frame: half, float, double, uint8 or uint16. The first three
            channels are cleaned, or the first if C is 1 or 2. The others come back as they are.
        matte: (T, H, W), or (H, W) for every frame. Bool, 0..1, code values or ids; white is removed.
        holdout: As the matte.
        surface: As the matte.
        clean_frames: Painted frames by frame number, each (H, W, C).
        first_frame: The number of the first frame. Grain is seeded by frame number.
        aovs: A (T, H, W, 3) float array to fill with the matte used, the confidence and the invented share.
        controls: Any of the Job's fields in CONTROLS. Outside `frames` the plate comes back as it is.
    """
    if unknown := sorted(controls.keys() - set(CONTROLS)):
        raise InputError(f"inpaint_arrays takes no {unknown[0]!r}. Its controls are {', '.join(CONTROLS)}.")
    job = Job(plate="-", matte="-", output="-", **controls)
    original = np.asarray(plate)
    given = _native(original)
    if given.ndim not in (3, 4) or not given.size or (given.shape[-1] > 4 and given.shape[-3] <= 4):
        raise InputError(f"The plate's shape is {given.shape}. Give (T, H, W, C) or (H, W, C), with channels last.")
    plates = given.reshape(-1, *given.shape[-3:])
    shape = plates.shape[:3]
    check_size("The plate", Window(0, 0, shape[2], shape[1]))
    if aovs is not None and (aovs.shape != (*given.shape[:-1], 3) or aovs.dtype.kind != "f"):
        raise InputError(f"aovs is {aovs.dtype} {aovs.shape}. Give a float array of shape {(*given.shape[:-1], 3)}.")
    numbers = range(first_frame, first_frame + len(plates))
    frames = [number for number in numbers if job.frames is None or number in frame_range(job.frames)]
    if not frames:
        raise InputError(f"The plate has frames {numbers[0]}-{numbers[-1]}, and none in {job.frames}. Set first_frame.")

    mattes = _mattes(job, "matte", matte, shape)
    holdouts = None if holdout is None else _mattes(job, "holdout", holdout, shape)
    surfaces = None if surface is None else _mattes(job, "surface", surface, shape)
    holes = {
        number: make_hole(job, mattes(index), None if holdouts is None else holdouts(index))
        for index, number in enumerate(numbers)
    }
    footage = ArrayFootage(
        [_colour("The plate", frame) for frame in plates],
        [hole.masks.hole for hole in holes.values()],
        [hole.masks.holdout for hole in holes.values()],
        {number: _clean(job, number, pixels, numbers, shape) for number, pixels in (clean_frames or {}).items()},
        "display" if job.encoding == "auto" else job.encoding,
        numbers,
        None if surfaces is None else [surfaces(index).mask() for index in range(len(numbers))],
    )
    if job.encoding == "auto" and plates.dtype.kind == "f":
        footage.encoding, _ = measured_encoding(((footage.plate(n), footage.masks(n)) for n in numbers), len(numbers))

    result, layers = plates.copy(), None
    if aovs is not None:
        layers = aovs if given.ndim == 4 else aovs[None]
        layers[...] = 0
    frames, progress = [number for number in frames if holes[number].weight.size], progress or quiet
    if not frames:
        return original.copy()
    erased = (
        job.invert_matte
        and plates.shape[3] in (2, 4)
        and np.array_equal(_frames("matte", matte, shape), plates[..., -1])
    )

    def finish(number: int, fill: Fill) -> None:
        hole, fill = with_shadow(seen, number, holes[number], fill)
        where = np.unravel_index(np.flatnonzero(hole.masks.hole), shape[1:])
        under, types = footage.plate(number)[where], [plates.dtype] * (3 if plates.shape[3] >= 3 else 1)
        colour = composite(under, fill.colour, hole.weight)
        for channel, values in enumerate(stored_channels(colour, under, hole.weight, types)):
            result[number - first_frame, ..., channel][where] = values
        if erased:  # the matte is the plate's own alpha, under which the fill would be invisible
            result[number - first_frame, ..., -1][where] = to_stored(np.ones(1, np.float32), plates.dtype)
        if layers is not None:
            layers[number - first_frame][where] = np.stack(aovs_of(fill, hole.weight), axis=1)

    with tempfile.TemporaryDirectory(prefix="drcn-") as folder:
        store = Store(job.cache or Path(folder))
        seen = Unshadowed(footage, store, progress) if job.shadows == "remove" else footage
        engine = start_engine(job, seen, store)
        engine.analyse(progress)
        with contextlib.closing(finish_frames(engine, frames, frames, finish)) as finished:
            for done, _ in enumerate(finished, 1):
                progress("render", done, len(frames))
    return result.reshape(given.shape).astype(original.dtype, copy=False)


def _colour(name: str, frame: NDArray[Any]) -> Pixels:
    """(H, W, 3) half or float from (H, W, C)."""
    if frame.dtype.name not in ("float16", "float32", "float64", "uint8", "uint16"):
        raise InputError(f"{name} is {frame.dtype}. Give floating point, uint8 or uint16.")
    colour = frame[..., :3] if frame.shape[2] >= 3 else frame[..., [0, 0, 0]]
    return np.ascontiguousarray(to_float(colour), np.float16 if frame.dtype == np.float16 else np.float32)


def _native(given: ArrayLike) -> NDArray[Any]:
    """In this machine's byte order."""
    values = np.asarray(given)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _frames(role: str, matte: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """(T, H, W), or (1, H, W) for a still."""
    values = _native(matte)
    if values.shape not in (shape, shape[1:], (*shape, 1), (*shape[1:], 1), (1, *shape[1:])):
        raise InputError(f"The {role}'s shape is {values.shape}. This plate needs {shape}, or {shape[1:]} for a still.")
    if values.dtype.kind not in "biuf":
        raise InputError(f"The {role} is {values.dtype}. Give bool, integers or floating point.")
    return values.reshape(-1, *shape[1:])


def _mattes(job: Job, role: str, matte: ArrayLike, shape: tuple[int, ...]) -> Callable[[int], Matte]:
    """The matte of the frame at each index, read as a file of the same values would be."""
    frames = _frames(role, matte, shape)
    usual = THRESHOLD_8_BIT if frames.dtype == np.uint8 else THRESHOLD
    ids, chosen, invert = (
        (job.matte_id, job.matte_threshold, job.invert_matte) if role == "matte" else ((), None, False)
    )

    def levels(values: NDArray[Any]) -> Levels:
        soft = Matte(to_float(thinned(values)), usual)
        return Levels(Codes.of(values), Haze.of(soft.inverted() if invert else soft), usual)

    if unseen := [wanted for wanted in ids if not any(is_id(values, wanted).any() for values in frames)]:
        raise InputError(f"No frame of the matte shows matte_id {', '.join(unseen)}. Check the number.")
    is_id_mask = not ids and reduce(operator.or_, map(levels, frames)).are_ids(
        f"The {role}", role, mix=job.matte_mode == "mix", chosen_threshold=chosen
    )

    def at(index: int) -> Matte:
        values = frames[index % len(frames)]
        if ids:
            values = reduce(np.logical_or, (is_id(values, wanted) for wanted in ids))
        values = values > 0 if is_id_mask else values
        return Matte(to_float(np.ascontiguousarray(values)), usual if chosen is None else chosen)

    return at


def _clean(job: Job, number: int, given: ArrayLike, numbers: range, shape: tuple[int, ...]) -> CleanFrame:
    pixels, name = _native(given), f"Clean frame {number}"
    if number not in numbers:
        raise InputError(f"{name} is outside the plate's frames, {numbers[0]}-{numbers[-1]}. Set first_frame.")
    if pixels.shape[:-1] != shape[1:] or (job.clean_alpha and pixels.shape[2] not in (2, 4)):
        raise InputError(f"{name} has shape {pixels.shape}. Give {(*shape[1:], 4 if job.clean_alpha else 3)}.")
    return CleanFrame(
        _colour(name, pixels), solid(to_float(np.ascontiguousarray(pixels[..., -1]))) if job.clean_alpha else None
    )
