"""DPX, TIFF, PNG and JPEG frames through OpenImageIO, always as the stored code values and upright."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files import movie, png
from drcn_engine.files.disk import stamp_of, utf8_name
from drcn_engine.files.exr import RECORD_PREFIX
from drcn_engine.files.exr_container import to_bytes, to_text
from drcn_engine.files.header import Edit, Header, Part, Planes, Window, check_size, damaged
from drcn_engine.files.samples import to_float
from drcn_engine.files.thumbnails import holds_picture
from drcn_engine.files.timecode import read_timecode, set_timecode
from drcn_engine.orientation import is_sideways, upright

_TYPES = {
    "uint8": "u1",
    "uint16": "u2",
    "half": "f2",
    "float": "f4",
    "uint": "u4",
    "int": "u4",
}  # the last two hold ids
# These formats have no free attributes, so the record is added to the end of a text field.
_RECORD_FIELDS = {"dpx": "dpx:UserData", "tiff": "HostComputer", "png": "drcn"}
_RECORD = re.compile(r"drcn(\{[^{}]*\})\Z")
_PNG_END = b"IEND\xaeB`\x82"  # with its checksum
_LOSSLESS_TIFF = ("none", "lzw", "zip", "packbits")
_DPX_ORIENTATION_AT = 768  # two bytes
_REDUCED_IMAGE = 1  # a bit of TIFF's NewSubfileType


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)  # or reading multiplies a PNG's colour by its alpha
    with utf8_name(path) as name:
        file = oiio.ImageInput.open(name, config)
        if not file:
            raise damaged(path, oiio.geterror())
        try:
            yield file
        finally:
            file.close()


def _record_field(spec: oiio.ImageSpec, format: str) -> str:
    value = spec.getattribute(_RECORD_FIELDS.get(format, "drcn"))
    return "" if value is None else value if isinstance(value, str) else to_text(bytes(value))


def _record(text: str) -> dict[str, str]:
    match = _RECORD.search(text)
    try:
        return {name: str(value) for name, value in json.loads(match[1]).items()} if match else {}
    except ValueError:
        return {}


def read_header(path: Path) -> Header:
    stamp = stamp_of(path)
    with _opened(path) as file:
        spec, format = oiio.ImageSpec(file.spec()), file.format_name()
        orientation = spec.get_int_attribute("Orientation")
        orientation = orientation if 1 <= orientation <= 8 else 1
        sideways = is_sideways(orientation)
        window = Window(0, 0, *((spec.height, spec.width) if sideways else (spec.width, spec.height)))
        check_size(path, window)
        dtype = np.dtype(_TYPES.get(str(spec.format), "f4"))
        unreadable = ""
        if format not in ("dpx", "tiff", "png", "jpeg") or str(spec.format) not in _TYPES:
            unreadable = f"holds {spec.format} samples in {format} format. Convert it to EXR"
        elif re.search("CMYK|YCCK|LAB", spec.get_string_attribute(f"{format}:ColorSpace")):
            unreadable = "is CMYK or Lab. Convert it to RGB"
        elif format == "dpx" and re.search("Cb|Cr", spec.get_string_attribute("dpx:ImageDescriptor")):
            unreadable = "has subsampled or YCbCr channels. Convert it to RGB"
        elif format == "dpx" and sideways:  # OpenImageIO mistakes the length of its lines
            unreadable = "is a DPX stored on its side. Save it upright"
        elif _is_cut_off(file, path):
            raise damaged(path, "the file ends early")
        elif format != "jpeg" and _has_more_images(file):
            unreadable = "holds several images. Save one image to a file"
    lossy = format == "jpeg" or spec.get_string_attribute("compression").startswith("jpeg")
    bits = 0 if dtype.kind == "f" else max(8, spec.get_int_attribute("oiio:BitsPerSample", 8 * dtype.itemsize))
    fps = spec.get_float_attribute("dpx:FrameRate") or spec.get_float_attribute("dpx:TemporalFrameRate")
    aspect = spec.get_float_attribute("PixelAspectRatio", 1) or 1
    return Header(
        path,
        stamp,
        format,
        window,
        (Part(window, dict.fromkeys(spec.channelnames, dtype), lossy=lossy, unreadable=unreadable),),
        bits=bits,
        colorspace=spec.get_string_attribute("dpx:Transfer"),
        pixel_aspect=1 / aspect if sideways else aspect,
        fps=fps if 0 < fps < 1000 else None,
        orientation=orientation,
        palette=format == "png" and png.has_palette(path),
        record=_record(_record_field(spec, format)),
    )


def _has_more_images(file: oiio.ImageInput) -> bool:
    """Other than thumbnails, which are left out of the output."""
    number = 1
    while file.seek_subimage(number, 0):
        if not file.spec().get_int_attribute("tiff:subfiletype") & _REDUCED_IMAGE:
            return True
        number += 1
    return False


def _is_cut_off(file: oiio.ImageInput, path: Path) -> bool:
    """Without decoding the frame. Other damage is found when it is decoded."""
    if file.format_name() == "png":
        with path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, 2) - 4096))
            return _PNG_END not in stream.read()
    spec = file.spec()
    if file.format_name() == "jpeg" or spec.tile_width:
        return False
    last = spec.y + spec.height - 1
    return file.read_scanlines(0, 0, last, last + 1, 0, 0, spec.nchannels) is None and bool(file.geterror())


def _read(path: Path) -> tuple[oiio.ImageSpec, NDArray[Any]]:
    with _opened(path) as file:
        spec = oiio.ImageSpec(file.spec())
        pixels = file.read_image(spec.format)
        if pixels is None or file.has_error:  # a cut-off JPEG gives pixels, and an error
            raise damaged(path, file.geterror())
        return spec, pixels


def _from_movie(header: Header) -> tuple[oiio.ImageSpec, NDArray[Any]]:
    ((_, planes),) = movie.read_bands(header)
    pixels = np.dstack(list(planes.values()))
    stored = next(name for name, code in _TYPES.items() if pixels.dtype == code)
    spec = oiio.ImageSpec(header.display.width, header.display.height, len(planes), stored)
    spec.channelnames = tuple(planes)
    spec.attribute("PixelAspectRatio", header.pixel_aspect)
    spec.attribute(
        "FramesPerSecond", oiio.TypeRational, movie.movie_at(header.path).video.timeline.rate.as_integer_ratio()
    )
    set_timecode(spec, read_timecode(header))
    return spec, pixels


def read_bands(header: Header) -> Iterator[tuple[range, Planes]]:
    spec, pixels = _read(header.path)
    pixels = upright(pixels, header.orientation)
    yield range(len(pixels)), {name: pixels[..., channel] for channel, name in enumerate(spec.channelnames)}


def check_conversion(header: Header, format: str, output: object) -> None:
    """A change of format keeps the code values, so it is refused where they would not fit or would mislead."""
    allowed = {"exr": ["exr"], "dpx": ["dpx", "tiff", "exr"]}.get(header.format, ["png", "tiff", "exr"])
    if header.format == "tiff" and (not header.bits or len(header.parts[0].channels) > 4):
        allowed.remove("png")
    if format not in (*allowed, movie.FORMAT):
        why = (
            "JPEG would change every pixel" if format == "jpeg" else f"{format.upper()} cannot hold this plate exactly"
        )
        raise InputError(f"Cannot write {output}: {why}. End the name in {' or '.join('.' + a for a in allowed)}.")


def write_edited(header: Header, edit: Edit, path: Path, format: str) -> None:
    spec, pixels = _from_movie(header) if header.format == movie.FORMAT else _read(header.path)
    shown = upright(pixels, header.orientation)
    where = np.unravel_index(edit.index, shown.shape[:2])
    for name, values in edit.values.items():
        shown[..., spec.channelnames.index(name)][where] = values
    _drop_thumbnails(spec)
    if format == "exr":
        spec, pixels = _as_exr(spec, shown, edit)
        spec.attribute("PixelAspectRatio", float(header.pixel_aspect))
    else:
        _set_record(spec, format, edit.record)
        _fit_to_format(spec, header, format)
    file = oiio.ImageOutput.create(format)
    with utf8_name(path) as name:
        if not (file and file.open(name, spec) and file.write_image(pixels) and file.close()):
            raise DrcnError(" ".join((file.geterror() if file else oiio.geterror()).split()))
    if format == "png":
        png.restore_colour_tags(path, header.path if header.format == "png" else None)
    elif format == "dpx":
        _restore_dpx_orientation(path, header.orientation)


def _drop_thumbnails(spec: oiio.ImageSpec) -> None:
    for name in [attribute.name for attribute in spec.extra_attribs if attribute.name != "ICCProfile"]:
        with contextlib.suppress(UnicodeDecodeError):  # Latin-1 text, which the bindings cannot give
            value = spec.getattribute(name)
            if holds_picture(name, to_bytes(value) if isinstance(value, str) else np.asarray(value).tobytes()):
                spec.extra_attribs.remove(name)


def _fit_to_format(spec: oiio.ImageSpec, header: Header, format: str) -> None:
    if format != header.format or header.bits == 8:
        spec.erase_attribute("oiio:BitsPerSample")
    if format != header.format and header.pixel_aspect != 1:  # or the writer trusts these over the aspect
        for name in ("XResolution", "YResolution"):
            spec.erase_attribute(name)
    if format == "png":
        spec.tile_width = spec.tile_height = spec.tile_depth = 0
        spec.attribute("oiio:UnassociatedAlpha", 1)  # or writing divides colour by alpha
    elif format == "tiff":
        if spec.get_string_attribute("compression") not in _LOSSLESS_TIFF:
            spec.attribute("compression", "zip")
        if spec.format == oiio.HALF:
            spec.attribute("tiff:half", 1)


def _restore_dpx_orientation(path: Path, orientation: int) -> None:
    """OpenImageIO's writer swaps two orientations that its reader has right."""
    if code := {3: 3, 4: 2}.get(orientation):
        with path.open("r+b") as file:
            big_endian = file.read(4) == b"SDPX"
            file.seek(_DPX_ORIENTATION_AT)
            file.write(code.to_bytes(2, "big" if big_endian else "little"))


