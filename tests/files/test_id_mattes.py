"""Mattes as other tools write them: ids, palettes, Cryptomatte, lifted blacks and erased alpha."""

import json
import struct
import zlib

import cv2
import numpy as np
import pytest

from drcn_engine import InputError, Job, inpaint, inpaint_arrays, plan
from drcn_engine.files import cryptomatte, png
from drcn_engine.run.shot import open_shot
from tests import exrs
from tests.shots import frame, make_shot, read_image, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")

IDS = np.zeros((48, 64), np.uint8)
IDS[2:22, 2:22], IDS[26:46, 2:22], IDS[10:30, 36:56] = 1, 2, 3
MANIFEST = {"bunny": "13851a76", "default": "42c9679f"}  # the example in Cryptomatte's specification


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path, frames=3)


def still(shot, values, extension="png", channels=("Y",)):
    if values.dtype == np.int32:
        cv2.imwrite(str(shot.folder / "ids.tif"), values)
        return shot.folder / "ids.tif"
    if values.dtype == np.uint32:
        return exrs.write(shot.folder / "ids.exr", exrs.part({channels[0]: values}))
    return write_image(shot.folder / f"ids.{extension}", values, channels)


def weights(job, index=0):
    with open_shot(job) as shot:
        hole = shot.footage.hole(shot.footage.numbers[index])
    image = np.zeros(hole.masks.hole.shape, np.float32)
    image[hole.masks.hole] = hole.weight
    return image


def array_weights(shot, matte, **controls):
    aovs = np.empty((*shot.mattes.shape, 3), np.float32)
    inpaint_arrays(shot.plates, matte, aovs=aovs, **controls)
    return aovs[0, ..., 0]


@pytest.mark.parametrize("controls", [{}, {"matte_mode": "mix"}, {"invert_matte": True}])
@pytest.mark.parametrize(
    "ids",
    [
        np.uint8(IDS > 0),
        IDS,
        np.uint16(IDS),
        np.uint16(IDS > 0) * 255,
        np.uint8([0, 1, 2, 255])[IDS],
        np.eye(48, 64, dtype="u1") * 2,
    ],
    ids=["0/1", "8-bit", "16-bit", "255 in 16 bits", "with 255", "a wire"],
)
def test_every_id_is_solid_in_files_and_arrays(shot, ids, controls):
    expected = (ids > 0) ^ ("invert_matte" in controls)
    assert np.array_equal(weights(shot.job(matte=still(shot, ids), **controls)), expected)
    assert np.array_equal(array_weights(shot, ids, **controls), expected)


def test_a_0_1_mask_may_be_saved_as_colour_and_be_a_holdout(shot):
    mask = still(shot, np.uint8(np.dstack([IDS == 3] * 3 + [IDS * 0 + 255])), channels="RGBA")
    assert np.array_equal(weights(shot.job(matte=mask)), IDS == 3)
    assert np.array_equal(weights(shot.job(matte=still(shot, IDS, "tif"), holdout=mask)), (IDS > 0) & (IDS < 3))


def test_a_soft_matte_and_noise_are_not_taken_for_ids(shot):
    soft = cv2.GaussianBlur(np.uint8(IDS == 3) * 200, (0, 0), 3)
    assert np.array_equal(weights(shot.job(matte=still(shot, soft))), soft > 2)
    noise = np.random.default_rng(0).integers(0, 3, IDS.shape, np.uint8)
    assert not weights(shot.job(matte=still(shot, noise))).any()


def test_ids_with_no_background_are_refused(shot):
    with pytest.raises(InputError, match=r"ids from 1 to 4, and none is 0.*--matte-id"):
        plan(shot.job(matte=still(shot, IDS + 1)))


@pytest.mark.parametrize(
    ("values", "extension", "channels"),
    [
        (IDS, "png", "Y"),
        (np.dstack([IDS] * 3), "png", "RGB"),
        (np.uint16(IDS), "tif", "Y"),
        (np.int32(IDS), "tif", "Y"),
        (np.float16(np.dstack([IDS * 0.3, IDS, IDS, IDS])), "exr", ["R", "G", "B", "IndexOB.X"]),
        (np.uint32(IDS), "exr", ["id"]),
    ],
)
def test_ids_are_picked_by_number(shot, values, extension, channels):
    job = shot.job(matte=still(shot, values, extension, channels), matte_id=[1, "3"])
    assert np.array_equal(weights(job), IDS % 2)
    with pytest.raises(InputError, match=r"shows --matte-id 7 .* has 0, 1, 2, 3\."):
        plan(job.replace(matte_id="1, 7"))


