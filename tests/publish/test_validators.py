import shutil

import numpy as np
import OpenEXR
import OpenImageIO as oiio
import pytest

import drcn_engine
from drcn_engine.errors import DrcnError
from drcn_engine.files.frames import read_header
from drcn_engine.files.mattes import Matte
from drcn_engine.footage import Fill
from drcn_engine.publish.inspection import inspect
from drcn_engine.publish.manifest import read_manifest
from drcn_engine.publish.session import publish
from drcn_engine.run.hole import make_hole
from drcn_engine.run.record import pack_region
from drcn_engine.run.shot import open_shot
from drcn_engine.run.writer import write_frame
from tests import exrs
from tests.shots import frame, make_shot, read_image, read_spec, write_image

IN_HOLE = (18, 10)  # on the first frame


def rewrite(path, change):
    """Save a frame again with its metadata. `change(spec, pixels)` edits them, and may return other pixels."""
    spec, pixels = read_spec(path), read_image(path)
    changed = change(spec, pixels)
    file = oiio.ImageOutput.create(str(path))
    assert file.open(str(path), spec) and file.write_image(pixels if changed is None else changed) and file.close()


def nudge(row, column, channel=0, bit=0):
    def change(spec, pixels):
        pixels.view(f"u{pixels.itemsize}")[row, column, channel] ^= 1 << bit

    return change


def faults(root, job):
    """The lines that name a frame, by validator."""
    with pytest.raises(DrcnError) as failure:
        publish(root, [job])
    assert not root.exists()
    found = {}
    for line in str(failure.value).splitlines():
        if str(job.output.parent) in line:
            _, validator, text = line.split(": ", 2)
            found.setdefault(validator, []).append(text.removeprefix(f"{job.output.parent}/"))
    return found


def test_a_frame_saved_again_unchanged_passes(shot, job, root):
    rewrite(frame(shot.output, 1001), lambda spec, pixels: None)
    assert publish(root, [job]).folders


def test_missing_truncated_and_undecodable_frames_are_all_listed(shot, job, root):
    frame(shot.output, 1001).unlink()
    cut, garbled = frame(shot.output, 1002), frame(shot.output, 1004)
    cut.write_bytes(cut.read_bytes()[:-200])
    garbled.write_bytes(garbled.read_bytes()[:-200] + bytes(200))
    found = faults(root, job)
    assert list(found) == ["Whole frames"]
    assert [text[:26] for text in found["Whole frames"]] == [
        "clean.1001.exr: is missing",
        "clean.1002.exr: is truncat",
        "clean.1004.exr: is truncat",
    ]


def test_one_bit_of_one_pixel_outside_the_matte_is_caught(shot, job, root):
    rewrite(frame(shot.output, 1002), nudge(40, 3, channel=2))
    rewrite(frame(shot.output, 1004), nudge(0, 63))
    assert faults(root, job) == {
        "Untouched pixels": [
            "clean.1002.exr: differs from the plate outside the hole in 1 pixel (at x=3, y=40).",
            "clean.1004.exr: differs from the plate outside the hole in 1 pixel (at x=63, y=0).",
        ]
    }


def test_the_feather_is_part_of_the_hole_and_the_next_pixel_is_not(shot, job, root):
    top = int(np.argmax(shot.mattes[0].any(axis=1)))
    rewrite(frame(shot.output, 1001), nudge(top - 2, IN_HOLE[1]))
    assert list(faults(root, job)) == ["Fill as rendered"]
    rewrite(frame(shot.output, 1001), nudge(top - 3, IN_HOLE[1]))
    assert list(faults(root, job)) == ["Untouched pixels"]


def test_one_bit_changed_inside_the_hole_is_caught_and_so_is_the_object_put_back(shot, job, root):
    rewrite(frame(shot.output, 1001), nudge(*IN_HOLE))
    rewrite(frame(shot.output, 1003), lambda spec, pixels: shot.plates[2])
    text = "clean.%d.exr: has been changed inside the hole since it was rendered."
    assert faults(root, job) == {"Fill as rendered": [text % 1001, text % 1003]}


@pytest.mark.parametrize("tile", [0, 16])
def test_a_change_is_placed_rightly_where_only_some_chunks_are_decoded(tmp_path, root, plain_engine, tile):
    shot = make_shot(tmp_path, frames=1, size=(100, 40))

    def uncompress(spec, pixels):
        spec.attribute("compression", "none")
        spec.tile_width = spec.tile_height = tile

    rewrite(frame(shot.plate, 1001), uncompress)
    drcn_engine.inpaint(shot.job())
    assert publish(root / "whole", [shot.job()]).folders
    output = frame(shot.output, 1001)
    output.write_bytes(output.read_bytes()[:-2] + np.float16(7).tobytes())
    assert faults(root / "changed", shot.job())["Untouched pixels"][0].endswith("1 pixel (at x=39, y=99).")


