"""The script of the Edit and Color pages, on a trimmed clip."""

import ast
import importlib.metadata
import inspect

import av
import numpy as np
import pytest

from tests.hosts.tracking import hold_shapes
from tests.resolve_plugin import standin_timeline
from tests.resolve_plugin.looking import in_this_process
from tests.resolve_plugin.standin_timeline import START
from tests.shots import frame, make_shot, write_image

USED = range(3, 7)  # of the media's nine frames


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path / "shot", frames=9)


def lay(resolve, media, used=USED, **place):
    entry = {"mediaPoolItem": media, "startFrame": used[0], "endFrame": used.stop, "recordFrame": START + 10, **place}
    return resolve.project.pool.AppendToTimeline(resolve.table({1: entry}))[1]


@pytest.fixture
def item(resolve, shot):
    pool = resolve.project.pool
    pool.CreateEmptyTimeline("reel 1").playhead = START + 11
    files = {"FilePath": str(shot.plate).replace("####", "%04d"), "StartIndex": 1001, "EndIndex": 1009}
    item = lay(resolve, pool.ImportMedia([files])[1])
    item.grade, item.properties["ZoomX"] = "teal", 1.2
    item.media.properties |= {"Input Color Space": "ARRI LogC3", "FPS": 25.0}
    resolve.fusion.chosen_file = str(frame(shot.matte, 1001))
    return item


@pytest.fixture
def clean(resolve, prefix, item):
    """Runs the script, and returns what it laid."""

    def clean(page="Edit"):
        before = list(item.timeline.items)
        resolve.run_menu_script(prefix / "Scripts" / page / "DRCN Clean Clip.lua")
        assert item.timeline.items[: len(before)] == before and resolve.page == "edit"
        return next(iter(item.timeline.items[len(before) :]), None)

    return clean


def marker(item):
    (only,) = [marker for marker in item.timeline.markers.values() if marker["name"].startswith("DRCN")]
    return only


def assert_cleaned(laid, item, shot, handles=2):
    frames = slice(USED[0] - handles, USED.stop + handles)
    assert (laid.GetStart(), laid.GetEnd(), laid.grade) == (item.GetStart(), item.GetEnd(), "teal")
    assert laid.properties == item.properties and laid.media.properties["FPS"] == 25
    result, hole = laid.pictures(handles), shot.mattes[frames] > 0
    assert np.array_equal(result[~hole], shot.plates[frames][~hole])
    assert np.abs(result - shot.truth[frames])[hole].mean() < 0.2 * shot.truth.std(dtype=np.float32)


def test_with_a_matte_file_the_result_lies_above_with_the_same_trim_and_handles(resolve, clean, item, shot, tmp_path):
    """With the real engine."""
    stamps = {file: file.stat().st_mtime_ns for file in shot.folder.rglob("*")}
    laid = clean("Color")
    assert_cleaned(laid, item, shot)
    assert (laid.track, laid.used, len(laid.media.frames)) == (2, USED, 9) and item.timeline.markers == {}
    assert laid.media.properties["Input Color Space"] == "ARRI LogC3"
    assert laid.media.properties["File Path"].startswith(str(tmp_path / "media" / "drcn"))
    assert {file: file.stat().st_mtime_ns for file in shot.folder.rglob("*")} == stamps


@pytest.mark.parametrize(("science", "space"), [("davinciYRGB", "Project"), ("davinciYRGBColorManagedv2", "Linear")])
def test_with_a_node_its_matte_and_settings_serve_and_it_is_left_alone(
    resolve, clean, item, shot, prefix, plain_engine, science, space
):
    resolve.project.settings["colorScienceMode"], resolve.fusion.chosen_file = science, None
    comp = item.AddFusionComp()
    node = comp.paste(prefix / "Macros" / "DRCN.setting")
    node.ConnectInput("MainInput1", comp.FindTool("MediaIn1"))
    node.ConnectInput("MainInput2", comp.add("RectangleMask", lambda time: shot.mattes[time + USED[0]]))
    node.set(reach=1)
    before = list(comp.tools), dict(comp.attrs), repr(node.output.data), dict(node.output.values)
    laid = clean()
    assert_cleaned(laid, item, shot, handles=1)
    assert len(laid.media.frames) == 6 and laid.media.properties["Input Color Space"] == space
    assert (comp.tools, comp.attrs, repr(node.output.data), node.output.values) == before


