"""The tests' clip, and what an artist sees of a node on it."""

import shlex
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from drcn_engine.hosts import resolve_take
from drcn_engine.hosts.controls import VIEWS
from drcn_engine.job import Job

CLIP, CUT = range(-2, 4), range(3)  # two frames of handle before comp frame 0, and one after the cut
AWKWARD = "café [1] $x; 'a' \"b\" +2%41 `c`"


def in_this_process(command):
    """Runs a command of the adapter's without the cost of importing torch again."""
    words = shlex.split(command)
    assert words[:4] == [sys.executable, "-I", "-m", resolve_take.__name__]
    how = "run" if words[4] in ("wait", "start") else words[4]
    code = CliRunner().invoke(resolve_take.main, [how, *words[5:]], catch_exceptions=False).exit_code
    return 0 if words[4] == "start" else code


def rgba(colour, alpha=0.5):
    return np.dstack([colour, np.broadcast_to(alpha, colour.shape[:2])]).astype(np.float32)


def paste(comp, shot, setting):
    node = comp.paste(setting)
    node.ConnectInput("MainInput1", comp.add("MediaIn", lambda time: rgba(shot.plates[np.clip(time + 2, 0, 5)])))
    node.ConnectInput("MainInput2", comp.add("RectangleMask", lambda time: shot.mattes[np.clip(time + 2, 0, 5)]))
    return node


def pictures(node, times=CUT, show="result", channels=slice(3)):
    node.set(show=VIEWS.index(show))
    images = np.stack([node.image(time)[..., channels] for time in times])
    node.set(show=0)
    return images


def used_matte(node, times=CUT):
    return pictures(node, times, "patch", 3)


def take_of(node, role="result"):
    return Path(node.comp.MapPath(node.output.data[f"drcn_{role}"]["folder"]))


def job_of(node, role="result"):
    return Job.load(take_of(node, role) / "job.yaml")


def assert_cleaned(node, shot):
    result, hole = pictures(node), shot.mattes[2:5] > 0
    assert np.array_equal(result[~hole], shot.plates[2:5][~hole])
    assert result[hole].max() < 2  # the object is 4
