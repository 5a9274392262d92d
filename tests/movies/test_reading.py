import contextlib
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from drcn_engine.errors import InputError
from drcn_engine.movies import reader
from drcn_engine.movies.colour import Colour, Layout
from drcn_engine.movies.cursor import Cursor
from drcn_engine.movies.probe import probe
from drcn_engine.movies.reader import Reader
from drcn_engine.movies.timecode import later
from drcn_engine.movies.timeline import exact_rate
from tests.clips import index_of, numbered, remux, write_clip

OPEN_GOP = {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"}


def read(path, index=0):
    with contextlib.closing(Reader(probe(path))) as movie:
        return np.dstack(list(movie.read(index).values()))


def shuffled_reading(path):
    """The numbers on the frames, each found by a seek from wherever the one before left the decoder."""
    movie = probe(path)
    order, found = random.Random(0).sample(range(len(movie)), len(movie)), {}
    with contextlib.closing(Cursor(movie)) as cursor:
        for index in order:
            colour = movie.video.colour
            found[index] = index_of(colour.decode(colour.layout.planes(cursor.frame(index)))[0])
    return [found[index] for index in sorted(found)]


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "options"),
    [
        ("b_frames.mp4", "libx264", "yuv420p", {"g": 10}),
        ("open_gop.mov", "libx264", "yuv420p", OPEN_GOP),
        ("open_gop.mkv", "libx264", "yuv420p", OPEN_GOP),
        ("refresh.mp4", "libx264", "yuv420p", {"x264-params": "intra-refresh=1:keyint=8"}),
        ("fragments.mp4", "libx264", "yuv420p", {"g": 10, "muxer_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("camcorder.mts", "libx264", "yuv420p", {"g": 10}),
        ("fields.mts", "libx264", "yuv420p", {"g": 10, "flags": "+ildct"}),
        ("b_frames.avi", "libx264", "yuv420p", {"g": 10}),
        ("bare.h264", "libx264", "yuv420p", {"g": 10}),
        ("open_gop.mp4", "libx265", "yuv420p10le", {"x265": "keyint=12:bframes=3:b-adapt=0"}),
        ("xdcam.mxf", "mpeg2video", "yuv422p", {"g": 12, "bf": 2, "b": "5M"}),
        ("hidden_frames.webm", "libvpx", "yuv420p", {"g": 10, "auto-alt-ref": 1, "lag-in-frames": 8}),
        ("prores.mov", "prores_ks", "yuv422p10le", {}),
        ("ffv1.mkv", "ffv1", "yuv444p12le", {"g": 7}),
        ("ffv1.avi", "ffv1", "bgr0", {"g": 7}),
    ],
)
def test_every_frame_is_found_exactly(tmp_path, name, codec, pix_fmt, options):
    assert shuffled_reading(write_clip(tmp_path / name, numbered(30), codec, pix_fmt, **options)) == list(range(30))


@pytest.mark.parametrize(("codec", "pix_fmt"), [("libx264", "yuv420p"), ("prores_ks", "yuv422p10le")])
def test_an_edit_list_hides_the_frames_that_it_cuts(tmp_path, codec, pix_fmt):
    whole = write_clip(tmp_path / "whole.mov", numbered(30), codec, pix_fmt, g=12)
    assert shuffled_reading(remux(whole, tmp_path / "trimmed.mov", shift=5)) == list(range(5, 30))


def test_tags_that_only_the_container_has_are_read(tmp_path):
    def tag(_, stream):
        stream.cctx.color_trc = stream.cctx.color_primaries = 9

    path = write_clip(tmp_path / "clip.mov", numbered(1), "prores_ks", "yuv422p10le", matrix=9, setup=tag)
    content = bytearray(path.read_bytes())
    header = content.index(b"icpf") + 18
    content[header : header + 3] = bytes([2, 2, 2])
    path.write_bytes(content)
    colour = probe(path).video.colour
    assert (colour.matrix, colour.primaries, colour.curve) == (9, 9, "log")


def test_a_stream_cut_at_an_open_gop_starts_at_its_first_whole_frame(tmp_path):
    whole = write_clip(tmp_path / "whole.mkv", numbered(30), "libx265", x265="keyint=12:bframes=4:b-adapt=0")
    with av.open(str(whole)) as movie:
        second_key = [count for count, packet in enumerate(movie.demux()) if packet.is_keyframe][1]
    assert second_key < 12  # so some frames that follow it are shown before it
    cut = remux(whole, tmp_path / "cut.mkv", keep=lambda count, _: count >= second_key)
    assert shuffled_reading(cut) == list(range(12, 30))


@pytest.fixture
def decoded(monkeypatch):
    """Lists every frame that a cursor decodes."""
    indices, checked = [], Cursor._checked
    monkeypatch.setattr(Cursor, "_checked", lambda self, i, frame: indices.append(i) or checked(self, i, frame))
    return indices


def test_reading_one_long_gop_backwards_on_threads_decodes_each_frame_once(tmp_path, decoded):
    path = write_clip(tmp_path / "long.mp4", numbered(60), **{"x264-params": "keyint=infinite:scenecut=0"})
    with contextlib.closing(Reader(probe(path))) as movie, ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda index: index_of(movie.read(index)["G"]), range(59, -1, -1))
        assert list(found) == list(range(59, -1, -1))
    assert len(decoded) == 60


