import pytest

from drcn_engine import hosts
from tests.resolve_plugin.looking import AWKWARD, CLIP, CUT, in_this_process, paste
from tests.resolve_plugin.standin import Comp
from tests.resolve_plugin.standin_timeline import Resolve
from tests.shots import make_shot


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return hosts.install("resolve", tmp_path_factory.mktemp("fusion") / AWKWARD)


@pytest.fixture
def resolve(prefix, tmp_path, monkeypatch):
    """Its Lua runs the engine in this process."""
    monkeypatch.delenv("DRCN_PYTHON", raising=False)
    resolve = Resolve({"Temp": tmp_path / "temp", "Scripts": tmp_path / "not installed here"}, tmp_path / "media")
    resolve.real_execute, resolve.lua.globals().os.execute = resolve.lua.globals().os.execute, in_this_process
    return resolve


@pytest.fixture
def comp(resolve):
    return Comp(resolve, CLIP, CUT)


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path / "shot", frames=len(CLIP), first=98)


@pytest.fixture
def real_node(comp, shot, prefix):
    """Its buttons wait for the engine."""
    node = paste(comp, shot, prefix / "Macros" / "DRCN.setting")
    node.set(background=0)
    return node


@pytest.fixture
def node(real_node, plain_engine):
    """The same, where the fill is not the subject."""
    return real_node