@pytest.mark.parametrize("cause", ["holdout", "range"])
def test_a_result_that_is_the_plate_on_every_frame_is_refused(shot, job, root, plain_engine, cause):
    write_image(frame(shot.matte, 1002), 0 * shot.mattes[0])
    fields = {"frames": "1002"} if cause == "range" else {"holdout": shot.matte, "feather": 0}
    job = job.replace(overwrite=True, handles=0, **fields)
    drcn_engine.inpaint(job)
    assert list(faults(root, job)) == ["Something removed"]


def test_frames_from_which_nothing_was_removed_are_named(shot, job, root, plain_engine):
    write_image(frame(shot.matte, 1004), 0 * shot.mattes[0])
    drcn_engine.inpaint(job.replace(overwrite=True))
    assert publish(root, [job]).warnings[0].endswith("Nothing was removed from frame 1004.")


def test_with_shadows_removed_a_frame_is_held_to_the_hole_that_it_carries(shot, job, root):
    job, shadow = job.replace(shadows="remove", overwrite=True), np.zeros((48, 64), np.float16)
    shadow[30:36, 4:40] = 1
    with open_shot(job) as opened:
        for number, matte in zip(shot.numbers, shot.mattes, strict=True):
            hole = make_hole(job, Matte(np.maximum(matte, shadow), 0.002))
            ones = np.ones(len(hole.weight), np.float32)
            write_frame(opened, number, hole, Fill(np.full((len(ones), 3), 0.5, np.float32), ones, 0 * ones), "cpu")
    assert publish(root / "whole", [job]).folders
    rewrite(frame(shot.output, 1001), nudge(33, 20))
    rewrite(frame(shot.output, 1002), nudge(45, 20))
    rewrite(frame(shot.output, 1003), lambda spec, pixels: spec.attribute("drcn/region", pack_region(shadow >= 0)))
    found = faults(root / "changed", job)
    assert {name: [text[:10] for text in texts] for name, texts in found.items()} == {
        "Fill as rendered": ["clean.1001"],
        "Untouched pixels": ["clean.1002", "clean.1003"],
    }


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_new_nan_in_the_hole_is_caught(shot, job, root, value):
    rewrite(frame(shot.output, 1001), lambda spec, pixels: pixels.__setitem__((*IN_HOLE, 1), value))
    assert faults(root, job) == {"No new NaN": ["clean.1001.exr: G is NaN or infinite in 1 pixel (at x=10, y=18)."]}


def shift_data(spec, pixels):
    spec.x = 1


def widen_display(spec, pixels):
    spec.full_width = 66


def add_alpha(spec, pixels):
    spec.nchannels, spec.channelnames = 4, tuple("RGBA")
    return np.dstack([pixels, pixels[..., 0]])


def drop_blue(spec, pixels):
    spec.nchannels, spec.channelnames = 2, tuple("RG")
    return pixels[..., :2].copy()


def add_timecode(spec, pixels):
    spec.attribute("smpte:TimeCode", oiio.TypeTimeCode, (0x01020304, 0))


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (shift_data, "the data window is 64x48+1+0, and the plate's is 64x48+0+0."),
        (widen_display, "the display window is 66x48+0+0, and the plate's is 64x48+0+0."),
        (add_alpha, "has channels that the plate has not: A."),
        (drop_blue, "lacks the plate's channels B."),
        (lambda spec, pixels: spec.set_format(oiio.FLOAT), "stores B, G, R at another bit depth than the plate."),
        (lambda spec, pixels: spec.attribute("PixelAspectRatio", 2.0), "the pixel aspect is 2, and the plate's is 1."),
        (add_timecode, "the timecode is 01:02:03:04, and the plate's is missing."),
    ],
)
def test_a_layout_unlike_the_plates_is_caught(shot, job, root, change, text):
    rewrite(frame(shot.output, 1003), change)
    assert faults(root, job) == {"Layout": [f"clean.1003.exr: {text}"]}


def test_frames_of_other_settings_or_inputs_are_all_listed(shot, job, root):
    assert len(faults(root, job.replace(grain="off"))["Provenance"]) == 4
    write_image(frame(shot.matte, 1004), np.roll(shot.mattes[3], 1, axis=0))
    assert len(faults(root, job)["Provenance"]) == 4  # each frame may have drawn on that one


