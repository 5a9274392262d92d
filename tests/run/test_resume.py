"""No work is lost, none is repeated, and nothing stale is kept."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from drcn_engine import DrcnError, InputError, analyse, inpaint
from drcn_engine.files import exr, exr_codec
from drcn_engine.run import digests, file_footage
from drcn_engine.run.shot import open_shot
from drcn_engine.storage import spill
from drcn_engine.storage.store import key_of
from tests.shots import frame, make_shot, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")
CHILD = """
import os, signal, sys
import drcn_engine.run.render as render
from drcn_engine import Job, inpaint
from drcn_engine.files import exr
from tests.plain_engine import PlainEngine

def write_then_die(header, edit, path, write=exr.write_edited):
    write(header, edit, path)
    if edit.record["frame"] == sys.argv[2]:
        os.truncate(path, 1000)
        os.kill(os.getpid(), signal.SIGKILL)

exr.write_edited = write_then_die
render.start_engine = lambda job, footage, cache: PlainEngine(footage, cache)
inpaint(Job.load(sys.argv[1]))
"""


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path, frames=12)


def start(shot, die_at=""):
    if not (shot.folder / "job.yaml").exists():
        shot.job().save(shot.folder / "job.yaml")
    return subprocess.Popen(
        [sys.executable, "-c", CHILD, shot.folder / "job.yaml", die_at], cwd=Path(__file__).parents[2]
    )


def assert_resumes(shot):
    whole = [number for number in shot.numbers if frame(shot.output, number).exists()]
    assert 0 < len(whole) < len(shot.numbers)
    assert (shot.result(numbers=whole) == shot.truth[0]).all()
    assert inpaint(shot.job()).skipped == whole
    assert np.array_equal(shot.result(), shot.truth)
    assert len(list(shot.output.parent.iterdir())) == len(shot.numbers)


def count_calls(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args[0]) or real(*args))
    return calls


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_run_killed_while_writing_resumes(shot):
    assert start(shot, die_at="1010").wait() == -signal.SIGKILL
    assert not frame(shot.output, 1010).exists()
    assert_resumes(shot)


def test_ctrl_c_stops_soon_and_the_run_resumes(shot, monkeypatch):
    def interrupt(stage, done, total):
        if (stage, done) == ("render", 2):
            raise KeyboardInterrupt

    monkeypatch.setattr("drcn_engine.run.driver.WRITERS", 2)
    with pytest.raises(KeyboardInterrupt):
        inpaint(shot.job(), interrupt)
    assert_resumes(shot)


def test_a_full_disk_leaves_no_partial_frame_and_the_run_resumes(shot, monkeypatch):
    def fill_up(header, edit, path, write=exr.write_edited):
        write(header, edit, path)
        if int(edit.record["frame"]) > 1004:
            os.truncate(path, 1000)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        monkeypatch.context() as patch,
        pytest.raises(DrcnError, match=r"clean\.1005\.exr: No space left.*resume") as raised,
    ):
        patch.setattr(exr, "write_edited", fill_up)
        inpaint(shot.job())
    assert not isinstance(raised.value, InputError) and len(list(shot.output.parent.iterdir())) == 4
    assert_resumes(shot)


def test_two_processes_may_render_one_shot_at_once(shot):
    assert [process.wait() for process in [start(shot), start(shot)]] == [0, 0]
    assert np.array_equal(shot.result(), shot.truth)
    assert inpaint(shot.job()).skipped == list(shot.numbers)


def test_another_file_is_replaced_only_with_overwrite(shot):
    write_image(frame(shot.output, 1002), shot.plates[0])
    frame(shot.output, 1003).write_bytes(b"notes")
    with pytest.raises(
        InputError, match=r"(?s)1002.exr exists, and drcn did not write it. Give --overwrite.*1003.exr exists"
    ):
        inpaint(shot.job())
    assert len(list(shot.output.parent.iterdir())) == 2
    inpaint(shot.job(overwrite=True))
    assert np.array_equal(shot.result(), shot.truth)


def test_a_file_that_appears_during_the_run_is_not_replaced(shot):
    def intrude(stage, done, total):
        if (stage, done) == ("render", 0):
            write_image(frame(shot.output, 1009), shot.plates[0])

    with pytest.raises(InputError, match=r"1009.exr exists"):
        inpaint(shot.job(), intrude)
    assert np.array_equal(shot.result(numbers=[1009])[0], shot.plates[0])


def test_a_plate_that_changes_during_the_run_stops_it(shot):
    def intrude(stage, done, total):
        if (stage, done) == ("render", 0):
            write_image(frame(shot.plate, 1009), shot.truth[0])

    with pytest.raises(InputError, match=r"plate.1009.exr changed during the run"):
        inpaint(shot.job(), intrude)
    assert not frame(shot.output, 1009).exists()


def test_a_renamed_frame_is_not_taken_for_another(shot):
    inpaint(shot.job())
    shutil.copy(frame(shot.output, 1001), frame(shot.output, 1002))
    assert inpaint(shot.job(overwrite=True)).written == [1002]


@pytest.mark.parametrize("change", ["plate", "matte", "clean frame", "weights", "grow", "grain", "context"])
def test_any_change_makes_every_frame_stale(shot, change):
    def save(value):
        """Uncompressed, with the time put back: only the content tells."""
        for name, path in files.items():
            if name == "weights" and (not value or change == name):
                save_file({"w": np.float32([value])}, path)
            elif not value or change == name:
                pixels = shot.mattes[-1] if name == "matte" else shot.plates[-1]
                write_image(path, pixels * np.float16(1 - value / 2), attributes={"compression": "none"})
            os.utime(path, (1e9, 1e9))
        time.sleep(0.03)

    files = {"plate": frame(shot.plate, 1012), "matte": frame(shot.matte, 1012)}
    files |= {"clean frame": shot.folder / "paint.1012.exr", "weights": shot.folder / "w.safetensors"}
    job = shot.job(frames="1001-1002", weights=files["weights"], clean_frames=[files["clean frame"]])
    save(0)
    inpaint(job)
    save(1)
    job = job.replace(
        **{"grow": {"grow": 1}, "grain": {"grain": "off"}, "context": {"context": "1001-1011", "clean_frames": []}}.get(
            change, {}
        )
    )
    with pytest.raises(InputError, match=r"1001.exr was made by drcn from other .*likewise frame 1002"):
        inpaint(job)
    assert inpaint(job.replace(overwrite=True)).written == [1001, 1002]


def test_a_matte_changed_on_one_frame_changes_that_frames_digest_alone(shot, plain_engine):
    analyse(shot.job())
    write_image(frame(shot.matte, 1005), shot.mattes[0])
    analyse(shot.job())
    assert plain_engine[1].analysed == [1005] and not shot.output.parent.exists()


def test_moving_the_shot_or_changing_where_it_runs_repeats_nothing(shot, plain_engine, tmp_path_factory):
    inpaint(shot.job(frames="1001-1006"))
    moved = Path(shutil.copytree(shot.folder, tmp_path_factory.mktemp("moved") / "shot"))
    job = shot.job(plate=moved / "plate", matte=moved / "matte", output=moved / "clean/clean.####.exr")
    summary = inpaint(job.replace(device="cpu", overwrite=True, shot="sh010"))
    assert summary.skipped == list(range(1001, 1007)) and not plain_engine[1].analysed


def test_a_finished_job_starts_no_engine(shot, plain_engine):
    inpaint(shot.job()), inpaint(shot.job())
    assert len(plain_engine) == 1


def test_a_damaged_cache_is_rebuilt(shot, cache_folder, plain_engine):
    analyse(shot.job())
    for path in cache_folder.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    inpaint(shot.job())
    assert plain_engine[1].analysed == list(shot.numbers) and np.array_equal(shot.result(), shot.truth)


def test_the_shared_cache_is_pruned_and_a_jobs_own_is_not(shot, cache_folder, monkeypatch):
    monkeypatch.setenv("DRCN_CACHE_GB", "0")
    old = cache_folder / f"{key_of('old')}.entry"
    old.write_bytes(b"old")
    os.utime(old, (1e9, 1e9))
    inpaint(shot.job(cache=cache_folder, frames="1001"))
    assert old.exists()
    inpaint(shot.job())
    assert not old.exists()


@pytest.mark.parametrize("own_alpha", [False, True])
def test_each_plate_is_decoded_once(shot, monkeypatch, own_alpha):
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        write_image(frame(shot.plate, number), np.dstack([plate, matte]) if own_alpha else plate)
    headers, bands = count_calls(monkeypatch, exr, "read_bands"), count_calls(monkeypatch, exr_codec, "decode")
    inpaint(shot.job(matte=None, matte_channel="A") if own_alpha else shot.job())
    assert sorted(h.path for h in headers if h.path.parent.name == "plate") == [
        frame(shot.plate, n) for n in shot.numbers
    ]
    assert len(bands) - len(headers) == (len(shot.numbers) if own_alpha else 0)  # writing decodes only to keep alpha


def test_a_chunk_with_a_warm_cache_reads_only_the_frames_it_needs(shot, monkeypatch):
    time.sleep(0.03)
    analyse(shot.job())
    decoded, hashed = count_calls(monkeypatch, exr, "read_bands"), count_calls(monkeypatch, digests, "sha256_of")
    inpaint(shot.job(), chunk=range(1001, 1002))
    assert {int(header.path.name.split(".")[1]) for header in decoded} == {1001, 1002, 1003, 1004} and not hashed


def test_a_shot_longer_than_the_spill_files_hold_comes_out_the_same(shot, monkeypatch):
    monkeypatch.setattr(spill, "MOST_BYTES", 3 * shot.plates[0].nbytes)
    inpaint(shot.job())
    assert np.array_equal(shot.result(), shot.truth)


def test_a_spill_file_with_no_room_only_costs_time(shot, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(spill.SpillFile, "append", no_room)
    inpaint(shot.job())
    assert np.array_equal(shot.result(), shot.truth)


def test_reading_ahead_keeps_near_the_frames_asked_for(shot, monkeypatch):
    monkeypatch.setattr(file_footage, "MOST_AHEAD", 2)
    with open_shot(shot.job(encoding="linear")) as opened:
        footage, queued = opened.footage, []
        monkeypatch.setattr(footage._pool, "submit", lambda decode, number: queued.append(number))
        footage.read_ahead(shot.numbers)
        footage.plate(1009)
        assert queued == [1001, 1002]
        footage.plate(1001), footage.plate(1002)
        assert queued == [1001, 1002, 1003, 1004]
