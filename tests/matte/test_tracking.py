"""What is made of the model's answers: takes, corrections, dropouts and blur."""

import numpy as np
import pytest

from drcn_engine.matte import Box, Drawn, NotPoint, Point, track_matte
from tests.matte.scenes import BLUE, RED, disc, fits, ground, mattes_of, painted, write_drawing, write_plate

pytestmark = pytest.mark.usefixtures("colour_model")


def tracked(folder, pictures, *hints):
    summary = track_matte(write_plate(folder, pictures), folder / "m.####.exr", hints)
    return summary, mattes_of(summary)


def rolling(frames, y=80, x=60, step=3):
    return [disc(x + step * index, y) for index in range(frames)]


def test_a_slow_object_needs_the_model_on_every_other_frame(tmp_path, colour_model):
    balls = rolling(21)
    _, mattes = tracked(tmp_path, [painted(ground(), (ball, RED)) for ball in balls], Box(44, 64, 76, 96, 1))
    assert all(map(fits, mattes, balls))
    assert colour_model.seen <= 14


def test_tracking_stops_at_cuts_and_a_hint_in_another_take_starts_it_again(tmp_path):
    balls = rolling(12)
    pictures = [painted(ground(index // 3), (ball, RED)) for index, ball in enumerate(balls)]
    summary, mattes = tracked(tmp_path, pictures, Point(72, 80, 5), Point(90, 80, 11))
    assert summary.empty == [1, 2, 3, 7, 8, 9]
    assert summary.cuts == [4, 7, 10]
    assert all(fits(mattes[index], balls[index]) for index in (3, 4, 5, 9, 10, 11))


def test_a_flash_is_no_cut(tmp_path):
    pictures = [painted(ground(), (ball, RED)) for ball in rolling(7)]
    pictures[3][:] = 1
    summary, _ = tracked(tmp_path, pictures, Point(60, 80, 1))
    assert (summary.cuts, summary.empty) == ([], [])


def test_points_on_one_object_are_one_track_and_on_another_are_two(tmp_path):
    reds, blues = rolling(6, y=40), rolling(6, y=120)
    pictures = [painted(ground(), (red, RED), (blue, BLUE)) for red, blue in zip(reds, blues, strict=True)]
    summary, mattes = tracked(tmp_path, pictures, Point(60, 40, 1), Point(72, 40, 5), Point(69, 120, 4))
    assert summary.objects == 2
    assert all(fits(matte, red | blue) for matte, red, blue in zip(mattes, reds, blues, strict=True))


def test_a_later_drawing_adds_a_missed_part_on_both_sides_of_the_first_hint(tmp_path):
    bodies, heads = rolling(9), rolling(9, y=50)
    pictures = [painted(ground(), (body, RED), (head, BLUE)) for body, head in zip(bodies, heads, strict=True)]
    whole = Drawn(write_drawing(tmp_path / "roto.png", bodies[7] | heads[7]), 8)
    _, mattes = tracked(tmp_path, pictures, Point(69, 80, 4), whole)
    assert all(fits(matte, body | head) for matte, body, head in zip(mattes, bodies, heads, strict=True))


def test_a_not_point_clears_a_stray_thing_back_to_the_last_hint_and_onwards(tmp_path):
    wanted, strays = rolling(9), rolling(9, y=50)
    pictures = [painted(ground(), (ball, RED), (stray, BLUE)) for ball, stray in zip(wanted, strays, strict=True)]
    both = Drawn(write_drawing(tmp_path / "roto.png", wanted[0] | strays[0]), 1)
    _, mattes = tracked(tmp_path, pictures, both, NotPoint(75, 50, 6))
    assert mattes[0][strays[0]].all()
    for index in range(1, 9):
        assert mattes[index][wanted[index] & ~strays[index]].all()
        assert not mattes[index][disc(60 + 3 * index, 45, 8)].any()


def test_a_short_dropout_is_bridged_and_a_long_absence_is_not(tmp_path):
    balls, hidden = rolling(16), {4, 5, 9, 10, 11, 12}
    pictures = [ground() if index in hidden else painted(ground(), (ball, RED)) for index, ball in enumerate(balls)]
    summary, mattes = tracked(tmp_path, pictures, Point(60, 80, 1))
    assert summary.empty == [10, 11, 12, 13]
    assert "frames 10-13" in summary.warnings[0]
    assert all(mattes[index][balls[index]].all() for index in (4, 5, 13, 14, 15))


def test_motion_blur_is_covered_along_the_motion_alone(tmp_path):
    speed = 28
    balls = rolling(5, step=speed)
    texture = np.float32(RED) + (ground(5)[..., :1] - 0.3) / 2
    pictures = [np.where(b[..., None], np.roll(texture, speed * i, 1), ground()) for i, b in enumerate(balls)]
    _, mattes = tracked(tmp_path, pictures, Drawn(write_drawing(tmp_path / "roto.png", balls[0]), 1))
    middle = 60 + 2 * speed
    assert mattes[2][disc(middle - speed / 4, 80) | disc(middle + speed / 4, 80)].all()
    assert mattes[2].any(axis=1).sum() < 46


def test_a_rough_drawing_means_the_thing_inside_it(tmp_path):
    balls = rolling(5)
    rough = Drawn(write_drawing(tmp_path / "roto.png", disc(62, 81, 28)), 1)
    _, mattes = tracked(tmp_path, [painted(ground(), (ball, RED)) for ball in balls], rough)
    assert all(fits(matte, ball, most=2) for matte, ball in zip(mattes, balls, strict=True))


def test_a_close_drawing_is_covered_to_the_pixel(tmp_path):
    drawing = disc(60, 80)
    drawing[80, 60:110] = True  # a hair
    hint = Drawn(write_drawing(tmp_path / "roto.png", drawing), 1)
    _, mattes = tracked(tmp_path, [painted(ground(), (ball, RED)) for ball in rolling(2)], hint)
    assert mattes[0][drawing].all()


def test_the_shadow_is_added_only_when_asked_for(tmp_path):
    balls = rolling(16, y=60, x=30, step=11)
    shadows = [disc(44 + 11 * index, 82) & ~ball for index, ball in enumerate(balls)]
    pictures = [
        painted(ground() * (1 - 0.5 * shadow[..., None]), (ball, RED))
        for ball, shadow in zip(balls, shadows, strict=True)
    ]
    kept = tracked(tmp_path, pictures, Point(30, 60, 1))[1][8]
    removed = mattes_of(track_matte(tmp_path / "plate", tmp_path / "m.####.exr", [Point(30, 60, 1)], shadows="remove"))
    assert kept[shadows[8]].mean() < 0.4
    assert removed[8][shadows[8]].mean() > 0.95
    assert fits(removed[8] | shadows[8], balls[8] | shadows[8])