def test_the_plate_passed_off_as_a_result_is_caught(shot, job, root):
    shutil.copyfile(frame(shot.plate, 1002), frame(shot.output, 1002))
    assert faults(root, job) == {"Provenance": ["clean.1002.exr: was not written by drcn."]}


def test_a_production_plate_passes_until_its_alpha_changes_inside_the_hole(tmp_path, root):
    shot = make_shot(tmp_path, frames=2)
    for index, number in enumerate(shot.numbers):
        pixels = np.dstack([shot.plates[index], np.ones((48, 64), np.float16)])
        pixels[2, 2] = np.nan
        code = {"smpte:TimeCode": (oiio.TypeTimeCode, (0x01000000 + index, 0))}
        write_image(frame(shot.plate, number), pixels, origin=(-index, -2), display=(0, 0, 64, 48), attributes=code)
    job = shot.job(aovs=True, shot="sh020")
    drcn_engine.inpaint(job)
    assert publish(root / "whole", [job]).folders
    rewrite(frame(shot.output, 1001), nudge(20, 10, channel=3))
    assert faults(root / "changed", job) == {
        "Untouched pixels": ["clean.1001.exr: A differs from the plate in 1 pixel (at x=10, y=18)."]
    }


def test_an_erased_alpha_may_become_solid_in_the_hole_and_nothing_else(tmp_path, root, plain_engine):
    shot = make_shot(tmp_path, frames=3)
    for number, plate, matte in zip(shot.numbers, shot.plates, shot.mattes, strict=True):
        write_image(frame(shot.plate, number), np.dstack([plate, 1 - matte]))
    job = shot.job(matte=None, matte_channel="A", invert_matte=True)
    notes = job.replace(base=shot.output, frames="1003", context="1002-1003", output=tmp_path / "v2")
    for each in (job, notes):
        drcn_engine.inpaint(each)
        assert publish(root / "whole", [each]).folders
    rewrite(frame(shot.output, 1001), nudge(*IN_HOLE, channel=3))
    rewrite(frame(shot.output, 1002), nudge(40, 3, channel=3))
    assert len(faults(root / "changed", job)["Untouched pixels"]) == 2


@pytest.mark.parametrize(
    ("plate", "output"), [("dpx", "dpx"), ("dpx", "exr"), ("png", "tif"), ("dpx", "tif"), ("tif", "png")]
)
def test_other_formats_are_checked_as_exactly(tmp_path, root, plain_engine, plate, output):
    shot = make_shot(tmp_path, frames=2)
    job = shot.job(plate=tmp_path / f"scan.####.{plate}", output=shot.output.with_suffix(f".{output}"))
    for number, pixels in zip(shot.numbers, shot.plates, strict=True):
        codes = (np.clip(pixels.astype("f4"), 0, 1) * 65535).astype(np.uint16)
        ten_bits = {"oiio:BitsPerSample": 10} if plate == "dpx" else {}
        write_image(frame(job.plate, number), codes, attributes={"PixelAspectRatio": 1.33, **ten_bits})
    drcn_engine.inpaint(job)
    assert (publish(root / "whole", [job]).folders[0] / f"scan_cleanplate_v001.1002.{output}").exists()
    rewrite(frame(job.output, 1002), nudge(40, 3, bit=6 if output == "dpx" else 0))  # the lowest that is kept
    assert len(faults(root / "changed", job)["Untouched pixels"]) == 1


@pytest.fixture
def notes(shot, job):
    """The last two frames done again over the first result."""
    return job.replace(base=shot.output, frames="1003-1004", grain="off", output=shot.folder / "v2" / "clean.####.exr")


def test_frames_of_the_declared_base_pass_and_others_do_not(shot, notes, root):
    drcn_engine.inpaint(notes)
    manifest = read_manifest(publish(root / "whole", [notes]).folders[0])
    assert [output["from_base"] for output in manifest["outputs"]] == [True, True, False, False]
    assert frame(shot.output, 1001).as_posix() in manifest["inputs"]
    rewrite(frame(notes.output, 1001), nudge(*IN_HOLE))
    assert list(faults(root / "changed", notes)) == ["Provenance"]


def test_base_frames_are_held_to_the_original_plate(shot, notes, root):
    drcn_engine.inpaint(notes)
    for output in (shot.output, notes.output):
        rewrite(frame(output, 1001), nudge(40, 3))
    with pytest.raises(DrcnError, match=r"not a result of this plate.*clean\.1001"):
        publish(root, [notes])
    assert not root.exists()


