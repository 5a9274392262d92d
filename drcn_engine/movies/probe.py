"""What a movie holds."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from drcn_engine.errors import InputError
from drcn_engine.movies.colour import BT709, UNSPECIFIED, UNSUPPORTED_MATRICES, Colour, Layout
from drcn_engine.movies.notes import note_in
from drcn_engine.movies.source import damaged, open_movie, reading
from drcn_engine.movies.timeline import Timeline, exact_rate, read_timeline, steady
from drcn_engine.orientation import UPRIGHT, is_sideways, orientation_of

_UNTAGGED = (0, UNSPECIFIED)  # 0 is reserved, but for the matrix of RGB
_COVER_PICTURE = Disposition.attached_pic | Disposition.timed_thumbnails


@dataclass(frozen=True)
class Video:
    """A stream of pictures, in a file or about to be."""

    colour: Colour
    timeline: Timeline
    codec: str = ""  # FFmpeg's name
    profile: str = ""
    sample_aspect: Fraction = Fraction(1)  # as stored
    display_matrix: tuple[int, ...] | None = None
    field_order: int = 0  # FFmpeg's; above 1 is interlaced
    timecode: str = ""  # of the first frame
    hdr: Mapping[str, bytes] = field(default_factory=dict)  # mastering display and light levels, as FFmpeg holds them

    @classmethod
    def of_pictures(cls, size: tuple[int, int], bits: int, fps: float, transfer: int = UNSPECIFIED) -> Self:
        """For R'G'B' pictures of (H, W) that come from no movie. A named transfer implies Rec. 709 primaries."""
        layout = Layout.holding("gbrp" if bits == 8 else "gbrp16le")
        primaries = UNSPECIFIED if transfer == UNSPECIFIED else BT709
        return cls(Colour(layout, size, transfer=transfer, primaries=primaries), steady(exact_rate(fps)))

    @property
    def orientation(self) -> int:
        return orientation_of(self.display_matrix) if self.display_matrix else UPRIGHT

    @property
    def size(self) -> tuple[int, int]:
        """(H, W) as displayed."""
        return self.colour.size[::-1] if is_sideways(self.orientation) else self.colour.size

    @property
    def pixel_aspect(self) -> float:
        """As displayed."""
        return float(1 / self.sample_aspect if is_sideways(self.orientation) else self.sample_aspect)

    @property
    def is_interlaced(self) -> bool:
        return self.field_order > 1


@dataclass(frozen=True, eq=False)
class Movie:
    path: Path
    stream: int
    video: Video
    is_intra: bool  # any frame decodes by itself
    is_lossy: bool  # or may be
    unreadable_sounds: int  # tracks, such as spatial audio, that FFmpeg has no decoder for
    note: str  # what drcn noted when it wrote the file

    def __len__(self) -> int:
        return len(self.video.timeline)


def probe(path: Path) -> Movie:
    """Raises InputError for a file that is missing, cut off or no movie."""
    with reading(path), open_movie(path) as container:
        stream = _picture_stream(path, container)
        declared = stream.cctx.colorspace, stream.cctx.color_trc, stream.cctx.color_primaries  # decoding resets them
        first = next(container.decode(stream), None)
        if first is None:
            raise damaged(path, "no frame of it can be decoded")
        side_data = {kind.name: bytes(data) for kind, data in first.side_data.items()}
        matrix, aspect = side_data.get("DISPLAYMATRIX"), stream.sample_aspect_ratio
        tags = [stream.metadata, container.metadata, *(track.metadata for track in container.streams.data)]
        timecodes = [text for found in tags for name, text in found.items() if name.lower() == "timecode"]
        video = Video(
            _colour(path, first, declared),
            read_timeline(path, stream, first),
            stream.cctx.codec.canonical_name,
            stream.cctx.profile or "",
            Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1),
            struct.unpack("9i", matrix) if matrix else None,
            stream.cctx.field_order,
            next(iter(timecodes), ""),
            {
                name: side_data[name]
                for name in side_data.keys() & {"MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"}
            },
        )
        codec, unreadable = stream.cctx.codec, sum(not sound.cctx for sound in container.streams.audio)
        return Movie(path, stream.index, video, codec.intra_only, codec.lossy, unreadable, note_in(container.metadata))


def _picture_stream(path: Path, container: InputContainer) -> VideoStream:
    """The largest, since cameras add proxies and depth maps."""
    streams = [stream for stream in container.streams.video if not stream.disposition & _COVER_PICTURE]
    if not streams:
        raise InputError(f"{path} holds no moving picture. Check the path.")
    if not (readable := [stream for stream in streams if stream.cctx]):
        raise InputError(f"{path} is in a codec that FFmpeg cannot decode. Export it as ProRes or as frames.")
    return max(readable, key=lambda stream: stream.cctx.width * stream.cctx.height)


def _colour(path: Path, frame: av.VideoFrame, declared: Sequence[int]) -> Colour:
    """The container's matrix, transfer and primaries count where the frame has none."""
    format = frame.format
    if format.is_bayer or "f16" in format.name or "f32" in format.name or frame.colorspace in UNSUPPORTED_MATRICES:
        raise InputError(f"{path} holds camera raw, floating-point or ICtCp samples. Export it as ProRes or as frames.")
    matrix, transfer, primaries = (
        outer if own in _UNTAGGED and outer not in _UNTAGGED else own
        for own, outer in zip((frame.colorspace, frame.color_trc, frame.color_primaries), declared, strict=True)
    )
    layout, size = Layout.holding(format.name), (frame.height, frame.width)
    return Colour(layout, size, matrix, frame.color_range, transfer, primaries, frame.chroma_location)
