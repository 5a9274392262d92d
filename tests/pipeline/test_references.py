import numpy as np
import pytest
import torch

from drcn_engine.imaging import sample
from drcn_engine.pipeline.frames import Box, Frames
from drcn_engine.pipeline.key_fill import KeyFill
from drcn_engine.pipeline.references import References
from drcn_engine.pipeline.sightings import Reference
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.storage.store import Store


def frames_of(size, folder, device="cpu"):
    rng = np.random.default_rng(0)
    plates, holes = rng.random((2, *size, 3), np.float32), rng.random((2, *size)) < 0.2
    return Frames(ArrayFootage(plates, holes), Store(folder), torch.device(device), max(size) // 2)


@pytest.mark.parametrize("size", [(3, 5), (14, 26), (50, 75)])
def test_reading_by_pages_equals_sampling_whole_frames(device, tmp_path, size):
    frames = frames_of(size, tmp_path, device)
    hole = torch.from_numpy(frames.hole(1)).to(device)
    colour = torch.rand(3, int(hole.sum()), generator=torch.Generator().manual_seed(0)).to(device)
    key = KeyFill(frames, 1, "key", lambda: colour)
    references = References(frames, {1: key}, [Reference(0, "plate", None), Reference(1, "key", None)])
    plate, filled = (frames.crop(index, Box(0, 0, *size)) for index in (0, 1))
    filled[0, :3, hole], filled[0, 3] = colour, 1
    numbers = torch.arange(2, device=device).repeat_interleave(200)
    for source, views, mode in (
        (references.pixels, (plate, filled), "bicubic"),
        (references.thumbs, (frames.thumb(0).float(), key.thumb().float()), "bilinear"),
    ):
        spread = torch.rand(2, 400, 4, generator=torch.Generator().manual_seed(1)) * 1.2 - 0.1
        points = (spread * torch.tensor(views[0].shape[:1:-1]).view(2, 1, 1)).to(device)
        expected = [
            sample(view, part[None], mode=mode)[0] for view, part in zip(views, points.chunk(2, 1), strict=True)
        ]
        torch.testing.assert_close(source.read(numbers, points), torch.cat(expected, 1), atol=1e-3, rtol=0)


def test_a_thumbnails_pixel_is_the_mean_of_what_is_visible_in_it(tmp_path):
    frames = frames_of((8, 12), tmp_path)
    seen = ~frames.hole(0).reshape(4, 2, 6, 2, 1)
    share = torch.from_numpy(seen.mean((1, 3), np.float32))
    mean = torch.from_numpy((frames.footage.plate(0).reshape(4, 2, 6, 2, 3) * seen).mean((1, 3))) / share
    expected = torch.cat([frames.space.encode(mean) * share, share], 2).permute(2, 0, 1)
    assert share.min() < 1
    torch.testing.assert_close(frames.thumb(0)[0].float(), expected, atol=1e-3, rtol=0)
