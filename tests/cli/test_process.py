"""What only a real process shows: imports, signals and the exit."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from drcn_engine.cli import COMMANDS
from tests.shots import make_shot
from tests.terminal import drcn, events_of, flags_of

# The real launcher, with an engine that takes its time over the third frame.
SLOW_DRCN = """
import time
import drcn_engine.run.render
from drcn_engine.cli import launch
from tests.plain_engine import PlainEngine

class Slow(PlainEngine):
    def render(self, number):
        time.sleep(0.3 * (number > 1002))
        return super().render(number)

drcn_engine.run.render.start_engine = lambda job, footage, cache: Slow(footage, cache)
launch()
"""


@pytest.mark.parametrize(("arguments", "code"), [("--help", 0), ("inpaint plate.exr", 2)])
def test_help_and_usage_errors_import_nothing_heavy(arguments, code):
    command = [sys.executable, "-X", "importtime", "-m", "drcn_engine", *arguments.split()]
    run = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == code and "Usage: drcn" in run.stdout + run.stderr
    assert "click" in imported and not imported & {"torch", "numpy", "cv2", "OpenImageIO", "pyblish"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert f" {command} [OPTIONS]" in drcn(command, "--help").stdout


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one child")
def test_ctrl_c_stops_cleanly_and_the_same_command_resumes(tmp_path, plain_engine, pytestconfig):
    shot = make_shot(tmp_path, frames=60)
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_DRCN, "inpaint", *flags_of(shot), "--progress", "json"],
        cwd=pytestconfig.rootpath,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        next(line for line in process.stdout if '"stage": "render", "done": 2' in line)
        process.send_signal(signal.SIGINT)
        rest, errors = process.stdout.read(), process.stderr.read()
    assert process.returncode == 130 and errors.startswith("Stopped.") and errors.count("\n") == 1
    assert events_of(rest)[-1]["event"] == "error"
    assert 2 <= len(list(shot.output.parent.iterdir())) < 60
    assert "Already done" in drcn("inpaint", *flags_of(shot)).stdout
    assert np.array_equal(shot.result(), shot.truth)


@pytest.mark.skipif(sys.platform != "linux", reason="The settings are glibc's")
def test_the_process_tunes_its_allocator_once_and_the_users_settings_win():
    script = """
import os, sys
from drcn_engine.cli.process import run_alone
run_alone(lambda: sys.exit(print(os.environ["GLIBC_TUNABLES"], sys.argv[1:], sys.stdin.read())))
"""
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=3"}
    run = subprocess.run(
        [sys.executable, "-c", script, "a b"], env=environment, input="kept", capture_output=True, text=True, check=True
    )
    assert run.stdout.count("tcache_count=0") == 1 and run.stdout.endswith(
        ":glibc.malloc.tcache_count=3 ['a b'] kept\n"
    )
