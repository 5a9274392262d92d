import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from drcn_engine import InputError, Job
from drcn_engine.job import frame_range

VERSION_1 = Path(__file__).parent / "fixtures/jobs/version1.yaml"
TEXT = "plate: prise été/plate.####.exr\nmatte: roto/m.png\noutput: out/clean.####.exr\n"


def load(folder, data, **overrides):
    (folder / "job.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return Job.load(folder / "job.yaml", **overrides)


def test_a_version_1_file_loads_with_paths_relative_to_it():
    job, folder = Job.load(VERSION_1), VERSION_1.parent.resolve()
    assert (job.plate, job.base) == (folder / "plate/plate.####.exr", folder.parent / "v001/clean.####.exr")
    assert job.clean_frames == (folder / "paint/paint.1012.exr", folder / "paint/wall.exr@1040")
    assert (job.grain, job.relight, job.shot, job.grow, job.aovs, job.frames) == (
        "off",
        "off",
        "010",
        2,
        True,
        "1010-1050",
    )


def test_a_saved_job_loads_the_same_and_moves_with_its_folder(tmp_path):
    (tmp_path / "here").mkdir()
    job = Job.load(shutil.copy(VERSION_1, tmp_path / "here"))
    job.save(tmp_path / "here/jobs/saved.yaml")
    assert Job.load(tmp_path / "here/jobs/saved.yaml") == job
    (tmp_path / "here").rename(tmp_path / "there")
    assert Job.load(tmp_path / "there/jobs/saved.yaml") == Job.load(tmp_path / "there/version1.yaml")


def test_saving_never_replaces_a_file_of_another_kind(tmp_path):
    (tmp_path / "plate.1001.exr").write_text("pixels")
    with pytest.raises(InputError, match="not a job file"):
        load(tmp_path, TEXT).save(tmp_path / "plate.1001.exr")
    assert (tmp_path / "plate.1001.exr").read_text() == "pixels"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_job(tmp_path, encoding):
    windows = TEXT.replace("/", "\\").replace("\n", "\r\n").encode(encoding)
    assert load(tmp_path, windows) == load(tmp_path, TEXT)


def test_json_is_a_job_file(tmp_path):
    fields = dict(line.split(": ") for line in TEXT.splitlines()) | {"grow": 2, "holdout": None, "relight": False}
    assert load(tmp_path, json.dumps(fields)) == load(tmp_path, TEXT, grow=2, relight="off")


def test_json_may_be_indented_with_tabs_and_is_saved_as_json(tmp_path):
    job = load(tmp_path, json.dumps({"plate": "🎬/p.exr", "matte": "m.exr", "output": "o", "shot": 10}, indent="\t"))
    assert (job.plate, job.shot) == (tmp_path / "🎬/p.exr", "10")
    job.save(tmp_path / "job.json")
    assert json.loads((tmp_path / "job.json").read_bytes())["plate"] == "🎬/p.exr"


def test_a_frame_pattern_or_a_colour_does_not_start_a_comment(tmp_path):
    lines = [
        "plate: plate.####.exr #was old.exr",
        "matte: roto  # or roto2/a.exr",
        "output: clean/sh010 ####.exr  # approved",
        "holdout: ####_actor.exr",
        "#surface: ####.exr",
        "matte_id: #ff0000",
        "clean_frames:\n  - ####.exr",
    ]
    job = load(tmp_path, "\n".join(lines))
    paths = [
        path.relative_to(tmp_path).as_posix()
        for path in (job.plate, job.matte, job.output, job.holdout, *job.clean_frames)
    ]
    assert paths == ["plate.####.exr", "roto", "clean/sh010 ####.exr", "####_actor.exr", "####.exr"]
    assert (job.surface, job.matte_id) == (None, ("#ff0000",))


def test_one_channel_or_several_may_be_given(tmp_path):
    texts = ("matte_channel: mask.a", "matte_channel: [R, G]")
    assert [load(tmp_path, TEXT + text).matte_channel for text in texts] == [("mask.a",), ("R", "G")]


def test_values_are_read_as_people_type_them(tmp_path):
    job = load(tmp_path, TEXT + "frames: 0100\nmatte-mode: Mix\ninvert_matte: yes\nclean_frames: a.7.exr\nholdout:\n")
    assert (job.frames, job.matte_mode, job.invert_matte, job.holdout) == ("100-100", "mix", True, None)
    assert job.clean_frames == (tmp_path / "a.7.exr",)


def test_overrides_win_and_may_complete_the_file(tmp_path):
    job = load(tmp_path, "plate: p.exr\nmatte: m.exr\ngrow: 1\n", grow=5, output="here.exr")
    assert (job.grow, job.output) == (5, Path("here.exr"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "fether: 2", "Unknown key 'fether'. Did you mean 'feather'?"),
        (TEXT + "clean_frame: a.exr", "Did you mean 'clean_frames'?"),
        (TEXT + "holdout: take #2/actor.exr", "Line 4 .* could be a comment or the rest of the path"),
        ('{"grow": 1, "grow": 2}', "gives 'grow' a second time"),
        (TEXT + "self: 2", "Unknown key 'self'"),
        (TEXT + "grow: 1\ngrow: 2", "Line 5 gives 'grow' a second time"),
        (TEXT + "version: 2\nnew_key: 1", "format 2, but this drcn reads up to 1. Update drcn.$"),
        (TEXT + "frames: 1050-1001", "backwards"),
        (TEXT + "quality: best\ngrow: -1", "(?s)grow cannot be '-1'.*\n.*quality cannot be 'best'.*'draft' or 'final'"),
        (TEXT + 'holdout: "roto\\actor.exr"', "backslash inside double quotes"),
        (TEXT + 'holdout: "D:\\shots\\actor.exr"', "Line 4 .* single quotes"),
        (TEXT.encode("cp1252"), "Save the job file as UTF-8"),
        ("plate: p.exr\noutput: o.exr", "Give --matte"),
        ("", "not a job file"),
    ],
)
def test_a_wrong_file_gets_a_message_that_names_it_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        load(tmp_path, text)
    assert all(line.startswith(str(tmp_path / "job.yaml")) for line in str(raised.value).splitlines())


def test_loading_a_job_runs_no_code(tmp_path):
    with pytest.raises(InputError):
        load(tmp_path, TEXT + f"shot: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    assert not (tmp_path / "ran").exists()


def test_ranges_include_both_ends_and_may_be_negative():
    assert [frame_range(text) for text in ("3", "1-3", "-5--4", "-1 - 1")] == [
        range(3, 4),
        range(1, 4),
        range(-5, -3),
        range(-1, 2),
    ]


def test_a_job_needs_no_heavy_library_and_a_plan_no_torch():
    code = """if True:
        import sys, drcn_engine
        drcn_engine.Job
        assert not {"numpy", "torch", "OpenImageIO"} & sys.modules.keys()
        drcn_engine.plan, drcn_engine.inpaint, drcn_engine.inpaint_arrays
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
