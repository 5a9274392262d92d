"""When each of a movie's frames is shown, and where decoding can start."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.video.stream import VideoStream

from drcn_engine.movies.source import damaged, open_movie

DEFAULT_RATE = Fraction(25)  # FFmpeg's, for a stream that names none
ENDLESS = 2**31
_PROGRESSIVE = (0, 1)  # field orders: unknown, or no fields


class Entry(NamedTuple):
    """A packet that is shown."""

    time: int
    decode_time: int
    duration: int
    is_key: bool


@dataclass(frozen=True)
class Timeline:
    rate: Fraction  # frames a second; the usual one, if it varies
    tick: Fraction  # seconds
    times: Sequence[int]  # in ticks: each frame's start, then the end of the last
    keys: Sequence[Entry] = ()  # ascending: where decoding can start, apart from the top of the file
    is_counted: bool = False  # timestamps do not tell its frames apart, so they are counted from the top

    def __len__(self) -> int:
        return len(self.times) - 1

    def index_at(self, time: int | None) -> int | None:
        index = bisect.bisect_left(self.times, time) if time is not None else len(self)
        return index if index < len(self) and self.times[index] == time else None

    def key_before(self, index: int) -> int:
        """The last key at or before this frame, or -1. An open GOP's leading frames so belong to the one before."""
        return bisect.bisect_right(self.keys, self.times[index], key=lambda key: key.time) - 1

    @property
    def is_steady(self) -> bool:
        """Whether the frames keep to the rate, apart from rounding to ticks."""
        if isinstance(self.times, range):
            return True
        period = float(1 / (self.rate * self.tick))
        slack = min(1, period / 4)
        return all(abs(time - self.times[0] - index * period) <= slack for index, time in enumerate(self.times[:-1]))


def exact_rate(fps: float) -> Fraction:
    """23.976 and its kin stand for multiples of 1000/1001."""
    ntsc = Fraction(1000 * round(fps * 1.001), 1001)
    return ntsc if abs(fps - ntsc) < abs(fps - round(fps)) / 2 else Fraction(fps).limit_denominator(1000)


def steady(rate: Fraction, count: int = ENDLESS) -> Timeline:
    return Timeline(rate, Fraction(1, rate.numerator), range(0, (count + 1) * rate.denominator, rate.denominator))


def read_timeline(path: Path, stream: VideoStream, first: av.VideoFrame) -> Timeline:
    """`first` is the first frame that decodes. A stream cut inside a GOP has packets before it that never will."""
    named = stream.guessed_rate or stream.average_rate or DEFAULT_RATE
    rate = Fraction(named.numerator, named.denominator)
    tick = Fraction(stream.time_base.numerator, stream.time_base.denominator)
    _check_whole(path, stream)
    entries = (_indexed(stream, first) or list(_demuxed(path, stream.index))) if _is_timed(stream) else []
    shown = sorted(entry for entry in entries if first.pts is not None and entry.time >= first.pts)
    times = [entry.time for entry in shown]
    if not (_has_a_packet_a_frame(stream) and times[:1] == [first.pts] and _ascend(times)):
        decoded = _decoded_times(path, stream.index)
        times = [time for time in decoded if time is not None]
        if not (shown and len(times) == len(decoded) and _ascend(times)):
            return replace(steady(rate, len(decoded)), is_counted=True)
    end = max(shown[-1].time + (shown[-1].duration or round(1 / (rate * tick))), times[-1] + 1)
    _check_length(path, stream, float(end * tick))
    later = set(times[1:])
    return Timeline(rate, tick, [*times, end], [entry for entry in shown if entry.is_key and entry.time in later])


def _ascend(times: Sequence[int]) -> bool:
    return all(a < b for a, b in itertools.pairwise(times))


def _is_timed(stream: VideoStream) -> bool:
    """Bare streams have no times, and AVI has them in the order of decoding."""
    container = stream.container.format.name
    return not (container in ("h264", "hevc") or (container == "avi" and stream.cctx.has_b_frames))


def _has_a_packet_a_frame(stream: VideoStream) -> bool:
    """VP8 has hidden frames, and H.264 may code each field apart."""
    codec = stream.cctx.codec.canonical_name
    return not (codec == "vp8" or (codec == "h264" and stream.cctx.field_order not in _PROGRESSIVE))


def _indexed(stream: VideoStream, first: av.VideoFrame) -> list[Entry]:
    """QuickTime's own index is enough for ProRes and the like, whose files are too large to read through."""
    if not (stream.container.format.name.startswith("mov") and stream.cctx.codec.intra_only):
        return []
    index = [entry for entry in stream.index_entries if not entry.is_discard]
    if len(index) != stream.frames or index[0].timestamp != first.pts:
        return []
    return [Entry(entry.timestamp, entry.timestamp, 0, True) for entry in index]


def _demuxed(path: Path, stream: int) -> Iterator[Entry]:
    with open_movie(path) as container:
        for packet in container.demux(container.streams[stream]):
            time = packet.dts if packet.pts is None else packet.pts
            if packet.size and not packet.is_discard and time is not None:  # an edit list discards packets
                decode_time = time if packet.dts is None else packet.dts
                yield Entry(time, decode_time, packet.duration or 0, packet.is_keyframe)


def _decoded_times(path: Path, index: int) -> list[int | None]:
    with open_movie(path) as container:
        stream = container.streams[index]
        assert isinstance(stream, VideoStream)
        stream.cctx.thread_type = "AUTO"
        return [frame.pts for frame in container.decode(stream)]


def _check_whole(path: Path, stream: VideoStream) -> None:
    """A half-copied file whose index comes first opens well, and just ends early."""
    size = path.stat().st_size
    if any(entry.pos + entry.size > size for entry in stream.index_entries):
        raise damaged(path, "the file ends early")


def _check_length(path: Path, stream: VideoStream, seconds: float) -> None:
    """Matroska's index comes last, but its header gives the length."""
    container = stream.container
    if container.format.name.startswith("matroska") and (text := stream.metadata.get("DURATION")):
        promised = sum(float(part) * unit for part, unit in zip(text.split(":"), (3600, 60, 1), strict=False))
        if promised - seconds > 1.5 / float(stream.guessed_rate or DEFAULT_RATE):
            raise damaged(path, f"it ends at {seconds:.2f} s of {promised:.2f}")
