import numpy as np

from drcn_engine.invent import live_offsets
from tests.invent.pictures import SIZE, ellipse, noise

WATER = 0.4 + noise(1.5, 0.05)
HOLE = ellipse(radii=(20, 14))


def lands(offset, hole, valid):
    """For each pixel of the hole, whether the offset takes it to a valid one."""
    margin = max(SIZE)
    return np.pad(valid, margin)[tuple((np.argwhere(hole) + offset + margin).T)]


def test_even_water_is_taken_from_close_by_along_the_row():
    offsets = live_offsets(np.where(HOLE[..., None], np.float32(np.nan), WATER), HOLE, ~HOLE)
    dy, dx = offsets[0]
    assert abs(dy) <= 6
    assert abs(dx) <= 60
    assert lands(offsets[0], HOLE, ~HOLE).all()
    assert len(offsets) > 1


def test_a_calm_patch_of_the_same_colour_is_passed_over():
    for calm, side in (np.s_[:, :100], 1), (np.s_[:, 160:], -1):
        picture = WATER.copy()
        picture[calm] = 0.4
        assert all(side * dx > -15 for _, dx in live_offsets(picture, HOLE, ~HOLE))


def test_a_holdout_is_passed_over():
    valid = ~HOLE & (np.indices(SIZE)[1] < 155)
    assert lands(live_offsets(WATER, HOLE, valid)[0], HOLE, valid).all()


def test_a_hole_too_wide_for_one_offset_is_covered_by_several():
    hole = np.zeros(SIZE, bool)
    hole[:, 70:190] = True
    assert np.any([lands(offset, hole, ~hole) for offset in live_offsets(WATER, hole, ~hole)], 0).all()


def test_nothing_is_offered_without_a_hole_or_a_source():
    nothing = np.zeros(SIZE, bool)
    assert live_offsets(WATER, HOLE, nothing) == live_offsets(WATER, nothing, ~nothing) == []
