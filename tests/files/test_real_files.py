"""Files that other programs wrote."""

import numpy as np
import pytest

from drcn_engine import InputError, Job, inpaint
from drcn_engine.files.channels import colour_channels, named
from drcn_engine.files.frames import read_header
from tests import exrs
from tests.shots import read_image, read_spec, write_image

REFUSED = {"deep_Trunks.exr": "deep pixels", "Rec709_YC.exr": "subsampled"}


def test_every_file_comes_back_exact_outside_the_matte_or_is_refused_with_its_cause(shared, tmp_path, plain_engine):
    paths = sorted((shared / "files").iterdir())
    assert len(paths) > len(REFUSED)
    for path in paths:
        (tmp_path / path.stem).mkdir()
        plate, output = tmp_path / path.stem / f"plate{path.suffix}", tmp_path / f"clean{path.suffix}"
        plate.symlink_to(path)
        job = Job(plate=plate, matte=tmp_path / "matte.exr", output=output, overwrite=True)
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                inpaint(job)
            continue
        spec = read_spec(plate)
        hole = np.zeros((spec.height, spec.width), bool)
        hole[spec.height // 3 : spec.height * 2 // 3, spec.width // 3 : spec.width * 2 // 3] = True
        display = (spec.full_x, spec.full_y, spec.full_width, spec.full_height)
        write_image(job.matte, hole.astype(np.float16), origin=(spec.x, spec.y), display=display)
        inpaint(job)
        before, after = read_image(plate), read_image(output)
        assert np.array_equal(exrs.bits(before)[~hole], exrs.bits(after)[~hole]), path
        assert (before[hole] != after[hole]).any(), path
        if path.suffix == ".exr":
            lossy = exrs.read(plate)[0][0]["compression"].name[:3] in ("B44", "DWA", "PXR")
            changed = exrs.changes(plate, output, ["preview", "tiles", *["compression"] * lossy])
            assert {name.removeprefix("albedo.") for _, name in changed} <= set("RGB"), path
            assert not any(part or where[~hole].any() for (part, _), where in changed.items()), path


@pytest.mark.parametrize(
    ("file", "view", "name", "expected"),
    [
        ("channelTestNukeSinglePart.exr", None, "rgba.alpha", (0, "A")),
        ("channelTestNukeSinglePart.exr", None, "character.A", (0, "character.alpha")),
        ("channelTestNukePartPerLayer.exr", None, "character.alpha", (1, "alpha")),
        ("channelTestNukePartPerLayer.exr", None, "other.mask", (3, "mask")),
        ("channelTestMultiViewNukeSinglePart.exr", "left", "A", (0, "left.A")),
        ("channelTestMultiViewNukeSinglePart.exr", "left", "character.mask", (0, "left.character.mask")),
        ("channelTestMultiViewNukeSinglePart.exr", None, "character.mask", (0, "character.mask")),
        ("multipart.0001.exr", None, "whitebarmask.mask", (9, "whitebarmask.mask")),
        ("multipart.0001.exr", "left", "whitebarmask", (3, "whitebarmask.mask")),
    ],
)
def test_channels_are_found_by_the_names_that_nuke_shows(shared, file, view, name, expected):
    assert [(c.part, c.name) for c in named(read_header(shared / "files" / file), name, view)] == [expected]


def test_the_second_view_of_a_real_stereo_file_is_found(shared):
    assert {c.part for c in colour_channels(read_header(shared / "files/multipart.0001.exr"), "left")} == {4}
    header = read_header(shared / "files/channelTestMultiViewNukeSinglePart.exr")
    assert [c.name for c in colour_channels(header, "left")] == ["left.R", "left.G", "left.B"]
