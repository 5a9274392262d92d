from types import SimpleNamespace

import pytest

from drcn_engine.job import Job
from drcn_engine.run.summary import advice_on, least_confident
from drcn_engine.screening import Screening
from drcn_engine.screening.dropouts import Suspect


@pytest.mark.parametrize(
    ("percents", "frames"),
    [
        ([90, 40, 30, 32, 31, 45, 90, 91, 70, 90], [2, 8]),
        ([80, 81, 80, 79, 80, 81], [3]),
        ([50, 60, None, 70, 65], [0, 4]),
        ([10, 90, 20, 90, 30, 90, 40, 90, 50, 90, 60], [0, 2, 4, 6, 8]),
        ([None, None], []),
    ],
)
def test_one_frame_is_named_for_each_dip_in_confidence(percents, frames):
    records = [SimpleNamespace(frame=n, confidence=(p or 100) / 100, pixels=p) for n, p in enumerate(percents)]
    assert least_confident(records) == frames


def test_advice_adds_to_the_growth_and_names_the_frames():
    found = Screening(fringe=3, suspects=tuple(Suspect(number, (), 0) for number in (9, 10, 11)))
    grow, mend = advice_on(Job(plate="p", matte="m", output="o", grow=2), found)
    assert "--grow 5" in grow and "9-11" in mend
    assert advice_on(Job(plate="p", matte="m", output="o"), Screening()) == []
