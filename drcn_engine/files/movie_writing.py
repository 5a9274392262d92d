"""A plate's frames, each with its edit, as one movie."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files import movie
from drcn_engine.files.channels import Channel
from drcn_engine.files.frames import read_colour
from drcn_engine.files.header import Header, place
from drcn_engine.files.timecode import read_timecode
from drcn_engine.footage import Encoding
from drcn_engine.movies import split_frame
from drcn_engine.movies.codecs import Encoder, choose_encoder, title_of
from drcn_engine.movies.colour import SRGB_TRANSFER, UNSPECIFIED, Values
from drcn_engine.movies.probe import Movie, Video
from drcn_engine.movies.writer import Change, can_copy, write_copy, write_new

Frame = tuple[Header, Sequence[Channel]]  # a plate's frame, and its colour channels

DEFAULT_FPS = 24.0
_SRGB_KNEE, _SRGB_SLOPE, _SRGB_OFFSET, _SRGB_GAMMA = 0.0031308, 12.92, 0.055, 2.4  # IEC 61966-2-1


@dataclass(frozen=True)
class ToSrgb:
    """A movie cannot hold linear light, and no player would show it rightly."""

    to_rec709: NDArray[np.float32]  # (3, 3), for row vectors

    @classmethod
    def of(cls, colorspace: str) -> "ToSrgb":
        """Primaries that OCIO does not know are taken as Rec. 709, which is OpenEXR's default."""
        primaries = np.eye(3, dtype=np.float32)
        config = os.environ.get("OCIO") or "ocio://default"
        found = oiio.ImageBufAlgo.colorconvert(
            oiio.ImageBuf(primaries[None]), colorspace or "lin_rec709", "lin_rec709", colorconfig=config
        )
        return cls(primaries if found.geterror() else np.asarray(found.get_pixels(oiio.FLOAT))[0])

    def apply(self, light: NDArray[np.float32]) -> NDArray[np.float32]:
        light = np.clip(light @ self.to_rec709, 0, 1)
        curved = (1 + _SRGB_OFFSET) * light ** (1 / _SRGB_GAMMA) - _SRGB_OFFSET
        return np.asarray(np.where(light > _SRGB_KNEE, curved, _SRGB_SLOPE * light), np.float32)

    def undo(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        curved = ((np.maximum(values, 0) + _SRGB_OFFSET) / (1 + _SRGB_OFFSET)) ** _SRGB_GAMMA
        light = np.where(values > _SRGB_KNEE * _SRGB_SLOPE, curved, values / _SRGB_SLOPE)
        return np.asarray(light @ np.linalg.inv(self.to_rec709), np.float32)


class MovieWriter:
    """Raises InputError if a movie of this name cannot hold the frames."""

    def __init__(self, frames: Sequence[Frame], path: Path, encoding: Encoding, colorspace: str | None) -> None:
        self._frames, first = frames, frames[0][0]
        self._source: Movie | None = movie.movie_at(first.path) if first.format == movie.FORMAT else None
        is_linear = encoding == "linear" and not self._source
        self.to_srgb = ToSrgb.of(colorspace or first.colorspace) if is_linear else None
        self._video = self._source.video if self._source else _video_of(first, is_linear)
        self.encoder: Encoder = choose_encoder(self._video, path)
        self._name = path.name

    def losses(self) -> list[str]:
        """What the movie will not keep of the plate, beyond being encoded again."""
        source, losses = self._source, []
        if self.to_srgb:
            losses.append("is in sRGB, and clips the plate's light above 1. Write EXR frames to keep that")
        if source and source.video.codec != self.encoder.codec:
            losses.append(f"is {self.encoder}, where the plate is {title_of(source.video.codec)}")
        if source and source.video.colour.layout.has_alpha > self.encoder.colour.layout.has_alpha:
            losses.append("has no alpha")
        if source and source.video.colour.layout.bits > (bits := self.encoder.colour.layout.bits):
            losses.append(f"has {bits} bits, the most that FFmpeg encodes as {title_of(self.encoder.codec)}")
        if source and source.unreadable_sounds:
            losses.append(f"lacks {source.unreadable_sounds} of the plate's sound tracks, which FFmpeg cannot read")
        return [f"{self._name} {loss}." for loss in losses]

    def check(self) -> None:
        """Finds now what would otherwise fail after every frame had been filled."""
        if self._source and not can_copy(self._source, self.encoder):
            raise InputError(
                f"Cannot write {self._name}: FFmpeg cannot put this plate's picture and sound in such a file. "
                "Choose another kind, such as .mov or .mkv, or write frames."
            )

    def write(self, path: Path, changes: Iterable[Change], records: movie.Records) -> None:
        """A change's pixels index its frame's data window."""
        note = movie.as_note(records)
        if self._source:
            first = (split_frame(self._frames[0][0].path)[1] or 1) - 1
            write_copy(path, self._source, self.encoder, range(first, first + len(self._frames)), changes, note)
        else:
            write_new(path, self._video, self.encoder, map(self._picture, self._frames, changes), note)

    def _picture(self, frame: Frame, change: Change) -> list[Values]:
        header, channels = frame
        pixels = read_colour(header, channels).astype(np.float32)
        if change.pixels.size:
            pixels.reshape(-1, 3)[change.pixels] = np.stack(change.channels[: len(channels)], axis=1)
        shown = np.nan_to_num(place(pixels, header.parts[channels[0].part].window, header.display), posinf=1, neginf=0)
        return list((self.to_srgb.apply(shown) if self.to_srgb else shown).transpose(2, 0, 1))


def _video_of(first: Header, is_linear: bool) -> Video:
    transfer = SRGB_TRANSFER if is_linear else UNSPECIFIED
    video = Video.of_pictures(first.display.shape, first.bits, first.fps or DEFAULT_FPS, transfer)
    aspect = Fraction(first.pixel_aspect).limit_denominator(1000)
    return replace(video, sample_aspect=aspect, timecode=read_timecode(first))
