"""The artist's controls, as far as the run decides them."""

import shutil

import numpy as np
import pytest

from drcn_engine import InputError, inpaint, plan
from drcn_engine.footage import Settings
from drcn_engine.run.driver import start_engine
from drcn_engine.run.record import read_record
from tests import exrs
from tests.plain_engine import INVENTED, PlainEngine
from tests.shots import frame, make_shot, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")
PAINT = np.full((48, 64, 3), 0.75, np.float16)


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path)


def test_the_controls_reach_the_engine(shot, monkeypatch):
    monkeypatch.setattr("drcn_engine.engine.Engine", lambda footage, settings, cache: settings)
    job = shot.job(source="spatial", grain="off", relight="off", quality="draft", device="cpu", weights=shot.folder)
    assert start_engine(job, None, None) == Settings("spatial", False, False, "draft", "cpu", shot.folder)
    assert start_engine(shot.job(), None, None) == Settings()


def test_a_blurred_object_leaves_no_ghost_and_mix_is_the_classic_lerp(shot):
    soft = shot.mattes[..., None] * np.float16(0.25)
    plates = shot.truth * (1 - soft) + 4 * soft
    for number, plate, matte in zip(shot.numbers, plates, soft, strict=True):
        write_image(frame(shot.plate, number), plate), write_image(frame(shot.matte, number), matte)
    inpaint(shot.job())
    assert np.array_equal(shot.result(), shot.truth)
    inpaint(shot.job(matte_mode="mix", overwrite=True))
    np.testing.assert_allclose(shot.result(), plates * (1 - soft) + shot.truth * soft, rtol=2e-3)


def test_frames_is_what_is_written_and_context_what_is_read(shot, plain_engine):
    frame(shot.plate, 1006).write_bytes(b"never opened")
    frame(shot.matte, 1001).unlink()
    assert inpaint(shot.job(frames="1003-1004", context="1002-1005")).written == [1003, 1004]
    assert sorted(path.name for path in shot.output.parent.iterdir()) == ["clean.1003.exr", "clean.1004.exr"]
    assert plain_engine[0].footage.numbers == [1002, 1003, 1004, 1005]


def test_a_frame_with_an_empty_matte_is_never_rendered(shot, plain_engine):
    write_image(frame(shot.matte, 1003), 0 * shot.mattes[0])
    inpaint(shot.job())
    assert sorted(plain_engine[0].rendered) == [1001, 1002, 1004, 1005, 1006]
    assert not exrs.changes(frame(shot.plate, 1003), frame(shot.output, 1003))


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("paint.1003.exr",) * 2,
        ("sh010_1003_v2.exr",) * 2,
        ("f1003 copy.exr",) * 2,
        ("wall.exr", "wall.exr@1003"),
        ("p.1001.exr", "p.1001.exr@1003"),
        ("p.1003.exr", "p.####.exr"),
    ],
)
def test_a_clean_frame_is_tied_to_its_frame_number(shot, name, given):
    write_image(shot.folder / name, PAINT)
    assert plan(shot.job(clean_frames=[shot.folder / given])).clean_frames == [1003]


def test_a_clean_frames_alpha_counts_only_on_request(shot):
    paint = write_image(shot.folder / "paint.1003.exr", np.dstack([PAINT, shot.mattes[2]]))
    inpaint(shot.job(clean_frames=[paint]))
    assert (shot.result()[shot.mattes > 0] == 0.75).all()
    inpaint(shot.job(clean_frames=[paint], clean_alpha=True, overwrite=True))
    assert np.array_equal(shot.result(), np.where((shot.mattes * shot.mattes[2])[..., None] > 0, PAINT, shot.truth))


@pytest.mark.parametrize(
    ("name", "pixels", "fields", "message"),
    [
        ("wall_v1003.exr", PAINT, {}, "does not say which .* wall_v1003.exr@1001"),
        ("p.1003.exr", PAINT[:24], {}, "is 64x24, but the plate is 64x48"),
        ("p.1003.exr", PAINT, {"context": "1004-1006"}, "is for frame 1003.*widen --context"),
        ("p.1003.exr", PAINT, {"clean_alpha": True}, "has no alpha"),
        ("p.1003.exr", np.dstack([PAINT, 0 * PAINT[..., 0]]), {"clean_alpha": True}, "solid nowhere"),
        ("p.1003.png", np.uint8(PAINT * 255), {}, "Save it in the plate's colour space"),
    ],
)
def test_a_clean_frame_that_does_not_fit_is_refused(shot, name, pixels, fields, message):
    with pytest.raises(InputError, match=message):
        plan(shot.job(clean_frames=[write_image(shot.folder / name, pixels)], **fields))


