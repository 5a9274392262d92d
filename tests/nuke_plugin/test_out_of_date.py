import runpy
import types
from pathlib import Path

import pytest

from tests.shots import frame, write_image


@pytest.fixture
def rendered(nuke, drcn, node, shot):
    """A node with a result, below a group whose gain is linked to another node."""
    control = nuke.add("Multiply", name="Control")
    group = nuke.add("Group", node.input(0))
    with group:
        gain = nuke.add("Multiply", nuke.add("Input"), name="Gain")
        nuke.add("Output", gain)
    linked = nuke.add("Multiply", group)
    linked["value"].expression = "Control.value"
    node.setInput(0, linked)
    take = drcn.take.prepare(node, "render")
    for number in shot.numbers:
        (take.folder / f"clean.{number}.exr").touch()
    drcn.take.load(node, take.finished({"first": 1001, "last": 1005}))
    assert not drcn.out_of_date(node)
    return types.SimpleNamespace(nuke=nuke, node=node, shot=shot, control=control, gain=gain)


@pytest.mark.parametrize(
    ("change", "stale"),
    [
        (lambda comp: comp.node["feather"].setValue(1), True),
        (lambda comp: comp.node["matte_channel"].setValue("mask.a"), True),
        (lambda comp: comp.node["context"].setValue("1001-1003"), True),
        (lambda comp: comp.node.setInput(2, comp.node.input(1)), True),
        (lambda comp: comp.node.setInput(4, comp.node.input(1)), True),
        (lambda comp: comp.node["motion"].setValue("locked"), True),
        (lambda comp: comp.node["pool"].setValue("paint"), False),
        (lambda comp: comp.gain["value"].setValue(2.0), True),
        (lambda comp: comp.control["value"].setValue(2.0), True),
        (lambda comp: comp.nuke.root()["workingSpaceLUT"].setValue("scene_linear"), True),
        (lambda comp: write_image(frame(comp.shot.plate, 1004), comp.shot.truth[0]), True),
        (lambda comp: comp.node["show"].setValue("plate"), False),
        (lambda comp: comp.node["frames"].setValue("1002"), False),
        (lambda comp: comp.node["shot"].setValue("sh020"), False),
        (lambda comp: comp.node.input(1)["xpos"].setValue(99), False),
        (lambda comp: comp.node.input(1)["name"].setValue("Roto"), False),
        (lambda comp: comp.nuke.root()["proxy"].setValue(True), False),
        (lambda comp: setattr(comp.nuke, "now", 1004), False),
    ],
)
def test_only_what_changes_the_picture_dates_the_result(drcn, rendered, change, stale):
    change(rendered)
    assert drcn.out_of_date(rendered.node) == stale


def test_the_menu_and_the_label(nuke, rendered, plugin_folder, monkeypatch):
    nuke.GUI, node = True, rendered.node
    runpy.run_path(str(plugin_folder / "menu.py"))
    monkeypatch.setattr("drcn_nuke.gui.SLOW_S", 99)
    command, icon = nuke.commands["DRCN"]
    exec(command)
    assert Path(icon).read_bytes().startswith(b"\x89PNG") and nuke.root().node("DRCN1_")

    def label(node):
        nuke.about(node)
        return nuke.callbacks["autolabel", "Group"]()

    assert label(node) is None and label(rendered.gain.parent()) is None
    node["grow"].setValue(1)
    assert label(node) == "DRCN1\n(out of date)"
    node["grow"].setValue(0)
    write_image(frame(rendered.shot.matte, 1002), rendered.shot.mattes[0])
    assert label(node) is None, "drawing the graph leaves the disk alone"
    nuke.about(node, types.SimpleNamespace(name=lambda: "showPanel"))
    nuke.callbacks["knobChanged", "Group"]()
    assert label(node) == "DRCN1\n(out of date)"


def test_a_limited_licence_exports_afresh_and_never_walks_the_graph(nuke, drcn, node, monkeypatch):
    nuke.env["indie"] = True
    monkeypatch.setattr(nuke.Node, "writeKnobs", None)
    drcn.take.prepare(node, "render")
    drcn.take.prepare(node, "render")
    assert nuke.exported.count("matte.1001.exr") == 2


def test_a_rotos_tool_settings_are_cosmetic_and_its_shapes_are_not(drcn):
    shapes, colour = "curves {{{v x3f}\n  {layer Root\n   name 1}}}\n", "screen_color {0 1 0}\n"
    tools = "toolbox {selectAll {\n  { selectAll str 1 }\n} }\ntoolbar_brush_hardness 0.2\n"
    assert drcn.fingerprint.COSMETIC.sub("", f"\n{shapes}{tools}{colour}xpos 3") == f"\n{shapes}{colour}"


@pytest.mark.parametrize(
    ("text", "known"),
    [("[value parent.size]", True), ("[value size]", True), ("[value Blur1.size]", False), ("[getenv SHOT]", False)],
)
def test_tcl_that_reaches_elsewhere_rules_out_reusing_an_export(nuke, drcn, node, text, known):
    node.input(0)["help"].setValue(text)
    assert drcn.fingerprint.upstream(node, "plate", True).complete == known