def test_looks_aside_do_not_cost_the_place_in_a_shot_longer_than_the_spill_file(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(reader, "SPILL_FRAMES", 16)
    path = write_clip(tmp_path / "long.mp4", numbered(160), **{"x264-params": "keyint=infinite:scenecut=0"})
    with contextlib.closing(Reader(probe(path))) as movie:
        for index in range(160):
            for wanted in (index, max(index - 5, 0), min(index + 4, 159), index // 40 * 40):
                assert index_of(movie.read(wanted)["G"]) == wanted
    assert len(decoded) < 3 * 160


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", [1, 6, 9])
@pytest.mark.parametrize(("pix_fmt", "error"), [("yuv420p", 0.012), ("yuv422p10le", 0.004), ("yuv444p16le", 0.004)])
def test_colours_come_back_under_each_matrix_and_range(tmp_path, pix_fmt, error, matrix, full_range):
    pictures = numbered(1)
    path = write_clip(tmp_path / "clip.mkv", pictures, "ffv1", pix_fmt, matrix=matrix, full_range=full_range)
    assert np.abs(read(path) - pictures[0])[12:-1, 2:-2].max() < error


@pytest.mark.parametrize(("size", "matrix"), [((480, 640), 6), ((720, 1280), 1), ((534, 1280), 1)])
def test_an_untagged_movie_is_read_as_players_read_it(tmp_path, size, matrix):
    def untag(_, stream):
        stream.cctx.colorspace = 2

    red = np.broadcast_to(np.float32([0.8, 0.1, 0.2]), (1, *size, 3))
    path = write_clip(tmp_path / "clip.mkv", red, "ffv1", matrix=matrix, setup=untag)
    assert probe(path).video.colour.matrix == 2
    assert read(path)[9, 9] == pytest.approx(red[0, 0, 0], abs=0.01)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "top"),
    [("deep.mkv", "ffv1", "rgba64le", 65535), ("packed.mkv", "ffv1", "bgra", 255), ("rle.mov", "qtrle", "argb", 255)],
)
def test_rgb_and_alpha_are_exact_at_full_depth(tmp_path, name, codec, pix_fmt, top):
    codes = np.random.default_rng(0).integers(0, top + 1, (1, 17, 33, 4))
    assert np.array_equal(np.rint(read(write_clip(tmp_path / name, codes / top, codec, pix_fmt)) * top), codes[0])


@pytest.mark.parametrize(
    ("codes", "rgb"),
    [
        ((64, 512, 512), (0, 0, 0)),
        ((940, 512, 512), (1, 1, 1)),
        ((250, 409, 960), (1, 0, 0)),
        ((691, 167, 105), (0, 1, 0)),
        ((1019, 512, 512), (955 / 876,) * 3),
        ((4, 512, 512), (-60 / 876,) * 3),
    ],
)
def test_rec_709_bars_and_values_beyond_the_legal_range_convert_both_ways(codes, rgb):
    colour = Colour(Layout.holding("yuv422p10le"), (2, 4), matrix=1)
    planes = [np.full((2, width), code, np.uint16) for code, width in zip(codes, (4, 2, 2), strict=True)]
    channels = colour.decode(planes)
    assert np.dstack(channels) == pytest.approx(np.broadcast_to(rgb, (2, 4, 3)), abs=0.002)
    again = [np.zeros_like(plane) for plane in planes]
    colour.encode(channels, again)
    assert all(map(np.array_equal, again, planes))