def test_ids_are_picked_in_arrays(shot):
    assert np.array_equal(array_weights(shot, np.int64(IDS), matte_id=[1, 3]), IDS % 2)
    with pytest.raises(InputError, match="matte_id 7"):
        array_weights(shot, IDS, matte_id=7)


@pytest.mark.parametrize(("ids", "expected"), [((), IDS > 0), (2, IDS == 2), (["#800000", 3], IDS % 2)])
def test_a_palette_gives_all_its_objects_or_those_picked(shot, ids, expected):
    rows = zlib.compress(np.pad(IDS, ((0, 0), (1, 0))).tobytes())
    palette = bytes([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    chunks = [(b"IHDR", struct.pack(">IIBB3x", 64, 48, 8, 3)), (b"PLTE", palette), (b"IDAT", rows), (b"IEND", b"")]
    (shot.folder / "davis.png").write_bytes(png._joined(chunks))
    assert np.array_equal(weights(shot.job(matte=shot.folder / "davis.png", matte_id=ids)), expected)


def with_cryptomatte(shot, layers=("crypto",), **attributes):
    """The bunny has a quarter of the pixels of id 1, as the second rank, and all of id 2."""
    bunny, ground = np.uint32([int(code, 16) for code in MANIFEST.values()]).view(np.float32)
    ranks = np.float32([[ground, 1, 0, 0], [ground, 0.75, bunny, 0.25], [bunny, 1, 0, 0], [ground, 1, 0, 0]])[IDS]
    channels = {
        f"{layer}00.{name}": np.roll(ranks[..., index], shift, 1)
        for shift, layer in enumerate(layers)
        for index, name in enumerate("RGBA")
    }
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        preview = exrs.rgb(np.float16(np.dstack([IDS == 3] * 3)), f"{layers[0]}.")
        exrs.write(frame(shot.plate, number), exrs.part(exrs.rgb(plate) | preview | channels, **attributes))
    return shot.job(matte=None, matte_id="bunny", matte_mode="mix")


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({}, "bunny"),
        ({"cryptomatte/a/manifest": json.dumps(MANIFEST)}, "b?n*"),
        ({"cryptomatte/a/manif_file": "m.json"}, "bu*"),
    ],
)
def test_a_cryptomatte_object_is_picked_by_name_with_its_coverage(shot, attributes, name):
    (shot.plate.parent / "m.json").write_text(json.dumps(MANIFEST))
    job = with_cryptomatte(shot, **attributes).replace(matte_id=name)
    assert np.array_equal(weights(job), np.float32([0, 0.25, 1, 0])[IDS])


def test_a_cryptomatte_is_never_guessed_at(shot):
    job = with_cryptomatte(shot, ("crypto_object", "crypto_asset"), **{"cryptomatte/a/manifest": json.dumps(MANIFEST)})
    for fields, message in (
        ({}, "bunny in both .*--matte-channel"),
        ({"matte_id": "buny"}, "shows --matte-id buny .* has bunny, default"),
        ({"matte_id": None, "matte_channel": "crypto_object"}, r"--matte-id \(it has bunny, default\)"),
        ({"matte_id": None, "matte_channel": "crypto_asset00.G"}, "holds a Cryptomatte"),
    ):
        with pytest.raises(InputError, match=message):
            plan(job.replace(**fields))
    assert np.array_equal(weights(job.replace(matte_channel="crypto_object")) > 0, (IDS == 1) | (IDS == 2))


def test_a_real_cryptomatte_agrees_with_our_hashes(shared, tmp_path):
    job = Job(
        plate=shared / "files/cornellBox_CryptoWildcard.0001.exr", output=tmp_path / "a.exr", matte_id="has_*_asterisk"
    )
    with open_shot(job) as shot:
        manifest = cryptomatte.read_manifest(shot.inputs.plates[1].header)
    assert manifest == {name: cryptomatte.hash_of(name) for name in manifest} and len(manifest) == 7
    one, both = weights(job), weights(job.replace(matte_id="has_?_asterisk"))
    assert 0 < one.sum() < both.sum() and (both >= one).all()


