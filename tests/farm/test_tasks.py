import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import drcn_engine
from drcn_engine.farm.mapping import apply_rules
from drcn_engine.farm.plan import Plan
from drcn_engine.publish.manifest import read_manifest
from drcn_engine.review.movie import save_movie
from drcn_engine.run import digests, render
from drcn_engine.run.file_footage import FileFootage
from drcn_engine.weights import SHIPPED_WEIGHTS
from tests.shots import frame, make_shot, write_image
from tests.studio import drcn, files_in, studio_plugin

STORED = Path(__file__).parents[1] / "fixtures" / "farm"


def submit(folder, *job_files, options=(), expect=0):
    return drcn("farm", "--job", *job_files, "--for", "openjd", "-o", folder, *options, expect=expect)


def task(folder, step, frames=None, shot="sh010", expect=0):
    return drcn("farm-task", folder, shot, step, *([f"--frames={frames}"] if frames else []), expect=expect)


def report(folder, expect=0):
    return json.loads(drcn("farm-report", folder, "--json", expect=expect).stdout)["shots"]


def test_chunks_in_any_order_overlapping_and_overshooting_equal_one_run(shot, job_file, folder, single_run):
    submit(folder, job_file)
    task(folder, "analyse")
    for frames in ["1006-1020", "1002", "1002-1005", "1030-1040", "990-1003"]:
        task(folder, "render", frames)
    assert shot.result().tobytes() == single_run.tobytes()
    assert report(folder)[0]["frames_done"] == 6


def test_chunks_over_a_base_equal_one_run(shot, folder, tmp_path):
    drcn_engine.inpaint(shot.job(source="spatial"))
    notes = shot.job(base=shot.output, frames="1002-1005", shot="sh010", device="cpu", output=tmp_path / "whole")
    drcn_engine.inpaint(notes)
    notes.replace(output=tmp_path / "chunks").save(tmp_path / "notes.yaml")
    submit(folder, tmp_path / "notes.yaml")
    for frames in ["1004-1006", "1001-1003"]:
        task(folder, "render", frames)
    chunks, whole = (shot.result(tmp_path / name / "plate.####.exr") for name in ("chunks", "whole"))
    assert chunks.tobytes() == whole.tobytes()


def test_a_chunk_neither_repeats_the_analysis_nor_reads_the_whole_shot(tmp_path, folder, monkeypatch):
    shot = make_shot(tmp_path / "long", frames=32, size=(24, 32))
    shot.job(shot="sh010", device="cpu").save(tmp_path / "job.yaml")
    submit(folder, tmp_path / "job.yaml")
    task(folder, "analyse")
    moved = folder.rename(tmp_path / "moved")
    analysis, decoded, hashed, decode = files_in(moved / "analysis"), set(), [], FileFootage._plate
    monkeypatch.setattr(FileFootage, "_plate", lambda self, number: decoded.add(number) or decode(self, number))
    monkeypatch.setattr(digests, "sha256_of", hashed.append)
    monkeypatch.setattr("drcn_engine.analysis.path._survey", lambda *_: pytest.fail("analysed again"))
    task(moved, "render", "1016")
    assert len(files_in(moved / "analysis")) < 1.25 * len(analysis)  # long hops are composed on first use
    assert 1016 in decoded and len(decoded) < 20 and hashed == []


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_chunk_is_reported_and_its_retry_equals_one_run(shot, job_file, folder, single_run):
    submit(folder, job_file)
    task(folder, "analyse")
    die_as_third_frame_lands = """
import itertools, os, signal
from drcn_engine.cli import main
replace, count = os.replace, itertools.count(1)
def landing(partial, path):
    if str(path).endswith(".exr") and next(count) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    replace(partial, path)
os.replace = landing
main()
"""
    arguments = ["farm-task", folder, "sh010", "render", "--frames=1001-1006"]
    assert subprocess.run([sys.executable, "-c", die_as_third_frame_lands, *arguments]).returncode == -signal.SIGKILL
    assert len(list(shot.output.parent.glob("clean.*.exr"))) <= 2 and list(shot.output.parent.glob(".*.part"))
    (killed,) = report(folder, expect=1)
    assert killed["state"] == "unfinished" and "still running or was killed" in killed["reasons"][0]

    drcn(*arguments)
    assert shot.result().tobytes() == single_run.tobytes()
    assert len(files_in(shot.output.parent)) == 6
    assert [(one["state"], one["reasons"]) for one in report(folder)] == [("done", [])]


