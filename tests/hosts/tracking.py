"""The tracker, as the nodes' tests meet it."""

from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from drcn_engine.files.sequence import written_pattern
from drcn_engine.job import frame_range
from tests.shots import frame, make_arrays, read_image, write_image


def hold_shapes(monkeypatch):
    """Swaps in a tracker that holds each shape until the next. Returns a list of each call's frames and model."""
    calls = []

    def track(plate, output, hints, *, frames, progress, device, encoding, model=None):
        shapes = {hint.frame: read_image(hint.path)[..., -1] for hint in hints}
        calls.append([*sorted(shapes), *([Path(model).name] if model else [])])
        for number in frame_range(frames):
            assert written_pattern(Path(plate)).path(number).exists()
            shape = shapes[max((drawn for drawn in shapes if drawn <= number), default=min(shapes))]
            write_image(written_pattern(Path(output)).path(number), shape)
        return SimpleNamespace(warnings=[], sheet="")

    monkeypatch.setattr("drcn_engine.matte.track_matte", track)
    return calls


def need_the_model():
    from drcn_engine.matte.weights import ModelUnavailable, model_folder

    try:
        model_folder(None)
    except ModelUnavailable as reason:
        pytest.skip(str(reason))


def slow_down(shot):
    """Make the square move by less than its width a frame, as real objects do. Returns rough shapes of it."""
    plates, mattes, _ = make_arrays(frames=9)
    shot.plates[:], shot.mattes[:] = plates[: len(shot.numbers)], mattes[: len(shot.numbers)]
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(frame(shot.plate, number), plate)
    return np.stack([cv2.dilate(np.float32(matte), np.ones((3, 3))) for matte in shot.mattes])
