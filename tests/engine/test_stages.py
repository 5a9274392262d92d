"""One test for each stage of the engine, on a shot that goes wrong without that stage."""

import dataclasses

import cv2
import numpy as np
import pytest
import torch

from drcn_engine.analysis.camera import Camera
from drcn_engine.analysis.motion import JUDGED, ShotMotion
from drcn_engine.fill.detail import merged
from drcn_engine.fill.pages import pixels_of, proxies_of, read
from drcn_engine.imaging import sample
from drcn_engine.network.store import load_weights
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.scene.pictures import Pictures
from drcn_engine.scene.sources import KeyFill, Keyframe, Kind, Sources, source_of
from drcn_engine.storage.store import Store
from drcn_engine.weights import SHIPPED_WEIGHTS
from tests.engine.staging import XS, analysed, block, filmed, grainy, handheld, oval, rendered, subject_behind_a_post
from tests.scenes import clean, crossing, detail_ratio, error, fine, panning, stops, texture


def motion_of(folder, truth, holes):
    pictures = Pictures(ArrayFootage(truth, holes), Store(folder), torch.device("cpu"), 640)
    return ShotMotion(Camera(pictures, "free"), load_weights(SHIPPED_WEIGHTS).judge)


def test_the_camera_keeps_a_clean_frame_in_place_on_a_bare_wall():
    wall = texture((128, 192))
    wall[36:92, 46:146] = 0.3
    wall[52:76, 80:112] = texture((24, 32), 1)
    truth, holes = grainy(filmed(wall, handheld(17))), np.stack([block(54, 28, 106, 68)] * 17)
    truth *= np.stack([1 - 0.3 * np.exp(-(((XS - 8 * t) / 10) ** 2)) for t in range(17)])[..., None]
    assert error(clean(truth, holes, clean_frames={0: truth[0]})[-1], truth[-1], holes[-1]) < 0.09


def test_rigidity_leaves_a_part_of_the_scene_that_moves_otherwise_its_own_motion():
    truth = np.where(block(0, 58, 160, 96)[..., None], panning(9, 2, seed=4), texture())
    holes = crossing(9, 14, 30, 8, slice(68, 88))
    assert error(clean(truth, holes), truth, holes) < 0.12


def large_subject():
    """At twice the size, where it moves by 4 cells a frame."""
    truth, *masks = subject_behind_a_post(9)
    truth = np.stack([cv2.resize(frame, None, fx=2, fy=2) for frame in truth])
    return truth, *(mask.repeat(2, 1).repeat(2, 2) for mask in masks)


@torch.inference_mode()
def test_carrying_brings_a_subjects_pace_into_the_hole(tmp_path):
    truth, holes, insides = large_subject()
    past = motion_of(tmp_path, truth, holes).carried(range(1))[1]
    hidden = (holes & insides)[4, ::4, ::4]
    assert float(past.flow[0, 4, 0][hidden].median()) * 2 == pytest.approx(-4, abs=1)


@torch.inference_mode()
def test_the_judge_improves_on_smoothly_completed_motion(tmp_path):
    truth, holes, insides = large_subject()
    motion, hidden = motion_of(tmp_path, truth, holes), (holes & insides)[:8, ::2, ::2]
    judged = torch.stack([motion.leg(t, 1).ways[JUDGED, 0] for t in range(8)]).numpy()
    smooth = motion.measured(0).flows[0, :, 0]
    assert np.abs(judged + 4)[hidden].mean() < 0.8 * np.abs(smooth + 4)[hidden].mean()