@pytest.mark.parametrize("notice", ["SIGTERM", "SIGBREAK"])
def test_a_task_that_the_scheduler_stops_says_so(job_file, folder, monkeypatch, notice):
    if not hasattr(signal, "SIGBREAK"):  # only Windows has it, so a signal that is otherwise ignored stands in
        monkeypatch.setattr(signal, "SIGBREAK", signal.SIGWINCH, raising=False)
    submit(folder, job_file)
    monkeypatch.setattr(render, "prepared", lambda *_: signal.raise_signal(getattr(signal, notice)))
    assert "openjd_fail: Stopped." in task(folder, "render", expect=130).stdout
    (stopped,) = report(folder, expect=1)
    assert stopped["state"] == "failed" and stopped["reasons"][0].endswith("It was stopped.")


def test_the_report_covers_done_failed_and_waiting_shots(shot, job_file, folder, tmp_path):
    others = {name: make_shot(tmp_path / name, frames=2) for name in ("sh020", "sh030")}
    for name, other in others.items():
        other.job(device="cpu").save(tmp_path / f"{name}.yaml")
    submit(folder, job_file, tmp_path / "sh020.yaml", tmp_path / "sh030.yaml")
    plate = frame(others["sh020"].plate, 1002)
    whole = plate.read_bytes()
    plate.write_bytes(whole[:-50])
    task(folder, "analyse", shot="sh020", expect=2)
    task(folder, "render", "1001-1002")
    task(folder, "render", "1003-1006")

    done, failed, waiting = json.loads((folder / "report.json").read_text())["shots"]
    summary = drcn_engine.inpaint(shot.job())
    assert summary.written == []
    assert (done["state"], done["invented"], done["least_confident"]) == (
        "done",
        summary.invented,
        summary.least_confident,
    )
    assert failed["state"] == "failed" and "plate.1002.exr is truncated" in failed["reasons"][0]
    assert (waiting["state"], waiting["invented"], waiting["seconds"]) == ("waiting", None, 0)
    text = drcn("farm-report", folder, expect=1).stdout
    assert text.startswith("1 done, 1 failed, 1 waiting") and text == (folder / "report.txt").read_text()

    plate.write_bytes(whole)
    task(folder, "analyse", shot="sh020")
    assert [(one["state"], one["reasons"]) for one in report(folder, expect=1)][1] == ("unfinished", [])


def test_a_shot_whose_publish_fails_is_not_done(shot, job_file, folder, tmp_path):
    submit(folder, job_file, options=["--publish-root", tmp_path / "published"])
    task(folder, "render")
    assert report(folder, expect=1)[0]["state"] == "unfinished"
    frame(shot.output, 1003).unlink()
    task(folder, "publish", expect=1)
    (failed,) = report(folder, expect=1)
    assert failed["state"] == "failed" and "clean.1003.exr: is missing" in failed["reasons"][0]


def test_a_whole_show_mounted_elsewhere_needs_no_mapping(shot, job_file, folder, tmp_path):
    submit(folder, job_file, options=["--publish-root", tmp_path / "library"])
    (tmp_path / "net").mkdir()
    show = (tmp_path / "show").rename(tmp_path / "net" / "show")
    for step in ("render", "publish"):
        task(show / "farm", step)
    assert len(files_in(show / "sh 010" / "clean")) == 6 and not (tmp_path / "show").exists()
    assert (tmp_path / "library/sh010/paint/cleanplate/v001").is_dir()


