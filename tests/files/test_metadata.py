"""Thumbnails, orientation, colour tags and odd headers."""

import base64
import os
import struct
import sys
import zlib

import cv2
import numpy as np
import OpenImageIO as oiio
import pytest

from drcn_engine import InputError, Job, inpaint, plan
from drcn_engine.files import png
from tests import exrs
from tests.plain_engine import INVENTED
from tests.shots import background, read_image, read_spec, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")

PHOTO = background(24, 32).astype(np.float16)
CODES = np.uint8(np.clip(PHOTO, 0, 1) * 255)
HOLE = np.zeros((24, 32), bool)
HOLE[2:7, 3:12] = True
CLEAN_CODES = np.where(HOLE[..., None], np.uint8(round(INVENTED * 255)), CODES)
CLEAN_PHOTO = np.where(HOLE[..., None], np.float16(INVENTED), PHOTO)
JPEG = cv2.imencode(".jpg", CODES)[1].tobytes()
XMP = f"<x:xmpmeta><xmpGImg:image>{base64.b64encode(JPEG).decode()}</xmpGImg:image></x:xmpmeta>"


def clean(plate, extension=None, matte=None, **fields):
    matte = matte or write_image(plate.with_name("matte.png"), np.uint8(HOLE) * 255, ["Y"])
    output = plate.with_name(f"clean.{extension or plate.suffix[1:]}")
    inpaint(Job(plate=plate, matte=matte, output=output, **fields))
    return output


def with_attribute(path, name, kind, value):
    """Adds to the header of a ZIP scanline file of two chunks."""
    data, at = path.read_bytes(), 8
    while data[at]:
        at = data.index(b"\0", data.index(b"\0", at) + 1) + 1
        at += 4 + struct.unpack_from("<i", data, at)[0]
    extra = f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value
    table = np.frombuffer(data, "<i8", 2, at + 1) + len(extra)
    path.write_bytes(data[:8] + extra + data[8 : at + 1] + table.tobytes() + data[at + 17 :])
    return path


@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [
        ("preview", "preview", struct.pack("<II", 2, 2) + bytes(range(16))),
        ("icon", "preview", struct.pack("<II", 2, 2) + bytes(range(16))),
        ("xmp", "string", XMP.encode()),
        ("cameraData", "blob", b"Exif\0\0" + JPEG),
    ],
    ids=["preview", "renamed", "xmp", "exif"],
)
def test_an_exr_loses_its_thumbnail_and_nothing_else(tmp_path, name, kind, value):
    note = {"previewMovie": "/shows/" + "a" * 70 + ".mov"}
    plate = with_attribute(exrs.write(tmp_path / "plate.exr", exrs.part(exrs.rgb(PHOTO), **note)), name, kind, value)
    output = clean(plate)
    assert value not in output.read_bytes() and read_spec(output)["previewMovie"] == note["previewMovie"]
    assert np.array_equal(read_image(output), CLEAN_PHOTO)


@pytest.mark.parametrize("extension", ["png", "tif", "exr"])
@pytest.mark.parametrize(
    ("keyword", "text"), [("XML:com.adobe.xmp", XMP), ("Raw profile type 8bim", JPEG.hex())], ids=["xmp", "hex"]
)
def test_a_thumbnail_in_a_pngs_text_reaches_no_format(tmp_path, extension, keyword, text):
    plate = write_image(tmp_path / "plate.png", CODES, attributes={"Artist": "kept"})
    first, *rest = png._chunks(plate)
    plate.write_bytes(png._joined([first, (b"zTXt", keyword.encode() + b"\0\0" + zlib.compress(text.encode())), *rest]))
    output = clean(plate, extension)
    values = "".join(str(attribute.value) for attribute in read_spec(output).extra_attribs)
    assert "kept" in values and text[100:200] not in values and text[100:200].encode() not in output.read_bytes()


def test_a_thumbnail_in_a_part_of_its_own_is_refused(tmp_path):
    parts = (
        exrs.part(exrs.rgb(PHOTO), name="rgba"),
        exrs.part(exrs.rgb(PHOTO[::4, ::4]), display=(0, 0, 32, 24), name="thumbnail"),
    )
    with pytest.raises(InputError, match="part 'thumbnail', which would still show the object"):
        clean(exrs.write(tmp_path / "plate.exr", *parts))


