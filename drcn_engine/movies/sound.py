"""Carrying a movie's sound over to its copy."""

import itertools
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.filter import Graph
from av.stream import Discard

from drcn_engine.movies.codecs import Container
from drcn_engine.movies.notes import inherited

PROFESSIONAL_RATE = 48000  # the only one that MXF and Opus take
SURROUND = 8  # channels
PRE_ROLL = Fraction(1, 20)  # seconds that a decoder needs before the first sample it plays


class Cut(NamedTuple):
    """The part of the source that is kept, in its own seconds."""

    start: Fraction  # becomes time 0
    end: Fraction | None  # None keeps the sound to its own end
    is_whole: bool


def add_track(
    source: InputContainer, index: int, output: OutputContainer, container: Container, cut: Cut
) -> Iterator["av.Packet[Any]"]:
    """Adds a stream for one of the source's, and returns its packets: copied if the container takes them."""
    stream = source.streams[index]
    assert isinstance(stream, AudioStream)
    for other in source.streams:
        other.discard = Discard.default if other.index == index else Discard.all
    codec, rate = stream.cctx.codec.canonical_name, stream.cctx.sample_rate
    odd_rate = container.muxer == "mxf" and rate != PROFESSIONAL_RATE
    fits = bool(re.fullmatch(container.sound, codec)) and not odd_rate
    # PCM loses nothing by being encoded again, which cuts it to the sample, and names its channels as MP4 needs.
    if fits and not (codec.startswith("pcm") and (not cut.is_whole or container.muxer == "mp4")):
        track = output.add_stream_from_template(stream)
        packets = _copied(source, stream, track, cut)
    else:
        rate = PROFESSIONAL_RATE if container.muxer in ("mxf", "webm") else rate
        name = codec if fits else container.sound_fallback
        added = output.add_stream(name, rate, layout=_named_layout(stream))
        assert isinstance(added, AudioStream)
        track = added
        track.cctx.bit_rate = 128_000 * stream.cctx.channels
        packets = _encoded(source, stream, track, cut)
    track.metadata.update(inherited(stream.metadata))
    track.disposition = stream.disposition
    return packets


def _named_layout(stream: AudioStream) -> str:
    """Cameras often give only the number of channels, and most encoders want to know which they are."""
    layout = stream.cctx.layout
    if layout.name.endswith("channels") and layout.nb_channels <= SURROUND:
        return f"{layout.nb_channels}c"
    return layout.name.removesuffix("(side)")  # which Opus knows only as the plain 5.1


def _copied(source: InputContainer, stream: AudioStream, track: AudioStream, cut: Cut) -> Iterator["av.Packet[Any]"]:
    tick = Fraction(stream.time_base.numerator, stream.time_base.denominator)
    shift, last = round(cut.start / tick), None
    for packet in source.demux(stream):
        time = packet.pts
        if time is None or (last is not None and time <= last):  # an edit list repeats packets at its joins
            continue
        if cut.end is not None:
            if time * tick >= cut.end:
                return
            packet.duration = min(packet.duration or 0, round(cut.end / tick) - time)
        if (time + (packet.duration or 0)) * tick >= cut.start - PRE_ROLL:
            packet.pts = packet.dts = time - shift
            packet.stream, last = track, time
            yield packet


def _encoded(source: InputContainer, stream: AudioStream, track: AudioStream, cut: Cut) -> Iterator["av.Packet[Any]"]:
    graph, start = Graph(), float(cut.start)
    graph.link_nodes(
        graph.add_abuffer(template=stream),
        graph.add("atrim", f"start={start:f}" + ("" if cut.end is None else f":end={float(cut.end):f}")),
        graph.add("asetpts", f"PTS-{start:f}/TB"),
        graph.add("abuffersink"),
    ).configure()
    for frame in itertools.chain(source.decode(stream), [None]):
        graph.push(frame)
        try:
            while True:
                trimmed = graph.pull()
                assert isinstance(trimmed, av.AudioFrame)
                yield from track.encode(trimmed)
        except BlockingIOError:
            continue
        except EOFError:
            break
    yield from track.encode(None)
