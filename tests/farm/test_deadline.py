"""Against a stand-in for deadlinecommand. None of this has run on a Deadline farm."""

import json
import os
import shlex
import sys

import pytest

from drcn_engine.farm import deadline
from tests.studio import drcn

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-in is a script")

STAND_IN = """
import json, pathlib, sys
log = pathlib.Path(__file__).with_name("submitted.json")
jobs = json.loads(log.read_text())
job, plugin = (dict(line.split("=", 1) for line in pathlib.Path(p).read_text().splitlines()) for p in sys.argv[1:])
if job.get("Pool") == "none":
    print("Error: there is no such pool")
    sys.exit(0)
log.write_text(json.dumps([*jobs, [job, plugin]]))
print(f"Submitting to Repository\\n\\nResult=Success\\nJobID=5f0{len(jobs)}\\n\\nThe job was submitted successfully.")
"""


@pytest.fixture(autouse=True)
def submitted(tmp_path, monkeypatch):
    command = tmp_path / "bin" / "deadlinecommand"
    command.parent.mkdir()
    command.write_text(f"#!{sys.executable}{STAND_IN}")
    command.chmod(0o755)
    command.with_name("submitted.json").write_text("[]")
    monkeypatch.setenv("DEADLINE_PATH", str(command.parent))
    return lambda: json.loads(command.with_name("submitted.json").read_text())


def test_submitted_jobs_depend_on_each_other_and_run_under_path_mapping(
    shot, job_file, folder, tmp_path, submitted, single_run
):
    options = ["--chunk", 4, "--publish-root", tmp_path / "show" / "published", "--set", "Pool=paint", "--submit"]
    assert (
        "sh010 publish as 5f02" in drcn("farm", "--job", job_file, "--for", "deadline", "-o", folder, *options).stdout
    )
    jobs, plugins = zip(*submitted(), strict=True)
    assert [job.get("JobDependencies") for job in jobs] == [None, "5f00", "5f01"]
    assert {(job["Plugin"], job["Pool"], job["BatchName"]) for job in jobs} == {("CommandLine", "paint", "drcn sh010")}
    assert (jobs[1]["Frames"], jobs[1]["ChunkSize"], jobs[1]["OutputFilename0"]) == ("1001-1006", "4", "clean.####.exr")
    assert all(os.access(plugin["Executable"], os.X_OK) and plugin["ShellExecute"] == "False" for plugin in plugins)

    # The plates go to a volume of their own, which nothing but the mapping can tell.
    mapping = {shot.folder: tmp_path / "plates", tmp_path / "show": tmp_path / "mount"}
    for old, new in mapping.items():
        old.rename(new)
    for step, first, last in [(0, 0, 0), (1, 1005, 1006), (1, 1001, 1004), (2, 0, 0)]:
        arguments = plugins[step]["Arguments"]
        for old, new in {**mapping, "<STARTFRAME>": first, "<ENDFRAME>": last, "<QUOTE>": '"'}.items():
            arguments = arguments.replace(str(old), str(new))
        assert "Progress: 100%" in drcn(*shlex.split(arguments)).stdout
    frames = tmp_path / "mount/published/sh010/paint/cleanplate/v001/sh010_cleanplate_v001.####.exr"
    assert shot.result(frames).tobytes() == single_run.tobytes()


def test_nothing_is_submitted_unless_asked(job_file, folder, submitted):
    drcn("farm", "--job", job_file, "--for", "deadline", "-o", folder)
    assert submitted() == [] and len(list((folder / "deadline").iterdir())) == 4


def test_a_refusal_is_an_error_even_with_exit_code_0(job_file, folder):
    result = drcn(
        "farm", "--job", job_file, "--for", "deadline", "-o", folder, "--submit", "--set", "Pool=none", expect=1
    )
    assert "no such pool" in result.stderr


def test_a_missing_deadlinecommand_is_refused_before_writing(job_file, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("DEADLINE_PATH", str(tmp_path))
    assert (
        "DEADLINE_PATH"
        in drcn("farm", "--job", job_file, "--for", "deadline", "-o", folder, "--submit", expect=2).stderr
    )
    assert not folder.exists()


@pytest.mark.parametrize(
    ("name", "setting"),
    [('a "b"', "Pool=a"), ("<QUOTE>", "Pool=a"), ("farm", "Pool=a\nPlugin=b"), ("farm", "frames=1")],
)
def test_text_that_deadline_would_read_as_its_own_is_refused(job_file, tmp_path, name, setting):
    drcn("farm", "--job", job_file, "--for", "deadline", "-o", tmp_path / name, "--set", setting, expect=2)
    assert not (tmp_path / name).exists()


def test_on_macos_a_file_names_deadlines_folder(job_file, folder, tmp_path, monkeypatch, submitted):
    (tmp_path / "DEADLINE_PATH").write_text(f"{os.environ['DEADLINE_PATH']}\n")
    monkeypatch.delenv("DEADLINE_PATH")
    monkeypatch.setattr(deadline, "MACOS_PATH_FILE", tmp_path / "DEADLINE_PATH")
    drcn("farm", "--job", job_file, "--for", "deadline", "-o", folder, "--submit")
    assert len(submitted()) == 2


def test_pool_group_and_priority_reach_every_job(job_file, folder, submitted):
    farm = ["farm", "--job", job_file, "-o", folder, "--pool", "paint", "--group", "gpu", "--priority", 0]
    assert "need --for deadline" in drcn(*farm, "--for", "openjd", expect=2).stderr
    assert "same setting" in drcn(*farm, "--for", "deadline", "--set", "pool=comp", expect=2).stderr
    drcn(*farm, "--for", "deadline", "--submit")
    assert [(job["Pool"], job["Group"], job["Priority"]) for job, _ in submitted()] == [("paint", "gpu", "0")] * 2