def test_a_tiff_loses_its_reduced_image(tmp_path):
    plate, file = tmp_path / "plate.tif", oiio.ImageOutput.create("tif")
    for mode, pixels in (("Create", CODES), ("AppendSubimage", CODES[::4, ::4].copy())):
        spec = oiio.ImageSpec(*pixels.shape[1::-1], 3, "uint8")
        spec.attribute("tiff:subfiletype", int(mode != "Create"))
        assert file.open(str(plate), spec, mode) and file.write_image(pixels)
    file.close()
    output = clean(plate)
    assert [oiio.ImageInput.open(str(path)).seek_subimage(1, 0) for path in (plate, output)] == [True, False]
    assert np.array_equal(read_image(output), CLEAN_CODES)


def test_an_exr_whose_offsets_were_never_filled_in_is_read(tmp_path):
    plate = exrs.write(tmp_path / "plate.exr", exrs.part(exrs.rgb(PHOTO)))
    data = plate.read_bytes()
    at = next(at for at in range(len(data)) if data[at : at + 8] == struct.pack("<q", at + 16))
    plate.write_bytes(data[:at] + bytes(16) + data[at + 16 :])
    assert np.array_equal(read_image(plate), PHOTO)
    assert np.array_equal(read_image(clean(plate)), CLEAN_PHOTO)


@pytest.mark.parametrize(("source", "target"), [("tif", "png"), ("png", "tif"), ("png", "png"), ("tif", "exr")])
def test_the_pixel_aspect_is_kept(tmp_path, source, target):
    plate = write_image(tmp_path / f"plate.{source}", CODES, attributes={"PixelAspectRatio": 1.33})
    assert read_spec(clean(plate, target))["PixelAspectRatio"] == pytest.approx(1.33, abs=0.01)


def test_a_mip_map_comes_back_as_its_top_level(tmp_path):
    config = oiio.ImageSpec()
    config.tile_width = config.tile_height = 16
    assert oiio.ImageBufAlgo.make_texture(oiio.MakeTxTexture, oiio.ImageBuf(PHOTO), str(tmp_path / "plate.exr"), config)
    output = clean(tmp_path / "plate.exr")
    assert [oiio.ImageBuf(str(path)).nmiplevels > 1 for path in (tmp_path / "plate.exr", output)] == [True, False]
    assert np.array_equal(read_image(output), CLEAN_PHOTO)


def displayed(path):
    return oiio.ImageBufAlgo.reorient(oiio.ImageBuf(str(path))).get_pixels("uint8")


def stored_as(picture, orientation):
    """By the definitions of TIFF 6.0."""
    turned = {1: picture, 2: picture[:, ::-1], 3: picture[::-1, ::-1], 4: picture[::-1], 5: picture.swapaxes(0, 1)}
    return (turned | {6: np.rot90(picture), 7: picture[::-1, ::-1].swapaxes(0, 1), 8: np.rot90(picture, -1)})[
        orientation
    ]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("source", "target"), [("tif", "tif"), ("png", "png"), ("tif", "png"), ("tif", "exr")])
def test_a_matte_drawn_on_the_displayed_picture_lines_up(tmp_path, source, target, orientation):
    plate = write_image(
        tmp_path / f"p.{source}", stored_as(CODES, orientation), attributes={"Orientation": orientation}
    )
    assert np.array_equal(cv2.imdecode(np.fromfile(plate, np.uint8), cv2.IMREAD_COLOR)[..., ::-1], CODES)
    output = clean(plate, target)
    if target == "exr":
        assert np.array_equal(np.rint(read_image(output) * 255), CLEAN_CODES)
    else:
        assert np.array_equal(read_image(output), stored_as(CLEAN_CODES, orientation))
        assert read_spec(output)["Orientation"] == orientation


@pytest.mark.parametrize("written", [2, 3, 4])
def test_a_flipped_dpx_lines_up_and_stays_flipped(tmp_path, written):
    plate = write_image(tmp_path / "plate.dpx", CODES, attributes={"Orientation": written})
    orientation, output = read_spec(plate)["Orientation"], clean(plate)
    assert read_spec(output)["Orientation"] == orientation != 1
    assert np.array_equal((read_image(output) != CODES).any(axis=2), stored_as(HOLE, orientation))