def test_named_channels_are_joined(shot):
    matte = still(shot, np.float16(np.dstack([IDS == 1, IDS == 2, IDS == 3])), "exr", ["man.Y", "bag.Y", "dog.Y"])
    assert np.array_equal(weights(shot.job(matte=matte, matte_channel=["man", "dog.Y"])), IDS % 2)


@pytest.mark.parametrize("index", [0, 3, 11])
def test_a_second_shape_on_any_one_frame_is_noticed(tmp_path, index):
    shot = make_shot(tmp_path, frames=12)
    for number, matte in zip(shot.numbers, shot.mattes, strict=True):
        write_image(
            frame(shot.matte, number), np.dstack([matte, np.float16(IDS == 2) * (number == 1001 + index), 0 * matte])
        )
    with pytest.raises(InputError, match=rf"matte.{1001 + index}.exr has different shapes"):
        plan(shot.job())


@pytest.mark.parametrize("black_rows", [0, 4, 30])
@pytest.mark.parametrize("white", [235, 200])
def test_a_lifted_black_is_refused_until_a_threshold_settles_it(shot, black_rows, white):
    video = np.where(IDS == 3, np.uint8(white), np.uint8(16))
    video[:black_rows][video[:black_rows] == 16] = 0
    job = shot.job(matte=still(shot, video))
    for call in (lambda: plan(job), lambda: array_weights(shot, video)):
        with pytest.raises(
            InputError, match=r"its black is 0\.0627\. Give --matte-threshold 0\.079 .* --matte-threshold 0 "
        ):
            call()
    assert np.array_equal(weights(job.replace(matte_threshold=0.079)), IDS == 3)
    assert np.array_equal(array_weights(shot, video, matte_threshold=0.079), IDS == 3)
    assert np.array_equal(weights(job.replace(matte_threshold=0)), video > 0)


def test_one_lifted_frame_is_noticed(tmp_path):
    shot = make_shot(tmp_path, frames=12)
    write_image(frame(shot.matte, 1012), np.maximum(shot.mattes[-1], 0.02))
    with pytest.raises(InputError, match=r"its black is 0\.02"):
        plan(shot.job())


@pytest.mark.parametrize(("extension", "scale"), [("png", 1), ("exr", 1), ("png", 2)])
def test_inverting_leaves_the_overscan_that_the_matte_does_not_reach(shot, extension, scale):
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(
            frame(shot.plate, number), np.pad(plate, ((4, 4), (6, 6), (0, 0))), origin=(-6, -4), display=(0, 0, 64, 48)
        )
    matte = still(shot, np.uint8(IDS != 3).repeat(scale, 0).repeat(scale, 1) * 255, extension)
    found = weights(shot.job(matte=matte, invert_matte=True, matte_fit="scale"))
    assert np.array_equal(found, np.pad(IDS == 3, ((4, 4), (6, 6))))


@pytest.mark.parametrize(("extension", "white"), [("png", np.uint8(255)), ("exr", np.float16(1))])
def test_the_fill_of_an_erased_object_is_visible(tmp_path, extension, white):
    erased = np.dstack([IDS != 3] * 4) * white
    plate, output = write_image(tmp_path / f"plate.{extension}", erased), tmp_path / f"clean.{extension}"
    inpaint(Job(plate=plate, matte_channel="A", invert_matte=True, output=output))
    for result in (read_image(output), inpaint_arrays(erased, erased[..., 3], invert_matte=True)):
        assert (result[..., 3] == white).all() and result.all()


def test_a_surface_is_read_as_a_holdout_is(shot, plain_engine):
    job = shot.job(surface=still(shot, np.float16(np.dstack([IDS == 1, IDS == 3])), "exr", ["face.a", "hand.a"]))
    with pytest.raises(InputError, match="--surface-channel"):
        plan(job)
    inpaint(job.replace(surface_channel="face"))
    with open_shot(job.replace(surface_channel="hand")) as opened:
        assert np.array_equal(opened.footage.masks(1002).surface, IDS == 3) and opened.state(1002) == "stale"
    inpaint_arrays(shot.plates, shot.mattes, surface=IDS == 1)
    assert np.array_equal(plain_engine[-1].footage.masks(1).surface, IDS == 1)
