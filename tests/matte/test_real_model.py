"""SAM 2.1 itself, on tiny shots."""

import json
import shutil

import numpy as np
import pytest

from drcn_engine.errors import InputError
from drcn_engine.matte import Box, Drawn, track_matte
from tests.matte.scenes import BLUE, GREY, RED, disc, fits, ground, mattes_of, painted, write_drawing, write_plate
from tests.shots import read_image, write_image
from tests.terminal import drcn

pytestmark = pytest.mark.usefixtures("real_model")


def test_one_point_mattes_the_object_both_ways_and_leaves_its_neighbour(tmp_path):
    balls = [disc(70 + 9 * index, 80) for index in range(3)]
    plate = write_plate(tmp_path, [painted(ground(), (ball, RED), (disc(170, 60), BLUE)) for ball in balls])
    drcn("matte", plate, "--point", "79,80@2", "-o", tmp_path / "m.####.exr")
    for number, ball in enumerate(balls, 1):
        assert fits(read_image(tmp_path / f"m.{number:04d}.exr")[..., 0] > 0, ball, most=1.8)


def test_a_small_thing_in_a_large_dark_linear_plate_is_found_from_a_box(tmp_path):
    size = 900, 1600
    balls = [disc(1200 + 10 * index, 300, 6, size) for index in range(2)]
    for number, ball in enumerate(balls, 1):
        light = painted(ground(size=size), (ball, RED)).clip(0) ** 2.2 / 200
        write_image(tmp_path / f"plate/p.{number:04d}.exr", np.float16(light), attributes={"compression": "none"})
    summary = track_matte(tmp_path / "plate", tmp_path / "m.####.exr", [Box(1192, 292, 1208, 308, 1)])
    assert all(fits(matte, ball, most=4) for matte, ball in zip(mattes_of(summary), balls, strict=True))


def test_a_drawn_matte_is_found_again_after_an_occlusion(tmp_path, real_model):
    balls, pillar = [disc(x, 80, 14) for x in (70, 100, 120, 140, 172)], np.zeros((160, 240), bool)
    pillar[:, 85:156] = True
    plate = write_plate(tmp_path, [painted(ground(), (ball, RED), (pillar, GREY)) for ball in balls])
    hint = Drawn(write_drawing(tmp_path / "roto.png", balls[0]), 1)
    summary = track_matte(plate, tmp_path / "m.####.exr", [hint], model=real_model)
    assert summary.empty == [2, 3, 4]
    assert fits(mattes_of(summary)[4], balls[4])


@pytest.mark.parametrize("fault", ["no weights", "cut off", "another model"])
def test_a_bad_model_folder_gets_one_line(tmp_path, real_model, fault):
    folder = tmp_path / "sam"
    folder.mkdir()
    shutil.copy(real_model / "config.json", folder)
    if fault == "cut off":
        with (real_model / "model.safetensors").open("rb") as file:
            (folder / "model.safetensors").write_bytes(file.read(100_000))
    if fault == "another model":
        (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    plate = write_plate(tmp_path, [ground()])
    with pytest.raises(InputError, match=r"\A[^\n]*sam[^\n]*Give --model a folder[^\n]*\Z"):
        track_matte(plate, tmp_path / "m.####.exr", [Box(10, 10, 50, 50, 1)], model=folder)
