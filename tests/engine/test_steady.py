"""Fills that hold still, in any light."""

import cv2
import numpy as np
import pytest

from drcn_engine.analysis import markers, measuring
from tests.engine.staging import XS, analysed, block, filmed, grainy, handheld, oval, rendered
from tests.scenes import clean, crossing, error, pan, panning, stops, texture

LOGO = block(100, 40, 112, 56)


def displayed(frames):
    """As an 8-bit file would hold them."""
    return np.rint(frames.clip(0, 1) ** (1 / 2.2) * 255) / 255


def logo_on(frames):
    return np.stack([LOGO] * len(frames))


@pytest.mark.parametrize("softness", [0.7, 5])
@pytest.mark.parametrize("places", [[(0, 0)] * 14, handheld(14)], ids=["locked", "handheld"])
def test_a_shadow_does_not_wipe_a_painted_picture_off_a_plain_wall(places, softness):
    wall = texture((128, 192))
    wall[30:98, 34:160] = 0.4
    wall[54:74, 84:108] = texture((20, 24), 1) * np.float32([1.5, 0.6, 0.3])
    shadows = [cv2.GaussianBlur(oval(36 + 5 * t, 48, 14, 30).astype(np.float32), (0, 0), softness) for t in range(14)]
    truth = grainy(filmed(wall, places) * (1 - 0.4 * np.stack(shadows)[..., None]))
    result = stops(clean(truth, np.stack([block(62, 32, 98, 64)] * 14), clean_frames={0: truth[0]}))
    redness = (result[..., 0] - result[..., 2])[:, 42:54, 73:87]  # which shade leaves alone
    assert np.percentile(redness, 10, axis=(1, 2)).min() > 0.75 * np.percentile(redness[0], 10)


def test_a_clean_frame_filmed_at_another_moment_does_not_pop_on_its_own_frame():
    empty, holes = texture(), np.stack([oval(80, 48, 16, 22)] * 7)
    shade = cv2.GaussianBlur(oval(74, 48, 36, 40).astype(np.float32), (0, 0), 8)
    truth = np.stack([empty * (1 - 0.3 * shade[..., None])] * 7)
    result = stops(clean(truth, holes, clean_frames={3: empty}))
    assert np.abs(np.diff(result, axis=0))[:, holes[0]].mean((1, 2)).max() < 0.03


def test_a_passer_by_in_the_nearest_frames_is_not_pulled_in():
    truth, holes = grainy(panning(14, 0)), np.zeros((14, 96, 160), bool)
    holes[:6] = block(66, 36, 86, 60)
    truth[6:8, 30:66, 60:92] = texture((36, 32), 2) * np.float32([0.2, 4, 0.2])
    assert error(clean(truth, holes)[:4], truth[:4], holes[:4]) < 0.1


@pytest.mark.parametrize(("gain", "veil"), [(5, 0), (40, 0.3), (0, 9)], ids=["partly", "mostly", "wholly"])
@pytest.mark.parametrize("frame", [5, 8], ids=["within a block", "between blocks"])
def test_a_flash_that_clips_is_no_cut_and_is_traced_across(tmp_path, frame, gain, veil):
    light = grainy(panning(16, 2))
    light[frame] = light[frame] * gain + veil
    truth, holes = displayed(light), logo_on(light)
    holes[:, :, 112:118] = holes[:, :, 111:112]
    engine = analysed(tmp_path, truth, holes, encoding="display")
    result, beside = rendered(engine, truth, holes), [frame - 1, frame + 1]
    assert engine.cuts == [] and error(result[beside], truth[beside], holes[beside]) < 0.06


@pytest.mark.parametrize("towards", [0, 1], ids=["black", "white"])
def test_a_dip_between_two_scenes_is_no_cut_and_keeps_them_apart(tmp_path, towards):
    scenes = np.concatenate([panning(8, 0), panning(8, 0, seed=5) * np.float32([3, 1, 0.3])])
    shown = np.minimum(np.abs(np.arange(16, dtype=np.float32) - 7.5) / 4, 1)[:, None, None, None]
    truth, holes = displayed(grainy(scenes)) * shown + towards * (1 - shown), logo_on(scenes)
    holes[8:] = False
    engine = analysed(tmp_path, truth, holes, encoding="display")
    (fill,) = engine.fills([1])
    assert engine.cuts == [] and fill.invented.mean() > 0.95


