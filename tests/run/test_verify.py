"""Frames on disk are judged by their pixels."""

import shutil

import numpy as np
import pytest

from drcn_engine import InputError, inpaint, plan
from drcn_engine.files.frames import read_header, write_edited
from drcn_engine.files.header import Edit
from tests.shots import frame, make_shot, read_image, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")


@pytest.fixture
def shot(tmp_path):
    shot = make_shot(tmp_path, frames=3)
    for number, plate in zip(shot.numbers, shot.plates, strict=True):
        write_image(frame(shot.plate, number), np.dstack([plate, np.ones_like(plate[..., 0])]))
    inpaint(shot.job())
    return shot


def repaint(path, channel, index):
    """Changes one sample, and keeps the metadata."""
    header = read_header(path)
    write_edited(header, Edit(0, np.array([index]), {channel: np.float16([9])}, {}, header.record), path)


def zero_some_bytes(path):
    data = path.read_bytes()
    path.write_bytes(data[:3000] + bytes(500) + data[3500:])


@pytest.mark.parametrize(
    "harm",
    [zero_some_bytes, lambda path: repaint(path, "G", 18 * 64 + 30), lambda path: repaint(path, "A", 0)],
    ids=["undecodable", "in the hole", "another channel"],
)
def test_a_harmed_frame_is_not_skipped(shot, harm):
    before = shot.result()
    harm(frame(shot.output, 1002))
    with pytest.raises(InputError, match=r"clean.1002.exr .* was changed after drcn wrote it\. Give --overwrite"):
        inpaint(shot.job())
    assert inpaint(shot.job(overwrite=True)).written == [1002]
    assert np.array_equal(shot.result(), before)


def redo(shot, **fields):
    return shot.job(**{"base": shot.output, "frames": "1001", "output": shot.folder / "v2/clean.####.exr", **fields})


def test_a_base_of_another_shot_or_version_of_the_plate_is_refused(shot):
    other = make_shot(shot.folder / "other", frames=3, seed=1)
    with pytest.raises(InputError, match=r"is not a result of this plate.*frames 1002-1003"):
        plan(redo(shot, plate=other.plate))
    with pytest.raises(InputError, match="is not a result of this plate"):
        plan(redo(shot, base=other.plate))
    inpaint(redo(shot))
    repaint(frame(shot.plate, 1003), "R", 0)
    with pytest.raises(InputError, match=r"is not a result of this plate.*\(frame 1003"):
        plan(redo(shot, context="1001-1002", overwrite=True))


def test_a_base_may_have_moved_or_been_saved_again_with_some_paint(shot):
    moved = shutil.copytree(shot.plate.parent, shot.folder / "exported")
    painted = read_image(frame(shot.output, 1003))
    painted[:9, :9] = 2
    write_image(frame(shot.output, 1003), painted, attributes={"compression": "pxr24"})
    assert plan(redo(shot, plate=moved)).copy == [1002, 1003]
