import contextlib
import os
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.movies.codecs import choose_encoder
from drcn_engine.movies.probe import Video, probe
from drcn_engine.movies.reader import Reader
from drcn_engine.movies.seal import is_sealed
from drcn_engine.movies.writer import Change, write_copy, write_new
from drcn_engine.review.movie import save_movie
from tests.clips import RATE, frames_of, numbered, read_clip, read_sound, tone, write_clip

GREEN = np.float32([0.2, 0.7, 0.3])
BOX = np.s_[20:36, 10:30]


def copied(source, name, span=None, note=""):
    """A copy with BOX, as displayed, made green."""
    movie, path = probe(source), source.with_name(name)
    span, hole = span or range(len(movie)), np.zeros(movie.video.size, bool)
    hole[BOX] = True
    change = Change(np.flatnonzero(hole), [np.full(hole.sum(), value) for value in GREEN])
    write_copy(path, movie, choose_encoder(movie.video, path), span, [change] * len(span), note)
    return path


def described(path):
    with av.open(str(path)) as movie:
        stream, frame = movie.streams.video[0], next(movie.decode(video=0))
        colour = frame.format.name, frame.colorspace, frame.color_range, frame.color_trc, frame.color_primaries
        shape = frame.width, frame.height, frame.rotation, stream.sample_aspect_ratio or 1
        return stream.cctx.name, stream.cctx.profile, *colour, *shape, stream.guessed_rate


@pytest.mark.parametrize(
    ("suffix", "codec", "pix_fmt", "options"),
    [
        (".mov", "prores_ks", "yuv422p10le", {"profile": 1}),
        (".mov", "prores_ks", "yuv422p10le", {"profile": 3}),
        (".mov", "prores_ks", "yuv444p10le", {"profile": 5}),
        (".mov", "dnxhd", "yuv422p", {"profile": "dnxhr_sq"}),
        (".mxf", "dnxhd", "yuv422p10le", {"profile": "dnxhr_hqx"}),
        (".mov", "dnxhd", "yuv444p10le", {"profile": "dnxhr_444"}),
        (".mp4", "libx264", "yuv420p", {"full_range": True, "matrix": 6}),
        (".mov", "libx264", "yuv422p10le", {}),
        (".mp4", "libx265", "yuv420p10le", {"matrix": 9}),
        (".mkv", "ffv1", "yuv422p16le", {}),
        (".mkv", "ffv1", "bgr0", {}),
        (".webm", "libvpx-vp9", "yuv420p", {}),
    ],
)
def test_a_copy_is_of_the_same_kind_and_changes_only_what_it_is_told_to(tmp_path, suffix, codec, pix_fmt, options):
    def tag(_, stream):
        stream.cctx.color_trc, stream.cctx.color_primaries = 18, 9
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    source = tmp_path / f"source{suffix}"
    tags = {"timecode": "10:20:30:04"}
    write_clip(source, numbered(3, (120, 256)), codec, pix_fmt, rate="24000/1001", tags=tags, setup=tag, **options)
    note = np.random.default_rng(0).bytes(40_000).hex()
    copy = copied(source, f"copy{suffix}", note=note)
    assert described(copy) == described(source)
    assert (probe(copy).video.timecode, probe(copy).note) == ("10:20:30:04", note)
    assert is_sealed(copy) and not is_sealed(source)
    before, after = read_clip(source), read_clip(copy)
    assert np.abs(after[:, 24:32, 14:26] - GREEN).max() < 0.03
    assert np.abs(after - before)[:, 48:].mean() < 0.004


def test_a_lossless_copy_keeps_every_sample_outside_the_change(tmp_path):
    source = write_clip(tmp_path / "source.mkv", np.random.default_rng(0).random((3, 48, 64, 3)), "ffv1", "yuv420p10le")
    layout = probe(source).video.colour.layout
    for before, after in zip(frames_of(source), frames_of(copied(source, "copy.mkv")), strict=True):
        for old, new, step in zip(layout.planes(before), layout.planes(after), (1, 2, 2), strict=True):
            changed = np.kron(old != new, np.ones((step, step), bool))
            assert changed[BOX].mean() > 0.95 and changed.sum() == changed[BOX].sum()


def test_a_change_does_not_spread_to_the_frames_that_are_predicted_from_it(tmp_path):
    movie = probe(write_clip(tmp_path / "source.mp4", numbered(1).repeat(30, axis=0), bf=0))
    first = Change(np.arange(48 * 64), [np.zeros(48 * 64, np.float32)] * 3)
    changes = [first] + [Change(np.arange(0), [])] * 29
    write_copy(tmp_path / "copy.mp4", movie, choose_encoder(movie.video, movie.path), range(30), changes)
    assert np.abs(read_clip(tmp_path / "copy.mp4") - read_clip(movie.path))[1:].mean() < 0.01


