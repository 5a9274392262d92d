"""Writing the matte's frames. Each notes a checksum, so that a later run can tell its own from an artist's."""

import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files.disk import check_not_inputs, utf8_name
from drcn_engine.files.frames import read_header, writing
from drcn_engine.files.header import Header, Window, place
from drcn_engine.files.sequence import FORMATS, describe_frames
from drcn_engine.footage import Mask
from drcn_engine.run.outputs import check_writable, output_paths
from drcn_engine.run.plate import Plate

MATTE_FORMATS = ("exr", "png", "tiff")
NOTE = "ImageDescription"  # all three formats have it


def matte_paths(output: Path, plate: Plate) -> dict[int, Path]:
    if output.is_dir() or not output.suffix:
        output /= "matte.####.exr"
    if FORMATS.get(output.suffix.lower()) not in MATTE_FORMATS:
        raise InputError(f"Cannot write a matte as {output}. End the name in .exr, .png or .tif: matte.####.exr.")
    return output_paths(output, plate.numbers, plate.paths)


def sheet_path(paths: Mapping[int, Path]) -> Path:
    """matte.sheet.jpg for matte.1001.exr."""
    first = next(iter(paths.values()))
    return first.with_name(f"{first.stem.rstrip('0123456789').rstrip('._- ') or 'matte'}.sheet.jpg")


def check_free(paths: Mapping[int, Path], inputs: Collection[Path], overwrite: bool) -> None:
    """A matte that drcn made and nobody has changed may be replaced: that is how more hints are tried."""
    sheet = sheet_path(paths)
    check_not_inputs([*paths.values(), sheet], inputs)
    check_writable(sheet.parent, "Choose another -o")
    if folder := next((path for path in (*paths.values(), sheet) if path.is_dir()), None):
        raise InputError(f"{folder} is a folder. Move it, or choose another -o.")
    if taken := [n for n, path in paths.items() if not overwrite and path.exists() and not _is_untouched(path)]:
        raise InputError(
            f"{paths[taken[0]]} was edited, or drcn matte did not make it ({describe_frames(taken)}). "
            "Give --overwrite, or choose another -o."
        )


def _note(values: NDArray[np.uint8]) -> str:
    return f"drcn matte {zlib.crc32(np.ascontiguousarray(values).data):08x}"


def _is_untouched(path: Path) -> bool:
    with utf8_name(path) as name:
        file = oiio.ImageInput.open(name)
        if not file:
            oiio.geterror()  # or it is printed at exit
            return False
        note = file.spec().get_string_attribute(NOTE)
        values = file.read_image(oiio.UINT8) if note else None
        file.geterror()
        file.close()
    return values is not None and note == _note(values)


def write_matte(path: Path, matte: Mask, canvas: Window, plate: Header) -> None:
    """An EXR has the plate's windows. The other formats have none, and hold the display window."""
    format, display = FORMATS[path.suffix.lower()], plate.display
    values = matte.view(np.uint8) * np.uint8(255)
    if format == "exr":
        spec = oiio.ImageSpec(canvas.width, canvas.height, 1, oiio.HALF)
        spec.channelnames, spec.x, spec.y = ("A",), canvas.x, canvas.y
        spec.full_x, spec.full_y, spec.full_width, spec.full_height = display
    else:
        spec, values = oiio.ImageSpec(display.width, display.height, 1, oiio.UINT8), place(values, canvas, display)
    spec.attribute("compression", "zip")
    spec.attribute("PixelAspectRatio", float(plate.pixel_aspect))
    spec.attribute(NOTE, _note(values))
    with writing(path) as partial, utf8_name(partial) as name:
        file = oiio.ImageOutput.create(f"matte.{format}")
        assert file, format
        if not (file.open(name, spec) and file.write_image(values[..., None]) and file.close()):
            raise DrcnError(file.geterror())
        try:  # not every writer checks its last flush, which is where a full disk may show
            read_header(partial)
        except InputError:
            raise DrcnError("it came out incomplete") from None
