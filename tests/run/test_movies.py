"""Movies as a job's plate, mattes and output."""

import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import OpenImageIO as oiio
import pytest

import drcn_engine
from drcn_engine import InputError, Job
from drcn_engine.movies.probe import probe
from drcn_engine.review import open_result
from tests.clips import frames_of, numbered, read_clip, read_sound, write_clip
from tests.shots import frame, make_arrays, make_shot, read_image, read_spec, write_image
from tests.terminal import drcn

pytestmark = pytest.mark.usefixtures("plain_engine")

MAGENTA = np.float32([0.9, 0.1, 0.9])


class Take:
    """A magenta square crosses a still picture, and its matte is a little wider."""

    def __init__(self, folder, name="take.mov", codec="prores_ks", pix_fmt="yuv422p10le", quarters=0, **options):
        self.folder, self.truth = folder, np.rot90(numbered(1)[0], quarters)
        shapes = make_arrays(size=self.truth.shape[:2])[1] > 0
        self.mattes = np.stack([cv2.dilate(shape.view(np.uint8), np.ones((5, 5))) for shape in shapes])
        stored = np.rot90(np.where(shapes[..., None], MAGENTA, self.truth), -quarters, (1, 2))
        if quarters:
            options["setup"] = lambda _, stream: stream.set_display_rotation(90 * quarters)
        self.plate = write_clip(folder / name, stored, codec, pix_fmt, **options)
        self.matte, self.output = folder / "matte/matte.####.exr", folder / f"clean{self.plate.suffix}"
        for number, matte in enumerate(self.mattes, 1):
            write_image(frame(self.matte, number), matte.astype(np.float16))

    def job(self, **fields):
        return Job(**{"plate": self.plate, "matte": self.matte, "output": self.output, **fields})

    def flags(self, output=None):
        return "inpaint", self.plate, "--matte", self.matte, "-o", output or self.output


@pytest.fixture
def take(tmp_path):
    return Take(tmp_path, sound="pcm_s16le", tags={"timecode": "01:00:00:22"})


def stop_at(stage, count):
    def progress(now, done, _):
        if (now, done) == (stage, count):
            raise KeyboardInterrupt

    return progress


def test_a_movie_is_cleaned_and_keeps_its_sound_and_timecode(take):
    assert "10-bit ProRes" in drcn(*take.flags(), "--dry-run").output
    assert {path.name for path in take.folder.iterdir()} == {"take.mov", "matte"}
    drcn(*take.flags())
    assert {path.name for path in take.folder.iterdir()} == {"take.mov", "matte", "clean.mov"}
    assert np.abs(read_clip(take.output) - take.truth)[:, 10:].max() < 0.04
    assert np.array_equal(read_sound(take.output)[0], read_sound(take.plate)[0])
    assert probe(take.output).video.timecode == "01:00:00:22"


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_matte_drawn_on_a_phone_movie_as_displayed_lines_up(tmp_path, quarters):
    take = Take(tmp_path, "take.mp4", "libx264", "yuv420p", quarters, crf=4)
    drcn_engine.inpaint(take.job())
    assert np.abs(read_clip(take.output) - np.rot90(take.truth, -quarters))[:, 10:].max() < 0.1
    assert frames_of(take.output)[0].rotation == frames_of(take.plate)[0].rotation


def test_a_lossless_movie_is_untouched_outside_the_matte(tmp_path):
    take = Take(tmp_path, "take.mkv", "ffv1", "gbrp16le")
    drcn_engine.inpaint(take.job())
    before, after = (np.stack([f.to_ndarray() for f in frames_of(path)]) for path in (take.plate, take.output))
    assert np.array_equal(before[take.mattes == 0], after[take.mattes == 0]) and (after == after[0]).all()


@pytest.mark.parametrize(("stage", "count", "most_left"), [("render", 3, 3), ("encode", 3, 0)])
def test_a_stopped_movie_is_absent_and_resumes(take, plain_engine, stage, count, most_left):
    with pytest.raises(KeyboardInterrupt):
        drcn_engine.inpaint(take.job(), stop_at(stage, count))
    assert {path.name for path in take.folder.iterdir()} == {"take.mov", "matte", ".clean.mov.drcn"}
    resumed = drcn_engine.inpaint(take.job())
    assert len(resumed.written) <= most_left and sorted(resumed.written + resumed.skipped) == [1, 2, 3, 4, 5, 6]
    whole = drcn_engine.inpaint(take.job(output=take.folder / "whole.mov"))
    assert np.array_equal(read_clip(take.output), read_clip(take.folder / "whole.mov"))
    assert resumed.hole_pixels == whole.hole_pixels == take.mattes.sum()


