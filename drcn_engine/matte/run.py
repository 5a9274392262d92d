"""A plate and hints in, matte frames and a sheet out."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from drcn_engine.files.disk import sweep
from drcn_engine.files.sequence import describe_frames
from drcn_engine.footage import Mask
from drcn_engine.matte.footage import MattedPlate, with_shadows
from drcn_engine.matte.hints import Drawn, Hint
from drcn_engine.matte.output import check_free, matte_paths, sheet_path, write_matte
from drcn_engine.matte.pictures import Pictures
from drcn_engine.matte.placing import place_hints
from drcn_engine.matte.sheet import COLUMNS, frames_to_show, tile
from drcn_engine.matte.tracks import Track
from drcn_engine.ordered import in_order
from drcn_engine.review.drawing import grid, save_picture
from drcn_engine.run.driver import quiet
from drcn_engine.run.plate import Plate, open_plate
from drcn_engine.run.problems import Problems

Progress = Callable[[str, int, int], None]  # stage, done, total
WRITERS = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True)
class MatteSummary:
    output: str
    sheet: str
    written: list[int]
    empty: list[int]  # those of them on which nothing is matted
    cuts: list[int]  # the first frame of a new take, where tracking stopped
    objects: int
    device: str
    seconds: float
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def track_matte(
    plate: str | os.PathLike[str],
    output: str | os.PathLike[str],
    hints: Iterable[Hint],
    *,
    shadows: str = "keep",
    frames: str | None = None,
    view: str | None = None,
    layer: str | None = None,
    encoding: str = "auto",
    model: str | os.PathLike[str] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = quiet,
) -> MatteSummary:
    """Track what the hints point at through the shot, and write its matte for every frame.

    The keywords are the flags of `drcn matte`. Raises InputError with every problem that can be seen beforehand.
    """
    began, problems = time.perf_counter(), Problems()
    shadows, device = shadows.strip().lower(), device.strip().lower()
    checked = {"shadows": shadows, "device": device}  # by the same rules as a job's
    shot = open_plate(Path(plate), context=frames, view=view, layer=layer, encoding=encoding, **checked)
    hints, drawings = place_hints(list(hints), shot, problems)
    with problems.noting():
        paths = matte_paths(Path(output).expanduser(), shot)
        check_free(paths, [*shot.paths.values(), *(Path(hint.path) for hint in drawings)], overwrite)
    problems.raise_any()
    with (
        closing(Pictures(shot.read, shot.numbers, shot.canvas.shape, shot.encoding)) as pictures,
        tempfile.TemporaryDirectory(prefix="drcn-") as spill,
    ):
        tracks, traced, used = _track(pictures, hints, drawings, Path(spill), model, device, progress)
        footage = MattedPlate(shot, tracks, traced)
        matte_at = with_shadows(footage, Path(spill, "shadows"), progress) if shadows == "remove" else footage.matte
        empty = _write(shot, pictures, matte_at, hints, paths, progress)
    warnings = list(shot.warnings)
    if empty:
        warnings.append(f"Nothing is matted on {describe_frames(empty)}. If the object shows there, add a hint.")
    seconds = round(time.perf_counter() - began, 2)
    return MatteSummary(
        os.fspath(output),
        str(sheet_path(paths)),
        shot.numbers,
        empty,
        pictures.cuts,
        len(tracks),
        used,
        seconds,
        warnings,
    )


def _track(
    pictures: Pictures,
    hints: Sequence[Hint],
    drawings: Mapping[Drawn, Mask],
    spill: Path,
    model: str | os.PathLike[str] | None,
    device: str,
    progress: Progress,
) -> tuple[list[Track], dict[int, Mask], str]:
    """The tracks, the close drawings and the device. torch is imported only once the inputs have passed."""
    hinted = len({hint.frame for hint in hints})
    progress("hints", 0, hinted)
    from drcn_engine.device import pick_device
    from drcn_engine.matte.finding import Finder
    from drcn_engine.matte.following import TRACKING_SIZE
    from drcn_engine.matte.tracking import Tracker
    from drcn_engine.matte.weights import load_model, model_folder

    chosen, folder, count = pick_device(device), model_folder(model), itertools.count(1)
    model_of_size = cache(lambda size: load_model(folder, size, chosen))
    found = Finder(pictures, model_of_size).find(hints, drawings, lambda: progress("hints", next(count), hinted))
    tracker = Tracker(model_of_size(TRACKING_SIZE), pictures, found, spill, lambda *at: progress("track", *at))
    return tracker.run(), found.traced, str(chosen)


def _write(
    shot: Plate,
    pictures: Pictures,
    matte_at: Callable[[int], Mask],
    hints: Sequence[Hint],
    paths: Mapping[int, Path],
    progress: Progress,
) -> list[int]:
    """Returns the frames that are empty."""
    shown, tiles, empty = frames_to_show(shot.numbers, {hint.frame for hint in hints}), [], []

    def write(number: int) -> Mask:
        matte = matte_at(number)
        write_matte(paths[number], matte, shot.canvas, shot.pictures[number].header)
        return matte

    with closing(in_order(write, shot.numbers, WRITERS)) as mattes:
        for done, (number, matte) in enumerate(zip(shot.numbers, mattes, strict=True), 1):
            if not matte.any():
                empty.append(number)
            if number in shown:
                tiles.append(tile(pictures, number, matte, hints))
            progress("write", done, len(paths))
    sheet = sheet_path(paths)
    save_picture(grid(tiles, COLUMNS), sheet)
    sweep(sheet.parent, {sheet.name, *(path.name for path in paths.values())})
    return empty
