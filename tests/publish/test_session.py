import json
import os
import re
from pathlib import Path

import pyblish.api
import pyblish.util
import pytest

from drcn_engine.publish import PLUGIN_PATH
from drcn_engine.review.viewer import BUILT_IN_CONFIG
from tests.review.test_viewer import STUDIO_CONFIG
from tests.studio import drcn, files_in, studio_plugin

SCRIPT = Path(__file__).parents[1] / "fixtures" / "hosts" / "comp_v1.nk"


@pytest.mark.parametrize("order", [0.3, 1, 2, 2.9, 3, 3.4])
def test_a_failure_at_any_stage_publishes_nothing(job_file, root, tmp_path, order):
    plugins = studio_plugin(tmp_path / "studio", order, "raise RuntimeError('the tracker is down')")
    result = drcn("publish", "--job", job_file, "--root", root, "--plugins", plugins, expect=1)
    assert re.search(r"Studio: RuntimeError: the tracker is down \(.*studio.py, line 6\)", result.stderr)
    assert result.stderr.endswith("Nothing was published.\n")
    assert files_in(root) == [] and not list(root.rglob("v0*"))


@pytest.mark.parametrize(
    "source",
    [
        "import a_module_that_is_not_installed",
        "def broken(:",
        "import sys; sys.exit(0)",
        "import pyblish.api\nclass Check(pyblish.api.InstancePlugin):\n    families = 'drcn'",
        "import pyblish.api\nclass Check(pyblish.api.InstancePlugin):\n    requires = 'pyblish>=99'",
    ],
)
def test_a_plugin_that_fails_to_load_publishes_nothing(job_file, root, tmp_path, monkeypatch, source):
    (tmp_path / "validate_show.py").write_text(source)
    monkeypatch.setenv("PYBLISHPLUGINPATH", str(tmp_path))
    assert "load" in drcn("publish", "--job", job_file, "--root", root, expect=1).stderr
    assert not root.exists()


def test_a_missing_plugin_folder_publishes_nothing(job_file, root, tmp_path, monkeypatch):
    monkeypatch.setenv("PYBLISHPLUGINPATH", str(tmp_path / "unmounted"))
    assert "unmounted is missing" in drcn("publish", "--job", job_file, "--root", root, expect=1).stderr


@pytest.mark.parametrize("body", ["import sys; sys.exit(0)", "instance.data['publish'] = False"])
def test_a_publish_that_a_plugin_calls_off_is_no_success(job_file, root, tmp_path, body):
    drcn("publish", "--job", job_file, "--root", root, "--plugins", studio_plugin(tmp_path / "s", 0.4, body), expect=1)
    assert not root.exists()


def test_a_studios_plugins_add_files_and_hear_of_the_version(job_file, root, tmp_path, monkeypatch):
    extract = """
        import pathlib
        pathlib.Path(instance.data["stagingDir"], "notes.txt").write_text(instance.data["folderPath"])
        instance.data["representations"].append({"name": "notes", "ext": "txt", "files": "notes.txt"})
    """
    plugins = studio_plugin(tmp_path / "studio", 2, extract, "ExtractNotes")
    studio_plugin(plugins, 3.1, "self.log.warning('registered version %s', instance.data['version'])", "Register")
    monkeypatch.setenv("PYBLISHPLUGINPATH", f"{plugins}{os.pathsep}")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "unrelated.py").write_text("raise RuntimeError")  # an empty entry is not the working folder
    assert "Register: registered version 1" in drcn("publish", "--job", job_file, "--root", root).stderr
    assert (root / "sh010/paint/cleanplate/v001/notes.txt").read_text() == "/sh010"


def studio_publish(monkeypatch, *more_paths, **data):
    monkeypatch.setenv("PYBLISHPLUGINPATH", os.pathsep.join(map(str, [PLUGIN_PATH, *more_paths])))
    context = pyblish.api.Context()
    context.data.update(data)
    return pyblish.util.publish(context)


def test_a_studios_own_pyblish_gets_instances_shaped_as_ayons(shot, job_file, monkeypatch):
    context = studio_publish(monkeypatch, drcnJobs=str(job_file), drcnFolderPath="/shots/sq01/{shot}")
    assert all(result["success"] for result in context.data["results"])
    (instance,) = context
    expected = {
        "productName": "cleanplate",
        "productType": "plate",
        "folderPath": "/shots/sq01/sh010",
        "task": "paint",
        "frameStart": 1002,
        "frameEnd": 1003,
        "handleStart": 1,
        "handleEnd": 1,
        "source": str(job_file),
    }
    assert {key: instance.data[key] for key in expected} == expected
    frames, *single_files = instance.data["representations"]
    assert frames["files"] == [f"clean.{number}.exr" for number in shot.numbers]
    assert frames["stagingDir"] == str(shot.output.parent)
    config = {"path": BUILT_IN_CONFIG, "template": BUILT_IN_CONFIG}
    assert frames["colorspaceData"] == {"colorspace": "ACEScg", "config": config}
    assert {one["name"] for one in single_files} == {"review", "thumbnail", "manifest", "job"}
    assert all(Path(one["stagingDir"], one["files"]).is_file() for one in single_files)


def test_the_frames_name_the_shows_ocio_config_by_a_path_that_exists(job, tmp_path, monkeypatch):
    (tmp_path / "show.ocio").write_text(STUDIO_CONFIG)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OCIO", "show.ocio")
    (instance,) = studio_publish(monkeypatch, drcnJobs=job.replace(colorspace="light"))
    assert Path(instance.data["representations"][0]["colorspaceData"]["config"]["path"]) == tmp_path / "show.ocio"


def test_in_a_studios_own_pyblish_a_failed_extractor_still_stops_the_version(job_file, root, tmp_path, monkeypatch):
    broken = studio_plugin(tmp_path / "studio", 2, "raise OSError")
    studio_publish(monkeypatch, broken, drcnJobs=[job_file], drcnRoot=root)
    assert not root.exists()
    assert studio_publish(monkeypatch, drcnJobs=[job_file], drcnRoot=root)[0].data["version"] == 1


def test_our_plugins_leave_a_studios_other_publishes_alone(monkeypatch):
    context = studio_publish(monkeypatch)
    assert list(context) == [] and all(result["success"] for result in context.data["results"])


def test_each_node_of_a_nuke_script_is_a_product(shot, job, root, tmp_path):
    job.save(shot.output.parent / "job.json")
    text = re.sub(r'file "/shots.*"', f'file "{shot.output.as_posix()}"', SCRIPT.read_text(encoding="utf-8"))
    node = text[text.index("Group {") :]
    script = tmp_path / "comp.nk"
    script.write_text(text + node.replace("name DRCN1", "name WireRemoval"), encoding="utf-8")
    drcn("publish", "--script", script, "--root", root)
    manifests = [json.loads(path.read_text()) for path in sorted(root.glob("sh010/paint/*/v001/manifest.json"))]
    assert [(one["product"], one["source"]) for one in manifests] == [
        ("DRCN1", str(script)),
        ("WireRemoval", str(script)),
    ]

    unrendered = node.replace("name DRCN1", "name Later").replace(" drcn_has_result true\n", "")
    script.write_text(text + unrendered, encoding="utf-8")
    assert "no result in Later" in drcn("publish", "--script", script, "--root", root, expect=2).stderr
    assert not list(root.rglob("v002"))


def test_a_job_that_cannot_be_read_is_wrong_input(root, tmp_path):
    assert "absent.yaml" in drcn("publish", "--job", tmp_path / "absent.yaml", "--root", root, expect=2).stderr
