import math

import numpy as np
import pytest
import torch

from drcn_engine.motion.cuts import is_cut
from drcn_engine.motion.light import light_change, light_field, relit
from drcn_engine.space import WorkingSpace
from tests.scenes import SIZE, texture

SPACE, EVERYWHERE = WorkingSpace.choose("linear"), torch.ones(1, 1, *SIZE)


def masked(picture):
    return torch.cat([SPACE.encode(torch.from_numpy(picture).permute(2, 0, 1)[None]), EVERYWHERE], 1)


def cut_between(first, second):
    before, after = masked(first), masked(second)
    return is_cut(relit(before, light_change(before, after, EVERYWHERE, SPACE), SPACE), after, EVERYWHERE)


def test_a_cut_is_found_even_where_the_flow_is_consistent():
    assert cut_between(texture(seed=1), texture(seed=2))


def test_a_flash_on_one_side_is_no_cut():
    assert not cut_between(texture(), texture() * torch.linspace(1, 30, 160).view(1, -1, 1).numpy())


def test_what_a_flash_has_clipped_does_not_hide_its_strength():
    scene = texture() * np.where(np.arange(SIZE[0]) < 40, 4, 0.3).astype(np.float32)[:, None, None]
    light = light_change(masked(scene.clip(0, 1)), masked((scene * 6).clip(0, 1)), EVERYWHERE, SPACE)
    assert light_field(light, SIZE).numpy() == pytest.approx(math.log(6), abs=0.1)
