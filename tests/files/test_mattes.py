import shutil
import struct
import zlib

import numpy as np
import pytest

from drcn_engine import InputError, inpaint, plan
from drcn_engine.files.samples import above
from drcn_engine.run.shot import open_shot
from tests import exrs
from tests.shots import background, frame, make_shot, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")

ONES = np.ones((48, 64), np.float16)
PHOTO = background(48, 64).astype(np.float16)
OTHER = np.eye(48, 64, dtype=np.float16)


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path, frames=3)


def resave(shot, convert, channels=None, extension="exr", first=1001, **options):
    pattern = shot.folder / "roto" / f"roto.####.{extension}"
    for number, matte in enumerate(shot.mattes, first):
        write_image(frame(pattern, number), convert(matte), channels, **options)
    return pattern


def holes(job):
    with open_shot(job) as shot:
        return np.stack([shot.footage.masks(number).hole for number in shot.footage.numbers])


def eight_bit(*planes):
    return np.uint8(np.dstack(planes) * 255)


FORMS = {
    "Y": (lambda m: m, ["Y"]),
    "R": (lambda m: m, ["R"]),
    "mask.a": (lambda m: m, ["mask.a"]),
    "float, a little over 0 and under 1": (lambda m: np.float32(m) * 0.997 + 0.0015,),
    "negative black": (lambda m: m * 2 - 0.5,),
    "shape in rgb, solid alpha": (lambda m: np.dstack([m, m, m, ONES]),),
    "shape in red alone": (lambda m: np.dstack([m, 0 * m, 0 * m, 0 * m]),),
    "shape in alpha, white rgb": (lambda m: np.dstack([ONES, ONES, ONES, m]),),
    "shape in alpha, black rgb": (lambda m: np.dstack([0 * m, 0 * m, 0 * m, m]),),
    "shape in alpha, plate in rgb": (lambda m: np.dstack([PHOTO, m]),),
    "premultiplied object": (lambda m: np.dstack([PHOTO * m[..., None] * np.float16([1, 0, 1]), m]),),
    "shape in a layer beside a picture": (lambda m: np.dstack([PHOTO, ONES, m]), [*"RGBA", "mask.a"]),
    "grey png": (eight_bit, ["Y"], "png"),
    "grey png with noisy black": (lambda m: np.maximum(eight_bit(m), 2), ["Y"], "png"),
    "16-bit tiff": (lambda m: np.uint16(m > 0) * 65535, ["Y"], "tif"),
    "png, white under clear alpha": (lambda m: eight_bit(ONES, ONES, ONES, m), None, "png"),
    "png, solid alpha": (lambda m: eight_bit(m, m, m, ONES), None, "png"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_shape_is_found_without_being_named(shot, form):
    assert np.array_equal(holes(shot.job(matte=resave(shot, *FORMS[form]))), shot.mattes > 0)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(("extension", "compression"), [("jpg", "jpeg:75"), ("exr", "dwaa"), ("exr", "b44")])
def test_compression_noise_is_not_matte(shot, extension, compression, invert):
    convert = (lambda m: eight_bit(*[abs(invert - m)] * 3)) if extension == "jpg" else lambda m: abs(invert - m)
    matte = resave(
        shot, convert, None if extension == "jpg" else ["Y"], extension, attributes={"compression": compression}
    )
    assert np.array_equal(holes(shot.job(matte=matte, invert_matte=invert)), shot.mattes > 0)


def test_a_palette_png_is_read_by_its_colours(shot):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    indices = np.pad(np.uint8(shot.mattes[0]), ((0, 0), (1, 0)))  # each row starts with its filter, 0
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", 64, 48, 8, 3),
        b"PLTE\0\0\0\x80\0\0",
        b"IDAT" + zlib.compress(indices),
        b"IEND",
    )
    (shot.folder / "mask.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    assert (holes(shot.job(matte=shot.folder / "mask.png")) == (shot.mattes[0] > 0)).all()


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        ("A", "A"),
        ("A", "alpha"),
        ("A", "rgba.alpha"),
        ("R", "rgba.red"),
        ("mask.a", "mask.a"),
        ("mask.A", "mask.alpha"),
        ("rig.wire", "rig"),
    ],
)
def test_a_channel_is_found_by_any_of_its_spellings(shot, stored, name):
    matte = resave(shot, lambda m: np.dstack([m, OTHER]), [stored, "G"])
    assert np.array_equal(holes(shot.job(matte=matte, matte_channel=name)), shot.mattes > 0)


@pytest.mark.parametrize("name", ["roto", "roto.A", "roto.alpha"])
def test_the_matte_may_be_a_part_of_the_plate(shot, name):
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        roto = exrs.part({"A": matte[10:30]}, (0, 10), (0, 0, 64, 48), name="roto")
        exrs.write(frame(shot.plate, number), exrs.part(exrs.rgb(plate) | {"A": OTHER}, name="rgba"), roto)
    assert np.array_equal(holes(shot.job(matte=None, matte_channel=name)), shot.mattes > 0)


