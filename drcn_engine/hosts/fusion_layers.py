"""A take's maps and patch as pictures of their own: a Loader has been seen to ignore a script's choice of channels."""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from drcn_engine.errors import DrcnError
from drcn_engine.files.disk import atomic, utf8_name
from drcn_engine.files.sequence import find_sequence
from drcn_engine.footage import Pixels
from drcn_engine.hosts.orders import Progress
from drcn_engine.job import Job

MAPS = ("drcn.confidence", "drcn.invented", "drcn.matte")


def _read(file: Path, names: tuple[str, ...], window: oiio.ROI | None = None) -> tuple[Pixels, oiio.ImageSpec]:
    """(H, W, C) float32 over the window, or else over the file's data window."""
    with utf8_name(file) as name:
        image = oiio.ImageBuf(name)
        spec = image.spec()
        area = window or image.roi
        # Not ImageBufAlgo.channels, which garbles half channels that lie beside float ones.
        pixels = image.get_pixels(oiio.FLOAT, oiio.ROI(area.xbegin, area.xend, area.ybegin, area.yend))
        return np.asarray(pixels)[..., [spec.channelindex(channel) for channel in names]], oiio.ImageSpec(spec)


def _write(file: Path, pixels: Pixels, like: oiio.ImageSpec, depth: str) -> None:
    image = oiio.ImageBuf(np.ascontiguousarray(pixels))
    image.set_origin(like.x, like.y)
    image.roi_full = like.roi_full
    with atomic(file) as partial, utf8_name(partial) as name:
        if not image.write(name, depth, "openexr"):
            raise DrcnError(f"Cannot write {file}: {image.geterror()}")


def write_layers(job: Job, progress: Progress) -> None:
    """The patch is the result less what it keeps of the plate, so that merging it over the plate gives the result."""
    plates, results, take = find_sequence(job.plate).paths, find_sequence(job.output).paths, job.output.parents[1]
    for done, (number, file) in enumerate(results.items()):
        progress("maps", done, len(results))
        result, spec = _read(file, ("R", "G", "B", *MAPS))
        colour, maps, matte = result[..., :3], result[..., 3:], result[..., -1:]
        soft = (matte > 0) & (matte < 1)
        if soft.any():
            colour = np.where(soft, colour - _read(plates[number], tuple("RGB"), spec.roi)[0] * (1 - matte), colour)
        _write(take / "maps" / f"maps.{number:04d}.exr", maps, spec, "half")
        _write(
            take / "patch" / f"patch.{number:04d}.exr",
            np.dstack([np.where(matte > 0, colour, 0), matte]),
            spec,
            "float",
        )
