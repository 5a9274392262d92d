"""Hints as they are typed, plates as they are stored, and what is written."""

import importlib.util

import numpy as np
import pytest

from drcn_engine.matte import Box, Point, track_matte
from drcn_engine.matte.hints import parse_hint
from drcn_engine.matte.pictures import Pictures
from tests.matte.scenes import RED, disc, fits, ground, painted, write_drawing, write_plate
from tests.shots import read_image, read_spec, write_image
from tests.terminal import drcn, events_of

BALLS = [disc(50 + 40 * index, 50) for index in range(3)]
PICTURES = [painted(ground(), (ball, RED)) for ball in BALLS]
POINT = "--point", "50,50@1"


@pytest.fixture
def plate(tmp_path):
    return write_plate(tmp_path, PICTURES)


def is_red(picture):
    return (picture[..., 0] > 2 * picture[..., 1].astype(np.float32)).any()


def test_hints_are_read_as_people_type_them():
    assert parse_hint("--point", " 12.5, -3 @ -2") == Point(12.5, -3, -2)
    assert parse_hint("--box", "1,2,3,4@1001") == Box(1, 2, 3, 4, 1001)
    assert parse_hint("--from", "a@2x/roto.png@7").path.parts == ("a@2x", "roto.png")


@pytest.mark.parametrize(
    ("hint", "says"),
    [
        (("--point", "50,50"), "Write X,Y@FRAME"),
        (("--box", "1,2,3@1"), "Write X0,Y0,X1,Y1@FRAME"),
        (("--from", "roto.png"), "which frame"),
        (("--from", "absent.png@1"), "Cannot read absent.png"),
        (("--point", "50,50@1001"), "frames 1-3"),
        (("--point", "240,50@1"), "outside the 240x160 picture"),
        (("--point", "0.5,0.4@1"), "Give pixels"),
        (("--box", "0.1,0.1,0.6,0.6@1"), "holds nothing"),
        ((), "Nothing says what to matte"),
        ((*POINT, "--device", "tpu"), "choose auto"),
    ],
)
def test_a_bad_hint_is_named_with_its_remedy(plate, tmp_path, hint, says):
    assert says in drcn("matte", plate, *hint, "-o", tmp_path / "m.####.exr", code=2).output


@pytest.mark.parametrize(("mask", "says"), [(disc(0, 0, 5, (80, 120)), "120x80"), (disc(-50, 0), "empty")])
def test_a_drawing_must_be_a_shape_of_the_plates_size(plate, tmp_path, mask, says):
    drawing = write_drawing(tmp_path / "roto.png", mask)
    assert says in drcn("matte", plate, "--from", f"{drawing}@1", "-o", tmp_path / "m.####.exr", code=2).output


def test_a_missing_extra_gets_one_line(plate, tmp_path, monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *a: None if name == "transformers" else real(name, *a)
    )
    result = drcn("matte", plate, *POINT, "-o", tmp_path / "m.####.exr", "--progress", "none", code=1)
    assert result.output == 'Error: drcn matte needs the package transformers. Run: pip install "drcn[matte]"\n'