def test_the_matte_may_be_the_plates_own_alpha_which_is_kept(shot):
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        write_image(frame(shot.plate, number), np.dstack([plate, matte]))
    inpaint(shot.job(matte=None, matte_channel="rgba.alpha"))
    assert np.array_equal(shot.result(), np.concatenate([shot.truth, shot.mattes[..., None]], axis=3))


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda m: np.dstack([m, m, m, OTHER]), "different shapes.*--matte-channel.*channels are A, B, G, R"),
        (lambda m: np.dstack([m, OTHER, 0 * m]), "different shapes in G, R.*--matte-channel"),
        (lambda m: PHOTO, "looks like a picture.*channels are B, G, R"),
        (lambda m: np.dstack([PHOTO, ONES]), r"\(channels: A, B, G, R\) is full on every frame in A.*--matte-channel"),
        (lambda m: np.maximum(m, 0.01), "its black is 0.01. Give --matte-threshold"),
    ],
)
def test_an_ambiguous_matte_is_refused_with_its_channels(shot, convert, message):
    with pytest.raises(InputError, match=message):
        plan(shot.job(matte=resave(shot, convert)))


def test_rgb_names_the_union_of_a_puzzle_matte(shot):
    matte = resave(shot, lambda m: np.dstack([m, OTHER, 0 * m]))
    assert np.array_equal(holes(shot.job(matte=matte, matte_channel="rgb")), (shot.mattes + OTHER) > 0)


def test_a_channel_that_is_not_there_lists_those_that_are(shot):
    with pytest.raises(InputError, match=r"no channel 'mask\.a'\. Give --matte-channel one of: A\.$"):
        plan(shot.job(matte_channel="mask.a"))


@pytest.mark.parametrize(("value", "word"), [(0, "empty"), (1, "full")])
def test_a_matte_with_no_shape_on_any_frame_is_reported(shot, plain_engine, value, word):
    (warning,) = inpaint(shot.job(matte=resave(shot, lambda m: value * ONES))).warnings
    assert f"(channels: A) is {word} on every frame" in warning
    if word == "empty":
        assert np.array_equal(shot.result(), shot.plates) and not plain_engine


def test_a_shape_on_one_frame_alone_is_found(tmp_path):
    shot = make_shot(tmp_path, frames=9)
    shot.mattes[:-1] = 0
    job = shot.job(matte=resave(shot, lambda m: np.dstack([m, m, m, ONES])))
    assert np.array_equal(holes(job), shot.mattes > 0) and not plan(job).warnings


def test_a_still_is_the_matte_for_every_frame(shot):
    for name in ("rig.exr", "rig.0001.exr"):
        assert (
            holes(shot.job(matte=shutil.copy(frame(shot.matte, 1002), shot.folder / name))) == (shot.mattes[1] > 0)
        ).all()


@pytest.mark.parametrize("name", ["rig.1002.exr", "sh010_1002_rig.exr"])
def test_a_numbered_matte_is_held_only_on_request(shot, name):
    lone = shutil.copy(frame(shot.matte, 1002), shot.folder / name)
    with pytest.raises(InputError, match=rf"frame 1002 alone.*--matte .*{name}@all"):
        plan(shot.job(matte=lone))
    for held in (lone, frame(shot.matte, 1002)):
        assert (holes(shot.job(matte=f"{held}@all")) == (shot.mattes[1] > 0)).all()
    (warning,) = plan(shot.job(matte=lone.rename(shot.folder / "rig.0001.exr"))).warnings
    assert "held for every frame" in warning


def test_a_matte_that_outlasts_the_plate_is_reported(shot):
    frame(shot.plate, 1003).unlink()
    (warning,) = plan(shot.job()).warnings
    assert "the matte also has frame 1003" in warning


@pytest.mark.parametrize("first", [1, 1002])
def test_a_matte_numbered_otherwise_is_paired_only_on_request(shot, first):
    job = shot.job(matte=resave(shot, lambda m: m, first=first))
    with pytest.raises(InputError, match=rf"frames {first}-{first + 2}.*1001-1003.*--matte-offset {1001 - first}\.$"):
        plan(job)
    assert np.array_equal(holes(job.replace(matte_offset=1001 - first)), shot.mattes > 0)


def test_a_matte_of_another_size_is_paired_only_on_request(shot):
    job = shot.job(matte=resave(shot, lambda m: m.repeat(2, 0).repeat(2, 1)))
    with pytest.raises(InputError, match=r"is 128x96, but the plate is 64x48.*--matte-fit scale"):
        plan(job)
    assert np.array_equal(holes(job.replace(matte_fit="scale")), shot.mattes > 0)
    assert np.array_equal(holes(job.replace(matte_fit="place")), shot.mattes.repeat(2, 1).repeat(2, 2)[:, :48, :64] > 0)


def test_a_png_matte_lies_on_the_display_window_of_an_overscan_plate(shot):
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(
            frame(shot.plate, number), np.pad(plate, ((4, 4), (6, 6), (0, 0))), origin=(4, 16), display=(10, 20, 64, 48)
        )
    found = holes(shot.job(matte=resave(shot, eight_bit, ["Y"], "png")))
    assert np.array_equal(found, np.pad(shot.mattes, ((0, 0), (4, 4), (6, 6))) > 0)


@pytest.mark.parametrize("level", [0.002, 0.01, 0.25, 0.99, 0.998])
def test_the_quick_comparison_of_halves_is_right_for_every_half(level):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        assert np.array_equal(above(halves, level), halves.astype(np.float64) > level)
