"""What the networks are told of how far each candidate can be believed."""

import torch
from torch import Tensor

from drcn_engine.fill.maps import Layout, Maps
from drcn_engine.fill.relight import RingFit
from drcn_engine.imaging import blur, energy, gradients
from drcn_engine.motion.completion import compress
from drcn_engine.network.evidence import KEY, Features
from drcn_engine.scene.sources import Kind, is_kind

OLDEST = 20.0  # the networks know ages up to about this many frames
LIGHT_GAIN = 10.0  # brings working values to about the size of shifts in cells


def _distortion(maps: Maps) -> Tensor:
    """(B, L, 1, h, w): the size of the gradient of each candidate's flow, which is large where motions tear apart."""
    slopes = torch.cat(gradients(torch.cat([maps.source, maps.flow], 2).flatten(0, 1)), 1).unflatten(1, (2, 3))
    same = (slopes[:, :, 0].abs().sum(1, keepdim=True) == 0).float()
    size = energy(slopes[:, :, 1:].flatten(1, 2)).sqrt()
    total, share = blur(torch.cat([size * same, same], 1)).split(1, 1)
    return torch.div(total, share.clamp_min(0.05)).view_as(maps.source)


def features_of(layout: Layout, maps: Maps, shifts: Tensor, fit: RingFit) -> Features:
    ages = layout.times(maps).abs()
    # Far clean frames keep their proportions, which is what blends one into the next.
    ages = ages * (OLDEST / ages[:, :2].amax(1, keepdim=True).clamp_min(OLDEST))
    ages[:, KEY] = 1
    return Features(
        log_age=ages.clamp(0.5, OLDEST).log(),
        mismatch=fit.mismatch,
        shift=compress(energy(shifts).sqrt()),
        relighting=compress(energy(fit.light).sqrt() * LIGHT_GAIN),
        distortion=compress(_distortion(maps)),
        strain=compress(maps.strain * 0.3),
        rigid=maps.rigid * (maps.source >= 0),
        painted=is_kind(maps.source, Kind.CLEAN_FRAME).float(),
    )