def test_a_model_that_cannot_be_fetched_gets_one_line(plate, tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")

    def offline(*_, **__):
        raise OSError("no route\nand much more")

    monkeypatch.setattr(hub, "snapshot_download", offline)
    result = drcn("matte", plate, *POINT, "-o", tmp_path / "m.####.exr", "--progress", "none", code=1)
    assert len(result.output.splitlines()) == 1
    assert "(no route)" in result.output and "--model sam2" in result.output


@pytest.mark.parametrize("output", ["plate/p.####.png", "plate/new/../p.%04d.png", "roto.####.png"])
def test_no_input_is_written_over(plate, tmp_path, output):
    drawing = write_drawing(tmp_path / "roto.0001.png", BALLS[0])
    result = drcn("matte", plate, "--from", f"{drawing}@1", "-o", tmp_path / output, "--overwrite", code=2)
    assert "is an input" in result.output


@pytest.mark.parametrize("suffix", ["exr", "png", "tif"])
def test_its_own_frames_are_replaced_and_edited_ones_are_kept(plate, tmp_path, colour_model, suffix):
    command = "matte", plate, *POINT, "-o", tmp_path / f"m.####.{suffix}"
    drcn(*command)
    drcn(*command)
    path = tmp_path / f"m.0002.{suffix}"
    pixels, note = read_image(path), read_spec(path)["ImageDescription"]
    assert fits(pixels[..., 0] > 0, BALLS[1], most=3)
    pixels[-9:] = pixels.max()
    write_image(path, pixels, "Y", attributes={"ImageDescription": note})
    assert "was edited" in drcn(*command, code=2).output
    assert read_image(path)[-1].all()
    drcn(*command, "--overwrite")
    assert not read_image(path)[-1].any()


def test_a_host_gets_progress_and_a_summary_and_the_sheet_shows_the_matte(plate, tmp_path, colour_model):
    result = drcn("matte", plate, *POINT, "-o", tmp_path / "out", "--frames", "1-2", "--progress", "json")
    *progress, done = events_of(result.stdout)
    assert list(dict.fromkeys(event["stage"] for event in progress)) == ["hints", "track", "write"]
    assert progress[-1]["fraction"] == 1 and done["summary"]["written"] == [1, 2]
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["matte.0001.exr", "matte.0002.exr", "matte.sheet.jpg"]
    assert read_spec(tmp_path / "out/matte.0001.exr").channelnames == ("A",)
    red, green, blue = read_image(done["summary"]["sheet"]).astype(int).transpose(2, 0, 1)
    assert (np.minimum(red, blue) > green + 20).sum() > 1000


@pytest.mark.parametrize("kind", ["turned", "overscan"])
def test_a_point_on_the_displayed_picture_gives_a_matte_that_inpaint_lines_up(
    tmp_path, colour_model, plain_engine, kind
):
    suffix, point = ("tif", "50,50@1") if kind == "turned" else ("exr", "20,10@1")
    for number, picture in enumerate(PICTURES, 1):
        path = tmp_path / f"plate/p.{number:04d}.{suffix}"
        if kind == "turned":
            write_image(path, np.uint8(np.rot90(picture).clip(0, 1) * 255), attributes={"Orientation": 6})
        else:
            write_image(path, np.float16(picture), origin=(-30, -40), display=(0, 0, 180, 80))
    plate, matte, output = tmp_path / "plate", tmp_path / "m.####.exr", tmp_path / f"clean.####.{suffix}"
    drcn("matte", plate, "--point", point, "--encoding", "display", "-o", matte)
    drcn("inpaint", plate, "--matte", matte, "-o", output)
    assert is_red(read_image(path))
    assert not any(is_red(read_image(tmp_path / f"clean.{number:04d}.{suffix}")) for number in (1, 2, 3))


def test_linear_and_log_plates_look_alike_to_the_model_at_any_exposure():
    light = PICTURES[0].clip(0) ** 2.2
    cineon = (685 + 300 * np.log10(light * 0.9892 + 0.0108)) / 1023
    spoilt = light * 100
    spoilt[0, :3] = [[np.nan], [np.inf], [-5]]

    def shown(pixels, encoding):
        pictures = Pictures(lambda _: pixels, [1], pixels.shape[:2], encoding)
        return pictures.picture(1, pictures.frame, pixels.shape[:2])[1:].astype(int)

    usual = shown(light, "linear")
    assert 70 < usual.mean() < 140
    assert np.abs(shown(light / 300, "linear") - usual).max() <= 1
    assert np.abs(shown(spoilt, "linear") - usual).mean() < 8
    assert np.abs(shown(cineon, "log") - usual).mean() < 8


def test_python_takes_the_same_hints(plate, tmp_path, colour_model):
    summary = track_matte(str(plate), str(tmp_path / "m.####.exr"), iter([Box(66, 66, 34, 34, 1)]))
    assert (summary.written, summary.objects, summary.empty) == ([1, 2, 3], 1, [])
