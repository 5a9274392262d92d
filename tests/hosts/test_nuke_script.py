from pathlib import Path
from textwrap import indent

import pytest

from drcn_engine.errors import InputError
from drcn_engine.hosts import nuke_script

SAVED = Path(__file__).parents[1] / "fixtures" / "hosts" / "comp_v1.nk"
JOB = Path("/shots/café [1]/drcn/DRCN1/render_0002/job.json")
HEAD, NODE = SAVED.read_text(encoding="utf-8").split("push 0\n")
ROTO = "Roto {\n curves {{{v x3f99999a}\n  {n\n   {layer Root\nname {\n  }\n}}}}\n name Roto1\n}\n"


def renders(tmp_path, text, newline="\n"):
    (tmp_path / "comp.nk").write_text(text, encoding="utf-8", newline=newline)
    return nuke_script.renders(tmp_path / "comp.nk")


def test_a_script_saved_in_format_1():
    assert nuke_script.renders(SAVED) == [("DRCN1", JOB)]


def test_nested_disabled_and_unrendered_nodes_in_a_script_saved_on_windows(tmp_path):
    nested = "Group {\n name Outer\n}\n" + indent(NODE, " ").replace("\n set", "\nset") + "end_group\n"
    disabled = NODE.replace(" name DRCN1", " name Off\n disable true")
    unrendered = NODE.replace(" name DRCN1", " name New").replace(" drcn_has_result true\n", "")
    found = renders(tmp_path, HEAD + ROTO + nested + disabled + unrendered, "\r\n")
    assert found == [("Outer.DRCN1", JOB), ("New", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + NODE.replace(" drcn_version 1", " drcn_version 3"), "format 3"),
        (HEAD + NODE.replace("/shots", r"\[getenv SHOTS]"), "no plain path"),
        ("\x01\x02 encrypted", "not a plain Nuke script"),
    ],
    ids=["newer", "expression", "encrypted"],
)
def test_what_cannot_be_read_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        renders(tmp_path, text)
