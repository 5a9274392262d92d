"""From one frame's fill to its output file."""

import shutil

import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files.frames import check_unchanged, read_colour, write_edited, writing
from drcn_engine.files.header import Edit
from drcn_engine.files.samples import to_stored
from drcn_engine.footage import Fill, Pixels
from drcn_engine.run.composite import AOV_NAMES, aovs_of, composite, stored_channels
from drcn_engine.run.driver import Progress
from drcn_engine.run.hole import Hole
from drcn_engine.run.planning import Plan, refusal
from drcn_engine.run.record import Record, change_checksum, hole_digest, pack_region
from drcn_engine.run.shot import Shot


def write_frame(shot: Shot, number: int, hole: Hole, fill: Fill, device: str) -> Record:
    picture, count = shot.inputs.plates[number], len(hole.weight)
    inside = shot.inputs.canvas.overlap(picture.window)
    types = picture.header.parts[picture.part].channels
    names = [channel.name for channel in picture.channels]
    window_hole = hole.masks.hole[inside]
    window_index, values, decoded = np.flatnonzero(window_hole), {}, {}
    under = np.zeros((0, 3), np.float32)
    stored = list(under.T[: len(names)])
    if count:
        plate, index = shot.footage.plate(number), np.flatnonzero(hole.masks.hole)
        under = plate.reshape(-1, 3).take(index, axis=0)
        colour = _joined(shot, number, index, under, composite(under, fill.colour, hole.weight))
        stored = stored_channels(colour, under, hole.weight, [types[name] for name in names], picture.header.bits)
        values = dict(zip(names, stored, strict=True))
        if alpha := shot.footage.erased_alpha(number):
            values[alpha] = to_stored(np.ones(count, np.float32), types[alpha], picture.header.bits)
        decoded = {name: plate[inside][..., c] for c, name in enumerate(names) if types[name] == plate.dtype}

    layers = {}
    if shot.job.aovs:
        views, view = picture.header.views, shot.job.view
        prefix = f"drcn.{view}" if len(picture.header.parts) == 1 and view in views[1:] else "drcn"
        aovs = zip(AOV_NAMES, aovs_of(fill, hole.weight), strict=True)
        layers = {f"{prefix}.{name}": aov.astype(np.float16) for name, aov in aovs}

    record = Record(
        shot.job_digest,
        shot.inputs_digest,
        number,
        shot.version,
        shot.weights,
        device=device if count else "",
        hole=hole_digest(window_hole),
        pixels=count,
        confidence=round(fill.rating, 4) if count else 1.0,
        invented=round(float(fill.invented.mean()), 4) if count else 0.0,
        overlap=hole.overlap,
        checksum=change_checksum(window_index, list(under.T[: len(names)]), stored),
        region=pack_region(window_hole) if shot.job.shadows == "remove" else "",
    )
    edit = Edit(picture.part, window_index, values, layers, record.as_text(), decoded)
    _check_still_free(shot, number)
    if shot.movie:
        shot.movie.keep(number, edit, record)
    else:
        write_edited(picture.header, edit, shot.outputs.paths[number])
    return record


def finish_movie(shot: Shot, plan: Plan, progress: Progress) -> None:
    """Encode the movie, unless it is there already or other chunks of it are still to be rendered."""
    movie = shot.movie
    if not movie or not all(map(movie.has, set(movie.numbers).difference(plan.render, plan.skip))):
        return
    if plan.replace or shot.state(movie.numbers[0]) != "current":
        movie.encode(progress, lambda: _check_still_free(shot, movie.numbers[0]))
    movie.discard_fills()


def copy_frame(shot: Shot, number: int) -> None:
    header = shot.outputs.copies[number].header
    _check_still_free(shot, number)
    with writing(shot.outputs.paths[number]) as partial:
        shutil.copyfile(header.path, partial)
        check_unchanged(header)


def _check_still_free(shot: Shot, number: int) -> None:
    """Another job may have written here since this one was checked."""
    if not shot.job.overwrite and (state := shot.state(number)) not in ("missing", "current"):
        raise InputError(refusal(shot.outputs.paths[number], state, []))


def _joined(
    shot: Shot, number: int, index: NDArray[np.intp], under: Pixels, colour: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The hole's (N, 3), dissolved with the base's near the ends of the range."""
    if number not in shot.outputs.joins:
        return colour
    base, share = shot.outputs.joins[number]
    earlier = read_colour(base.header, base.channels, shot.inputs.canvas).reshape(-1, 3).take(index, axis=0)
    # Where the earlier matte missed, the base still shows the object.
    was_filled = (earlier != under).any(axis=1) & np.isfinite(earlier).all(axis=1)
    return composite(earlier, colour, np.where(was_filled, share, 1).astype(np.float32))