def test_a_portrait_movie_stays_turned_and_is_changed_as_displayed(tmp_path):
    source = write_clip(tmp_path / "source.mov", numbered(2), setup=lambda _, stream: stream.set_display_rotation(-90))
    copy = copied(source, "copy.mov")
    assert described(copy) == described(source)
    assert np.abs(np.rot90(read_clip(copy)[1], -1)[24:32, 14:26] - GREEN).max() < 0.03


def test_prores_keeps_its_alpha(tmp_path):
    pictures = np.concatenate([numbered(2), numbered(2)[..., :1]], axis=3)
    source = write_clip(tmp_path / "source.mov", pictures, "prores_ks", "yuva444p10le", profile=4)
    with contextlib.closing(Reader(probe(copied(source, "copy.mov")))) as copy:
        assert np.abs(copy.read(1)["A"] - pictures[1, ..., 3]).max() < 0.003


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_variable_rate_keeps_its_timestamps(tmp_path, suffix):
    times = [0, 20, 40, 61, 140, 160, 170, 300, 321, 340, 360, 700]
    source = write_clip(tmp_path / "source.mp4", numbered(12), times=times, rate=30, bf=0)
    copy = copied(source, f"copy{suffix}")
    assert [frame.time for frame in frames_of(copy)] == pytest.approx([time / 600 for time in times], abs=6e-4)


@pytest.mark.parametrize(("name", "sound"), [("a.mov", "pcm_s24le"), ("a.mp4", "aac"), ("a.mkv", "flac")])
def test_sound_is_copied_sample_for_sample(tmp_path, name, sound):
    source = write_clip(tmp_path / name, numbered(12), sound=sound)
    (before, start), (after, new_start) = read_sound(source), read_sound(copied(source, f"copy_{name}"))
    assert np.array_equal(before, after) and start == new_start