@pytest.mark.parametrize(
    ("numbers", "indices", "handles"),
    [(range(1, 10), range(9), 2), (range(4), USED, 0), (range(1003, 1009), range(2, 8), 1)],
    ids=["all of the media", "the cut", "the media's numbers"],
)
@pytest.mark.parametrize("end_is_included", [False, True])
def test_the_clips_own_matte_is_paired_with_it(
    resolve, clean, item, shot, plain_engine, numbers, indices, handles, end_is_included
):
    for number, index in zip(numbers, indices, strict=True):
        write_image(shot.folder / "roto" / f"roto.{number:04d}.exr", shot.mattes[index])
    item.media.mattes = [str(shot.folder / "roto" / f"roto.[{numbers[0]:04d}-{numbers[-1]:04d}].exr")]
    resolve.fusion.chosen_file, resolve.project.pool.end_is_included = None, end_is_included
    assert_cleaned(clean(), item, shot, handles)


def test_a_movie_comes_back_as_a_movie(resolve, clean, item, shot, plain_engine):
    movie = shot.folder / "take.mov"
    with av.open(movie, "w") as file:
        stream = file.add_stream("prores_ks", rate=24, width=64, height=48, pix_fmt="yuv444p10le")
        for plate in (*np.uint8(shot.plates.clip(0, 1) * 255), None):
            file.mux(stream.encode(None if plate is None else av.VideoFrame.from_ndarray(plate, "rgb24")))
    item.media = resolve.project.pool.ImportMedia([str(movie)])[1]
    laid = clean()
    assert laid.media.properties["File Path"].endswith("clean.mov") and laid.used == USED
    error = np.abs(laid.pictures(2) - shot.truth[1:].clip(0, 1))
    assert error.mean() < 0.01 and error[shot.mattes[1:] > 0].mean() < 0.05


def test_tracks_that_are_taken_or_locked_are_passed_over(resolve, clean, item, plain_engine):
    item.timeline.tracks = 4
    lay(resolve, item.media, range(1), trackIndex=2, recordFrame=START + 13)
    lay(resolve, item.media, range(1), trackIndex=4, recordFrame=START + 14)
    item.timeline.locked = {3}
    assert clean().track == 4


def test_where_no_program_may_start_a_marker_holds_the_command(resolve, clean, item, shot, plain_engine):
    resolve.sandbox()
    item.timeline.AddMarker(10, "Blue", "the editor's", "", 1, "")
    assert clean() is None and clean() is None
    assert in_this_process(marker(item)["note"]) == 0
    item.used = range(4, 6)  # trimmed meanwhile
    laid = clean()
    assert laid.used == item.used and laid.pictures().max() < 2 and list(item.timeline.markers) == [10]


def test_deleting_the_marker_cancels(resolve, clean, item):
    commands = []
    resolve.lua.globals().os.execute = lambda command: commands.append(command.split()[4]) or 0
    resolve.on_wait = item.timeline.markers.clear
    assert clean() is None and commands == ["start", "cancel"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda resolve, item, shot: setattr(item, "speed", 2), "retimed"),
        (lambda resolve, item, shot: setattr(item, "speed", -1), "retimed"),
        (lambda resolve, item, shot: setattr(item, "media", None), "no media"),
        (lambda resolve, item, shot: setattr(resolve.fusion, "chosen_file", None), "choose a matte"),
        (lambda resolve, item, shot: [frame(shot.matte, n).unlink() for n in range(1007, 1010)], "frames 1001-1006"),
    ],
)
def test_a_failure_is_told_in_a_marker(resolve, clean, item, shot, spoil, message):
    spoil(resolve, item, shot)
    assert clean() is None and marker(item)["color"] == "Red" and message in marker(item)["note"]


def test_the_timeline_self_test_passes(resolve, prefix, plain_engine, monkeypatch):
    hold_shapes(monkeypatch)
    resolve.run_menu_script(prefix / "Scripts" / "Utility" / "DRCN Timeline Self-test.lua")
    assert resolve.printed[-1] == "DRCN timeline self-test: PASSED"


def test_the_stand_in_has_only_methods_that_resolve_publishes():
    (file,) = [file for file in importlib.metadata.files("fusionscript-stubs") if file.name == "fusionscript.pyi"]
    classes = [node for node in ast.parse(file.read_text("utf-8")).body if isinstance(node, ast.ClassDef)]
    published = {node.name: {getattr(member, "name", None) for member in node.body} for node in classes}
    for name, ours in inspect.getmembers(standin_timeline, inspect.isclass):
        if ours.__module__ == standin_timeline.__name__ and name != "Fusion":  # which the stubs leave empty
            assert {method for method in vars(ours) if method[0].isupper()} <= published[name], name
