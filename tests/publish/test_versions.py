import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import drcn_engine
from drcn_engine.errors import DrcnError, InputError
from drcn_engine.publish import inspection
from drcn_engine.publish.destination import DEFAULT_TEMPLATE, Destination
from drcn_engine.publish.manifest import read_manifest
from drcn_engine.publish.session import publish
from drcn_engine.review import open_result
from drcn_engine.weights import SHIPPED_WEIGHTS
from tests.shots import frame
from tests.studio import drcn, files_in, studio_plugin

VERSIONS = "sh010/paint/cleanplate"
STORED = Path(__file__).parents[1] / "fixtures" / "publish" / "v001"


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def start_publish(job_file, root, plugins):
    arguments = ["publish", "--job", job_file, "--root", root, "--plugins", plugins]
    environment = {**os.environ, "TMPDIR": str(plugins)}
    return subprocess.Popen([sys.executable, "-m", "drcn_engine", *arguments], env=environment)


def test_a_version_holds_frames_movie_thumbnail_and_a_true_manifest(shot, job_file, root):
    output = drcn("publish", "--job", job_file, "--root", root, "--comment", "wire gone").stdout
    folder = root / VERSIONS / "v001"
    assert output == f"Published {folder}\n"
    frames = [f"sh010_cleanplate_v001.{number}.exr" for number in shot.numbers]
    others = ["sh010_cleanplate_v001_review.mp4", "thumbnail.jpg"]
    assert files_in(root) == [f"{VERSIONS}/v001/{name}" for name in ["job.yaml", "manifest.json", *frames, *others]]
    assert cv2.VideoCapture(str(folder / others[0])).get(cv2.CAP_PROP_FRAME_COUNT) == 4
    assert cv2.imread(str(folder / "thumbnail.jpg")).std() > 5

    manifest = read_manifest(folder)
    assert manifest.keys() == {*read_manifest(STORED), "request"}
    assert (manifest["status"], manifest["version"], manifest["comment"]) == ("pending review", 1, "wire gone")
    assert (manifest["frame_start"], manifest["frame_end"], manifest["colorspace"]) == (1002, 1003, "ACEScg")
    assert manifest["engine_version"] == drcn_engine.__version__
    assert manifest["weights_sha256"] == sha256(SHIPPED_WEIGHTS)
    assert manifest["files"] == {name: sha256(folder / name) for name in ["job.yaml", *frames, *others]}
    assert [output["sha256"] for output in manifest["outputs"]] == [sha256(frame(shot.output, n)) for n in shot.numbers]
    inputs = [frame(pattern, number) for pattern in (shot.plate, shot.matte) for number in shot.numbers]
    assert manifest["inputs"] == {path.as_posix(): sha256(path) for path in inputs}


def test_a_version_reproduces_its_render_after_its_own_weights_are_gone(shot, job, root, tmp_path, cache_folder):
    weights = tmp_path / "show.safetensors"
    save_file(load_file(SHIPPED_WEIGHTS), weights, {**(safe_open(SHIPPED_WEIGHTS, "np").metadata() or {}), "show": "a"})
    job = job.replace(weights=weights, overwrite=True, frames="1002-1004")
    drcn_engine.inpaint(job)
    (folder,) = publish(root, [job]).folders
    weights.unlink()
    shutil.rmtree(cache_folder)
    again = tmp_path / "again.####.exr"
    drcn("inpaint", "--job", folder / "job.yaml", "-o", again)
    outputs = read_manifest(folder)["outputs"]
    assert {one["frame"]: one["sha256"] for one in outputs} == {n: sha256(frame(again, n)) for n in (1002, 1003, 1004)}


def test_a_newer_manifest_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({**read_manifest(STORED), "format_version": 2}))
    with pytest.raises(InputError, match=r"format 2.*Update drcn"):
        read_manifest(tmp_path)


def test_versions_count_on_from_the_highest_and_share_nothing_with_the_render(shot, job, root):
    (first,) = publish(root, [job]).folders
    before = {name: sha256(first / name) for name in files_in(first)}
    (root / VERSIONS / "V0009").mkdir()
    assert publish(root, [job]).folders == [root / VERSIONS / "v010"]
    frame(shot.output, 1001).write_bytes(b"rewritten in place")
    assert {name: sha256(first / name) for name in files_in(first)} == before


def test_a_version_is_as_readable_as_any_other_new_folder(job, root):
    (folder,) = publish(root, [job]).folders
    (root / "plain.txt").touch()
    assert folder.stat().st_mode == root.stat().st_mode
    assert {path.stat().st_mode for path in folder.iterdir()} == {(root / "plain.txt").stat().st_mode}


def test_the_template_decides_the_folder(job_file, root):
    template = "{shot}/2d/{task}_{version}"
    for _ in range(2):
        drcn("publish", "--job", job_file, "--root", root, "--template", template, "--shot", "café 01")
    assert sorted(path.name for path in (root / "café 01" / "2d").iterdir()) == ["paint_v001", "paint_v002"]


