import cv2
import numpy as np
import pytest

from drcn_engine.footage import CleanFrame, Fill
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.screening import Screened, screen
from drcn_engine.screening.sampling import hidden
from drcn_engine.storage.store import Store
from tests.scenes import SIZE, crossing, pan, panning, texture
from tests.shadows.shaded import figure, scene

FRAMES = 12


@pytest.fixture
def screened(tmp_path):
    def run(plates, holes, **more):
        footage = ArrayFootage(plates.astype(np.float32), holes, **more)
        return Screened(footage, screen(footage, Store(tmp_path)))

    return run


def grown(holes, radius):
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return np.stack([cv2.dilate(hole.view(np.uint8), disc) > 0 for hole in holes])


def noisy(frames, strength=0.002):
    return frames + np.random.default_rng(0).normal(0, strength, frames.shape).astype(np.float32)


def with_object(bodies, speed=0, background=1.5):
    """A textured thing that moves with its shapes, over a pan."""
    skin = pan(texture((SIZE[0], 400), 3)[:, :, ::-1] * np.float32([3, 1, 0.4]), len(bodies), 0, (SIZE[0], 400))
    skin = np.stack([np.roll(frame, speed * t, 1)[:, : SIZE[1]] for t, frame in enumerate(skin)])
    return noisy(np.where(bodies[..., None], skin, panning(len(bodies), background)))


def logo():
    return crossing(FRAMES, 36, 90, 0, slice(20, 46))


@pytest.mark.parametrize("width", [1, 3, 6])
def test_a_tight_matte_is_widened_over_its_fringe(screened, width):
    holes = crossing(6, start=30, speed=12)
    bodies = grown(holes, width)
    seen = screened(with_object(bodies, 12), holes)
    assert width <= seen.found.fringe <= width + 2
    assert not (bodies[2] & ~seen.masks(2).hole).any()


def test_scenery_that_runs_beside_the_matte_is_no_fringe(screened):
    plates, holes = panning(6, 0) * 0.2 + 0.2, crossing(6, 60, 50, 0)
    plates[:, :25] *= 6
    assert screened(plates, holes).found.fringe == 0


def test_photographs_with_no_object_seldom_have_a_fringe(screened, shared):
    hole, found = np.zeros((1, 200, 300), bool), []
    hole[:, 70:130, 110:190] = True
    for path in sorted((shared / "footage/train/stills").iterdir())[::4]:
        photo = cv2.resize(cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_4), (300, 200), interpolation=cv2.INTER_AREA)
        found.append(screened(photo[None] / 255, hole, encoding="display").found.fringe > 0)
    assert np.mean(found) < 0.05


def test_the_fringe_is_filled_and_then_left_out(screened):
    holes = crossing(6, start=30, speed=12)
    seen = screened(with_object(grown(holes, 3), 12), holes)
    ramp = np.arange(np.prod(SIZE), dtype=np.float32).reshape(SIZE)
    values = ramp[seen.masks(2).hole]
    fill = seen.restore(2, Fill(np.stack([values] * 3, 1), values, values, 0.5))
    assert np.array_equal(fill.invented, ramp[holes[2]]) and fill.rating == 0.5


def barred(level=0.0, noise=0.0, soft=0.0, rows=(12, 12), columns=(0, 0), picture=None):
    share = np.zeros(SIZE, np.float32)
    share[rows[0] : SIZE[0] - rows[1], columns[0] : SIZE[1] - columns[1]] = 1
    share = (cv2.GaussianBlur(share, (0, 0), soft) if soft else share)[..., None]
    return noisy((panning(6) if picture is None else picture) * share + level * (1 - share), noise)


def subtitle():
    return crossing(6, 70, 10, 0, slice(76, 92))


@pytest.mark.parametrize(
    "look",
    [
        {},
        {"level": 0.9},
        {"level": 0.01, "noise": 0.002},
        {"rows": (0, 0), "columns": (24, 24)},
        {"rows": (10, 15), "columns": (20, 20), "level": 0.02},
        {"rows": (0, 14)},
        {"soft": 1.2, "level": 0.01, "noise": 0.001},
    ],
    ids=str,
)
def test_bars_are_hidden_from_the_engine_and_painted_back(screened, look):
    truth, holes = barred(**look), subtitle()
    seen = screened(np.where(holes[..., None], np.nan, truth), holes)
    depths = np.array([*look.get("rows", (12, 12)), *look.get("columns", (0, 0))])
    extra = seen.found.bars.depths - depths
    assert extra.min() >= 0 and extra.max() <= 3 * look.get("soft", 0)
    assert seen.plate(0).shape[:2] == seen.masks(0).hole.shape == seen.size
    right = truth[3][seen.picture][seen.masks(3).hole]
    fill = seen.restore(3, Fill(right, right[:, 0], right[:, 0]))
    miss = fill.colour - truth[3][holes[3]]
    assert np.abs(miss).mean() <= 1.2 * look.get("noise", 0) + 0.005 * look.get("soft", 0)
    assert fill.colour[-70:].std() == pytest.approx(truth[3][holes[3]][-70:].std(), rel=0.2, abs=1e-6)


def test_a_bar_is_found_beside_a_black_picture_under_lettering_and_through_a_fade(screened):
    picture = panning(6) * np.linspace(1, 0, 6, dtype=np.float32)[:, None, None, None]
    picture[:, np.arange(SIZE[0])[:, None] < 35 + 12 * np.sin(np.arange(SIZE[1]) / 9)] = 0
    plates = barred(picture=picture)
    plates[:, 87:92, 30:130:2] = 1
    assert screened(plates, crossing(6)).found.bars.depths == [12, 12, 0, 0]