@pytest.mark.parametrize(("siting", "row", "column"), [(0, 0.5, 0), (1, 0.5, 0), (2, 0.5, 0.5), (3, 0, 0)])
def test_chroma_lies_where_it_is_sited(siting, row, column):
    colour = Colour(Layout.holding("yuv420p16le"), (8, 8), matrix=1, range=2, siting=siting)
    y, x = np.mgrid[:8, :8].astype(np.float32)
    ramps = [0.5 + 1.5748 * y / 100, 0.5 - (0.4681 * y + 0.1873 * x) / 100, 0.5 + 1.8556 * x / 100]
    planes = [np.zeros(shape, np.uint16) for shape in [(8, 8), (4, 4), (4, 4)]]
    colour.encode(ramps, planes)
    assert [(plane[1, 1] / 65535 - 0.5) * 100 for plane in planes[1:]] == pytest.approx([2 + column, 2 + row], abs=0.01)
    assert np.abs(np.stack(colour.decode(planes)) - ramps)[:, 2:-2, 2:-2].max() < 1e-4


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_movie_is_read_as_displayed(tmp_path, quarters, mirrored):
    def turn(_, stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)  # anticlockwise, and then mirrored
        stream.cctx.sample_aspect_ratio = Fraction(2)

    pictures = numbered(1)
    path = write_clip(tmp_path / "clip.mov", pictures, "libx264rgb", "rgb24", qp=0, setup=turn)
    shown = np.rot90(pictures[0], quarters)[:, :: -1 if mirrored else 1]
    assert np.abs(read(path) - shown).max() < 0.003
    video = probe(path).video
    assert (video.size, video.pixel_aspect) == (shown.shape[:2], 0.5 if quarters % 2 else 2)


@pytest.mark.parametrize(
    ("name", "muxer_options"), [("cut.mov", {}), ("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {})]
)
def test_a_half_copied_movie_is_refused(tmp_path, name, muxer_options):
    noise = np.random.default_rng(0).random((24, 48, 64, 3))
    path = write_clip(tmp_path / name, noise, muxer_options=muxer_options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated or damaged"):
        probe(path)


def test_a_damaged_frame_is_refused_and_not_concealed(tmp_path):
    path = write_clip(tmp_path / "clip.mp4", np.random.default_rng(0).random((8, 48, 64, 3)), g=1)
    with av.open(str(path)) as movie:
        entry = movie.streams.video[0].index_entries[5]
        middle, length = entry.pos + entry.size // 2, entry.size // 4
    with path.open("r+b") as file:
        file.seek(middle)
        file.write(bytes(length))
    with pytest.raises(InputError, match="damaged"):
        read(path, 5)


def test_what_is_no_movie_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.mov"):
        probe(tmp_path / "absent.mov")
    write_clip(tmp_path / "other.mp4", numbered(2))
    (tmp_path / "list.mov").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match=r"list\.mov is truncated or damaged"):
        probe(tmp_path / "list.mov")


@pytest.mark.parametrize(
    ("start", "frames", "rate", "expected"),
    [
        ("01:00:00:23", 2, 24, "01:00:01:01"),
        ("23:59:59:24", 1, 25, "00:00:00:00"),
        ("00:00:59;29", 1, "30000/1001", "00:01:00;02"),
        ("00:09:59;29", 1, "30000/1001", "00:10:00;00"),
        ("00:00:00;00", 107892, "30000/1001", "01:00:00;00"),
        ("00:01:59;59", 1, "60000/1001", "00:02:00;04"),
    ],
)
def test_timecode_counts_on(start, frames, rate, expected):
    assert later(start, frames, Fraction(rate)) == expected


def test_rates_written_as_decimals_become_exact():
    rates = map(exact_rate, [23.976, 23.98, 24.0, 29.97, 12.5, 25.0, 1.0])
    assert list(map(str, rates)) == ["24000/1001", "24000/1001", "24", "30000/1001", "25/2", "25", "1"]


@pytest.mark.parametrize("name", ["androidx_roof_b.mp4", "sam2_cups.mp4"])
def test_a_seek_in_a_real_clip_gives_what_plain_decoding_does(shared, name):
    path = shared / "footage/train/clips" / name
    with av.open(str(path)) as movie:
        expected = [frame for frame, _ in zip(movie.decode(video=0), range(34), strict=False)][-1]
    with contextlib.closing(Cursor(probe(path))) as cursor:
        layout = cursor.movie.video.colour.layout
        assert all(map(np.array_equal, layout.planes(cursor.frame(33)), layout.planes(expected)))