def _set_record(spec: oiio.ImageSpec, format: str, record: Mapping[str, str]) -> None:
    text = _RECORD.sub("", _record_field(spec, format)) + "drcn" + json.dumps(record)
    if format == "dpx":
        data = np.frombuffer(to_bytes(text), np.uint8)
        spec.attribute(_RECORD_FIELDS[format], oiio.TypeDesc(f"uint8[{data.size}]"), data)
    else:
        spec.attribute(_RECORD_FIELDS[format], text)


def _as_exr(spec: oiio.ImageSpec, pixels: NDArray[Any], edit: Edit) -> tuple[oiio.ImageSpec, NDArray[Any]]:
    """Code values scaled to 0..1 as 32-bit float, and upright, since EXR has no orientation. Nothing is linearised."""
    spec.full_height, spec.full_width = spec.height, spec.width = pixels.shape[:2]
    spec.erase_attribute("Orientation")
    layers = np.zeros((spec.height * spec.width, len(edit.layers)), np.float32)
    for channel, values in enumerate(edit.layers.values()):
        layers[edit.index, channel] = values
    spec.channelnames = (*spec.channelnames, *edit.layers)
    spec.nchannels = len(spec.channelnames)
    spec.set_format(oiio.FLOAT)
    spec.tile_width = spec.tile_height = 0
    spec.erase_attribute("oiio:ColorSpace")
    spec.attribute("compression", "zip")
    for name, value in edit.record.items():
        spec.attribute(RECORD_PREFIX + name, value)
    return spec, np.dstack([to_float(pixels), layers.reshape(spec.height, spec.width, len(edit.layers))])
