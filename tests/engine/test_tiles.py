import cv2
import numpy as np
import pytest

from drcn_engine.device import BATCHING
from drcn_engine.fill.tiles import batches, cover
from drcn_engine.training.masks import KINDS, make_masks


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("batching", BATCHING.values(), ids=BATCHING)
def test_cores_hold_each_cell_of_each_hole_once_and_lie_inside_their_tiles(kind, batching):
    for seed in range(4):
        masks = make_masks(kind, 3, 90, 160, np.random.default_rng(seed))
        count = np.zeros(masks.shape, int)
        for batch in batches(dict(enumerate(masks)), 4, batching):
            assert len({(tile.box.height, tile.box.width) for tile in batch}) == 1
            assert len(batch) == 1 or len(batch) * batch[0].box.area <= batching.cells
            for tile in batch:
                inside = np.zeros(masks.shape[1:], bool)
                inside[tile.box.slices] = True
                assert inside.sum() == tile.box.area and inside[tile.core.slices].all()
                count[tile.frame][tile.core.slices] += 1
        assert count.max() <= 1 and count[masks].all()


def test_a_diagonal_wire_costs_a_fraction_of_its_bounding_box():
    wire = cv2.line(np.zeros((180, 320), np.uint8), (0, 0), (319, 179), 1, 2) > 0
    assert sum((box.height + 14) * (box.width + 14) for box in cover(wire, 7)) < 0.45 * wire.size