def test_chunks_make_the_movie_when_the_last_is_done(take):
    drcn_engine.inpaint(take.job(), chunk=range(4, 7))
    assert not take.output.exists()
    drcn_engine.inpaint(take.job(), chunk=range(1, 4))
    assert len(frames_of(take.output)) == 6


def test_a_finished_movie_is_left_alone_and_any_other_needs_consent(take):
    first, stamp = drcn_engine.inpaint(take.job()), take.output.stat().st_mtime_ns
    again = drcn_engine.inpaint(take.job())
    assert (again.written, again.hole_pixels, take.output.stat().st_mtime_ns) == ([], first.hole_pixels, stamp)
    for other in ({"grow": 1}, {"frames": "1-3"}):
        with pytest.raises(InputError, match=r"^\S+clean\.mov was made by drcn from other inputs[^\n]*$"):
            drcn_engine.inpaint(take.job(**other))

    content = bytearray(take.output.read_bytes())
    content[content.index(b"icpf") + 200] ^= 1
    take.output.write_bytes(content)
    assert "was changed after drcn wrote it" in drcn(*take.flags(), code=2).stderr
    drcn(*take.flags(), "--overwrite")
    assert take.output.read_bytes() != content

    write_clip(take.output, numbered(2))
    assert "drcn did not write it" in drcn(*take.flags(), code=2).stderr


def test_the_plate_is_never_written_over(take):
    content = take.plate.read_bytes()
    (take.folder / "link.mov").symlink_to(take.plate)
    for output in (take.plate, take.folder / "new/../take.mov", take.folder / "link.mov"):
        assert ".mov is an input" in drcn(*take.flags(output), "--overwrite", code=2).stderr
    assert take.plate.read_bytes() == content


def test_a_range_of_frames_makes_a_shorter_movie(take):
    drcn_engine.inpaint(take.job(frames="3-5"))
    assert (len(frames_of(take.output)), probe(take.output).video.timecode) == (3, "01:00:01:00")
    assert np.array_equal(read_sound(take.output)[0], read_sound(take.plate)[0][4000:10000])
    with open_result(take.job(frames="3-5")) as result:
        assert (list(result.records), result.warnings) == ([3, 4, 5], [])


@pytest.mark.parametrize(("name", "white"), [("clean.####.exr", 1), ("clean.####.png", 65535), ("c.####.tif", 65535)])
def test_a_movie_becomes_frames_that_resume(take, name, white):
    job = take.job(output=take.folder / name)
    drcn_engine.inpaint(job)
    result = np.stack([read_image(frame(job.output, number)) for number in range(1, 7)]) / white
    assert np.abs(result - take.truth)[:, 10:].max() < 0.04
    assert drcn_engine.plan(job).skip == [1, 2, 3, 4, 5, 6]


def test_frames_from_a_movie_can_be_a_base(take):
    first = take.job(output=take.folder / "v1/clean.####.exr")
    drcn_engine.inpaint(first)
    second = drcn_engine.inpaint(first.replace(output=take.folder / "v2/c.####.exr", base=first.output, frames="3-4"))
    assert (second.written, second.copied) == ([3, 4], [1, 2, 5, 6])


def test_frames_from_a_movie_carry_its_rate_and_timecode(take):
    drcn_engine.inpaint(take.job(output=take.folder / "frames", aovs=True))
    spec = read_spec(take.folder / "frames/take.0004.exr")
    assert (spec.getattribute("FramesPerSecond"), spec.getattribute("smpte:TimeCode")[0]) == ((24, 1), 0x01000101)
    assert "drcn.matte" in spec.channelnames


