import numpy as np
import pytest

from drcn_engine.cli.progress import Estimate, duration
from drcn_engine.review.movie import save_movie
from tests.shots import make_shot
from tests.terminal import drcn, events_of, saved_job


def remaining_after(steps):
    times = iter(time for time, *_ in steps)
    estimate = Estimate({"analyse": 1, "render": 3}, lambda: next(times))
    return [estimate.update(*step) for _, *step in steps][-1], estimate.fraction


def test_the_time_remaining_includes_later_stages():
    assert remaining_after([(0, "analyse", 0, 10), (5, "analyse", 5, 10)]) == (35, 0.125)


def test_a_cached_analysis_does_not_make_the_render_look_quick():
    steps = [(0, "analyse", 10, 10), (0, "render", 0, 10), (20, "render", 2, 10)]
    assert remaining_after(steps) == pytest.approx((80, 0.4))


def test_nothing_is_promised_before_a_stage_has_shown_its_pace():
    assert remaining_after([(0, "analyse", 10, 10), (9, "render", 0, 10)]) == (None, 0.25)


def test_a_stage_with_nothing_to_do_is_complete():
    assert remaining_after([(0, "render", 0, 0)]) == (0, 1)


@pytest.mark.parametrize(("seconds", "text"), [(4.4, "4 s"), (59.7, "1 min 00 s"), (3725, "1 h 02 min")])
def test_durations(seconds, text):
    assert duration(seconds) == text


def test_a_movie_is_not_complete_until_it_is_encoded(tmp_path, plain_engine):
    shot = make_shot(tmp_path, frames=2)
    save_movie(np.uint8(255 * shot.plates.clip(0, 1)), 24, plate := tmp_path / "take.mp4")
    job = saved_job(shot, plate=plate, matte_offset=-1000, output=tmp_path / "clean.mp4")
    *steps, _ = events_of(drcn("inpaint", "--job", job, "--progress", "json").stdout)
    last = {step["stage"]: step["fraction"] for step in steps}
    assert last["render"] < last["encode"] == 1