def test_a_holdout_stays_in_front_is_never_pulled_and_its_overlap_is_reported(shot):
    holdouts = np.zeros_like(shot.mattes)
    holdouts[1, :, 10:18], holdouts[1, :, 18] = 1, 0.3  # over frame 1002's matte, and over what frame 1001 needs
    plates = np.where(holdouts[..., None] > 0, np.float16(7), shot.plates)
    for number, plate, holdout in zip(shot.numbers, plates, holdouts, strict=True):
        write_image(frame(shot.plate, number), plate), write_image(shot.folder / f"actor.{number}.exr", holdout)
    summary = inpaint(shot.job(holdout=shot.folder / "actor.####.exr"))
    assert np.array_equal(shot.result(), np.where(holdouts[..., None] > 0, 7, shot.truth))
    assert (summary.holdout_overlap, summary.holdout_frames) == (np.count_nonzero(holdouts * shot.mattes), [1002])
    assert summary.holdout_overlap


def test_aovs_and_the_summary_tell_recovered_from_invented(shot, monkeypatch):
    monkeypatch.setattr(PlainEngine, "analyse", lambda self, progress: self.cuts.append(1004))
    mattes = shot.mattes.copy()
    mattes[:, :3, :3], mattes[4] = 1, 0 * mattes[4]
    mattes[4, :3, :3] = 1  # no frame shows this corner, and it is all of frame 1005's hole
    for number, matte in zip(shot.numbers, mattes, strict=True):
        write_image(frame(shot.matte, number), matte)
    summary = inpaint(shot.job(aovs=True))
    layers = exrs.read(frame(shot.output, 1002))[0][1]
    assert np.array_equal(layers["drcn.matte"], mattes[1])
    assert np.array_equal(layers["drcn.invented"], mattes[4]) and (layers["R"][:3, :3] == INVENTED).all()
    assert np.array_equal(layers["drcn.confidence"], shot.mattes[1])
    assert summary.invented == pytest.approx(6 * 9 / mattes.sum(), abs=1e-3)
    assert (summary.least_confident[0], summary.paint_frame, summary.cuts) == (1005, 1004, [1004])
    assert read_record(frame(shot.output, 1002)).invented == 0.1
    assert list(summary.seconds) == ["check", "start", "analyse", "render"]

    resumed = inpaint(shot.job(aovs=True)).as_dict()
    assert {key for key, value in summary.as_dict().items() if value != resumed[key]} == {
        "written",
        "skipped",
        "device",
        "seconds",
    }


def test_no_frame_needs_paint_when_all_is_recovered(shot):
    summary = inpaint(shot.job())
    assert (summary.invented, summary.confidence, summary.paint_frame) == (0, 1, None)


@pytest.fixture
def note(tmp_path):
    """An approved version whose hole was invented, and a job that redoes 1004-1012 from a clean frame."""
    shot = make_shot(tmp_path, frames=15)
    matte = write_image(tmp_path / "rig.exr", shot.mattes[0])
    inpaint(shot.job(matte=matte))
    paint = write_image(tmp_path / "paint.1008.exr", PAINT)
    return shot, shot.job(
        matte=matte, base=shot.output, frames="1004-1012", clean_frames=[paint], output=tmp_path / "v2/clean.####.exr"
    )


def test_a_base_is_copied_exactly_and_the_new_frames_join_it_without_a_pop(note):
    shot, job = note
    summary = inpaint(job)
    assert summary.copied == [1001, 1002, 1003, 1013, 1014, 1015]
    assert all(frame(job.output, n).read_bytes() == frame(job.base, n).read_bytes() for n in summary.copied)
    levels = shot.result(job.output)[:, shot.mattes[0] > 0].astype(float).mean(axis=(1, 2))
    np.testing.assert_allclose(
        levels, [0.25] * 3 + [0.35, 0.45, 0.55, 0.65, 0.75, 0.65, 0.55, 0.45, 0.35] + [0.25] * 3, atol=1e-3
    )
    jobs = [read_record(frame(job.output, number)).job for number in shot.numbers]
    assert jobs == [jobs[0]] * 3 + [jobs[3]] * 9 + [jobs[0]] * 3 and jobs[0] != jobs[3]
    assert inpaint(job).skipped == list(shot.numbers)


def test_the_join_never_brings_back_what_the_earlier_matte_missed(note):
    shot, job = note
    inpaint(job.replace(matte=shot.matte))
    assert (shot.result(job.output)[3:12][(shot.mattes[3:12] > 0) & (shot.mattes[0] == 0)] == 0.75).all()


def test_chunks_of_a_job_with_a_base_add_up_to_the_whole(note):
    shot, job = note
    inpaint(job)
    whole = shot.result(job.output)
    shutil.rmtree(job.output.parent)
    second = inpaint(job, chunk=range(1006, 1014))
    assert (second.written, second.copied) == (list(range(1006, 1013)), [1013])
    inpaint(job, chunk=range(1001, 1006)), inpaint(job, chunk=range(1014, 1099))
    assert np.array_equal(shot.result(job.output), whole)


def test_a_base_must_be_whole_and_is_never_written(note):
    shot, job = note
    with pytest.raises(InputError, match="needs --frames"):
        plan(job.replace(frames=None))
    with pytest.raises(InputError, match="is an input"):
        plan(job.replace(output=job.base, overwrite=True))
    frame(shot.output, 1002).unlink()
    with pytest.raises(InputError, match="lacks frame 1002"):
        plan(job)