def test_linear_frames_become_a_movie_that_looks_right(tmp_path):
    shot = make_shot(tmp_path)
    attributes = {
        "PixelAspectRatio": 2.0,
        "FramesPerSecond": (oiio.TypeRational, (30000, 1001)),
        "smpte:TimeCode": (oiio.TypeTimeCode, (0x02030445, 0)),
    }
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        windows = {"origin": (-4, -2), "display": (0, 0, 56, 44)}
        write_image(frame(shot.plate, number), plate, attributes=attributes, **windows)
        write_image(frame(shot.matte, number), matte, **windows)
    job = shot.job(output=tmp_path / "clean.mkv")
    assert "is in sRGB" in drcn_engine.inpaint(job).warnings[0]
    srgb = 1.055 * np.clip(shot.truth[:, 2:46, 4:60].astype(np.float32), 0, 1) ** (1 / 2.4) - 0.055
    assert np.abs(read_clip(job.output) - srgb).max() < 0.001
    video = probe(job.output).video
    assert (video.pixel_aspect, video.timecode, video.colour.transfer) == (2, "02:03:04;05", 13)
    assert video.timeline.rate == Fraction(30000, 1001)
    with open_result(job) as result:
        halves = np.split(np.delete(result.before_after(1001), np.s_[320:326], axis=1)[90:120].astype(int), 2, axis=1)
    assert np.abs(halves[0] - halves[1]).max() <= 1


def test_wide_primaries_are_converted(tmp_path):
    shot = make_shot(tmp_path)
    for number in shot.numbers:  # Rec. 709's red at a half, in ACEScg
        write_image(frame(shot.plate, number), np.full((48, 64, 3), [0.30655, 0.0351, 0.01031], np.float32))
    drcn_engine.inpaint(shot.job(output=tmp_path / "clean.mkv", colorspace="ACEScg"))
    assert read_clip(tmp_path / "clean.mkv")[0, 0, 0] == pytest.approx([0.735, 0, 0], abs=0.003)


def hole_of(shot, **fields):
    job = shot.job(aovs=True, **fields)
    drcn_engine.inpaint(job)
    return shot.result()[..., read_spec(frame(shot.output, 1001)).channelindex("drcn.matte")]


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "options"),
    [
        ("matte.mp4", "libx264", "yuv420p", {"crf": 23}),
        ("matte.mov", "prores_ks", "yuv422p10le", {"profile": 1}),
        ("matte.mkv", "ffv1", "gray", {"full_range": True}),
    ],
)
def test_a_matte_movie_gives_its_shape_and_none_of_its_ringing(tmp_path, name, codec, pix_fmt, options, invert):
    shot = make_shot(tmp_path)
    shapes = np.stack([cv2.circle(np.zeros((48, 64), np.uint8), (14 + 7 * at, 21), 9, 1) for at in range(6)])
    shapes = np.stack([cv2.dilate(shape, np.ones((3, 3))) for shape in shapes]) > 0
    path = write_clip(tmp_path / name, np.repeat(shapes[..., None] != invert, 3, 3), codec, pix_fmt, **options)
    hole = hole_of(shot, matte=path, invert_matte=invert) > 0
    near = np.stack([cv2.dilate(shape.view(np.uint8), np.ones((3, 3))) for shape in shapes]) > 0
    assert hole[shapes].all() and not hole[~near].any()


def test_a_matte_movie_keeps_its_motion_blur(tmp_path):
    shot = make_shot(tmp_path)
    soft = np.zeros((6, 48, 64, 3), np.float32)
    soft[:, 16:32, 8:48] = np.linspace(1, 0, 40)[:, None]
    hole = hole_of(shot, matte=write_clip(tmp_path / "matte.mp4", soft, crf=18), matte_mode="mix")
    assert np.abs(hole - soft[..., 0])[:, 18:30].max() < 0.07


def test_a_matte_may_be_a_movie_s_alpha_or_its_ids(tmp_path):
    shot = make_shot(tmp_path)
    mattes = shot.mattes.astype(np.float32)[..., None]
    pictures = np.concatenate([numbered(6), mattes], axis=3)
    alpha = write_clip(tmp_path / "alpha.mov", pictures, "prores_ks", "yuva444p10le", profile=4)
    assert np.array_equal(hole_of(shot, matte=alpha), shot.mattes)
    ids = write_clip(tmp_path / "ids.mkv", mattes.repeat(3, 3) / 255, "ffv1", "bgr0")
    assert np.array_equal(hole_of(shot, matte=ids, overwrite=True), shot.mattes)


def test_a_holdout_and_a_surface_may_be_movies(tmp_path):
    shot = make_shot(tmp_path)
    upper = np.zeros((6, 48, 64, 3), np.float32)
    upper[:, :20] = 1
    path = write_clip(tmp_path / "upper.mp4", upper)
    assert np.array_equal(hole_of(shot, holdout=path, surface=path), shot.mattes * (1 - upper[..., 0]))


