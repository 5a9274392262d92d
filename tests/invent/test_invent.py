import subprocess
import sys

import cv2
import numpy as np
import pytest

from drcn_engine.invent import invent
from drcn_engine.invent.alignment import Window
from drcn_engine.invent.contrast import restore_contrast
from drcn_engine.invent.effort import FINE
from drcn_engine.invent.filters import grow
from drcn_engine.invent.geometry import points_of, project, sample
from drcn_engine.invent.matching import self_matches, templates_of
from drcn_engine.invent.sites import pieces, site_of
from tests.invent.pictures import SIZE, ellipse, filled, noise, rms, strength, tiles


@pytest.mark.parametrize("scale", [1, 3])
def test_tiles_continue_in_perspective_and_stay_sharp(scale):
    size = SIZE[0] * scale, SIZE[1] * scale
    truth, hole = tiles(size), ellipse((130 * scale, 100 * scale), (20 * scale, 44 * scale), size)
    result = filled(truth, hole)
    assert rms((result - truth)[hole]) < 0.25 * truth[hole].std(0).mean()
    assert strength(result, hole, 1) == pytest.approx(strength(truth, hole, 1), rel=0.15)


def test_a_rough_match_is_refined_to_its_homography():
    image, ring = noise(3, 1)[..., 0], grow(ellipse(), 12) & ~ellipse()
    truth = np.array([[1.05, 0.03, 60], [-0.02, 0.97, 4], [2e-4, 1e-4, 1]])
    image[ring] = sample(image, truth[None], points_of(ring))[0]
    (template,) = templates_of([Window(np.float32([130, 100]), 40)], image, ring & ~grow(~ring, 1))
    found = template.align((truth @ [[1.02, 0, -1], [0, 1, 1.5], [0, 0, 1]])[None], 10)
    inside = points_of(ellipse())
    assert abs(np.subtract(project(found, inside), project(truth[None], inside))).max() < 0.3


def test_a_doubtful_margin_does_not_stop_the_structure():
    truth, hole = tiles(), ellipse(radii=(14, 36))
    result = filled(truth, hole, ~grow(hole, 9))
    assert rms((result - truth)[hole]) < 0.35 * truth[hole].std(0).mean()


def test_a_line_that_repeats_nowhere_crosses_the_hole():
    line = cv2.line(np.zeros(SIZE, np.float32), (88, 60), (172, 140), 1, 5, cv2.LINE_AA)
    hole = ellipse(radii=(40, 40))
    truth = 0.4 + 0.3 * line[..., None] + noise(0.5, 0.004)
    middle = ellipse(radii=(15, 15))
    result = filled(truth, hole)
    assert result[middle & (line > 0.9)].mean() - result[middle & (line == 0)].mean() > 0.15


def test_each_marker_continues_its_own_surroundings():
    truth = tiles()
    markers = [ellipse((x, y), (9, 9)) for x in (50, 130, 210) for y in (55, 145)]
    result = filled(truth, np.any(markers, 0))
    assert max(rms((result - truth)[marker]) for marker in markers) < 0.5 * truth.std((0, 1)).mean()


def test_a_plain_surface_stays_plain_beside_a_kerb():
    truth, hole = 0.3 + noise(0.6, 0.01), ellipse()
    truth[:, 160:185] += np.float32(0.4) * (np.arange(SIZE[0]) // 12 % 2)[:, None, None]
    result = filled(truth, hole)
    assert abs(cv2.blur(result, (5, 5))[hole] - 0.3).max() < 0.025
    assert strength(result, hole, 1) == pytest.approx(strength(truth, hole, 1), rel=0.3)


def test_irregular_texture_keeps_its_contrast_and_shows_no_seam():
    truth, hole = 0.5 + noise(0.7, 0.04) + noise(2.5, 0.05, seed=1), ellipse()
    result = filled(truth, hole)
    for sigma in 0.7, 1.5, 3:
        assert strength(result, hole, sigma) == pytest.approx(strength(truth, hole, sigma), rel=0.15)
    rim = grow(hole, 1) & grow(~hole, 1)
    assert strength(result, rim, 1) < 1.15 * strength(truth, rim, 1)


def test_a_bland_fill_is_brought_up_to_the_contrast_round_it():
    truth, hole = 0.5 + noise(0.7, 0.04), ellipse()
    bland = np.where(hole[..., None], 0.5 + 0.7 * (truth - 0.5), truth)
    result = restore_contrast(site_of(truth, ~hole, hole, 20), bland)
    assert strength(result, hole, 1.5) == pytest.approx(strength(truth, hole, 1.5), rel=0.1)
    assert np.array_equal(result[~hole], truth[~hole])


def test_no_fill_overshoots_what_is_round_it():
    truth, hole = (noise(2, 1) > 0).astype(np.float32), ellipse()
    result = filled(truth, hole)
    assert (result.min(), result.max()) == (0, 1)


def test_plain_surroundings_are_not_searched():
    hole = ellipse()
    assert len(self_matches(site_of(0.5 + noise(0.5, 0.002), ~hole, hole, 20), FINE)) == 0
    assert len(self_matches(site_of(tiles(), ~hole, hole, 20), FINE)) == FINE.finalists


def test_only_valid_pixels_inform_the_result():
    hole = ellipse() | ellipse((30, 30), (6, 6)) | ellipse((230, 170), (1, 1))
    valid = ~(ellipse((160, 80), (25, 25)) | ellipse((40, 30), (9, 9)) | ellipse((233, 170), (2, 2)))
    hidden = (hole | ~valid)[..., None]
    first, second = (invent(np.where(hidden, np.float32(value), tiles()), hole, valid) for value in (np.nan, 9))
    assert np.array_equal(first.colour, second.colour)


def random_mask(rng, size):
    kind = rng.integers(5)
    if kind == 0:
        return rng.random(size) < rng.choice([0, 0.01, 0.5, 0.98, 1])
    if kind == 1:
        return cv2.GaussianBlur(rng.standard_normal(size), (0, 0), rng.uniform(2, 12)) > rng.uniform(-0.02, 0.05)
    start, end = (rng.random((2, 2)) * size[::-1]).astype(int).tolist()
    draw = cv2.line if kind == 2 else cv2.rectangle
    return draw(np.zeros(size, np.uint8), start, end, 1, -1 if kind == 3 else int(rng.integers(1, 30))) > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_any_masks_at_any_size_get_values_like_the_picture(seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.choice([1, 3, 9, 41, 70, 97, 180], 2).tolist())
    missing, valid = random_mask(rng, size), ~random_mask(rng, size) | (rng.random() < 0.5)
    picture = tiles()[: size[0], : size[1]] + 2
    covered = np.zeros(size, int)
    for piece in pieces(missing):
        covered[piece.box] += piece.mask
    assert np.array_equal(covered, missing)
    result = invent(np.where((valid & ~missing)[..., None], picture, np.float32(np.nan)), missing, valid)
    assert result.colour.shape == (missing.sum(), 3)
    assert result.colour.dtype == np.float32
    expected = 2.5 if (valid & ~missing).any() else 0
    assert np.all(abs(result.colour - expected) < 0.8)


def test_a_wire_is_cut_into_pieces_that_follow_it():
    wire = cv2.line(np.zeros((1080, 1920), np.uint8), (0, 0), (1919, 1079), 1, 8) > 0
    assert sum(piece.mask.size for piece in pieces(wire)) < 10 * wire.sum()


def test_torch_is_not_loaded():
    script = "import sys, drcn_engine.invent; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
