"""Writing a movie: a copy of another with some pixels changed, or a new one from pictures."""

import contextlib
import heapq
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.codec.context import Flags
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.movies import notes, seal, timecode
from drcn_engine.movies.codecs import Encoder, for_browsers
from drcn_engine.movies.colour import SRGB_TRANSFER, Colour, Values
from drcn_engine.movies.cursor import Cursor
from drcn_engine.movies.probe import Movie, Video, probe
from drcn_engine.movies.sound import Cut, add_track
from drcn_engine.movies.source import open_movie, reading
from drcn_engine.movies.timeline import Timeline, steady
from drcn_engine.orientation import UPRIGHT, upright

Packets = Iterator["av.Packet[Any]"]

_PRORES_TAGS = slice(22, 25)  # of a frame's bytes


class Change(NamedTuple):
    """New values for N pixels of one frame."""

    pixels: NDArray[np.intp]  # (N,) into the flattened picture as displayed
    channels: Sequence[Values]  # each (N,): grey, or R, G, B and perhaps A


def write_new(path: Path, video: Video, encoder: Encoder, pictures: Iterable[Sequence[Values]], note: str = "") -> None:
    """Each picture is (H, W) channels: grey, or R, G and B."""
    _write_frames(path, video, encoder, (_frame_of(picture, encoder.colour) for picture in pictures), note)


def write_for_browsers(path: Path, pictures: Iterator[NDArray[np.uint8]], fps: float) -> None:
    """From (H, W, 3) sRGB pictures with even sides. They are within range, so FFmpeg's quicker conversion serves."""
    first, scaler = next(pictures), VideoReformatter()
    video = Video.of_pictures(first.shape[:2], 8, fps, SRGB_TRANSFER)
    encoder = for_browsers(video)

    def converted(picture: NDArray[np.uint8]) -> av.VideoFrame:
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        return scaler.reformat(frame, format=encoder.pixel_format, dst_colorspace="itu709", dst_color_range="MPEG")

    _write_frames(path, video, encoder, map(converted, itertools.chain([first], pictures)), "")


def _write_frames(path: Path, video: Video, encoder: Encoder, frames: Iterable[av.VideoFrame], note: str) -> None:
    counter = itertools.count()
    counted = (frame for frame, _ in zip(frames, counter, strict=False))
    with _writing(path, encoder, note) as output:
        _mux(output, [_video_track(output, video, encoder, counted)])
    _check_length(path, next(counter))


def write_copy(
    path: Path, movie: Movie, encoder: Encoder, span: range, changes: Iterable[Change], note: str = ""
) -> None:
    """The frames of `span`, each with its change, and their sound. Cover pictures and other tracks are left out."""
    video, timeline = movie.video, movie.video.timeline
    with contextlib.ExitStack() as stack:
        with reading(movie.path):
            source = stack.enter_context(open_movie(movie.path))
            sounds = [(stack.enter_context(open_movie(movie.path)), s.index) for s in source.streams.audio if s.cctx]
        cursor = stack.enter_context(contextlib.closing(Cursor(movie)))
        output = stack.enter_context(_writing(path, encoder, note))
        output.metadata.update(notes.inherited(source.metadata))

        first = timeline.times[span.start] * timeline.tick
        # Sound that starts before the picture, or outlasts it, is kept at an end that is not cut.
        opening = max(Fraction(source.start_time or 0, av.time_base), Fraction(0))
        start = min(first, opening) if sounds and span.start == 0 else first
        end = timeline.times[span.stop] * timeline.tick if span.stop < len(movie) else None
        cut = Cut(start, end, len(span) == len(movie))

        label = timecode.later(video.timecode, span.start, timeline.rate)
        kept = replace(video, timeline=_excerpt(timeline, span, first - start), timecode=label)
        frames = (_changed(cursor.frame(i), change, video, encoder) for i, change in zip(span, changes, strict=True))
        tracks = [_video_track(output, kept, encoder, frames)]
        tracks += [add_track(sound, index, output, encoder.container, cut) for sound, index in sounds]
        _mux(output, tracks)
    _check_length(path, len(span))


def can_copy(movie: Movie, encoder: Encoder) -> bool:
    """Tried on one frame and its sound, since only FFmpeg knows all that its muxers refuse."""
    with tempfile.TemporaryDirectory(prefix="drcn-") as folder:
        try:
            write_copy(Path(folder, "trial"), movie, encoder, range(1), [Change(np.arange(0), [])])
        except InputError:
            raise
        except DrcnError:
            return False
    return True


