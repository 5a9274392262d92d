"""Small movies made and read by FFmpeg alone, to hold drcn's own reading and writing against."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ChromaLocation

QUIET_X265 = "log-level=none"
SWSCALE_MATRICES = {1: "itu709", 5: "itu601", 6: "itu601", 9: "bt2020"}
RATE = 48000


def numbered(count, size=(48, 64)):
    """(T, H, W, 3) smooth colour in 0..1, with each frame's index in binary along its top."""
    y, x = np.mgrid[: size[0], : size[1]] / max(size)
    pictures = np.empty((count, *size, 3), np.float32)
    for index, picture in enumerate(pictures):
        picture[:] = np.dstack([0.2 + 0.6 * x, 0.5 + 0.2 * np.sin(3 * y + index / 5), 0.7 - 0.4 * x])
        picture[:8, :64] = np.repeat([0.1 + 0.8 * (index >> bit & 1) for bit in range(8)], 8)[:, None]
    return pictures


def index_of(plane):
    return sum(int(plane[4, 8 * bit + 4] > 0.5) << bit for bit in range(8))


def tone(seconds):
    """(1, N): a rising pitch, so that any stretch of it can be told from any other."""
    time = np.arange(round(seconds * RATE)) / RATE
    return (0.5 * np.sin(2 * np.pi * (300 + 400 * time) * time)).astype(np.float32)[None]


def write_clip(
    path,
    pictures,
    codec="libx264",
    pix_fmt="yuv420p",
    *,
    rate=24,
    times=None,
    matrix=1,
    full_range=False,
    sound=None,
    tags=None,
    muxer_options=None,
    setup=None,
    **options,
):
    """`pictures` are (T, H, W, 3 or 4) in 0..1, `times` in 600ths of a second, and `sound` a codec's name."""
    if codec == "libx265":
        options["x265-params"] = ":".join([QUIET_X265, *filter(None, [options.pop("x265", "")])])
    with av.open(str(path), "w", container_options=muxer_options or {}) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(codec, Fraction(rate), {name: str(value) for name, value in options.items()})
        context, tick = stream.cctx, Fraction(1, 600) if times else 1 / Fraction(rate)
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt, context.time_base, context.thread_count = pix_fmt, tick, 1
        is_rgb, levels = av.VideoFormat(pix_fmt).is_rgb, 2 if full_range else 1
        if not is_rgb:
            context.colorspace, context.color_range = matrix, levels
            context.chroma_sample_location = ChromaLocation.CENTER  # where the scaler puts it
        track = output.add_stream(sound, RATE, layout="mono") if sound else None
        finish = setup and setup(output, stream)
        for index, picture in enumerate(pictures):
            deep = av.VideoFormat(pix_fmt).components[0].bits > 8
            white = 255 if not deep else 65535 if is_rgb or picture.shape[2] == 4 else 65280  # as the scaler takes it
            codes = np.rint(np.clip(picture, 0, 1) * white).astype("u2" if deep else "u1")
            packed = {3: ("rgb24", "rgb48le"), 4: ("rgba", "rgba64le")}[picture.shape[2]][deep]
            how = {} if is_rgb else {"dst_colorspace": SWSCALE_MATRICES.get(matrix), "dst_color_range": levels}
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(codes), packed).reformat(format=pix_fmt, **how)
            frame.color_trc, frame.color_primaries = context.color_trc, context.color_primaries
            frame.pts, frame.time_base = times[index] if times else index, tick
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        if track:
            samples = av.AudioFrame.from_ndarray(tone(len(pictures) / rate), "flt", "mono")
            samples.sample_rate, samples.pts = RATE, 0
            output.mux(track.encode(samples) + track.encode(None))
        if finish:
            finish()
    return path


def frames_of(path):
    with av.open(str(path)) as movie:
        return list(movie.decode(video=0))


def read_clip(path):
    """(T, H, W, 3) in 0..1 as stored, unrotated."""
    matrices = [(frame, SWSCALE_MATRICES.get(frame.colorspace)) for frame in frames_of(path)]
    planes = [frame.to_ndarray(format="gbrpf32le", src_colorspace=matrix) for frame, matrix in matrices]
    return np.stack(planes)


def read_sound(path):
    """The samples that are played, as (N,), and the time of the first."""
    with av.open(str(path)) as movie:
        frames = list(movie.decode(audio=0))
        resampler = av.AudioResampler("flt", "mono", RATE)
        samples = [piece.to_ndarray()[0] for frame in frames for piece in resampler.resample(frame)]
        return np.concatenate(samples), frames[0].time


def remux(source, path, keep=lambda count, packet: True, shift=0):
    """Copies the picture's packets as a trimming tool does. `shift` is in frames, and makes an edit list."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        video = old.streams.video[0]
        stream, ticks = new.add_stream_from_template(video), round(shift / float(video.average_rate * video.time_base))
        for count, packet in enumerate(old.demux(video)):
            if packet.size and keep(count, packet):
                packet.pts, packet.dts = (None if t is None else t - ticks for t in (packet.pts, packet.dts))
                packet.stream = stream
                new.mux(packet)
    return path