def test_a_frame_before_a_dissolve_takes_nothing_from_within_it_or_beyond(tmp_path):
    mix = ((np.arange(15, dtype=np.float32) - 3) / 10).clip(0, 1)[:, None, None, None]
    truth = displayed(grainy(panning(15, 0))) * (1 - mix) + displayed(panning(15, 0, seed=5)) * mix
    holes = logo_on(truth)
    holes[6:] = False
    engine = analysed(tmp_path, truth, holes, encoding="display")
    before, within = engine.fills([1, 5])
    assert engine.cuts == [] and before.invented.mean() > 0.95 and within.invented.mean() < 0.05


def test_a_cut_to_a_brighter_scene_is_not_taken_for_a_flash(tmp_path):
    truth = grainy(np.concatenate([panning(5), panning(5, seed=5) * 6]))
    assert analysed(tmp_path, truth, logo_on(truth), quality="draft").cuts == [5]


def test_a_holdout_over_nearly_all_the_frame_makes_no_cut(tmp_path):
    truth, holes = grainy(panning(8)), crossing(8, 6, 2, 2, slice(4, 12))
    holdouts = np.stack([~block(0, 0, 30, 18) & (3 <= t < 6) for t in range(8)])
    assert analysed(tmp_path, truth, holes, holdouts=holdouts).cuts == []


def markers_on_a_card():
    """A green card moves across a red wall, with markers 4 pixels from its edges: frames, holes and card."""
    cards = np.stack([block(30 + 3 * t, 16, 90 + 3 * t, 80) for t in range(10)])
    green = pan(texture((96, 200), 2, 0.1), 10, 3)[::-1] * np.float32([0.2, 2, 0.3])
    truth = grainy(np.where(cards[..., None], green, texture() * np.float32([2, 0.5, 1])))
    return truth, np.stack([oval(39 + 3 * t, 36, 5, 5) | oval(81 + 3 * t, 60, 5, 5) for t in range(10)]), cards


def test_a_marker_on_a_named_surface_is_filled_from_it():
    truth, holes, cards = markers_on_a_card()
    assert error(clean(truth, holes, surface=cards), truth, holes) < 0.2  # the wall is 2 stops off


def test_a_markers_rim_keeps_most_of_the_wall_behind_out_of_it(monkeypatch):
    truth, holes, _ = markers_on_a_card()
    guarded = clean(truth, holes)[holes]
    monkeypatch.setattr(markers, "LARGEST", 0)
    ours, unguarded = (np.mean(fill[:, 0] > fill[:, 1]) for fill in (guarded, clean(truth, holes)[holes]))
    assert ours < 0.4 * unguarded


@pytest.mark.parametrize(
    ("speed", "asked", "said"),
    [(0, "auto", "locked"), (1.5, "auto", "planar"), (1.5, "locked", "locked"), (1.5, "free", "free")],
)
def test_the_motion_is_named_and_only_a_free_one_needs_dense_flow(tmp_path, monkeypatch, speed, asked, said):
    calls, estimate = [], measuring.estimate
    monkeypatch.setattr(measuring, "estimate", lambda *arguments: calls.append(1) or estimate(*arguments))
    frames = (displayed(grainy(panning(8, speed), 0.06)) * 255).astype(np.uint8)
    squeezed = [cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1) for frame in frames]
    engine = analysed(tmp_path, np.float32(squeezed) / 255, crossing(), encoding="display", motion=asked)
    assert engine.motion == said and bool(calls) == (said == "free")


def test_lights_of_two_colours_that_alternate_are_matched(tmp_path):
    ramp = (XS / 160)[..., None]
    lights = [
        0.05 + (np.float32([2, 0.1, 0]) * ramp if t % 2 else np.float32([0, 0.1, 2]) * (1 - ramp)) for t in range(8)
    ]
    truth, holes = grainy(panning() * np.stack(lights)), crossing()
    engine = analysed(tmp_path, truth, holes)
    assert engine.cuts == [] and error(rendered(engine, truth, holes), truth, holes) < 0.1
