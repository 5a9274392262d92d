import numpy as np
import pytest
import torch

from drcn_engine.imaging import coordinates, dilate, push_pull, shrink, warp
from drcn_engine.motion.alignment import align
from drcn_engine.motion.carry import carry_both_ways, describe, invert
from drcn_engine.motion.completion import guess
from drcn_engine.motion.flow import Flows, estimate, grey
from drcn_engine.motion.plane import fit_plane
from drcn_engine.space import WorkingSpace
from tests.scenes import crossing, panning


def masked(frames, holes=None):
    colour = WorkingSpace.choose("linear").encode(torch.from_numpy(frames).permute(0, 3, 1, 2))
    seen = torch.ones_like(colour[:, :1]) if holes is None else torch.from_numpy(~holes)[:, None].float()
    return torch.cat([colour * seen, seen], 1)


def test_a_flow_holds_x_then_y_and_points_to_where_the_pixel_went():
    image, flow = torch.zeros(1, 1, 5, 7), torch.zeros(1, 2, 5, 7)
    image[0, 0, 3, 4], flow[:, 0], flow[:, 1] = 1, 3, 1
    assert (warp(image, flow)[0, 0] > 0.5).nonzero().tolist() == [[2, 1]]


@pytest.mark.parametrize("radius", [0, 1, 2, 5, 6])
def test_dilate_is_a_square_maximum(radius):
    mask = torch.rand(2, 1, 9, 23, generator=torch.Generator().manual_seed(0))
    assert torch.equal(dilate(mask, radius), torch.nn.functional.max_pool2d(mask, 2 * radius + 1, 1, radius))


def test_push_pull_keeps_what_is_known_and_stays_within_its_range():
    values, known = coordinates((31, 45), "cpu") + 5, torch.ones(1, 1, 31, 45)
    known[..., 8:25, 10:40] = 0
    filled = push_pull(values * known, known)
    assert torch.equal(filled * known, values * known) and (filled - values).abs().max() < 8 and filled.min() >= 5


@pytest.mark.parametrize("encoding", ["linear", "log", "display"])
def test_the_working_space_inverts(encoding):
    space, values = WorkingSpace.choose(encoding), torch.tensor([-65504, -0.5, -1e-6, 0, 1e-6, 0.18, 1000, 1e30])
    torch.testing.assert_close(space.decode(space.encode(values)), values, rtol=2e-5, atol=0)


@pytest.mark.parametrize("speed", [0.3, 11.0])
def test_a_moving_hole_does_not_drag_the_flow(speed, device):
    holes = crossing(2, 40, 50, 9)
    fine = masked(panning(2, speed) * np.float32([[[[1]]], [[[1.3]]]]), holes).to(device)
    found = estimate(lambda span, rows, columns: grey(fine)[span, :, rows, columns], shrink(fine), 100_000)
    flows, trust = found.flow.cpu(), found.trust.cpu()
    assert (flows[0, :, 14:34, 25:45] - torch.tensor([-speed / 2, 0]).view(2, 1, 1)).abs().mean() < 0.04
    assert trust[0, 0, 15:33, 26:44].max() == 0 and trust[0, 0, 3:10, 10:70].mean() > 0.9


def test_the_plane_ignores_a_minority_that_moves_otherwise():
    x, y = coordinates((60, 90), "cpu")[0]
    plane = torch.stack([1 + 0.03 * x - 0.02 * y, -2 + 0.01 * x])[None]
    flow = plane.clone()
    flow[..., 15:45, 30:60] += 6
    assert (fit_plane(flow, torch.ones(1, 1, 60, 90)) - plane).abs().mean() < 0.05


def test_inverting_a_flow_puts_the_higher_rank_in_front():
    flow = torch.zeros(1, 2, 8, 20)
    flow[0, 0, :, 2:6] = 8
    back, arrived = invert(flow, flow[:, :1])
    assert back[0, 0, 4, 11] == -8 and back[0, 0, 4, 17] == 0 and arrived[0, 0, 4, 3] == 0


def test_the_guess_from_the_past_carries_a_subject_into_the_hole():
    flows, seen = torch.zeros(2, 6, 2, 24, 48), torch.ones(7, 1, 24, 48)
    seen[..., 24:] = 0
    for t in range(6):
        flows[0, t, 0, 8:16, 14 + 2 * t : 20 + 2 * t], flows[1, t, 0, 8:16, 16 + 2 * t : 22 + 2 * t] = 2, -2
    trust = torch.stack([seen[1:], seen[1:]])
    steps, filled = describe(Flows((flows * trust).flatten(0, 1), trust.flatten(0, 1)), seen.expand(-1, 4, -1, -1))
    guesses = guess(steps, *carry_both_ways(steps, filled, [True] * 6, range(6))).flows
    assert guesses[5, 0, 0, 12, 27] == 0 and guesses[5, 3, 0, 12, 27] == pytest.approx(2, abs=0.2)


def test_alignment_finds_an_error_of_pace_from_the_candidates_alone():
    frames = masked(panning(5, 0.4))
    shifts = align(
        frames[1:2] * 0, frames[[0, 4], None], torch.tensor([-1.0, 3]).view(2, 1, 1, 1, 1).expand(-1, 1, 1, 48, 80)
    )
    torch.testing.assert_close(
        shifts[:, 0, 0, 10:-10, 10:-10].mean((1, 2)), torch.tensor([0.2, -0.6]), atol=0.03, rtol=0
    )