def test_a_matte_has_an_orientation_of_its_own(tmp_path):
    matte = write_image(tmp_path / "m.tif", stored_as(np.uint8(HOLE) * 255, 6), ["Y"], attributes={"Orientation": 6})
    assert np.array_equal(read_image(clean(write_image(tmp_path / "plate.exr", PHOTO), matte=matte)), CLEAN_PHOTO)


@pytest.mark.parametrize(
    "tags",
    [
        [],
        [(b"cHRM", struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000))],
        [(b"cICP", bytes([9, 16, 0, 1])), (b"gAMA", struct.pack(">I", 51000))],
    ],
)
def test_a_pngs_colour_tags_are_copied(tmp_path, tags):
    plate = tmp_path / "plate.png"
    cv2.imwrite(str(plate), CODES)
    first, *rest = png._chunks(plate)
    plate.write_bytes(png._joined([first, *tags, *rest]))
    assert [chunk for chunk in png._chunks(clean(plate)) if chunk[0] in (b"sRGB", b"gAMA", b"cHRM", b"cICP")] == tags


def test_a_tiled_premultiplied_tiff_keeps_its_code_values_as_a_png(tmp_path):
    alpha = np.broadcast_to(np.linspace(10, 255, 32).astype(np.uint8), HOLE.shape)
    image = oiio.ImageBuf(np.dstack([CODES, alpha]))
    image.set_write_tiles(16, 16)
    assert image.write(str(tmp_path / "plate.tif")) and read_spec(tmp_path / "plate.tif").tile_width
    assert np.array_equal(read_image(clean(tmp_path / "plate.tif", "png")), np.dstack([CLEAN_CODES, alpha]))


@pytest.mark.parametrize("lacking", [b"type", b"lineOrder", b"pixelAspectRatio"])
def test_a_scanline_exr_with_a_stray_or_missing_attribute_is_read(tmp_path, lacking):
    plate = exrs.write(tmp_path / "plate.exr", exrs.part(exrs.rgb(PHOTO)))
    with_attribute(plate, "tiles", "tiledesc", struct.pack("<IIB", 8, 8, 0))
    plate.write_bytes(plate.read_bytes().replace(b"\0" + lacking + b"\0", b"\0" + lacking.upper() + b"\0", 1))
    assert np.array_equal(read_image(plate), PHOTO)
    assert np.array_equal(read_image(clean(plate)), CLEAN_PHOTO)


@pytest.mark.parametrize(("other", "picture"), [("color", "rgba"), ("C", "beauty"), ("beauty", "rgba")])
def test_the_surest_name_is_the_picture(tmp_path, other, picture):
    plate = exrs.write(tmp_path / "plate.exr", *(exrs.part(exrs.rgb(PHOTO), name=name) for name in (other, picture)))
    assert {part for part, _ in exrs.changes(plate, clean(plate))} == {1}


def test_two_layers_that_could_each_be_the_picture_are_refused(tmp_path):
    plate = exrs.write(tmp_path / "p.exr", exrs.part(exrs.rgb(PHOTO, "fg.Combined.") | exrs.rgb(PHOTO, "bg.Combined.")))
    with pytest.raises(InputError, match=r"--layer; its channels are bg\.Combined.*fg\.Combined"):
        plan(Job(plate=plate, matte=plate, output=tmp_path / "clean.exr"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that are not Unicode")
@pytest.mark.parametrize("extension", ["png", "exr"])
def test_a_folder_named_in_latin_1_works(tmp_path, extension):
    write_image(tmp_path / "a/plate.png", CODES)
    write_image(tmp_path / "a/matte.exr", np.float16(HOLE))
    folder = (tmp_path / "a").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    output = clean(folder / "plate.png", extension, folder / "matte.exr")
    job = Job(plate=folder / "plate.png", matte=folder / "matte.exr", output=output)
    job.save(tmp_path / "job.yaml")
    assert inpaint(Job.load(tmp_path / "job.yaml")).skipped == [1]
    folder.rename(tmp_path / "a")
    assert np.array_equal(displayed(tmp_path / "a" / output.name), CLEAN_CODES)
