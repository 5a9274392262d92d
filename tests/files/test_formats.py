"""DPX, TIFF, PNG and JPEG plates, and the choice of encoding."""

import numpy as np
import OpenImageIO as oiio
import pytest

from drcn_engine import DrcnError, InputError, inpaint, plan
from drcn_engine.files.encoding import encoding_of_name
from drcn_engine.run.record import read_record
from tests.shots import frame, make_shot, read_image, read_spec, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")


def restore(shot, extension, convert, **options):
    """Saves the shot's plate in another form; returns its pattern."""
    pattern = shot.folder / "other" / f"plate.####.{extension}"
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(frame(pattern, number), convert(plate.astype(np.float32)), **options)
    return pattern


def display(light):
    return np.clip(light, 0, 1) ** (1 / 2.2)


def cineon(light):
    return (685 + 300 * np.log10(np.maximum(light, 0) * 0.9892 + 0.0108)) / 1023


def codes(dtype, curve=display):
    return lambda light: np.rint(curve(light) * np.iinfo(dtype).max).astype(dtype)


def bit_depth(path):
    return str(read_spec(path).format), read_spec(path).getattribute("oiio:BitsPerSample")


@pytest.mark.parametrize(
    ("extension", "convert", "attributes", "encoding"),
    [
        ("dpx", codes(np.uint16, cineon), {"oiio:BitsPerSample": 10}, "log"),
        ("dpx", codes(np.uint16, cineon), {"oiio:BitsPerSample": 12}, "log"),
        ("dpx", codes(np.uint16, cineon), {"dpx:Transfer": "Logarithmic"}, "log"),
        ("dpx", codes(np.uint16), {"oiio:BitsPerSample": 10, "dpx:Transfer": "ITU-R 709-4"}, "display"),
        ("tif", codes(np.uint8), {"compression": "lzw"}, "display"),
        ("TIFF", codes(np.uint16), {}, "display"),
        ("tif", np.float32, {}, "linear"),
        ("tif", np.float16, {"tiff:half": 1}, "linear"),
        ("png", codes(np.uint8), {}, "display"),
        ("png", codes(np.uint16), {}, "display"),
    ],
)
def test_the_output_keeps_the_format_the_depth_and_every_code_value(tmp_path, extension, convert, attributes, encoding):
    shot = make_shot(tmp_path, frames=2)
    plate, output = restore(shot, extension, convert, attributes=attributes), tmp_path / f"clean.####.{extension}"
    job = shot.job(plate=plate, output=output)
    assert inpaint(job).encoding == encoding
    before = shot.result(plate)
    assert np.array_equal(shot.result(output), np.where(shot.mattes[..., None] > 0, before[::-1], before))
    assert bit_depth(frame(output, 1001)) == bit_depth(frame(plate, 1001))
    assert read_record(frame(output, 1002)).frame == 1002
    assert inpaint(job).skipped == [1001, 1002]


def test_a_dpx_keeps_its_timecode_and_user_data(tmp_path):
    shot = make_shot(tmp_path, frames=2)
    attributes = {
        "smpte:TimeCode": (oiio.TypeTimeCode, (0x01020304, 0)),
        "dpx:UserData": ("uint8[40]", np.arange(200, 240, dtype=np.uint8)),
        "dpx:Transfer": "Printing density",
        "dpx:FrameRate": 24.0,
    }
    plate, output = restore(shot, "dpx", codes(np.uint16, cineon), attributes=attributes), tmp_path / "clean.####.dpx"
    inpaint(shot.job(plate=plate, output=output))
    before, after = ({a.name: a.value for a in read_spec(frame(path, 1001)).extra_attribs} for path in (plate, output))
    assert bytes(after.pop("dpx:UserData")).startswith(bytes(before.pop("dpx:UserData")))
    assert repr(after) == repr(before)


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_straight_alpha_stays_straight(tmp_path, extension):
    shot, alpha = make_shot(tmp_path, frames=2), np.arange(48 * 64).reshape(48, 64).astype(np.uint8)
    plate = restore(
        shot,
        extension,
        lambda light: np.dstack([codes(np.uint8)(light), alpha]),
        attributes={"oiio:UnassociatedAlpha": 1},
    )
    output = tmp_path / f"clean.####.{extension}"
    inpaint(shot.job(plate=plate, output=output))
    assert np.array_equal(shot.result(output)[0], np.dstack([codes(np.uint8)(np.float32(shot.truth[0])), alpha]))


@pytest.mark.parametrize(("source", "target"), [("jpg", "png"), ("jpg", "tif"), ("png", "tif"), ("dpx", "tif")])
def test_another_integer_format_gets_the_same_code_values(tmp_path, source, target):
    shot = make_shot(tmp_path, frames=2)
    attributes = {"oiio:BitsPerSample": 10} if source == "dpx" else {}
    plate = restore(shot, source, codes(np.uint16 if attributes else np.uint8), attributes=attributes)
    inpaint(shot.job(plate=plate, output=tmp_path / f"clean.####.{target}"))
    before = shot.result(plate)
    assert np.array_equal(
        shot.result(tmp_path / f"clean.####.{target}"), np.where(shot.mattes[..., None] > 0, before[::-1], before)
    )


