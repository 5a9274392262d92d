"""Put the camera's motion to the test, against the median of many frames that it has brought together.

The median has no passer-by in it. Where the frames scatter about it, the scene does not follow the camera; where
one frame alone departs from it, something is passing. Frames far apart are compared, since a slow parallax is too
slight to show between neighbours.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import blur, dilate, energy, erode, gradients, halve, push_pull, size_of, solid, warp
from drcn_engine.motion.cuts import WASHED_OUT, contrast_of
from drcn_engine.motion.light import light_change, relit, white_of
from drcn_engine.space import WorkingSpace

LEAST_SAMPLES = 3  # frames that must show a cell for its median to count
# In working values, on cells.
NOISE = 0.0012
TEXTURED = 0.004  # a slope, from one cell to the next, that can tell motions apart
SLIP = 0.12  # cells by which the typical frame may be out of place
CREEP = 0.08  # and from which its own flow is the better guide
OWN_SLIP = 0.6  # and any one frame
OTHER_COLOUR = 0.04
OTHER_THING = 0.15  # more than a shadow's or a reflection's difference
# A shadow, in log light.
SHADE_FLOOR = 0.05  # working values, added so that noise in the blacks does not count
DEEPEST_SHADE = 2.0
TINT, TINT_SHARE = 0.12, 0.3  # by which its colours may differ: always, and for each unit of its depth
MOTTLE = 0.05  # peaks and pits, which neither a hard shadow's edge nor a soft one's has
SUBJECT_SHARE, SUBJECT_REACH = 0.3, 3  # of the cells around, that make a subject; and how far it may then go on
# The vote on whether the hole's surroundings follow the camera.
VOTE_CELLS = 4  # along the side of a voting district
PLAIN_VOTE = 0.1  # for the camera, of a cell that cannot tell
HIDDEN_VOTE = 0.3  # and of one that is under the matte throughout: the matte itself then follows the camera
FAR_VOTE = 0.002  # of a cell that is not beside the hole
UNDISTURBED = 0.03  # the share of the ring that may move, on any frame, for the camera to be all that is needed


@dataclass(frozen=True)
class Median:
    """On the reference frame's cells."""

    image: Tensor  # (1, 4, h, w), masked
    detail: Tensor  # (1, 1, h, w)
    slope: Tensor  # (1, 1, h, w)
    slip: Tensor  # (1, 1, h, w): by how many cells the typical frame is out of place
    hidden: Tensor  # (1, 1, h, w): 1 where no frame shows the cell


@dataclass(frozen=True)
class Verdict:
    moving: Tensor  # (T, 1, h, w): 1 where a frame plainly does not follow the camera
    foreign: Tensor  # (T, 1, h, w): 1 where it shows other than the background; in the hole, as around it
    rigid: Tensor  # (1, 1, h, w): 1 in the regions that follow the camera
    undisturbed: Tensor  # (): whether nothing else moves around the hole


def _detail(images: Tensor) -> Tensor:
    """(B, 1, h, w): grey without its finest noise, and without light and shade."""
    seen = solid(images[:, 3:])
    soft = blur(torch.cat([images[:, :3].mean(1, keepdim=True) * seen, seen], 1))
    broad = blur(soft, 3)
    return soft[:, :1] / soft[:, 1:].clamp_min(1e-3) - broad[:, :1] / broad[:, 1:].clamp_min(1e-3)


def _median(values: Tensor, seen: Tensor) -> Tensor:
    """Over the batch, of what is seen; 0 where nothing is."""
    return (values + (seen / seen - 1)).nanmedian(0, keepdim=True).values.nan_to_num(0)


def median_of(samples: Tensor, flows: Tensor, space: WorkingSpace) -> Median:
    """From (S, 4, h, w) masked images and the flows to them from the reference frame, in the clearest one's light."""
    samples = warp(samples, flows, clamp=False)
    coarse = samples[..., ::4, ::4]
    contrast = contrast_of(coarse)
    clearest = samples.index_select(0, (contrast * coarse[:, 3].mean((1, 2))).argmax()[None]).expand_as(samples)
    samples = samples * (contrast >= WASHED_OUT * contrast.amax()).view(-1, 1, 1, 1)
    samples = relit(samples, light_change(samples, clearest, samples[:, 3:], space), space)
    seen = solid(samples[:, 3:]).floor()
    count = seen.sum(0, keepdim=True)
    known = (count >= min(LEAST_SAMPLES, len(samples))).float()
    # The sample of median brightness gives all three colours, at a third of the cost.
    middle = (samples[:, :3].sum(1, keepdim=True) + (seen / seen - 1)).nanmedian(0, keepdim=True).indices
    image = torch.cat([samples[:, :3].gather(0, middle.expand(-1, 3, -1, -1)) * known, known], 1)
    # Beside a matte, a frame's detail is cut short.
    details, inner = _detail(samples), solid(blur(seen, 2)).round()
    detail = _median(details, inner)
    scatter = blur(_median((details - detail).abs(), inner), 2)
    slope = blur(energy(torch.cat(gradients(detail), 1)).sqrt(), 2)
    return Median(image, detail, slope, ((scatter - NOISE) / (slope + 1e-6)).clamp(0, 1) * known, 1 - count.sign())


