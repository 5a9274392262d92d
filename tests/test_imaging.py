import pytest
import torch
from torch.nn import functional as F

from drcn_engine import imaging


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("size", [(1, 1), (1, 6), (7, 10), (16, 9)])
@pytest.mark.parametrize("name", ["halve", "blur", "reduce", "halve_and_blur"])
def test_a_filter_gives_the_same_by_matrices_and_by_slices(device, monkeypatch, name, size):
    image = noise(2, 3, *size).to(device)
    by_matrices = getattr(imaging, name)(image)
    monkeypatch.setattr(imaging, "SMALL", 0)
    torch.testing.assert_close(by_matrices, getattr(imaging, name)(image))


@pytest.mark.parametrize("factor", [1, 2, 3, 6])
def test_a_large_image_is_enlarged_as_torch_would(device, factor):
    image = noise(2, 3, 101, 110).to(device)
    expected = F.interpolate(image, scale_factor=factor, mode="bilinear")
    torch.testing.assert_close(imaging.enlarge(image, factor), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_neighbours_repeat_the_edge(layout):
    image = noise(2, 3, 5, 7).contiguous(memory_format=layout)
    ys, xs = torch.arange(5), torch.arange(7)
    expected = [image[..., (xs + way).clamp(0, 6)] for way in (-2, 2)]
    expected += [image[:, :, (ys + way).clamp(0, 4)] for way in (-2, 2)]
    assert all(map(torch.equal, imaging.neighbours(image, 2), expected))


def test_constants_made_while_rendering_serve_training_too():
    image = noise(1, 1, 13, 11)
    with torch.inference_mode():
        imaging.warp(imaging.blur(image), torch.zeros(1, 2, 13, 11))
    flow = torch.zeros(1, 2, 13, 11, requires_grad=True)
    imaging.warp(imaging.blur(image.requires_grad_()), flow).sum().backward()
    assert image.grad.any() and flow.grad.any()
