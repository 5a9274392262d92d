import numpy as np
import pytest

from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.shadows import Unshadowed
from drcn_engine.storage.store import SUFFIX, Store
from tests.scenes import error, texture
from tests.shadows.shaded import FRAMES, SIZE, XS, YS, cast, figure, lit, on_ground, on_wall, pool, scene

ENCODINGS = {
    "linear": (lambda light: light, lambda values: values),
    "display": (lambda light: light ** (1 / 2.2), lambda values: values**2.2),
    "log": (lambda light: np.log(light) / 9 + 0.6, lambda values: np.exp(9 * (values - 0.6))),
}


@pytest.fixture
def unshadowed(tmp_path):
    def run(plates, holes, inside=(6, 0, 6), **more):
        footage = ArrayFootage(np.where(holes[..., None], np.float32(inside), plates), holes, **more)
        return Unshadowed(footage, Store(tmp_path))

    return run


def plates_of(seen):
    return np.stack([seen.plate(number) for number in seen.numbers])


def holes_of(seen):
    return np.stack([seen.masks(number).hole for number in seen.numbers])


@pytest.mark.parametrize("shape", [on_ground, lambda bodies: pool(bodies, soft=False)], ids=["silhouette", "pool"])
def test_a_hard_shadow_joins_the_hole_on_every_frame(unshadowed, shape):
    bodies = figure()
    shade = shape(bodies)
    holes = holes_of(unshadowed(lit(scene(), shade), bodies))
    missed = ((shade > 0.2) & ~holes).sum((1, 2)) / (shade > 0.2).sum((1, 2))
    assert missed.max() < 0.02
    assert (holes & ~bodies & (shade == 0)).sum() < 0.35 * (bodies | (shade > 0)).sum()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_soft_shadow_is_divided_out_and_what_moves_under_it_survives(unshadowed, encoding):
    bodies, truth, (encode, decode) = figure(), scene(), ENCODINGS[encoding]
    ball = np.stack([np.hypot(XS - 130 + 4 * t, YS - 40 - t) < 9 for t in range(FRAMES)])
    truth[ball] = (texture(SIZE, 4) * np.float32([3, 1, 0.4]) + 0 * truth)[ball]
    shade = on_wall(bodies)
    plate = lit(truth, shade, 0.4)
    seen = unshadowed(encode(plate), bodies, inside=0.5, encoding=encoding)
    assert np.array_equal(holes_of(seen), bodies)
    for where in ((shade > 0.1) & ~bodies, (shade > 0.1) & ~bodies & ball):
        assert error(decode(plates_of(seen)), truth, where) < 0.2 * error(plate, truth, where)


def test_a_soft_contact_shadow_is_divided_out(unshadowed):
    bodies, truth = figure(), scene()
    shade = pool(bodies, soft=True)
    plate, where = lit(truth, shade, 0.5), (shade > 0.1) & ~bodies
    seen = unshadowed(plate, bodies)
    assert np.array_equal(holes_of(seen), bodies)
    assert error(plates_of(seen), truth, where) < 0.35 * error(plate, truth, where)


def test_a_soft_shadow_is_not_divided_out_where_its_wall_has_ended(unshadowed):
    bodies, truth = figure(), scene(0)
    shade = on_wall(bodies)
    seen = unshadowed(lit(truth, shade * (YS > 48), 0.4), bodies)
    assert error(plates_of(seen), truth, (shade > 0.5) & (YS < 42) & ~bodies) < 0.1
    assert error(plates_of(seen), truth, (shade > 0.5) & (YS > 54) & ~bodies) < 0.15


@pytest.mark.parametrize("own", [True, False])
def test_another_walker_and_their_shadow_stay(unshadowed, own):
    bodies, other = figure(), figure(160, -7, phase=1)
    mine, theirs = on_ground(bodies) * own, cast(other, 0.6, -0.28, 0, 0.4)
    plate = lit(scene(), np.maximum(mine, theirs))
    plate[other] *= 0.3
    holes = holes_of(unshadowed(plate, bodies))
    apart = (other | (theirs > 0.5)) & ~bodies & (mine == 0)
    assert (holes & apart).sum() <= 0.06 * own * apart.sum()


def test_with_no_shadow_nothing_changes_though_the_light_flickers(unshadowed):
    plate = lit(scene(0), on_ground(figure(90, 0, phase=0)[[2] * FRAMES]))  # the set's own shadow
    seen = unshadowed(plate * np.float32([1, 0.6] * (FRAMES // 2))[:, None, None, None], figure())
    assert seen.shaded == [] and seen.digest(3) == seen.footage.digest(3)


def test_junk_in_the_hole_changes_nothing_and_holdouts_and_nan_are_left(unshadowed):
    bodies = figure()
    plate, holdouts = lit(scene(), on_wall(bodies), 0.4), (np.abs(YS - 50) < 3) & ~bodies
    plate[:, 70, 100] = np.nan
    junk = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -1e30, 3]), plate.shape)
    first, second = (plates_of(unshadowed(plate, bodies, inside, holdouts=holdouts)) for inside in (junk, 6))
    assert np.array_equal(first[~bodies], second[~bodies], equal_nan=True)
    assert (first != plate)[~bodies].mean() > 0.02 and np.array_equal(first[holdouts], plate[holdouts])
    assert np.array_equal(np.isnan(first[~bodies]), np.isnan(plate[~bodies]))


def test_bars_are_not_brightened(unshadowed):
    bodies = figure()
    plate = lit(scene(), on_wall(bodies), 0.4)
    plate[:, :22] = plate[:, -22:] = 0.01
    result = plates_of(unshadowed(plate, bodies))
    changed = (result != plate).any(3) & ~bodies
    assert changed[:, -23].any() and not changed[:, -22:].any()


def test_a_warm_cache_reads_no_plate_and_a_damaged_one_gives_the_same(unshadowed, tmp_path):
    bodies = figure()
    cold = unshadowed(lit(scene(), on_wall(bodies), 0.4), bodies)
    expected, stages = plates_of(cold), []
    warm = Unshadowed(cold.footage, Store(tmp_path), lambda *step: stages.append(step))
    assert not stages and warm.digest(4) == cold.digest(4) != cold.footage.digest(4)
    for entry in tmp_path.glob(f"*{SUFFIX}"):
        entry.write_bytes(b"damaged")
    assert np.array_equal(plates_of(warm), expected)


@pytest.mark.parametrize(("size", "frames"), [((1, 1), 2), ((17, 19), 1), ((41, 2), 3), ((33, 65), 2), ((40, 60), 5)])
@pytest.mark.parametrize("full", [False, True])
def test_odd_sizes_and_full_mattes(unshadowed, size, frames, full):
    holes = np.full((frames, *size), full)
    holes[0, -9:, -9:] = True
    assert unshadowed(np.full((frames, *size, 3), 0.5, np.float32), holes).shaded == []


@pytest.mark.parametrize("slope", [0, 0.06])
def test_stripes_that_slide_behind_a_plainer_foreground_are_no_shadow(unshadowed, slope):
    stripes = np.stack([(YS + slope * XS + 1.2 * t) % 36 < 9 for t in range(FRAMES)])
    plate = np.where((YS < 24)[..., None], scene(0), lit(scene(0) * 0 + 0.2, stripes, 0.5))
    assert unshadowed(plate.astype(np.float32), figure(60, 6)).shaded == []
