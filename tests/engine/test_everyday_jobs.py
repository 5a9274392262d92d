import cv2
import numpy as np
import pytest

from drcn_engine.engine import Engine
from drcn_engine.footage import Settings
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.storage.store import Store
from tests.scenes import SIZE, clean, crossing, detail_ratio, error, fine, pan, panning, stops, texture

YS, XS = np.indices(SIZE, np.float32)


def discs(centres, radius=7):
    return np.any([(XS - x) ** 2 + (YS - y) ** 2 < radius**2 for x, y in centres], 0)


def grainy(frames, strength=0.06, size=0.6, colour=(1, 0.6, 1.5)):
    rng = np.random.default_rng(1)
    noise = np.stack([cv2.GaussianBlur(rng.standard_normal(f.shape, np.float32), (0, 0), size) for f in frames])
    return frames * (1 + noise / noise.std() * strength * np.float32(colour))


def test_markers_vanish_from_a_green_screen_and_its_grain_lives_on():
    screen = np.float32([0.06, 0.4, 0.08]) * (0.7 + XS / 300)[..., None]
    truth, holes = grainy(np.stack([screen] * 6)), np.stack([discs([(40, 30), (80, 60), (125, 40)], 10)] * 6)
    result = clean(truth, holes)
    np.testing.assert_allclose(result[holes].mean(0), truth[holes].mean(0), rtol=0.02)
    np.testing.assert_allclose(fine(result)[holes].std(0), fine(truth)[holes].std(0), rtol=0.25)
    ours, theirs = (np.diff(stops(frames), axis=0) for frames in (result, truth))
    assert ours[holes[1:]].std() == pytest.approx(theirs[holes[1:]].std(), rel=0.25)
    beside = [np.mean((d * np.roll(d, 1, 2))[holes[1:]]) / d[holes[1:]].var() for d in (ours, theirs)]
    assert beside[0] == pytest.approx(beside[1], abs=0.15)


def test_grain_that_is_fine_in_luma_and_coarse_in_chroma_stays_so():
    grey = np.full((6, *SIZE, 3), 0.2, np.float32)
    colour = grainy(grey, 0.04, 1.2, (1, 1, 1))
    truth = colour - colour.mean(3, keepdims=True) + grainy(grey, 0.08, 0.3, (1, 0, 0))[..., :1]
    hole = discs([(80, 48)], 22)
    change = np.diff(clean(truth, np.stack([hole] * 6)), axis=0)
    luma, chroma = change.mean(3), change[..., 0] - change[..., 2]
    beside = [np.mean((d * np.roll(d, 1, 2))[:, hole]) / d[:, hole].var() for d in (luma, chroma)]
    assert beside[0] < 0.2 and beside[1] > 0.65


def test_a_plate_with_no_noise_at_all_gets_none():
    truth, holes = np.stack([texture()] * 4), np.stack([discs([(80, 48)], 14)] * 4)
    result = clean(truth, holes)
    assert np.isfinite(result).all() and np.abs(np.diff(stops(result), axis=0))[holes[1:]].mean() < 0.01


def test_with_grain_off_nothing_is_added():
    truth, holes = grainy(np.full((4, *SIZE, 3), 0.2, np.float32)), np.stack([discs([(80, 48)], 14)] * 4)
    change = np.diff(stops(clean(truth, holes, grain="off")), axis=0)[:, discs([(80, 48)], 8)]
    assert change.std() < 0.5 * np.diff(stops(truth), axis=0).std()


def test_markers_vanish_from_a_surface_that_deforms_and_changes_shade():
    skin, spots, truth, holes = texture(contrast=0.12), discs([(50, 40), (110, 55)]).astype(np.float32), [], []
    for t in range(8):
        where = XS + t * 0.7 * np.sin(YS / 30), YS + t * 0.5 * np.cos(XS / 40)
        shade = 2 ** (0.12 * t * np.sin(XS / 35 + t / 4))
        truth.append(cv2.remap(skin, *where, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT) * shade[..., None])
        holes.append(cv2.remap(spots, *where, cv2.INTER_LINEAR) > 0.5)
    truth, holes = np.stack(truth), np.stack(holes)
    result = clean(truth, holes)
    assert 0.7 < detail_ratio(result, truth, holes) < 1.3
    left = holes & (XS < 80)
    assert max(abs((stops(r) - stops(t))[h].mean()) for r, t, h in zip(result, truth, left, strict=True)) < 0.15


def test_strands_continue_through_a_wire_that_never_moves():
    strands = 0.2 * np.exp(0.6 * np.sin(XS * 0.9 + YS * 0.3 + 2 * np.sin((XS + YS / 3) / 7)))
    truth, holes = np.stack([np.dstack([strands] * 3)] * 3), np.stack([np.abs(YS - 40 - XS / 12) < 3] * 3)
    result = clean(truth, holes)
    assert np.corrcoef(fine(result)[holes].ravel(), fine(truth)[holes].ravel())[0, 1] > 0.85


def test_a_line_that_enters_a_never_seen_hole_continues_through_it():
    truth = texture(contrast=0.05)[None] * np.where(np.abs(YS - 48) < 4, 5, 1)[..., None].astype(np.float32)
    result = clean(truth, discs([(80, 48)], 20)[None])[0]
    assert result[46:51, 62:98].mean((0, 2)).min() > 0.6 and result[32:40, 74:86].mean() < 0.25


