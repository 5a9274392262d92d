import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from drcn_engine.errors import InputError
from drcn_engine.fill.path import DEPTH
from drcn_engine.network.deform import DeformableConv
from drcn_engine.network.evidence import Evidence, Features, gather_evidence
from drcn_engine.network.pyramid import collapse, split
from drcn_engine.network.revision import Matches
from drcn_engine.network.store import Networks, digest_of, load_weights, save_weights
from drcn_engine.weights import SHIPPED_WEIGHTS

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "weights" / "version1.safetensors"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_pyramid_inverts_and_a_flat_picture_has_no_detail():
    image = torch.randn(2, 3, 24, 40) * 100
    torch.testing.assert_close(collapse(split(image, 3)), image, atol=1e-4, rtol=0)
    assert [float(band.abs().max()) for band in split(torch.full((1, 3, 8, 8), 2.0), 2)] == [0, 0, 2]


def test_the_deformable_convolution_agrees_with_a_plain_loop(device):
    layer = DeformableConv(2, 3).requires_grad_(False)
    features, offsets, modulation = torch.randn(1, 2, 4, 5), torch.randn(1, 2, 9, 4, 5) * 2, torch.rand(1, 9, 4, 5)
    kernel, expected = layer.mix.weight.view(3, 2, 9), layer.mix.bias.view(3, 1, 1).repeat(1, 4, 5)
    for y, x, tap in itertools.product(range(4), range(5), range(9)):
        at_x, at_y = (
            x + tap % 3 - 1 + float(offsets[0, 0, tap, y, x]),
            y + tap // 3 - 1 + float(offsets[0, 1, tap, y, x]),
        )
        for row, column in itertools.product(*((math.floor(at), math.floor(at) + 1) for at in (at_y, at_x))):
            if 0 <= row < 4 and 0 <= column < 5:
                share = (1 - abs(at_y - row)) * (1 - abs(at_x - column)) * modulation[0, tap, y, x]
                expected[:, y, x] += kernel[:, :, tap] @ features[0, :, row, column] * share
    result = layer.to(device)(*(part.to(device) for part in (features, offsets, modulation)))
    torch.testing.assert_close(result[0].cpu(), expected, atol=2e-3 if device == "cuda" else 1e-5, rtol=0)


def test_matches_move_whole_patches_of_a_finer_level():
    values = torch.arange(32.0).view(1, 1, 4, 8)
    swapped = Matches(torch.tensor([[[1], [0]]]), torch.ones(1, 2, 1), (1, 2)).move(values)
    assert torch.equal(swapped, values.roll(4, 3))


def evidence(noise):
    """A frame with a hole, and two candidates that show it, the second with noise."""
    truth = torch.nn.functional.interpolate(torch.rand(1, 3, 12, 14), (46, 52), mode="bicubic") * 0.3 + 0.3
    known, whole = torch.ones(1, 1, 46, 52), torch.cat([truth, torch.ones(1, 1, 46, 52)], 1)
    known[..., 12:32, 14:38] = 0
    candidates = torch.stack([whole, whole, whole * 0], 1)
    candidates[:, 1, :3] += noise * torch.nn.functional.interpolate(torch.randn(1, 3, 12, 14), (46, 52), mode="bicubic")
    features = Features(*torch.zeros(8, 1, 3, 1, 23, 26))
    features.mismatch[:, 1] = 0.5 * math.log1p(50 * noise)
    features.log_age[:, 0] = features.mismatch[:, 1] * 4 / 1.5  # so much older that both weigh the same
    return gather_evidence(whole * known, candidates, features, relight=True, temporal=False), truth


@pytest.mark.parametrize("depth", [2, 3, 5])
def test_untrained_networks_return_the_geometric_estimate_at_any_depth(depth):
    given, _ = evidence(0.002)
    assert (Networks().drcn(given, depth).picture - given.estimate).abs().max() < 2e-3


def test_the_shipped_weights_prefer_the_candidate_that_matches_the_ring():
    given, truth = evidence(0.08)
    picture = load_weights(SHIPPED_WEIGHTS).drcn(given, DEPTH, 1).picture
    assert (picture - truth)[..., 12:32, 14:38].std() < 0.5 * (given.estimate - truth)[..., 12:32, 14:38].std()


def test_weights_round_trip_and_the_shipped_ones_are_small(tmp_path):
    save_weights(Networks(3), tmp_path / "w.safetensors")
    assert digest_of(load_weights(tmp_path / "w.safetensors")) == digest_of(Networks(3)) != digest_of(Networks(4))
    assert SHIPPED_WEIGHTS.stat().st_size < 10e6


def test_weights_of_format_1_give_what_they_gave_in_0_2_0():
    """The values are from that version's networks, which saw only the first five features."""
    rng, networks = np.random.default_rng(0), load_weights(FORMAT_1)

    def noise(*shape):
        return torch.from_numpy(rng.random(shape, np.float32))

    frame = noise(1, 1, 16, 16).round(), noise(1, 3, 16, 16), noise(1, 3, 16, 16) * 0.1
    given = Evidence(*frame, noise(1, 6, 3, 16, 16) - 0.5, noise(1, 6, 16, 16).softmax(1), noise(1, 6, 8, 8, 8))
    picture = networks.drcn(given, 2, 1).picture[0, :, ::8, 5].flatten().tolist()
    correction = networks.judge(noise(1, 5, 2, 8, 8), noise(1, 24, 8, 8))[0, :, 3, 4].tolist()
    assert picture == pytest.approx([0.39619, 1.53944, 0.56399, 1.1609, 0.2497, 0.60946], abs=1e-4)
    assert correction == pytest.approx([0.08682, 0.04784], abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors, path: torch.save(tensors, path), "not a drcn weights file"),
        (lambda tensors, path: safetensors.torch.save_file(tensors, path), "not a drcn weights file"),
        (lambda tensors, path: safetensors.torch.save_file({}, path, {"drcn_format": "1"}), "not a drcn weights file"),
        (lambda tensors, path: safetensors.torch.save_file(tensors, path, {"drcn_format": "3"}), "Update drcn"),
        (
            lambda tensors, path: safetensors.torch.save_file(
                {k: v / 0 for k, v in tensors.items()}, path, {"drcn_format": "2"}
            ),
            "not finite",
        ),
    ],
)
def test_other_files_are_refused_as_weights(tmp_path, change, message):
    change({name: tensor.contiguous() for name, tensor in Networks().state_dict().items()}, tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=message):
        load_weights(tmp_path / "w.safetensors")
