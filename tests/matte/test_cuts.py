import cv2
import numpy as np
import pytest

from drcn_engine.matte.cuts import is_cut
from tests.matte.scenes import disc, ground, painted


def proxy(picture, bars):
    small = cv2.resize(np.uint8(picture.clip(0, 1) * 255), (160, 160), interpolation=cv2.INTER_AREA)
    small[:bars] = small[160 - bars :] = 16
    return small


@pytest.mark.parametrize("bars", [0, 20])
@pytest.mark.parametrize(
    ("after", "cut"),
    [
        (ground(1), True),
        (np.roll(ground(), 14, axis=1), False),
        (ground() * 0.4, False),
        (np.zeros_like(ground()), False),
        (painted(ground(), (disc(120, 80, 50), (1, 1, 1))), False),
    ],
    ids=["another take", "a pan", "a dip in the light", "black", "a large bright thing"],
)
def test_only_another_take_is_a_cut(after, cut, bars):
    assert is_cut(proxy(ground(), bars), proxy(after, bars)) == cut
