"""A plate by itself, for tools that have no matte yet."""

import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drcn_engine.files.encoding import choose_encoding
from drcn_engine.files.frames import read_colour
from drcn_engine.files.header import Window
from drcn_engine.files.movie import close_movies
from drcn_engine.footage import Encoding, Pixels
from drcn_engine.job import Job
from drcn_engine.run.inputs import Picture, survey_plate
from drcn_engine.run.problems import Problems

JUDGED_FRAMES = 5  # for the encoding, which here decides only how the picture is shown


@dataclass
class Plate:
    numbers: list[int]  # the context
    canvas: Window
    pictures: dict[int, Picture]
    paths: dict[int, Path]  # the whole sequence
    warnings: list[str]
    encoding: Encoding = "linear"

    def read(self, number: int) -> Pixels:
        """(H, W, 3) on the canvas, upright, decoded anew."""
        picture = self.pictures[number]
        return read_colour(picture.header, picture.channels, self.canvas)


def open_plate(path: Path, **fields: Any) -> Plate:
    """`fields` are any of the Job's `context`, `view`, `layer`, `encoding` and `colorspace`."""
    job, problems = Job(plate=path, matte="-", output="-", **fields), Problems()
    inputs = survey_plate(job, problems)
    problems.raise_any()
    plate = Plate(inputs.numbers, inputs.canvas, inputs.plates, inputs.plate_paths, problems.warnings)
    weakref.finalize(plate, close_movies)
    headers = [picture.header for picture in plate.pictures.values()]
    judged = plate.numbers[:: 1 + len(plate.numbers) // JUDGED_FRAMES]
    frames = ((plate.read(number), None) for number in judged)
    plate.encoding, _ = choose_encoding(job.encoding, job.colorspace, headers, frames)
    return plate