def test_what_is_invented_sticks_to_the_scene_and_is_marked():
    truth = panning(8, 3)
    holes = np.stack([discs([(100 - 3 * t, 48)], 16) for t in range(8)])
    aovs = np.zeros(truth.shape, np.float32)
    result = clean(truth, holes, aovs=aovs)
    still = np.stack([np.roll(frame, 3 * t, 1) for t, frame in enumerate(result)])
    assert error(still[1:], still[:-1], np.stack([holes[0]] * 7)) < 0.04
    assert 0.7 < detail_ratio(result, truth, holes) < 1.3 and aovs[holes][:, 2].mean() > 0.95


def test_a_spot_shown_by_one_far_frame_alone_is_recovered():
    size = (40, 56)
    truth, holes = panning(48, 0, size=size), np.zeros((48, *size), bool)
    holes[:, 12:28, 20:36] = True
    holes[37] = False
    aovs = np.zeros(truth.shape, np.float32)
    result = clean(truth, holes, frames="0-0", aovs=aovs)
    assert error(result[0], truth[0], holes[0]) < 0.06 and aovs[0][holes[0]][:, 2].mean() < 0.05


def test_exposure_ramps_and_flicker_are_matched():
    gains = 2 ** (np.linspace(-0.8, 0.8, 8) + np.array([0.2, -0.2] * 4))
    truth, holes = panning() * gains.astype(np.float32)[:, None, None, None], crossing()
    matched = error(clean(truth, holes), truth, holes)
    assert matched < 0.06 and error(clean(truth, holes, relight="off"), truth, holes) > 2 * matched


def test_a_moving_shadow_is_matched():
    shadow = np.stack([1 - 0.6 / (1 + np.exp((XS - 30 - 14 * t) / 25)) for t in range(8)])
    truth, holes = panning() * shadow[..., None], crossing()
    assert error(clean(truth, holes), truth, holes) < 0.07


def test_the_fringe_outside_a_tight_matte_is_not_pulled_into_other_frames():
    truth, holes = panning(10, 0), crossing(10, speed=6, start=40)
    fringe = np.stack([cv2.dilate(hole.astype(np.uint8), np.ones((3, 3))) > 0 for hole in holes])
    result = clean(np.where(fringe[..., None], np.float32([2, 0.02, 2]), truth), holes)
    inner = np.stack([cv2.erode(hole.astype(np.uint8), np.ones((5, 5))) > 0 for hole in holes])
    assert error(result[3:7], truth[3:7], inner[3:7]) < 0.1


def test_a_subject_that_passes_behind_the_matte_stays_whole():
    truth, subject = panning(12, 0), texture((96, 220), 3) * np.float32([3, 1, 0.4])
    bodies = np.stack([discs([(104 - 4 * t, 48)], 22) for t in range(12)])
    truth = np.where(bodies[..., None], pan(subject, 12, 4), truth)
    holes = crossing(12, 18, 70, 0, slice(14, 82))
    core = np.stack([discs([(104 - 4 * t, 48)], 18) for t in range(12)])
    assert error(clean(truth, holes)[1:9], truth[1:9], (holes & core)[1:9]) < 0.35  # the background would score over 1


def test_nothing_is_pulled_across_a_cut(tmp_path):
    truth = np.concatenate([panning(4, 0), panning(4, 0, seed=5) * np.float32([4, 1, 0.3])])
    holes = crossing(8, 24, 70, 0)
    holes[4:] = False
    engine = Engine(ArrayFootage(truth, holes), Settings(), Store(tmp_path))
    engine.analyse()
    (fill,) = engine.fills([3])
    assert (
        engine.cuts == [4] and fill.invented.min() > 0.95 and fill.colour[:, 0].mean() < 1.6 * fill.colour[:, 2].mean()
    )


def test_clean_frames_are_tracked_relit_and_exact_on_their_own_frame():
    truth = panning(8, 3) * np.linspace(1, 2, 8, dtype=np.float32)[:, None, None, None]
    holes = np.stack([discs([(100 - 3 * t, 48)], 16) for t in range(8)])
    result = clean(truth, holes, clean_frames={2: truth[2]})
    assert error(result, truth, holes) < 0.07
    np.testing.assert_allclose(result[2], truth[2], rtol=1e-5)


def test_one_clean_frame_dissolves_into_the_next():
    truth, holes = panning(9, 0), np.stack([discs([(80, 48)], 18)] * 9)
    middle = discs([(80, 48)], 9)
    painted = {0: truth[0], 8: np.where(middle[..., None], truth[8] * 2, truth[8])}
    gain = (stops(clean(truth, holes, clean_frames=painted)) - stops(truth))[:, discs([(80, 48)], 5)].mean((1, 2))
    assert np.all(np.diff(gain) > -0.02) and np.diff(gain).max() < 0.3 and 0.3 < gain[4] < 0.7


def test_a_holdout_is_not_pulled_into_the_hole():
    truth, holes = panning(), crossing()
    follower = crossing(start=2, width=14)
    result = clean(np.where(follower[..., None], np.float32([0, 9, 0]), truth), holes, holdout=follower)
    assert error(result[:7], truth[:7], holes[:7]) < 0.08


def test_source_spatial_takes_nothing_from_the_plates_other_frames():
    truth, holes = panning(2, 0), crossing(2, speed=60)
    truth[:, 40:56, 20:32] = 20
    assert clean(truth, holes, source="spatial")[0, 42:54, 22:30].mean() < 1
    assert clean(truth, holes, source="temporal")[0, 42:54, 22:30].mean() > 18
