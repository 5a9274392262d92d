import importlib
import json
import sys
from dataclasses import asdict

import pytest

from drcn_engine import hosts
from drcn_engine.errors import DrcnError
from drcn_engine.hosts.actions import ACTIONS
from drcn_engine.hosts.orders import Order
from tests.nuke_plugin.standin import Nuke
from tests.shots import make_shot


@pytest.fixture(scope="session")
def plugin_folder(tmp_path_factory):
    return hosts.install("nuke", tmp_path_factory.mktemp("dot nuke é")) / "drcn_plugin"


@pytest.fixture
def nuke(plugin_folder, tmp_path, monkeypatch):
    """A headless Nuke with a saved script."""
    host = Nuke()
    host.root()["name"].setValue(str(tmp_path / "sh010_v003.nk"))
    monkeypatch.setitem(sys.modules, "nuke", host)
    monkeypatch.syspath_prepend(plugin_folder)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    yield host
    for name in [name for name in sys.modules if name.startswith("drcn_nuke")]:
        del sys.modules[name]


@pytest.fixture
def installed(nuke):
    """The adapter as installed, starting the engine as a process of its own."""
    adapter = importlib.import_module("drcn_nuke")
    yield adapter
    adapter.engine.stop()


@pytest.fixture
def real(installed, monkeypatch):
    """The adapter with its orders carried out in this process, which saves importing torch for each test."""

    def run(order, nuke_folder, progress, cancelled):
        order = Order(**json.loads(json.dumps(order, default=str)))
        try:
            return asdict(ACTIONS[order.action](order, lambda *_: None))
        except DrcnError as error:
            raise installed.Problem(str(error)) from None

    monkeypatch.setattr(installed.engine, "run", run)
    monkeypatch.setattr(installed.engine, "warm", lambda nuke_folder: None)
    return installed


@pytest.fixture
def drcn(real, plain_engine):
    """The same, where the fill is not the subject."""
    return real


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path / "shot", frames=5)


@pytest.fixture
def read(nuke, shot):
    def read(pattern, **knobs):
        return nuke.add("Read", **{"file": str(pattern), "first": 1001, "last": shot.numbers[-1], **knobs})

    return read


@pytest.fixture
def node(installed, shot, read):
    node = installed.create()
    node.setInput(0, read(shot.plate))
    node.setInput(1, read(shot.matte))
    return node
