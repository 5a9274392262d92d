import os
import shutil
from dataclasses import replace

import pytest

import drcn_engine
from tests.shots import make_shot


@pytest.fixture(autouse=True)
def _no_studio(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PYBLISH", "DRCN_PUBLISH", "DRCN_FOLDER", "OCIO"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def _rendered_once(tmp_path_factory):
    shot = make_shot(tmp_path_factory.mktemp("rendered"), frames=4)
    drcn_engine.inpaint(shot.job(feather=2))
    return shot


@pytest.fixture
def shot(_rendered_once, tmp_path):
    """A rendered shot of this test's own."""
    folder = shutil.copytree(_rendered_once.folder, tmp_path / "sh010")
    moved = {name: getattr(_rendered_once, name) for name in ("plate", "matte", "output")}
    moved = {name: folder / path.relative_to(_rendered_once.folder) for name, path in moved.items()}
    return replace(_rendered_once, folder=folder, **moved)


@pytest.fixture
def job(shot):
    return shot.job(feather=2, shot="sh010", task="paint", handles=1, colorspace="ACEScg", encoding="linear")


@pytest.fixture
def job_file(shot, job):
    job.save(shot.folder / "job.yaml")
    return shot.folder / "job.yaml"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "published"
