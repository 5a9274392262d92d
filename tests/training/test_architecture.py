import numpy as np

from drcn_engine.training.architecture import architecture


def test_pictures_follow_the_seed_and_are_display_values():
    first, again, other = (architecture(np.random.default_rng(seed), (48, 70)) for seed in (1, 1, 2))
    assert (first.shape, first.dtype) == ((48, 70, 3), np.float32)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=0.05)


def test_pictures_have_edges():
    pictures = np.stack([architecture(np.random.default_rng(seed), 96) for seed in range(20)])
    assert pictures.min() >= 0
    assert pictures.max() <= 1
    assert np.all(np.abs(np.diff(pictures, axis=1)).max((1, 2, 3)) > 0.03)
