"""One decoder's place in a movie."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

import av
from av.stream import Discard
from av.video.stream import VideoStream

from drcn_engine.errors import InputError
from drcn_engine.movies.probe import Movie
from drcn_engine.movies.source import damaged, open_movie, reading

MAX_THREADS = 8  # each holds frames of its own
Decoded = tuple[int, av.VideoFrame]  # the index, and the frame in the movie's planar layout


class Cursor:
    """Frames are known by their timestamps and never by where a seek claims to land. For one thread at a time."""

    def __init__(self, movie: Movie) -> None:
        self.movie, self._timeline = movie, movie.video.timeline
        with reading(movie.path):
            self._open()

    def close(self) -> None:
        self._frames: Iterator[Decoded] = iter(())
        self._container.close()

    def reaches(self, index: int) -> bool:
        """Whether decoding on is at least as quick as seeking."""
        key = self._timeline.key_before(index)
        return self.next <= index and (key < 0 or self._timeline.keys[key].time <= self._timeline.times[self.next])

    def up_to(self, index: int) -> Iterator[Decoded]:
        """The frames that have to be decoded on the way to this one, ending with it."""
        key = self._timeline.key_before(index)
        with reading(self.movie.path):
            if not self.reaches(index):
                self._seek(key)
            # A key that only begins a gradual refresh gives no picture for a while, so an earlier one is tried.
            for earlier in (key - 1, -1, None):
                for found, frame in self._frames:
                    self.next = found + 1
                    if found > index:
                        break
                    yield found, self._checked(found, frame)
                    if found == index:
                        return
                if earlier is not None:
                    self._seek(earlier)
        raise damaged(self.movie.path, f"frame {index + 1} cannot be decoded")

    def frame(self, index: int) -> av.VideoFrame:
        return next(frame for found, frame in self.up_to(index) if found == index)

    def _open(self) -> None:
        self._container = open_movie(self.movie.path)
        stream = self._container.streams[self.movie.stream]
        assert isinstance(stream, VideoStream)
        for other in self._container.streams:
            other.discard = Discard.default if other.index == stream.index else Discard.all
        # Frame threads decode ahead, which is waste where every frame may follow a seek.
        stream.cctx.thread_type = "SLICE" if self.movie.is_intra else "AUTO"
        stream.cctx.thread_count = min(os.cpu_count() or 1, MAX_THREADS)
        self._stream = stream
        self._start(self._container.demux(stream), 0)

    def _seek(self, key: int) -> None:
        """To one of the timeline's keys or, below 0, to the top."""
        keys = self._timeline.keys
        for before in (key, key - 1):  # some containers land late
            if before < 0:
                break
            wanted = keys[key]
            self._container.seek(min(keys[before].time, keys[before].decode_time), stream=self._stream)
            packets = self._container.demux(self._stream)
            for packet in packets:
                time = packet.dts if packet.pts is None else packet.pts
                if packet.is_keyframe and not packet.is_discard and time is not None and time >= wanted.time:
                    if time > wanted.time:
                        break
                    self._start(itertools.chain([packet], packets), self._timeline.index_at(time) or 0)
                    return
        self.close()
        self._open()

    def _start(self, packets: Iterator["av.Packet[Any]"], first: int) -> None:
        stream, timeline = self._stream, self._timeline
        frames = (frame for packet in packets for frame in stream.decode(packet))
        timed = ((timeline.index_at(frame.pts), frame) for frame in frames)
        # Frames before the key are an open GOP's leading ones, whose references were not decoded.
        whole = ((index, frame) for index, frame in timed if index is not None and index >= first)
        self._frames = enumerate(frames) if timeline.is_counted else whole
        self.next = first

    def _checked(self, index: int, frame: av.VideoFrame) -> av.VideoFrame:
        colour = self.movie.video.colour
        if frame.is_corrupt:
            raise damaged(self.movie.path, f"frame {index + 1} has errors")
        if (frame.height, frame.width) != colour.size:
            raise InputError(f"{self.movie.path} changes size at frame {index + 1}. Export it at one size.")
        return frame.reformat(format=colour.layout.name)