def test_a_job_folder_moved_beside_a_lookalike_shot_keeps_its_own(shot, job_file, folder, tmp_path):
    submit(folder, job_file)
    lookalike = make_shot(tmp_path / "other" / "sh 010", seed=1)
    lookalike.output.parent.mkdir()
    task(folder.rename(tmp_path / "other" / "farm"), "render", "1001")
    assert files_in(shot.output.parent) == ["clean.1001.exr"] and files_in(lookalike.output.parent) == []


def test_mapping_rules_match_whole_names_longest_first_and_windows_in_any_case(tmp_path):
    rules = [("POSIX", "/show", "/a"), ("POSIX", "/show/plates", "/b"), ("WINDOWS", "Z:\\Show", "/c")]
    keys = "source_path_format", "source_path", "destination_path"
    file = tmp_path / "rules.json"
    file.write_text(json.dumps({"path_mapping_rules": [dict(zip(keys, rule, strict=True)) for rule in rules]}))
    mapped = apply_rules(["/show/x", "/show/plates/x", "/shower/x", "z:/show/Plates/x"], file)
    assert list(map(Path, mapped)) == list(map(Path, ["/a/x", "/b/x", "/shower/x", "/c/Plates/x"]))


def test_the_job_and_its_weights_are_pinned_at_submission(shot, job_file, folder, tmp_path, single_run):
    weights = shutil.copyfile(SHIPPED_WEIGHTS, tmp_path / "latest.safetensors")
    shot.job(shot="sh010", weights=weights, device="cpu").save(job_file)
    submit(folder, job_file)
    weights.write_bytes(b"training went on")
    job_file.unlink()
    task(folder, "render", "1001")
    assert shot.result(numbers=[1001]).tobytes() == single_run[0].tobytes()
    next((folder / "weights").iterdir()).write_bytes(b"something else")
    assert "not the file that was submitted" in task(folder, "render", "1002", expect=1).stderr


def test_a_worker_with_another_version_or_device_refuses(shot, job_file, folder):
    import torch

    absent = "cuda" if torch.backends.mps.is_available() else "mps"
    submit(folder, job_file, options=["--device", absent])
    assert f"no {absent} device" in task(folder, "render", expect=2).stderr
    submit(folder, job_file, options=["--device", "auto"])
    plan = json.loads((folder / "farm.json").read_text())
    assert plan["shots"][0]["device"] in ("cpu", "cuda", "mps")
    (folder / "farm.json").write_text(json.dumps({**plan, "engine_version": "0.0.1"}))
    assert "submitted with drcn 0.0.1" in task(folder, "render", expect=1).stderr
    assert files_in(shot.output.parent) == []


def test_submission_lists_the_problems_of_every_job_and_writes_nothing(shot, job_file, folder, tmp_path):
    shot.job(plate=tmp_path / "absent.####.exr").save(tmp_path / "absent.yaml")
    shot.job(shot="sh011").save(tmp_path / "same_output.yaml")
    shot.job(shot="sh010", output=tmp_path / "b").save(tmp_path / "same_shot.yaml")
    shot.job(shot="../up", output=tmp_path / "c").save(tmp_path / "bad_name.yaml")
    shot.job(shot="sh012", output=shutil.copytree(shot.plate.parent, tmp_path / "d")).save(tmp_path / "in_the_way.yaml")
    files = sorted(tmp_path.glob("*.yaml"))
    errors = submit(folder, job_file, *files, options=["--publish-root", tmp_path / "root"], expect=2).stderr
    assert [line.split(": ")[1] for line in errors.splitlines()] == [str(file) for file in files]
    assert not folder.exists() and not (tmp_path / "root").exists()