@pytest.mark.parametrize(
    "name", ["..", "../sh010", "/sh010", "sq01/sh010", "..\\sh010", "C:", ".", "sh010.", "a\nb", "{task}", "x" * 300]
)
@pytest.mark.parametrize("field", ["shot", "task", "product"])
def test_no_name_leads_out_of_the_root(root, field, name):
    with pytest.raises(InputError, match=f"The {field} .* cannot name a folder"):
        Destination(root, DEFAULT_TEMPLATE, **{"shot": "a", "task": "b", "product": "c", field: name})


@pytest.mark.parametrize(
    "template",
    [
        "../{version}",
        "/{version}",
        "{shot}",
        "{version}/{shot}",
        "{show}/{version}",
        "{version:03d}",
        "{shot/{version}",
    ],
)
def test_a_bad_template_is_refused(root, template):
    with pytest.raises(InputError, match="The template"):
        Destination(root, template, "a", "b", "c")


def test_a_bad_name_or_a_link_out_of_the_root_writes_nothing(job_file, root, tmp_path):
    root.mkdir()
    (tmp_path / "elsewhere").mkdir()
    (root / "sh010").symlink_to(tmp_path / "elsewhere")
    before = sorted(tmp_path.rglob("*"))
    assert "leads out of" in drcn("publish", "--job", job_file, "--root", root, expect=2).stderr
    assert "cannot name" in drcn("publish", "--job", job_file, "--root", root, "--shot", "../x", expect=2).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_an_unnamed_shot_takes_its_plates_name_but_not_another_plates_versions(shot, job, root, tmp_path):
    unnamed = job.replace(shot=None)
    assert [publish(root, [unnamed]).folders[0].parts[-4::3] for _ in "12"] == [("plate", "v001"), ("plate", "v002")]
    other = shutil.copytree(shot.plate.parent, tmp_path / "other") / shot.plate.name
    with pytest.raises(InputError, match="Give --shot"):
        publish(root, [unnamed.replace(plate=other)])


def test_two_jobs_for_one_product_are_refused(job, root):
    with pytest.raises(InputError, match="would both be versions"):
        publish(root, [job, job])


def test_a_frame_changed_after_validation_stops_every_version(shot, job, root, tmp_path):
    body = f"open({str(frame(shot.output, 1004))!r}, 'ab').write(b'x')"
    with pytest.raises(DrcnError, match=r"clean\.1004\.exr changed after it was validated"):
        jobs = [job.replace(shot="early", frames="1001-1003"), job]
        publish(root, jobs, plugin_paths=[studio_plugin(tmp_path / "studio", 2.4, body)])
    assert files_in(root) == []


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_publish_killed_midway_leaves_no_version(job, job_file, root, tmp_path):
    die_on_third_copy = """
        import itertools, os, shutil, signal
        copy, count = shutil.copyfile, itertools.count(1)
        shutil.copyfile = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(count) == 3 else copy(*paths)
    """
    plugins = studio_plugin(tmp_path / "studio", 2.9, die_on_third_copy)
    assert start_publish(job_file, root, plugins).wait() == -signal.SIGKILL
    (left,) = (root / VERSIONS).iterdir()
    assert left.name.startswith(".") and len(files_in(left)) < 8

    assert publish(root, [job]).folders[0].name == "v001"
    assert left.exists()  # it might be another publish at work
    os.utime(left, (0, 0))
    publish(root, [job])
    assert sorted(path.name for path in (root / VERSIONS).iterdir()) == ["v001", "v002"]


def test_two_publishes_at_once_get_different_versions(shot, job_file, root, tmp_path):
    both_choose_v001 = f"""
        import os, pathlib, time
        from drcn_engine.publish.destination import Destination
        latest, arrived = Destination.latest, pathlib.Path({str(tmp_path)!r})
        def in_step(self):
            version, limit = latest(self), time.time() + 120
            (arrived / f"{{os.getpid()}}.arrived").touch()
            while len(list(arrived.glob("*.arrived"))) < 2 and time.time() < limit:
                time.sleep(0.01)
            return version
        Destination.latest = in_step
    """
    plugins = studio_plugin(tmp_path / "studio", 2.9, both_choose_v001)
    processes = [start_publish(job_file, root, plugins) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(path.name for path in (root / VERSIONS).iterdir()) == ["v001", "v002"]
    for version in (1, 2):
        folder = root / VERSIONS / f"v00{version}"
        assert read_manifest(folder)["version"] == version
        assert files_in(folder) == sorted([*read_manifest(folder)["files"], "manifest.json"])
        assert np.array_equal(shot.result(folder / f"sh010_cleanplate_v00{version}.####.exr"), shot.result())


def test_the_movie_shows_the_plate_and_the_result_as_drcn_review_does(job, tmp_path, monkeypatch):
    # Colours that the monitor can show: the LUT rounds the corner at which others are clipped.
    job, pictures = job.replace(colorspace="lin_rec709"), []
    monkeypatch.setattr(inspection, "save_movie", lambda shown, fps, path: pictures.extend(shown))
    inspection.inspect(job, tmp_path / "review.mp4")
    with open_result(job) as result:
        exact = np.array([result.before_after(number) for number in result.numbers], int)
    assert np.abs(pictures - exact).mean() < 0.5 and np.percentile(np.abs(pictures - exact), 99.9) <= 3
