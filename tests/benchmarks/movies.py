"""Reading and writing movies against FFmpeg doing the least that it could, in CPU time."""

import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from drcn_engine.movies.codecs import choose_encoder
from drcn_engine.movies.probe import probe
from drcn_engine.movies.reader import Reader
from drcn_engine.movies.writer import Change, write_copy
from tests.benchmarks.timing import print_conditions, run_process
from tests.clips import write_clip
from tests.shots import background

ONE_GOP = {"preset": "veryfast", "x264-params": "keyint=infinite:scenecut=0"}
KINDS = {"H.264, one GOP": ("libx264", "yuv420p", ONE_GOP), "ProRes HQ": ("prores_aw", "yuv422p10le", {"profile": 3})}


def pan(path, count, size, codec, pix_fmt, options):
    scene = background(size[0], size[1] + count) ** 0.45
    return write_clip(path, [scene[:, left : left + size[1]] for left in range(count)], codec, pix_fmt, **options)


def plain_read(path):
    with av.open(str(path)) as movie:
        for frame in movie.decode(video=0):
            frame.to_ndarray(format="gbrpf32le")


def read(path, order):
    with contextlib.closing(Reader(probe(path))) as reader:
        for index in order:
            reader.read(index)


def plain_copy(path):
    video = probe(path).video
    encoder, (height, width) = choose_encoder(video, path), video.size
    with av.open(str(path)) as old, av.open(str(path.with_stem("copy")), "w") as new:
        stream = new.add_stream(encoder.name, 24, encoder.options, width=width, height=height)
        stream.cctx.pix_fmt, stream.cctx.thread_type = encoder.pixel_format, "AUTO"
        for frame in old.decode(video=0):
            frame.pict_type = 0
            new.mux(stream.encode(frame))
        new.mux(stream.encode(None))


def copy(path):
    """With a twentieth of each frame changed."""
    movie = probe(path)
    index = np.arange(np.prod(movie.video.size) // 20)
    changes = [Change(index, [np.full(index.size, 0.5, np.float32)] * 3)] * len(movie)
    write_copy(path.with_stem("copy"), movie, choose_encoder(movie.video, path), range(len(movie)), changes, "note")


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def read_and_copy(path):
    read(Path(path), reversed(range(len(probe(Path(path))))))
    copy(Path(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=48)
    count = parser.parse_args().frames
    print_conditions()
    with tempfile.TemporaryDirectory() as folder:
        for name, kind in KINDS.items():
            path = pan(Path(folder, "pan.mov"), count, (1080, 1920), *kind)
            reading, copying = cpu_seconds(plain_read, path), cpu_seconds(plain_copy, path)
            for task, seconds, plain in [
                ("read forwards", cpu_seconds(read, path, range(count)), reading),
                ("read backwards", cpu_seconds(read, path, reversed(range(count))), reading),
                ("write", cpu_seconds(copy, path), copying),
            ]:
                print(f"{name}, {task}: {seconds / count * 1000:.0f} ms a frame, {seconds / plain:.2f} of FFmpeg's")
        for length in (2 * count, 20 * count):
            path = pan(Path(folder, "pan.mov"), length, (360, 640), *KINDS["H.264, one GOP"])
            code = "import sys; from tests.benchmarks.movies import read_and_copy; read_and_copy(sys.argv[1])"
            peak = run_process([sys.executable, "-c", code, path]).peak_gb
            print(f"{length} frames at 360p, read backwards and written: {peak * 1024:.0f} MB at most")


if __name__ == "__main__":
    main()