def test_a_folder_is_reused_only_for_the_same_outputs_and_old_tasks_then_refuse(shot, job_file, folder, tmp_path):
    submit(folder, job_file)
    task(folder, "render")
    first = Plan.load(folder).submission
    shot.job(output=tmp_path / "other").save(tmp_path / "other.yaml")
    assert "holds another batch" in submit(folder, tmp_path / "other.yaml", expect=2).stderr
    submit(folder, job_file)
    assert report(folder, expect=1)[0]["state"] == "waiting"  # its inputs may have changed since it was done
    assert "submitted again" in drcn("farm-task", folder, "sh010", "render", "--submission", first, expect=2).stderr
    (tmp_path / "template.yaml").write_text("ours")
    assert "did not write" in submit(tmp_path, job_file, expect=2).stderr


def test_a_stored_plan_loads_and_a_newer_or_damaged_one_is_refused(tmp_path):
    assert [(one["shot"], one["frames"]) for one in report(STORED, expect=1)] == [("sh010", 2)]
    plan = json.loads((STORED / "farm.json").read_text())
    for text, message in [(json.dumps({**plan, "version": 2}), "Update drcn"), ("{", "damaged")]:
        (tmp_path / "farm.json").write_text(text)
        assert message in drcn("farm-report", tmp_path, expect=2).stderr


def redeliver(shot):
    write_image(frame(shot.plate, 1006), 2 * shot.plates[-1])


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_chunk_refuses_inputs_that_changed_since_another(shot, job_file, folder, plain_engine, overwrite):
    submit(folder, job_file, options=overwrite)
    task(folder, "render", "1001-1003")
    redeliver(shot)
    assert "changed since frames 1001-1003" in task(folder, "render", "1004-1006", expect=2).stderr
    assert len(files_in(shot.output.parent)) == 3 and report(folder, expect=1)[0]["state"] == "failed"

    submit(folder, job_file, options=["--overwrite"])
    for frames in ["1004-1006", "1001-1003"]:
        task(folder, "render", frames)
    assert report(folder)[0]["state"] == "done"


def test_a_chunk_refuses_a_base_that_changed_since_another(shot, folder, tmp_path, plain_engine):
    drcn_engine.inpaint(shot.job())
    shot.job(base=shot.output, frames="1003", shot="sh010", output=tmp_path / "v2").save(tmp_path / "notes.yaml")
    submit(folder, tmp_path / "notes.yaml", options=["--device", "cpu"])
    task(folder, "render", "1001-1003")
    drcn_engine.inpaint(shot.job(grow=1, overwrite=True))
    assert "inputs have changed" in task(folder, "render", "1004-1006", expect=2).stderr


def test_chunks_that_ran_at_once_on_different_inputs_are_not_done(shot, job_file, folder, plain_engine, monkeypatch):
    submit(folder, job_file)
    monkeypatch.setattr("drcn_engine.farm.task.attempts_at", lambda *_: [])  # neither had ended when the other began
    task(folder, "render", "1001-1003")
    redeliver(shot)
    task(folder, "render", "1004-1006")
    (mixed,) = report(folder, expect=1)
    assert mixed["state"] == "failed" and "1001-1003 and 1004-1006 were made from different" in mixed["reasons"][0]


def test_a_retried_publish_makes_no_second_version(job_file, folder, tmp_path, plain_engine):
    options, versions = ["--publish-root", tmp_path / "root"], tmp_path / "root/sh010/paint/cleanplate"
    submit(folder, job_file, options=options)
    task(folder, "render")
    task(folder, "publish")
    shutil.rmtree(folder / "attempts")  # as if it was killed before it could say so
    drcn("publish", "--job", job_file, "--root", tmp_path / "root")
    assert f"Published {versions / 'v001'}" in task(folder, "publish").stdout
    assert sorted(os.listdir(versions)) == ["v001", "v002"]

    submit(folder, job_file, options=options)
    assert f"Published {versions / 'v003'}" in task(folder, "publish").stdout


