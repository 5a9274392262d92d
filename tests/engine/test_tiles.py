import cv2
import numpy as np
import pytest
from drcn_engine.pipeline.tiles import batches, cover

from drcn_engine.training.masks import KINDS, make_masks


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("largest", [900, np.inf])
def test_cores_hold_each_cell_of_the_hole_once_and_lie_inside_their_tiles(kind, largest):
    for seed in range(8):
        mask = make_masks(kind, 1, 90, 160, np.random.default_rng(seed))[0]
        count = np.zeros(mask.shape, int)
        for batch in batches(cover(mask, 4, largest), 4, mask.shape, 5000):
            assert len({(tile.height, tile.width) for _, tile in batch}) == 1
            for core, tile in batch:
                inside = np.zeros(mask.shape, bool)
                inside[tile.slices] = True
                assert inside.sum() == tile.area and inside[core.slices].all() and core.area <= largest
                count[core.slices] += 1
        assert count.max() <= 1 and count[mask].all()


def test_a_diagonal_wire_costs_a_fraction_of_its_bounding_box():
    wire = cv2.line(np.zeros((180, 320), np.uint8), (0, 0), (319, 179), 1, 2) > 0
    assert sum((box.height + 14) * (box.width + 14) for box in cover(wire, 7)) < 0.45 * wire.size