@pytest.mark.parametrize(
    ("name", "sound", "copy"),
    [
        ("a.mov", "pcm_s16le", "b.mov"),
        ("a.mp4", "aac", "b.mp4"),
        ("a.mp4", "aac", "b.mkv"),
        ("a.mp4", "aac", "b.webm"),
        ("a.mp4", "aac", "b.mxf"),
        ("a.mkv", "libopus", "b.mov"),
    ],
)
def test_an_excerpt_has_its_own_sound_and_timecode(tmp_path, name, sound, copy):
    source = write_clip(tmp_path / name, numbered(18, (120, 256)), sound=sound, tags={"timecode": "01:00:00:20"})
    path = copied(source, copy, range(6, 12))
    samples, start = read_sound(path)
    heard = samples[round((frames_of(path)[0].time - start + 0.05) * RATE) :][: RATE // 10]
    matches = np.correlate(tone(0.75)[0, RATE // 5 : RATE // 2], heard)
    assert 0.2 + matches.argmax() / RATE == pytest.approx(0.25 + 0.05, abs=0.002)
    assert len(samples) / RATE == pytest.approx(0.25, abs=0.09)
    assert (len(frames_of(path)), probe(path).video.timecode) == (6, "01:00:01:02")


@pytest.mark.parametrize("name", ["take.mp4", "take.mkv"])
def test_no_cover_picture_is_carried_over(tmp_path, name):
    def add_cover(output, _):
        picture = av.VideoFrame(128, 128, "yuvj420p")
        if name.endswith("mkv"):
            encoder = av.CodecContext.create("mjpeg", "w")
            encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 128, 128, "yuvj420p", Fraction(1)
            output.add_attachment("cover.jpg", "image/jpeg", bytes(encoder.encode(picture)[0]))
            return None
        cover = output.add_stream("mjpeg", 1, width=128, height=128, pix_fmt="yuvj420p")
        cover.disposition = Disposition.attached_pic
        return lambda: output.mux(cover.encode(picture))

    source = write_clip(tmp_path / name, numbered(3), setup=add_cover, tags={"title": "Take 1"})
    with av.open(str(source)) as before, av.open(str(copied(source, f"copy_{name}"))) as after:
        assert len(before.streams.video) == 2
        assert ([stream.cctx.width for stream in after.streams], after.metadata["title"]) == ([64], "Take 1")


def test_hdr10_metadata_is_kept(tmp_path):
    hdr = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=1000,400"
    source = write_clip(tmp_path / "source.mp4", numbered(2), "libx265", "yuv420p10le", x265=hdr)
    assert len(probe(source).video.hdr) == 2 and probe(copied(source, "copy.mp4")).video.hdr == probe(source).video.hdr


@pytest.mark.parametrize(("codec", "pix_fmt"), [("prores_ks", "yuv422p10le"), ("libx264", "yuv420p")])
def test_an_interlaced_movie_stays_interlaced(tmp_path, codec, pix_fmt):
    source = write_clip(tmp_path / "source.mov", numbered(2), codec, pix_fmt, flags="+ildct")
    if codec == "libx264":
        assert frames_of(source)[0].interlaced_frame
    assert frames_of(copied(source, "copy.mov"))[0].interlaced_frame == frames_of(source)[0].interlaced_frame


@pytest.mark.parametrize(
    ("name", "bits", "size", "expected"),
    [
        ("new.mov", 16, (48, 64), ("prores", "yuv444p12le")),
        ("new.mov", 16, (47, 65), ("prores", "yuv444p12le")),
        ("new.mp4", 8, (48, 64), ("h264", "yuv420p")),
        ("new.mp4", 8, (47, 65), ("h264", "yuv444p")),
        ("new.mp4", 16, (48, 64), ("hevc", "yuv420p10le")),
        ("new.mkv", 16, (47, 65), ("ffv1", "gbrp16le")),
        ("new.webm", 16, (64, 64), ("libdav1d", "yuv420p10le")),
        ("new.mxf", 16, (120, 256), ("dnxhd", "gbrp10le")),
    ],
)
def test_pictures_become_the_usual_codec_of_each_container(tmp_path, name, bits, size, expected):
    pictures, video, path = numbered(2, size), Video.of_pictures(size, bits, 25), tmp_path / name
    write_new(path, video, choose_encoder(video, path), [list(picture.transpose(2, 0, 1)) for picture in pictures])
    assert described(path)[0:3:2] == expected
    assert np.abs(read_clip(path) - pictures)[:, 12:].mean() < 0.006


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler"), reason="This system has no scheduling policies")
def test_writing_av1_leaves_the_callers_scheduling_alone(tmp_path):
    video, path = Video.of_pictures((64, 64), 16, 25), tmp_path / "new.webm"
    write_new(path, video, choose_encoder(video, path), [list(numbered(1, (64, 64))[0].transpose(2, 0, 1))])
    assert os.sched_getscheduler(0) not in (os.SCHED_FIFO, os.SCHED_RR)


def test_prores_keeps_a_tag_that_its_encoder_does_not_know(tmp_path):
    video, path = Video.of_pictures((48, 64), 16, 25, transfer=13), tmp_path / "new.mov"
    write_new(path, video, choose_encoder(video, path), [list(numbered(1)[0].transpose(2, 0, 1))])
    assert described(path)[3:7] == (1, 1, 13, 1)


@pytest.mark.parametrize("suffix", [".mov", ".mp4", ".mkv", ".webm", ".mxf"])
def test_a_full_range_motion_jpeg_of_odd_size_keeps_its_colours_in_any_container(tmp_path, suffix):
    options = {"matrix": 6, "full_range": True, "sound": "pcm_u8"}
    source = write_clip(tmp_path / "source.avi", numbered(2, (121, 257)), "mjpeg", "yuvj422p", **options)
    copy = copied(source, f"copy{suffix}")
    assert np.abs(read_clip(copy) - read_clip(source))[:, 48:].mean() < 0.004
    assert len(read_sound(copy)[0]) >= len(read_sound(source)[0])


def test_what_a_container_cannot_hold_is_refused(tmp_path):
    for name, size, fps in [("a.avi", (240, 320), 24), ("a.mxf", (48, 64), 24), ("a.mxf", (240, 320), 17)]:
        with pytest.raises(InputError, match=f"Cannot write .*{name}"):
            choose_encoder(Video.of_pictures(size, 8, fps), tmp_path / name)


def test_a_movie_that_comes_out_short_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("heapq.merge", lambda packets, key: list(packets)[:-1])
    with pytest.raises(DrcnError, match="incomplete"):
        copied(write_clip(tmp_path / "source.mov", numbered(3), "prores_ks", "yuv422p10le"), "copy.mov")


def test_a_review_movie_is_what_browsers_play(tmp_path):
    pictures = numbered(3)
    save_movie(np.rint(pictures * 255).astype(np.uint8), 23.976, tmp_path / "review.mp4")
    codec, _, layout, matrix, levels, *_, rate = described(tmp_path / "review.mp4")
    assert (codec, layout, matrix, levels, rate) == ("h264", "yuv420p", 1, 1, Fraction(24000, 1001))
    content = (tmp_path / "review.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    assert np.abs(read_clip(tmp_path / "review.mp4") - pictures).mean() < 0.02