def test_a_matte_movie_of_another_length_is_not_paired_by_guess(tmp_path):
    shot = make_shot(tmp_path)
    path = write_clip(tmp_path / "matte.mp4", np.concatenate([shot.mattes] * 2)[..., None].repeat(3, 3))
    with pytest.raises(InputError, match=r"has frames 1-12.*--matte-offset 1000"):
        drcn_engine.plan(shot.job(matte=path))
    assert np.array_equal(hole_of(shot, matte=path, matte_offset=994), shot.mattes)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"aovs": True}, "cannot hold the layers"),
        ({"output": "clean.####.mov"}, "is one file"),
        ({"output": "clean.avi"}, r"one of \.mov"),
        ({"output": "clean.####.dpx"}, r"End the name in \.png"),
        ({"base": "take.mov", "frames": "2-3"}, "which a movie cannot do"),
        ({"clean_frames": "take.mov@2"}, "one picture is needed"),
        ({"matte": "take.mov"}, "looks like a picture"),
        ({"plate": "absent.mov"}, "does not exist"),
    ],
)
def test_what_movies_cannot_do_is_refused_with_the_remedy(take, monkeypatch, fields, message):
    monkeypatch.chdir(take.folder)
    with pytest.raises(InputError, match=message):
        drcn_engine.plan(take.job(**fields))


def test_sound_that_the_output_cannot_hold_is_refused_before_any_work(tmp_path):
    def add_sound(output, _):
        track, silence = output.add_stream("pcm_s16le", 48000, layout="16 channels"), np.zeros((1, 1600), np.int16)
        samples = av.AudioFrame.from_ndarray(silence, "s16", "16 channels")
        samples.sample_rate, samples.pts = 48000, 0
        return lambda: output.mux(track.encode(samples))

    take = Take(tmp_path, "take.mov", "libx264", "yuv420p", setup=add_sound)
    assert drcn_engine.plan(take.job()).render
    with pytest.raises(InputError, match="cannot put this plate's picture and sound"):
        drcn_engine.plan(take.job(output=tmp_path / "clean.webm"))


def test_a_farm_renders_frames_from_a_movie(take):
    job, farm = take.job(output=take.folder / "clean/clean.####.exr", shot="a"), take.folder / "farm"
    job.save(take.folder / "job.yaml")
    drcn("farm", "--job", take.folder / "job.yaml", "--for", "openjd", "-o", farm)
    drcn("farm-task", farm, "a", "analyse")
    for frames in ("4-6", "1-3"):
        drcn("farm-task", farm, "a", "render", "--frames", frames)
    assert drcn_engine.plan(job).skip == [1, 2, 3, 4, 5, 6]


def test_odd_names_stay_names(tmp_path):
    folder = tmp_path / b"caf\xe9 100%d".decode(errors="surrogateescape")
    take = Take(tmp_path)
    folder.mkdir()
    job = take.job(plate=take.plate.rename(folder / "data:a@2.MOV"), output=folder / "pipe:1.MOV")
    drcn_engine.inpaint(job)
    assert len(probe(job.output)) == 6


def test_a_movie_is_reviewed(take):
    drcn(*take.flags(), "--save-job", take.folder / "job.yaml")
    drcn("review", "--job", take.folder / "job.yaml", "-o", take.folder / "review")
    pictures = read_clip(take.folder / "review/before_after.mp4")
    before, after = np.split(np.abs(pictures - MAGENTA).max(axis=3) < 0.15, 2, axis=2)
    assert before.any(axis=(1, 2)).tolist() == [True] * 6 and not after.any()


def test_frames_from_a_movie_are_published(take):
    take.job(output=take.folder / "clean/clean.####.exr", shot="a").save(take.folder / "job.yaml")
    drcn("inpaint", "--job", take.folder / "job.yaml")
    drcn("publish", "--job", take.folder / "job.yaml", "--root", take.folder / "published")
    (manifest,) = take.folder.glob("published/**/manifest.json")
    assert "take.mov" in manifest.read_text() and "take.mov@" not in manifest.read_text()


def test_a_job_on_frames_does_not_import_pyav(tmp_path):
    make_shot(tmp_path).job().save(tmp_path / "job.yaml")
    code = "import sys, drcn_engine as d; d.plan(d.Job.load(sys.argv[1])); sys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "job.yaml"], check=True)