def test_a_retry_that_fails_leaves_the_version_of_the_first_try(job_file, folder, tmp_path, plain_engine):
    plugins = studio_plugin(tmp_path / "studio", 3.1, "assert instance.data['drcnIsNew'], instance.data['folderPath']")
    options = ["--publish-root", tmp_path / "root", "--plugins", plugins, "--folder-path", "/sq01/{shot}"]
    submit(folder, job_file, options=options)
    task(folder, "render")
    task(folder, "publish")
    assert "AssertionError: /sq01/sh010" in task(folder, "publish", expect=1).stderr
    assert os.listdir(tmp_path / "root/sh010/paint/cleanplate") == ["v001"]


def test_each_task_keeps_a_log_with_its_progress_and_its_failure(shot, job_file, folder, plain_engine, monkeypatch):
    submit(folder, job_file)
    task(folder, "render", "1001-1002")
    frame(shot.matte, 1006).unlink()
    task(folder, "render", "1003-1004", expect=2)
    monkeypatch.setattr("drcn_engine.farm.task.analyse", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        task(folder, "analyse")
    bug, done, failed = (path.read_text() for path in sorted((folder / "logs").iterdir()))
    assert "Traceback" in bug and "openjd_progress: 100" in done and "Error: The matte" in failed


def test_a_task_outlives_a_log_and_a_report_that_cannot_be_written(shot, job_file, folder, plain_engine):
    submit(folder, job_file)
    (folder / "logs").touch()
    (folder / "report.json").unlink()
    (folder / "report.json").mkdir()
    task(folder, "render")
    assert report(folder)[0]["state"] == "done"


def test_a_movie_output_is_refused_by_the_farm_and_by_publishing_with_the_remedy(shot, job_file, folder, tmp_path):
    shot.job(output=tmp_path / "clean.mov").save(job_file)
    refusals = submit(folder, job_file, expect=2), drcn("publish", "--job", job_file, "--root", folder, expect=2)
    assert all("as frames, such as clean.####.exr" in refusal.stderr for refusal in refusals) and not folder.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' names are always Unicode")
def test_a_show_in_a_folder_with_a_latin_1_name_renders_and_publishes(shot, job_file, tmp_path, plain_engine):
    show = (tmp_path / "show").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    job_file, folder = show / "sh 010" / "job.yaml", show / "farm"
    assert "Rename it" in drcn("farm", "--job", job_file, "--for", "deadline", "-o", folder, expect=2).stderr
    command = [sys.executable, "-m", "drcn_engine"]  # a process, whose streams take such names
    options = ["--for", "openjd", "-o", folder, "--publish-root", show / "published"]
    subprocess.run([*command, "farm", "--job", job_file, *options], check=True)
    task(folder, "render")
    subprocess.run([*command, "farm-task", folder, "sh010", "publish"], check=True)
    assert report(folder)[0]["published"] == str(show / "published/sh010/paint/cleanplate/v001")


@pytest.mark.parametrize("extension", ["exr", "png"])
def test_a_movie_plate_is_farmed_and_published_as_frames(shot, job_file, folder, tmp_path, plain_engine, extension):
    save_movie(np.uint8(255 * shot.plates.clip(0, 1)), 24, plate := tmp_path / "take.mp4")
    output = tmp_path / f"clean.####.{extension}"
    shot.job(plate=plate, matte_offset=-1000, output=output, shot="sh010", device="cpu").save(job_file)
    submit(folder, job_file, options=["--publish-root", tmp_path / "root"])
    for step, frames in [("analyse", None), ("render", "4-6"), ("render", "1-3"), ("publish", None)]:
        task(folder, step, frames)
    manifest = read_manifest(Path(report(folder)[0]["published"]))
    assert plate.as_posix() in manifest["inputs"] and len(manifest["outputs"]) == 6
