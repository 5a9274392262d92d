from dataclasses import replace

import numpy as np
import pytest

from drcn_engine import inpaint, inpaint_arrays
from drcn_engine.publish.session import publish
from drcn_engine.review import open_result
from drcn_engine.run.record import read_record
from tests.scenes import error
from tests.shadows.shaded import FRAMES, SIZE, figure, lit, on_ground, on_wall, scene
from tests.shots import frame, make_shot, write_image

pytestmark = pytest.mark.usefixtures("plain_engine")


def shaded_shot(folder, shape, blocked):
    bodies, truth = figure(), scene(0).astype(np.float16)
    plates = np.where(bodies[..., None], np.float16([4, 0, 4]), lit(truth, shape(bodies), blocked).astype(np.float16))
    shot = replace(make_shot(folder, FRAMES, SIZE), plates=plates, mattes=bodies.astype(np.float16), truth=truth)
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        write_image(frame(shot.plate, number), plate)
        write_image(frame(shot.matte, number), matte)
    return shot


@pytest.mark.parametrize(("shape", "blocked"), [(on_ground, 0.7), (on_wall, 0.4)])
def test_the_shadow_goes_and_each_frame_records_all_that_changed(tmp_path, shape, blocked):
    shot, controls = shaded_shot(tmp_path, shape, blocked), {"shadows": "remove", "feather": 3, "encoding": "linear"}
    job = shot.job(**controls)
    inpaint(job, chunk=range(1005, 1007))
    assert inpaint(job.replace(cache=tmp_path / "cold")).skipped == [1005, 1006]
    result, shade = shot.result(), (shape(figure()) > 0.1) & ~figure()
    assert error(result, shot.truth, shade) < 0.2 * error(shot.plates, shot.truth, shade)
    carried = np.stack([read_record(frame(shot.output, number)).carried_hole(SIZE) for number in shot.numbers])
    assert np.array_equal(result[~carried], shot.plates[~carried]) and carried.mean() < 0.25
    assert np.array_equal(result, inpaint_arrays(shot.plates, shot.mattes, **controls))
    with open_result(job) as review:
        assert not review.warnings and review.contact_sheet().size


def test_frames_done_again_over_a_base_are_published(tmp_path):
    shot = shaded_shot(tmp_path, on_wall, 0.4)
    job = shot.job(shadows="remove", encoding="linear", shot="street", task="cleanup")
    inpaint(job)
    again = job.replace(base=shot.output, frames="1004-1009", output=tmp_path / "again/clean.####.exr")
    assert inpaint(again).copied and np.array_equal(shot.result(again.output), shot.result())
    assert publish(tmp_path / "published", [again]).folders