def test_a_base_made_with_a_wider_matte_is_held_to_its_checksum(shot, notes, root):
    notes = notes.replace(feather=0, overwrite=True)
    drcn_engine.inpaint(shot.job(grow=2, overwrite=True))
    drcn_engine.inpaint(notes)
    assert publish(root / "whole", [notes]).warnings == []
    for output in (shot.output, notes.output):
        rewrite(frame(output, 1001), nudge(*IN_HOLE))
    assert list(faults(root / "changed", notes)) == ["Fill as rendered"]


def test_such_a_base_with_no_checksum_passes_with_a_warning_unless_too_much_changed(shot, notes, root):
    notes = notes.replace(feather=0, overwrite=True)
    drcn_engine.inpaint(shot.job(grow=2, overwrite=True))
    for number in shot.numbers:  # as drcn 0.2 wrote them
        rewrite(frame(shot.output, number), lambda spec, pixels: spec.erase_attribute("drcn/checksum"))
    drcn_engine.inpaint(notes)
    assert any("frames 1001-1002 with another matte" in text for text in publish(root / "whole", [notes]).warnings)
    rewrite(frame(notes.output, 1001), lambda spec, pixels: pixels * np.float16(1.01))
    assert "its hole had only" in faults(root / "graded", notes)["Untouched pixels"][0]


def test_a_large_invented_share_warns_of_each_frame_and_still_publishes(shot, job, root):
    for number, share in zip(shot.numbers, ["0.9", "0.0", "0.3", "0.2"], strict=True):
        rewrite(frame(shot.output, number), lambda spec, pixels, share=share: spec.attribute("drcn/invented", share))
    (warning,) = publish(root, [job]).warnings
    assert warning.endswith("35% of the fill is invented, and more than 25% on these frames: 1001, 1003.")


def test_handles_longer_than_the_shot_are_refused(job, root):
    with pytest.raises(DrcnError, match="Handles of 2 leave nothing of frames 1001-1004"):
        publish(root, [job.replace(handles=2)])


def test_every_part_of_a_multipart_file_is_checked(tmp_path, root, plain_engine):
    shot = make_shot(tmp_path, frames=1)
    samples = np.empty((48, 64), object)
    samples.fill(np.float32([1, 2]))
    deep = {"type": OpenEXR.deepscanline, "compression": OpenEXR.NO_COMPRESSION}
    identifiers = np.full((48, 64), 2**24 + 1, np.uint32)
    exrs.write(
        frame(shot.plate, 1001),
        exrs.part({"id": identifiers}, name="ids", compression=OpenEXR.NO_COMPRESSION),
        exrs.part(exrs.rgb(shot.plates[0]), name="rgba"),
        OpenEXR.Part(deep, {"Z": samples}, "deep"),
    )
    job, output = shot.job(), frame(shot.output, 1001)
    drcn_engine.inpaint(job)
    assert publish(root / "whole", [job]).folders
    stored = output.read_bytes().replace(identifiers[0, :2].tobytes(), np.uint32([2**24, 2**24 + 1]).tobytes(), 1)
    output.write_bytes(stored[:-4] + np.float32(3).tobytes())
    assert faults(root / "changed", job)["Untouched pixels"] == [
        "clean.1001.exr: id of ids differs from the plate in 1 pixel (at x=0, y=0).",
        "clean.1001.exr: the part deep differs from the plate.",
    ]


def test_no_fault_is_found_in_true_renders_of_real_files(shared, tmp_path, plain_engine):
    checked = 0
    for path in sorted((shared / "files").iterdir()):
        if all(part.unreadable for part in read_header(path).parts):
            continue
        folder, spec = tmp_path / path.stem, read_spec(path)
        hole = np.zeros((spec.height, spec.width), np.float16)
        hole[spec.height // 2 :, : spec.width // 3] = 1
        display = (spec.full_x, spec.full_y, spec.full_width, spec.full_height)
        matte = write_image(folder / "matte.exr", hole, origin=(spec.x, spec.y), display=display)
        (plate := folder / f"plate{path.suffix}").symlink_to(path)
        job = drcn_engine.Job(plate=plate, matte=matte, output=folder / f"clean{path.suffix}")
        drcn_engine.inpaint(job)
        assert [one.faults for one in inspect(job, folder / "review.mp4").frames] == [[]], path
        checked += 1
    assert checked > 5