def test_a_bar_whose_edge_the_hole_hides_is_as_deep_as_the_other(screened):
    assert screened(barred(), crossing(6, 160, 0, 0, slice(78, 90))).found.bars.depths == [12, 12, 0, 0]


def test_a_clean_frame_is_exact_in_the_bars_too(screened):
    truth, holes = barred(0.01, 0.002), crossing(6, 70, 10, 0, slice(86, 92))
    seen = screened(truth, holes, clean_frames={2: CleanFrame(truth[0])})
    nothing = Fill(np.zeros((0, 3), np.float32), np.zeros(0, np.float32), np.zeros(0, np.float32))
    assert seen.found.filled == tuple(range(6)) and np.array_equal(seen.restore(2, nothing).colour, truth[0][holes[2]])


@pytest.mark.parametrize("scene", ["skyline", "horizon", "gradient", "black"])
def test_a_dark_sky_or_a_black_shot_is_no_bar(screened, scene):
    plates, rows = panning(6), np.arange(SIZE[0])[:, None]
    if scene == "skyline":
        plates[:, rows < 25 + 12 * np.sin(np.arange(SIZE[1]) / 9)] = 0
    elif scene == "horizon":
        plates[:, :30] = noisy(plates[:, :30] * 0 + 0.004, 0.001)
    else:
        plates *= (np.sin(rows / 95 * np.pi) ** 4)[..., None] * (scene == "gradient")
    assert not screened(plates, crossing(6)).found.bars


@pytest.mark.parametrize("speed", [0, 7])
@pytest.mark.parametrize("missed", [[5], [4, 5, 6], [0], [9, 10, 11], [3, 8]], ids=str)
@pytest.mark.parametrize("fault", ["blank", "half", "slipped"])
def test_where_the_matte_misses_the_object_it_is_held_out_and_named(screened, fault, missed, speed):
    bodies = crossing(FRAMES, 36, 20, speed, slice(30, 66))
    holes = grown(bodies, 2)
    if fault == "slipped":
        holes[missed] = np.roll(holes[missed], 10, 1)
    else:
        holes[missed, 48 if fault == "half" else 0 :] = False
    seen = screened(with_object(bodies, speed), holes)
    assert seen.found.dropouts == missed
    assert not any((body & ~hidden(seen.masks(number))).any() for number, body in enumerate(bodies))


def test_one_marker_of_many_that_drops_out_is_held_out_alone(screened):
    bodies = np.any(
        [crossing(FRAMES, 8, left, 1, slice(top, top + 8)) for left in (20, 70, 120) for top in (20, 60)], 0
    )
    holes = grown(bodies, 2)
    holes[6, :48, :60] = False
    seen = screened(with_object(bodies, 1), holes)
    assert seen.found.dropouts == [6] and not seen.masks(6).holdout[48:].any()
    assert not (bodies[6] & ~hidden(seen.masks(6))).any()


@pytest.mark.parametrize("margin", [1, 14])
@pytest.mark.parametrize("absent", [[5], [6, 7, 8, 9, 10, 11]], ids=str)
def test_a_frame_that_the_object_has_left_stays_a_source(screened, absent, margin):
    bodies = crossing(FRAMES, 8, 90, 0, slice(40, 48))
    bodies[absent] = False
    assert screened(with_object(bodies, background=0), grown(bodies, margin)).found.dropouts == []


def test_a_loose_matte_that_is_drawn_tighter_has_not_dropped_out(screened):
    holes = np.concatenate([grown(logo()[:6], 15), grown(logo()[6:], 2)])
    assert screened(with_object(logo(), background=0), holes).found.dropouts == []


def test_junk_in_the_hole_changes_no_finding(screened):
    truth, holes = barred(), subtitle()
    holes[3] = False
    junk = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -1e30, -0.0, 3]), truth.shape)
    found = [screened(np.where(holes[..., None], inside, truth), holes).found for inside in (junk, 6.0)]
    assert found[0] == found[1] and found[0].bars and not found[0].dropouts


def test_a_warm_cache_gives_the_same_findings_from_digests_alone(tmp_path):
    holes = logo()
    plates = barred(soft=1, picture=with_object(grown(holes, 3)))
    holes[5] = False
    footage = ArrayFootage(plates, holes)
    cold = screen(footage, Store(tmp_path))
    footage.plate = footage.masks = None
    assert cold.bars and cold.fringe and cold.dropouts == [5] and screen(footage, Store(tmp_path)) == cold


def test_footage_with_nothing_to_find_passes_through(screened):
    seen = screened(panning(), crossing())
    assert seen.digest(1) == seen.footage.digest(1) and np.array_equal(seen.masks(1).hole, crossing()[1])


@pytest.mark.parametrize("size", [(1, 1), (1, 37), (41, 2), (33, 65)])
@pytest.mark.parametrize("full", [False, True])
def test_odd_sizes_and_full_mattes(screened, size, full):
    holes = np.full((4, *size), full)
    holes[:2, -9:, -9:] = True
    assert not screened(np.full((4, *size, 3), 0.5), holes).found.fringe


def test_a_matte_that_changes_shape_over_bare_scenery_has_not_dropped_out(screened):
    assert screened(scene(), figure()).found.dropouts == []