@contextlib.contextmanager
def _writing(path: Path, encoder: Encoder, note: str) -> Iterator[OutputContainer]:
    container = encoder.container
    try:
        with av.open(f"file:{path}", "w", container.muxer, container_options=container.options) as output:
            output.metadata.update(notes.as_tags(note, container.tag_prefix))
            if note:
                output.metadata[container.tag_prefix + seal.TAG] = seal.BLANK
            yield output
        if note:
            seal.seal(path, container)
    except av.FFmpegError as error:
        raise DrcnError(f"{error.strerror}, while encoding {encoder}") from None


def _check_length(path: Path, count: int) -> None:
    with contextlib.suppress(InputError):
        if len(probe(path)) == count:
            return
    raise DrcnError("it came out incomplete")


def _excerpt(timeline: Timeline, span: range, delay: Fraction) -> Timeline:
    """Starting `delay` seconds in. A steady rate is made exact, since Matroska rounds its times to milliseconds."""
    if timeline.is_steady and not delay:
        return steady(timeline.rate, len(span))
    shift = timeline.times[span.start] - round(delay / timeline.tick)
    return Timeline(timeline.rate, timeline.tick, [time - shift for time in timeline.times[span.start : span.stop + 1]])


def _frame_of(channels: Sequence[Values], colour: Colour) -> av.VideoFrame:
    frame = av.VideoFrame(colour.size[1], colour.size[0], colour.layout.name)
    colour.encode(channels, colour.layout.planes(frame))
    return frame


def _changed(frame: av.VideoFrame, change: Change, video: Video, encoder: Encoder) -> av.VideoFrame:
    """Where the layout stays, samples outside the change reach the encoder just as they were decoded."""
    old, new = video.colour, encoder.colour
    index = change.pixels
    if video.orientation != UPRIGHT:
        stored = np.arange(old.size[0] * old.size[1]).reshape(old.size)
        index = upright(stored, video.orientation)[np.unravel_index(index, video.size)]
    if (old.layout, old.is_full_range, old.assumed_matrix) == (new.layout, new.is_full_range, new.assumed_matrix):
        if index.size:
            frame.make_writable()  # the decoder may still refer to it
            old.edit(old.layout.planes(frame), index, change.channels)
        return frame
    channels = old.decode(old.layout.planes(frame))
    for channel, values in zip(channels, change.channels, strict=False):
        channel.put(index, values)
    return _frame_of(channels, new)


def _video_track(output: OutputContainer, video: Video, encoder: Encoder, frames: Iterable[av.VideoFrame]) -> Packets:
    timeline, colour = video.timeline, encoder.colour
    stream = output.add_stream(encoder.name, timeline.rate, encoder.options)
    assert isinstance(stream, VideoStream)
    codec = stream.cctx
    codec.height, codec.width = colour.size
    codec.pix_fmt, codec.thread_type = encoder.pixel_format, "AUTO"
    codec.colorspace, codec.color_range, codec.chroma_sample_location = colour.matrix, colour.range, colour.siting
    codec.color_trc, codec.color_primaries = colour.transfer, colour.primaries
    codec.time_base = stream.time_base = timeline.tick
    codec.sample_aspect_ratio = video.sample_aspect
    stream.set_display_matrix(video.display_matrix)
    codec.field_order = video.field_order if video.is_interlaced else 1
    if video.is_interlaced and encoder.codec in ("prores", "h264"):
        codec.flags |= Flags.interlaced_dct
    if encoder.codec == "hevc" and encoder.container.muxer in ("mov", "mp4"):
        codec.codec_tag = "hvc1"  # Apple's players refuse the default
    if video.timecode:
        output.metadata["timecode"] = video.timecode

    def packets() -> Packets:
        for index, frame in enumerate(frames):
            frame.colorspace, frame.color_range = colour.matrix, colour.range
            frame.color_trc, frame.color_primaries = colour.transfer, colour.primaries
            frame.pts, frame.time_base, frame.pict_type = timeline.times[index], timeline.tick, PictureType.NONE
            yield from map(finished, stream.encode(frame))
        yield from map(finished, stream.encode(None))

    def finished(packet: "av.Packet[Any]") -> "av.Packet[Any]":
        index = timeline.index_at(packet.pts)
        if index is not None:
            packet.duration = timeline.times[index + 1] - timeline.times[index]
        if encoder.codec == "prores":  # the quick encoder writes 0 for every tag but a few
            memoryview(packet)[_PRORES_TAGS] = bytes([colour.primaries, colour.transfer, colour.matrix])
        return packet

    return packets()


def _mux(output: OutputContainer, tracks: Sequence[Packets]) -> None:
    """In order of time, so that the muxer has nothing to hold back."""
    with ThreadPoolExecutor(1) as aside:  # run as root, SVT-AV1 gives the thread that opens it real-time priority
        aside.submit(output.start_encoding).result()
    for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * float(packet.time_base)):
        output.mux_one(packet)
