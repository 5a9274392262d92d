"""Nothing is written over an input, and nothing is replaced until the checks pass."""

import os

import pytest

from drcn_engine import InputError, Job, inpaint
from drcn_engine.files import disk
from drcn_engine.run.preflight import check_writes
from tests.shots import frame, make_shot
from tests.terminal import drcn

pytestmark = pytest.mark.usefixtures("plain_engine")


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path, frames=2)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "output",
    ["new/../plate/plate.####.exr", "new/er/../../matte/matte.####.exr", "plate/new/..", "new/../link/plate.%04d.exr"],
)
@pytest.mark.parametrize("overwrite", [False, True])
def test_no_spelling_of_an_output_reaches_an_input(shot, output, overwrite):
    (shot.folder / "link").symlink_to(shot.folder / "plate")
    before = contents(shot.folder)
    with pytest.raises(InputError, match="is an input"):
        inpaint(shot.job(output=shot.folder / output, overwrite=overwrite))
    assert contents(shot.folder) == before


def test_a_folder_not_yet_made_hides_no_other_file(shot):
    frame(shot.output, 1001).parent.mkdir()
    frame(shot.output, 1001).write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        inpaint(shot.job(output=shot.folder / "new/../clean/clean.####.exr"))


def test_the_demo_is_not_written_into_a_shot_by_another_spelling(shot):
    before = contents(shot.folder)
    drcn("demo", shot.folder / "new/..", "--width", 128, "--length", 2, code=2)
    assert contents(shot.folder) == before


def test_other_commands_are_kept_from_a_jobs_inputs_and_result(shot):
    inpaint(shot.job())
    os.link(frame(shot.matte, 1002), shot.folder / "sheet.png")
    check_writes(shot.job(), [shot.folder / "free.png"])
    for path in (shot.folder / "sheet.png", frame(shot.output, 1001)):
        with pytest.raises(InputError, match="is an input"):
            check_writes(shot.job(), [path])


@pytest.mark.parametrize("mode", [["--dry-run"], []])
def test_a_job_file_is_replaced_only_once_the_checks_pass(shot, mode):
    file = shot.folder / "job.yaml"
    shot.job(grow=7).save(file)
    flags = ["inpaint", shot.plate, "-o", shot.output, "--save-job", file, *mode, "--matte"]
    drcn(*flags, shot.folder / "typo", code=2)
    assert Job.load(file).grow == 7
    drcn(*flags, shot.matte)
    assert Job.load(file).grow == 0


def test_a_file_that_a_reader_holds_is_replaced_once_it_is_let_go(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, os.replace

    def held(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    disk.write_whole(tmp_path / "a", "new")
    refusals += [PermissionError(13, "Access is denied")] * 2
    monkeypatch.setattr(disk, "RETRY_SECONDS", (0,))
    with pytest.raises(PermissionError):
        disk.write_whole(tmp_path / "a", "newer")
    assert contents(tmp_path) == {tmp_path / "a": b"new"}
