"""A job's plate and output, framed for the eye."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.channels import named
from drcn_engine.files.frames import read_header, read_picture
from drcn_engine.files.header import Window, place
from drcn_engine.files.mattes import read_matte
from drcn_engine.files.sequence import describe_frames
from drcn_engine.footage import Mask, Pixels
from drcn_engine.job import Job
from drcn_engine.ordered import in_order
from drcn_engine.review.drawing import BLUE, ORANGE, captioned, grid, plot, tinted
from drcn_engine.review.movie import save_movie
from drcn_engine.review.viewer import Screen, Viewer
from drcn_engine.run.driver import Progress, quiet
from drcn_engine.run.inputs import shifted_canvas
from drcn_engine.run.record import Record, read_record
from drcn_engine.run.shot import Shot, open_shot
from drcn_engine.run.summary import least_confident

PANEL_PX = range(320, 1921)  # the longer side of each half of the movie
THUMBNAIL_PX = 640
TILE_PX = 400
SHEET_FRAMES = 6
DEFAULT_FPS = 24.0


class Result:
    """Covers the frames that have been rendered; `warnings` names those that are missing or out of date."""

    def __init__(self, shot: Shot, display: str | None = None, view: str | None = None) -> None:
        self.shot, job = shot, shot.job
        states = {number: shot.state(number) for number in shot.outputs.paths if number in shot.inputs.plates}
        self.numbers = [number for number, state in states.items() if state != "missing"]
        if not self.numbers:
            raise InputError(f"{job.output} has no frames yet. Run `drcn inpaint` on the job first.")
        faults = {"missing": "Not rendered", "stale": "Made from other inputs or settings", "foreign": "Not from drcn"}
        self.warnings = [
            f"{fault}: {describe_frames(number for number in states if states[number] == state)}."
            for state, fault in faults.items()
            if state in states.values()
        ]
        self.records = {n: record for n in self.numbers if (record := read_record(shot.outputs.paths[n]))}
        self.header = shot.inputs.plates[self.numbers[0]].header
        self.viewer = Viewer(self.header, shot.footage.encoding, job.colorspace, display, view)

    def before_after(self, number: int) -> Screen:
        window = self.shot.inputs.plates[number].header.display
        longest = max(window.width * self.header.pixel_aspect, window.height)
        size = fitted(window, self.header.pixel_aspect, min(max(longest, PANEL_PX[0]), PANEL_PX[-1]))
        return side_by_side(*self._pair(number, window, size), number, self.records.get(number))

    def write_movie(self, path: Path, progress: Progress = quiet) -> None:
        def pictures() -> Iterator[Screen]:
            for done, picture in enumerate(in_order(self.before_after, self.numbers, threads=2), 1):
                yield picture
                progress("movie", done, len(self.numbers))

        save_movie(pictures(), self.header.fps or DEFAULT_FPS, path)

    def thumbnail(self) -> Screen:
        number, window = self.numbers[len(self.numbers) // 2], self.header.display
        return self._pair(number, window, fitted(window, self.header.pixel_aspect, THUMBNAIL_PX))[1]

    def weakest(self) -> list[int]:
        return least_confident(self.records.values(), SHEET_FRAMES)

    def contact_sheet(self) -> Screen:
        """The worst frame of each fault close up, the deepest first."""
        numbers = self.weakest() or self.numbers[:1]
        return grid([tile for number in numbers for tile in self._close_up(number)], 4)

    def confidence_plot(self) -> Screen:
        filled = {number: record for number, record in self.records.items() if record.pixels}
        curves = [
            ("Confidence", BLUE, {number: record.confidence for number, record in filled.items()}),
            ("Invented share", ORANGE, {number: record.invented for number, record in filled.items()}),
        ]
        return plot(self.numbers, curves)

    def _hole(self, number: int) -> Mask:
        """On the canvas, with the shadow if the frame says where that was."""
        window, record = self.shot.inputs.plates[number].window, self.records.get(number)
        carried = record.carried_hole(window.shape) if record else None
        return (
            self.shot.footage.masks(number).hole if carried is None else place(carried, window, self.shot.inputs.canvas)
        )

    def _close_up(self, number: int) -> tuple[Screen, Screen]:
        hole, canvas = self._hole(number), self.shot.inputs.canvas
        x, y, width, height = cv2.boundingRect(hole.view(np.uint8)) if hole.any() else (0, 0, *hole.shape[::-1])
        aspect = self.header.pixel_aspect
        side = max(1.15 * max(width * aspect, height), min(TILE_PX, canvas.width * aspect, canvas.height))
        (left, across), (top, down) = (
            _centred(x + width // 2, round(side / aspect), canvas.width),
            _centred(y + height // 2, round(side), canvas.height),
        )
        window, size = Window(canvas.x + left, canvas.y + top, across, down), (TILE_PX, TILE_PX)
        before, after = self._pair(number, window, size)
        before = tinted(before, place(hole, canvas, window), BLUE, 0)
        header = read_header(self.shot.outputs.paths[number])
        if channels := named(header, "drcn.invented", self.shot.job.view):
            before = tinted(before, read_matte(header, channels, window) > 0.5, ORANGE, 0.6)
        return captioned(before, f"Frame {number}"), captioned(after, "", _note(self.records.get(number)))

    def _pair(self, number: int, window: Window, size: tuple[int, int]) -> tuple[Screen, Screen]:
        """A window of the plate and of the output, at `size` as (width, height)."""
        plate, job = self.shot.inputs.plates[number], self.shot.job
        kernel = cv2.INTER_AREA if size[0] < window.width else cv2.INTER_NEAREST

        def read(path: Path) -> Pixels:
            pixels = read_picture(path, shifted_canvas(window, plate, read_header(path), 0), job.view, job.layer)
            return np.asarray(cv2.resize(pixels.astype(np.float32), size, interpolation=kernel), np.float32)

        result = read(self.shot.outputs.paths[number])
        if self.shot.movie and (to_srgb := self.shot.movie.writer.to_srgb):
            result = to_srgb.undo(result)
        return self.viewer.show_pair(read(plate.header.path), result)


def fitted(window: Window, pixel_aspect: float, longest: float) -> tuple[int, int]:
    """Width and height in square pixels, even as video needs."""
    width = window.width * pixel_aspect
    half = longest / max(width, window.height) / 2
    return 2 * max(round(width * half), 1), 2 * max(round(window.height * half), 1)


def side_by_side(before: Screen, after: Screen, number: int, record: Record | None) -> Screen:
    return grid([captioned(before, "Before", f"Frame {number}"), captioned(after, "After", _note(record))], 2)


def _note(record: Record | None) -> str:
    return f"{record.confidence:.0%} confident, {record.invented:.0%} invented" if record and record.pixels else ""


def _centred(middle: int, length: int, limit: int) -> tuple[int, int]:
    """The start and length of a span around `middle`, kept inside 0 to `limit` if it fits."""
    length = max(length, 1)
    return (limit - length) // 2 if length > limit else min(max(middle - length // 2, 0), limit - length), length


@contextlib.contextmanager
def open_result(job: Job, display: str | None = None, view: str | None = None) -> Iterator[Result]:
    """`display` and `view` are OCIO's."""
    with open_shot(job) as shot:
        yield Result(shot, display, view)