def far_sighting(shown):
    """A slow pan on which a spot is matted but for the `shown` frames: the first frame's error."""
    size = (40, 72)
    truth, holes = panning(42, 0.5, size=size), np.zeros((42, *size), bool)
    for t, hole in enumerate(holes):
        hole[12:28, 42 - t // 2 : 58 - t // 2] = t not in shown
    return error(clean(truth, holes, frames="0-0")[0], truth[0], holes[0])


def test_composed_legs_lead_to_the_right_place_in_a_far_frame():
    assert far_sighting(range(32, 42)) < 0.1


def test_a_glimpse_stops_a_long_leg_from_passing_over_the_only_sighting():
    assert far_sighting([27]) < 0.1


def test_a_glimpse_of_a_small_part_of_a_large_hole_is_not_passed_over():
    truth, holes, spot = panning(40, 0), np.stack([block(20, 10, 140, 86)] * 40), block(70, 10, 84, 24)
    holes[27] &= ~spot
    assert error(clean(truth, holes, frames="0-0")[0], truth[0], block(72, 12, 82, 22)) < 0.1


def test_alignment_mends_a_motion_that_is_slightly_wrong():
    truth, holes = panning(9, 0.5), crossing(9, 24, 30, 8)
    assert error(clean(truth, holes, motion="locked")[3:6], truth[3:6], holes[3:6]) < 0.085


def test_each_steps_light_restores_the_contrast_that_a_dim_source_lacks():
    truth, holes = panning(3, 0) ** (1 / 2.2), crossing(3, 40, 10, 50)
    truth[::2] *= 0.4
    result = clean(truth, holes, encoding="display", grain="off")
    assert error(result[1], truth[1], holes[1]) < 0.03


@torch.inference_mode()
def test_the_ring_relights_each_candidate_before_they_are_mixed(tmp_path):
    truth, holes = panning(3, 0), crossing(3, 12, 14, 60, slice(40, 56))
    truth[1] *= 1 + 0.25 * cv2.GaussianBlur(oval(80, 48, 26, 26).astype(np.float32), (0, 0), 4)[..., None]
    engine = analysed(tmp_path, truth, holes)
    (tiles,) = engine.filler.batches([1])
    evidence = engine.filler.prepare(engine.analysis.trace(range(3)), tiles).evidence
    mixed = engine.filler.pictures.space.decode(evidence.estimate - evidence.seam)[0].permute(1, 2, 0).numpy()
    box = tiles[0].box.scaled(2)
    assert error(mixed, box.cut(truth[1]), box.cut(holes[1])) < 0.15  # the lamp adds 0.3 stops


def test_detail_that_the_proxies_lack_comes_from_the_plate(tmp_path):
    truth, holes = np.stack([grainy(texture(), 0.2)] * 3), crossing(3, 32, 16, 48)
    result = rendered(analysed(tmp_path, truth, holes, proxy_side=40, grain=False), truth, holes)
    assert (fine(result) - fine(truth))[holes].std() < 0.4 * fine(truth)[holes].std()


def test_seams_are_hidden_where_one_source_ends_and_the_next_begins(tmp_path, monkeypatch):
    def doubtful(*arguments):  # a step is spread only as far as the networks expect an error
        done = merged(*arguments)
        return dataclasses.replace(done, doubt=done.doubt + 0.02)

    monkeypatch.setattr("drcn_engine.fill.path.merged", doubtful)
    truth = np.stack([texture(contrast=0.02)] * 3)
    truth[0] *= 1.12
    holes = np.stack([block(80, 0, 160, 96), block(48, 24, 112, 72), block(0, 0, 80, 96)])
    engine = analysed(tmp_path, truth, holes, proxy_side=40, grain=False, relight=False, motion="locked")
    row = stops(rendered(engine, truth, holes))[1, 40:56, 56:104].mean((0, 2))
    assert np.abs(np.diff(row)).max() < 0.4 * np.log2(1.12)


def test_regraining_keeps_a_held_fill_alive():
    truth, holes = grainy(np.stack([texture(contrast=0.1)] * 6), 0.06), np.stack([oval(80, 48, 16, 16)] * 6)
    ours, theirs = (np.diff(stops(frames), axis=0)[holes[1:]].std() for frames in (clean(truth, holes), truth))
    assert ours == pytest.approx(theirs, rel=0.3)


def test_keyframes_give_what_is_never_seen_one_texture_that_stays():
    truth, holes = grainy(panning(6, 3)), np.stack([oval(90 - 3 * t, 48, 18, 18) for t in range(6)])
    result = clean(truth, holes, grain="off")
    still = np.stack([np.roll(frame, 3 * t, 1) for t, frame in enumerate(result)])
    assert detail_ratio(result, truth, holes) > 0.6 and error(still[1:], still[:-1], holes[[0] * 5]) < 0.04


def speckled(size, folder, device="cpu"):
    rng = np.random.default_rng(0)
    plates, holes = rng.random((2, *size, 3), np.float32), rng.random((2, *size)) < 0.2
    return Pictures(ArrayFootage(plates, holes), Store(folder), torch.device(device), max(size) // 2)


@pytest.mark.parametrize("size", [(3, 5), (14, 26), (50, 75)])
def test_reading_by_pages_equals_sampling_whole_frames(device, tmp_path, size):
    pictures = speckled(size, tmp_path, device)
    colour = np.random.default_rng(1).random((pictures.hole(1).sum(), 3), np.float32)
    sources = Sources(pictures, {1: Keyframe("key", lambda: KeyFill(colour))})
    numbers = source_of(0, Kind.PLATE), source_of(1, Kind.KEYFRAME)
    filled = pictures.footage.plate(1).copy()
    filled[pictures.hole(1)] = colour
    whole = pictures.masked(pictures.footage.plate(0), ~pictures.hole(0)), pictures.masked(filled, np.ones(size, bool))
    proxies = [torch.tensor(sources.proxy(number).image, device=device).float() for number in numbers]
    for resolution, images in ((pixels_of(sources), whole), (proxies_of(sources), proxies)):
        spread = torch.rand(2, 400, 1, generator=torch.Generator().manual_seed(1)) * 1.2 - 0.1  # past the edges too
        corners = torch.tensor([[-0.5, 0.5, -0.5, 0.5], [-0.5, -0.5, 0.5, 0.5]])[:, None] * (resolution.side - 1)
        points = (spread * torch.tensor(images[0].shape[:0:-1]).view(2, 1, 1) + corners).to(device)
        halves = zip(images, points.chunk(2, 1), strict=True)
        expected = torch.cat([sample(image[None], part[None], mode=resolution.mode)[0] for image, part in halves], 1)
        found = read(resolution, torch.tensor(numbers, device=device).repeat_interleave(200), points)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


def test_a_proxys_pixel_is_the_mean_of_what_is_visible_in_it(tmp_path):
    pictures = speckled((8, 12), tmp_path)
    seen = ~pictures.hole(0).reshape(4, 2, 6, 2, 1)
    share = torch.from_numpy(seen.mean((1, 3), np.float32))
    mean = torch.from_numpy((pictures.footage.plate(0).reshape(4, 2, 6, 2, 3) * seen).mean((1, 3))) / share
    expected = torch.cat([pictures.space.encode(mean) * share, share], 2).permute(2, 0, 1)
    assert share.min() < 1
    torch.testing.assert_close(torch.tensor(pictures.proxy(0).image).float(), expected, atol=1e-3, rtol=0)
