"""Output that goes to a file or a pipe, from a real process."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.shots import make_shot
from tests.terminal import drcn, flags_of, saved_job

PLAIN_DRCN = """
import drcn_engine.run.render
from drcn_engine.cli import launch
from tests.plain_engine import PlainEngine

drcn_engine.run.render.start_engine = lambda job, footage, cache: PlainEngine(footage, cache)
launch()
"""


@pytest.fixture
def run(pytestconfig):
    return lambda *arguments, **options: subprocess.run(
        [sys.executable, "-c", PLAIN_DRCN, *arguments], cwd=pytestconfig.rootpath, **options
    )


def test_a_code_page_without_a_paths_letters_fails_nothing(tmp_path, run):
    shot = make_shot(tmp_path / "撮影", frames=2)
    done = run("inpaint", *flags_of(shot), env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0 and "撮影" in done.stdout.decode()


@pytest.mark.parametrize("command", ["bar", "json", "farm-task"])
def test_a_reader_that_has_gone_ends_no_render(tmp_path, run, command):
    shots = [make_shot(tmp_path / name) for name in ("ab" if command == "bar" else "a")]
    jobs = [saved_job(shot, device="cpu") for shot in shots]
    arguments = ["inpaint", "--job", *jobs, "--progress", command]
    if command == "farm-task":
        drcn("farm", "--job", *jobs, "--for", "openjd", "-o", tmp_path / "farm")
        arguments = [command, tmp_path / "farm", "job", "render"]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert run(*arguments, stdout=pipe, stderr=pipe).returncode == 0
    assert all(np.array_equal(shot.result(), shot.truth) for shot in shots)
