"""Scoring a result sequence against the true one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.evaluate.metrics import Figures, Perceptual, Picture, score
from drcn_engine.files.encoding import choose_encoding
from drcn_engine.files.frames import read_header, read_picture
from drcn_engine.files.header import place
from drcn_engine.files.sequence import describe_frames, find_sequence
from drcn_engine.footage import Encoding, Mask
from drcn_engine.job import Job
from drcn_engine.run.driver import Progress, quiet
from drcn_engine.run.shot import Shot, open_shot


def to_display(light: Picture) -> Picture:
    """The sRGB curve, carried on past 1 and below 0 so that errors there count too."""
    return np.where(light > 0.0031308, 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055, 12.92 * light)


def score_sequences(
    result: Path, truth: Path, *, perceptual: Perceptual | None = None, progress: Progress = quiet, **controls: Any
) -> tuple[Figures, Encoding]:
    """The figures over all of the result's frames, and the encoding that they assume.

    `controls` are the job fields of the matte, and `encoding`.
    """
    results, truths = find_sequence(result).paths, find_sequence(truth).paths
    if missing := results.keys() - truths.keys():
        raise InputError(f"{truth} lacks {describe_frames(missing)} of the result. Frames are paired by number.")
    headers = [read_header(truths[number]) for number in results]
    encoding = controls.pop("encoding", "auto")
    if encoding not in ("auto", *get_args(Encoding)):
        raise InputError(f"--encoding cannot be {encoding!r}. Choose auto, linear, log or display.")
    encoding, _ = choose_encoding(encoding, None, headers, ((read_picture(header.path), None) for header in headers))
    window = headers[0].display

    def frames(shot: Shot | None) -> Iterator[tuple[Picture, Picture, Mask | None]]:
        for done, number in enumerate(results, 1):
            ours, true = (_read(paths[number], window.shape) for paths in (results, truths))
            unusable = ~np.isfinite(true)
            ours[unusable] = true[unusable] = 0
            if not np.isfinite(ours).all():
                raise InputError(f"{results[number]} holds NaN or infinity where the truth does not. Render it again.")
            if encoding == "linear":
                ours, true = to_display(ours), to_display(true)
            yield ours, true, place(shot.footage.masks(number).hole, shot.inputs.canvas, window) if shot else None
            progress("measure", done, len(results))

    with contextlib.ExitStack() as stack:
        shot = None
        if controls:  # the matte is read exactly as it would be for cleaning the truth
            span = f"{min(results)}-{max(results)}"
            shot = stack.enter_context(open_shot(Job(plate=truth, output="unwritten", context=span, **controls)))
        return score(frames(shot), perceptual), encoding


def _read(path: Path, shape: tuple[int, int]) -> Picture:
    display = read_header(path).display
    if display.shape != shape:
        raise InputError(
            f"{path} is {display.width}x{display.height}, but the truth is {shape[1]}x{shape[0]}. Match their sizes."
        )
    return read_picture(path, display).astype(np.float32)