def _districts(cells: Tensor) -> Tensor:
    return halve(halve(cells))


def _subjects(frames: Tensor, usual: Tensor, both: Tensor, space: WorkingSpace) -> Tensor:
    """(T, 1, h, w): 1 near what is more than the usual picture in light or shade.

    A shadow moves too, but what it falls on does not move with it.
    """
    gains = (space.log_light(frames[:, :3] + SHADE_FLOOR) - space.log_light(usual[:, :3] + SHADE_FLOOR)) * both
    gain = gains.mean(1, keepdim=True)
    tint = gains.amax(1, keepdim=True) - gains.amin(1, keepdim=True)
    mottle = erode(dilate(gain, 1), 1) - dilate(erode(gain, 1), 1)
    other = (tint > TINT + TINT_SHARE * gain.abs()) | (gain.abs() > DEEPEST_SHADE) | (mottle > MOTTLE)
    return dilate((blur(other * both, 4) > SUBJECT_SHARE).float(), SUBJECT_REACH)


def judge_camera(median: Median, frames: Tensor, flows: Tensor, holes: Tensor, space: WorkingSpace) -> Verdict:
    """For (T, 4, h, w) masked images with their flows to the reference frame, and their (T, 1, h, w) holes."""
    fields = torch.cat([median.image, median.detail, median.slope, median.slip, median.hidden], 1)
    moved = warp(fields.expand(len(frames), -1, -1, -1), flows, clamp=False)
    usual, (detail, slope, slip, hidden) = moved[:, :4], moved[:, 4:].split(1, 1)
    usual = relit(usual, light_change(usual, frames, frames[:, 3:], space), space)
    seen = solid(frames[:, 3:])
    usual[:, :3] = usual[:, :3].minimum(white_of(frames))  # as a flash would have clipped it
    both = seen * solid(usual[:, 3:])
    difference = blur((frames[:, :3] - usual[:, :3]) * both).abs().amax(1, keepdim=True)
    other_detail = blur((_detail(frames) - detail).abs() * solid(blur(both, 2)), 2) > 3 * NOISE + OWN_SLIP * slope
    changed = both * ((slip > SLIP) | other_detail | (difference > OTHER_THING + 2 * slope))
    subjects = _subjects(frames, usual, both, space)
    moving = changed * subjects.maximum((slip > SLIP) * (slope > TEXTURED))
    foreign = both * (difference > OTHER_COLOUR + 2 * slope) * (slip < OWN_SLIP)
    steady = (both - changed) * (slope / TEXTURED).clamp(PLAIN_VOTE, 1)

    ring = dilate(_districts(holes).sign(), 1)
    weight = ring + FAR_VOTE
    against, votes = _districts(torch.cat([moving, moving + steady + HIDDEN_VOTE * hidden * holes], 1)).split(1, 1)
    against, votes = (blur((field * weight).mean(0, keepdim=True), 4) for field in (against, votes))
    dissent = push_pull(against / votes.clamp_min(1e-9), (votes * 0.5).clamp_max(1), gain=4)
    rigid = F.interpolate((dissent < 0.5).float(), scale_factor=VOTE_CELLS)[..., : seen.shape[2], : seen.shape[3]]

    unproved, visible = (_districts(field) * weight for field in (changed, seen))
    disturbed = unproved.sum((1, 2, 3)) / (visible.sum((1, 2, 3)) + 1e-6)
    undisturbed = (disturbed.amax() < UNDISTURBED) & ((holes * (1 - rigid)).amax() == 0)
    around = push_pull(_districts(foreign) / _districts(seen).clamp_min(1e-3), _districts(seen))
    foreign = torch.lerp(F.interpolate(around, size_of(seen), mode="nearest"), dilate(foreign, 1), seen)
    return Verdict(
        dilate(moving.maximum(both * (slip > CREEP) * subjects.maximum(slope > TEXTURED)), 1),
        foreign * rigid,
        rigid,
        undisturbed,
    )


def steadied(flows: Tensor, camera: Tensor, moving: Tensor, seen: Tensor, rigid: Tensor) -> Tensor:
    """Measured flows, with the camera's in their place wherever the scene is rigid and nothing plainly moves."""
    return torch.lerp(flows, camera + push_pull((flows - camera) * moving, seen, gain=4), rigid)