def test_dpx_to_exr_keeps_log_code_values_as_0_to_1(tmp_path):
    shot = make_shot(tmp_path, frames=2)
    plate = restore(shot, "dpx", codes(np.uint16, cineon), attributes={"oiio:BitsPerSample": 10})
    inpaint(shot.job(plate=plate, aovs=True))
    result = read_image(frame(shot.output, 1001))
    np.testing.assert_allclose(result[..., :3], cineon(np.float32(shot.truth[0])), atol=1 / 1023)
    assert np.array_equal(result[..., read_spec(frame(shot.output, 1001)).channelindex("drcn.matte")], shot.mattes[0])
    assert inpaint(shot.job(plate=plate, aovs=True)).skipped == [1001, 1002]


@pytest.mark.parametrize(
    ("source", "target", "fields", "message"),
    [
        ("exr", "png", {}, "PNG cannot hold this plate exactly. End the name in .exr"),
        ("exr", "dpx", {}, "DPX cannot hold"),
        ("exr", "gif", {}, "End the name in .exr"),
        ("jpg", "jpg", {}, "JPEG would change every pixel. End the name in .png"),
        ("png", "png", {"aovs": True}, "cannot hold the layers of --aovs"),
    ],
)
def test_an_output_that_would_lose_something_is_refused(tmp_path, source, target, fields, message):
    shot = make_shot(tmp_path, frames=2)
    plate = restore(shot, source, np.float16 if source == "exr" else codes(np.uint8))
    with pytest.raises(InputError, match=message):
        plan(shot.job(plate=plate, output=tmp_path / f"clean.####.{target}", **fields))


@pytest.mark.parametrize("extension", ["dpx", "tif", "png", "jpg"])
def test_a_truncated_frame_is_named_before_anything_is_written(tmp_path, extension):
    shot = make_shot(tmp_path, frames=2)
    plate = restore(shot, extension, codes(np.uint8))
    frame(plate, 1002).write_bytes(frame(plate, 1002).read_bytes()[:-700])
    with pytest.raises(InputError, match=rf"plate.1002.{extension} is truncated or damaged .* again\.$"):
        inpaint(shot.job(plate=plate))
    assert not shot.output.parent.exists()


@pytest.mark.parametrize(
    ("convert", "encoding"),
    [
        (lambda light: light, "linear"),
        (lambda light: light * 8, "linear"),
        (lambda light: light / 8, "linear"),
        (lambda light: np.where(light > 0.18, np.float32(0.5), 0.1), "linear"),
        (cineon, "log"),
        (lambda light: cineon(light / 16), "log"),
        (lambda light: cineon(light * 16), "log"),
        (lambda light: (np.log2(light + 1e-6) + 9.72) / 17.52, "log"),
        (lambda light: np.clip(2.5 * display(light) - 0.7, 0, 1), "display"),
    ],
)
def test_the_encoding_of_an_untagged_exr_is_measured(tmp_path, convert, encoding):
    shot = make_shot(tmp_path, frames=2)
    assert plan(shot.job(plate=restore(shot, "exr", convert))).encoding == encoding


def test_the_hole_has_no_say_in_the_encoding(tmp_path):
    shot = make_shot(tmp_path, frames=2)
    plate = restore(shot, "exr", lambda light: np.where(light[..., :1] == 4, 1000, cineon(light)))
    assert plan(shot.job(plate=plate)).encoding == "log"


def test_highlights_on_any_one_frame_make_the_shot_linear(tmp_path):
    shot = make_shot(tmp_path, frames=12)
    for number, plate in zip(shot.numbers[:-1], shot.plates, strict=False):
        write_image(frame(shot.plate, number), np.float16(cineon(np.float32(plate))))
    write_image(frame(shot.plate, 1012), shot.plates[-1] * 8)
    assert [plan(shot.job(context=context)).encoding for context in ("1001-1011", "1001-1012")] == ["log", "linear"]


def test_the_job_then_its_colour_space_then_the_tag_decide_the_encoding(tmp_path):
    shot = make_shot(tmp_path, frames=2)
    job = shot.job(plate=restore(shot, "exr", np.float16, attributes={"colorInteropID": "srgb_rec709_scene"}))
    assert plan(job).encoding == "display"
    assert plan(job.replace(colorspace="ACEScct")).encoding == "log"
    assert plan(job.replace(colorspace="ACEScct", encoding="linear")).encoding == "linear"


def test_colour_space_names_give_their_encoding():
    names = {
        "linear": [
            "ACEScg",
            "ACES - ACES2065-1",
            "lin_rec709_scene",
            "Linear Rec.709 (sRGB)",
            "scene_linear",
            "linearRec709",
            "LinearSRGB",
        ],
        "log": ["ACEScct", "ARRI LogC4", "S-Log3 S-Gamut3", "Cineon", "ADX10"],
        "display": ["sRGB - Texture", "Rec.1886 Rec.709 - Display", "g22_rec709_scene"],
        None: ["raw", "default", ""],
    }
    assert {name: encoding_of_name(name) for group in names.values() for name in group} == {
        name: encoding for encoding, group in names.items() for name in group
    }


@pytest.mark.parametrize("extension", ["exr", "dpx", "tif", "png"])
def test_a_disk_with_no_room_for_the_last_byte_leaves_no_frame(tmp_path, extension):
    resource = pytest.importorskip("resource")
    shot = make_shot(tmp_path, frames=2)
    plate = restore(shot, extension, np.float16 if extension == "exr" else codes(np.uint16))
    job = shot.job(plate=plate, output=tmp_path / f"out/clean.####.{extension}", frames=1001)
    inpaint(job)
    size, limits = frame(job.output, 1001).stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    frame(job.output, 1001).unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, limits[1]))
    try:
        with pytest.raises(DrcnError, match=rf"Cannot write .*clean.1001.{extension}.*resume"):
            inpaint(job)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not any(job.output.parent.iterdir())
