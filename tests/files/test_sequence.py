import unicodedata

import pytest

from drcn_engine.errors import InputError
from drcn_engine.files.sequence import describe_frames, find_sequence, frames_named

STRAYS = ["notes.txt", "Thumbs.db", "._plate.1001.exr", "plate.1001.exr.bak", "plate.1001 copy.exr", "poster.jpg"]


def touch(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).touch()


@pytest.mark.parametrize(
    ("form", "numbers", "pattern"),
    [
        ("plate.{:04d}.exr", [1001, 1002, 1003], "plate.####.exr"),
        ("plate.{:04d}.exr", [8, 9, 10], "plate.%04d.exr"),
        ("plate_{:08d}.dpx", [86400, 86401], "plate_########.dpx"),
        ("plate_{:08d}.dpx", [86400, 86401], "plate_#.dpx"),
        ("plate.{}.exr", [8, 9, 10, 11], "plate.%d.exr"),
        ("plate.{}.exr", [998, 999, 1000, 1001], "plate.####.exr"),
        ("plate.{:04d}.exr", [9999, 10000], "plate.####.exr"),
        ("plate{:04d}.tif", [0, 1], "plate####.tif"),
        ("plate-{:04d}.png", [1, 2], "plate-####.png"),
        ("{:04d}.jpg", [1, 2], "####.jpg"),
        ("sh010_bg01_v003.{:04d}.exr", [1001, 1002], "sh010_bg01_v003.####.exr"),
        ("shot.{:04d}.beauty.exr", [1001, 1002], "shot.####.beauty.exr"),
        ("prise été [2] (a+b) 50%.{:04d}.exr", [1, 2], "prise été [2] (a+b) 50%.####.exr"),
        ("take#2.{:04d}.exr", [1, 2], "take#2.####.exr"),
        (unicodedata.normalize("NFD", "été.{:04d}.exr"), [1, 2], "été.####.exr"),
        ("PLATE.{:04d}.EXR", [1, 2], "PLATE.####.exr"),
        ("plate.{:04d}.exr", [1001, 1003, 1010], "plate.####.exr"),
        ("plate.{:04d}.exr", [-2, -1, 0, 1], "plate.####.exr"),
        ("sh010_{:04d}_roto.exr", [1001, 1002], "sh010_####_roto.exr"),
        ("sh010_{:04d}_v2.exr", [1001, 1005], "sh010_####_v2.exr"),
        ("{:05d}_mask_01.png", [0, 1], "#####_mask_01.png"),
        ("frame{:03d}mask.png", [1, 2], "frame###mask.png"),
        ("p_{:04d}_1920x1080.exr", [1, 2, 3], "p_####_1920x1080.exr"),
        ("plate_{:03d}.exr", [-11, -10], "plate_%03d.exr"),
    ],
)
def test_a_pattern_any_frame_and_the_folder_all_name_the_sequence(tmp_path, form, numbers, pattern):
    folder = tmp_path / "shot [a] #1"
    touch(folder, [form.format(number) for number in numbers] + STRAYS)
    expected = [(number, folder / form.format(number)) for number in numbers]
    for name in (folder / pattern, folder, *(path for _, path in expected)):
        assert list(find_sequence(name).paths.items()) == expected, name


def test_negative_frames_may_be_padded_without_their_sign(tmp_path):
    touch(tmp_path, ["p.-0002.exr", "p.-0001.exr", "p.0000.exr", "p.0001.exr"])
    for name in ("p.####.exr", "p.-0002.exr", "p.0001.exr"):
        assert list(find_sequence(tmp_path / name).paths) == [-2, -1, 0, 1]


def test_other_versions_and_paddings_are_not_frames(tmp_path):
    touch(tmp_path, ["p_v1.1001.exr", "p_v1.1002.exr", "p_v2.1003.exr", "p_v1.1.exr", "p_v1.01001.exr"])
    assert [path.name for path in find_sequence(tmp_path / "p_v1.####.exr").paths.values()] == [
        "p_v1.1001.exr",
        "p_v1.1002.exr",
    ]


@pytest.mark.parametrize("name", ["rig.png", "rig_v001.png", "sh010_rig.png", "held.1012.png"])
def test_one_file_named_outright_is_a_still(tmp_path, name):
    touch(tmp_path, [name, "rig_v002.png", "sh020_rig.png"])
    sequence = find_sequence(tmp_path / name)
    assert sequence.still and list(sequence.paths.values()) == [tmp_path / name]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "several sequences: a.####.exr, b.####.exr"),
        ("a_####.exr", "matches no file. The folder holds a.####.exr"),
        ("a.7.exr", "does not exist"),
        ("nowhere/a.####.exr", "matches no file. Check the path"),
        ("cut.r3d", "Export it as frames"),
    ],
)
def test_a_name_that_finds_no_single_sequence_says_what_is_there(tmp_path, name, message):
    touch(tmp_path, ["a.1.exr", "a.2.exr", "b.1.exr", "b.2.exr", "cut.r3d"])
    with pytest.raises(InputError, match=message):
        find_sequence(tmp_path / name)


@pytest.mark.parametrize(
    "form", ["sh{other:03d}_roto.{number}.exr", "cam{other}_{number}.exr", "a_{number}_layer_{other}.exr"]
)
def test_other_shots_cameras_and_layers_in_the_folder_are_not_frames(tmp_path, form):
    touch(tmp_path, [form.format(other=other, number=number) for other in (1, 2) for number in (1001, 1002, 1003)])
    assert list(find_sequence(tmp_path / form.format(other=1, number=1002)).paths) == [1001, 1002, 1003]


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        ("paint.0012.exr", [12]),
        ("sh010_0012_v2.exr", [12]),
        ("paint0012.exr", [12]),
        ("paint_f7.exr", [7]),
        ("paint_12.exr", [12]),
        ("sh010_cleanplate.exr", []),
        ("cleanplate_shot_0010.exr", []),
        ("abc_0020_cleanplate.exr", []),
        ("clean_4k_16bit_take2_01.exr", []),
        ("clean_1920x1080.exr", []),
    ],
)
def test_a_lone_files_frame_is_not_its_shot_take_or_size(name, frames):
    assert frames_named(name, ["abc_0020.0001.exr", "abc_0020.0002.exr"]) == frames


def test_frames_are_described_as_ranges():
    assert describe_frames([7]) == "frame 7"
    assert describe_frames([9, 1, 2, 3]) == "frames 1-3, 9"
