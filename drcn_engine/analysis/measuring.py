"""One block of a shot's motion, light and cuts, as far as the pictures show them."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.analysis.camera import Camera
from drcn_engine.device import download, upload
from drcn_engine.footage import Mask
from drcn_engine.imaging import erode, halve, shrink, solid, warp, weighted_mean
from drcn_engine.motion.background import steadied
from drcn_engine.motion.carry import describe
from drcn_engine.motion.cuts import (
    AROUND,
    BLANK_CONTRAST,
    WASHED_OUT,
    abrupt,
    contrast_of,
    dissolving,
    flashes_and_fades,
    is_cut,
)
from drcn_engine.motion.flow import Flows, estimate, origins_of
from drcn_engine.motion.light import clipped, light_change, relit
from drcn_engine.motion.plane import TERMS
from drcn_engine.scene.pictures import Pictures
from drcn_engine.storage.entries import Entry

MATCHED_BATCHES = 4  # flow needs this much less memory for a cell than the networks do
BLACK = 0.03  # working values: a blank frame darker than this ends a take, and a brighter one is a flash
COLOUR_MARKS = slice(3, 5)  # `log_light` and `tint`

Halves = NDArray[np.float16]


@dataclass(frozen=True)
class Measured(Entry):
    """A block's T steps and T + 1 frames."""

    flows: Halves  # (2, T, 2, h, w): there and back, smoothly completed
    marks: Halves  # (T + 1, 5, h, w), as `Marks` names them
    light: NDArray[np.float32]  # (T, 4, TERMS): how much brighter the later frame is; last, 1 within a dissolve
    cut: Mask  # (T,): those to tell the artist of
    joined: Mask  # (T,): False where nothing can be followed across, and into or out of black
    # What completion starts from, on a grid of half as many cells.
    steps: Halves  # (2, T, C, h / 2, w / 2), as `Steps` packs them
    images: Halves  # (T + 1, 4, h / 2, w / 2)


@dataclass(frozen=True)
class Marks:
    """What a frame says of each of its cells, or of points in it."""

    seen: Tensor  # the share that may be looked at
    foreign: Tensor  # 1 where it is not the background that other frames agree on
    clipped: Tensor  # 1 where it is as bright as the frame gets
    log_light: Tensor
    tint: Tensor  # the log of how much of that is green

    @classmethod
    def of(cls, stack: Tensor) -> "Marks":
        return cls(*stack.split(1, 1))


def _fine(pictures: Pictures, frames: range, rows: slice, columns: slice) -> Tensor:
    """Grey masked images of part of some proxies."""
    proxies = upload(np.stack([pictures.proxy(index).image[:, rows, columns] for index in frames]), pictures.device)
    colour, share = proxies.float().split(3, 1)
    guard = erode(share.floor(), 1)  # against the fringe that a tight matte leaves
    return torch.cat([colour.mean(1, keepdim=True) * guard, guard], 1)


def _with_neighbours(pictures: Pictures, frames: range) -> Tensor:
    """Coarse masked images of these frames and of `AROUND` more on each side. The shot's ends are repeated."""
    indices = np.arange(frames.start - AROUND, frames.stop + AROUND).clip(0, len(pictures) - 1).tolist()
    return upload(np.stack([pictures.proxy(index).cells[:4, ::4, ::4] for index in indices]), pictures.device).float()


def _flows(camera: Camera, block: int, images: Tensor, flash: Tensor) -> Flows:
    """The camera's motion, unless the pictures prove it wrong."""
    pictures, rigidity, by_camera = camera.pictures, camera.rigidity(block), camera.flows(block)
    seen = origins_of(images[:, 3:])
    if rigidity.undisturbed:
        return Flows(by_camera, solid(seen))
    frames = camera.frames_of(block)
    flows = estimate(
        lambda span, *window: _fine(pictures, frames[span], *window), images, MATCHED_BATCHES * pictures.batching.cells
    )
    flow = flows.flow
    if rigidity.rigid.any():
        moving, rigid = (upload(mask, pictures.device).float() for mask in (rigidity.moving, rigidity.rigid))
        flow = steadied(flow, by_camera, origins_of(moving), seen, rigid)
    if camera.moves(block).measured.any():
        contrast = contrast_of(images[..., ::4, ::4])
        blank = contrast < WASHED_OUT * contrast.sort().values[len(contrast) // 2]
        lost = blank[1:] | blank[:-1] | (flash & bool(camera.moves(block).plausible))
        flow = torch.lerp(flow, by_camera, lost.float().repeat(2).view(-1, 1, 1, 1))
    return Flows(flow, flows.trust)


def measure(camera: Camera, block: int) -> Measured:
    pictures, space = camera.pictures, camera.pictures.space
    images, seen = pictures.on_cells(camera.frames_of(block))
    around = _with_neighbours(pictures, camera.frames_of(block))
    flash, fade = flashes_and_fades(around, space)
    flows, count = _flows(camera, block, images, flash), len(images) - 1

    small, small_flows = shrink(images), Flows(halve(flows.flow) / 2, halve(flows.trust))
    before, after = small[:-1], warp(small[1:], small_flows.flow[:count], clamp=False)
    trust = small_flows.trust[:count]
    # The changes into a flash and out of it cancel only if both are measured on the same cells.
    light = light_change(before, after, trust.maximum(flash.view(-1, 1, 1, 1)) + 0.01, space)
    before = relit(before, light, space)
    cut = is_cut(before, after, trust) & ~flash
    level = weighted_mean(small[:, :3].abs().amax(1, keepdim=True), small[:, 3:]).flatten()
    black = (contrast_of(small) < BLANK_CONTRAST) & (level < BLACK) & (small[:, 3].amax((1, 2)) > 0)
    cut, apart = download(torch.stack([cut & ~fade & abrupt(around), cut | (black[1:] != black[:-1])]))
    dissolve = F.pad(dissolving(before, after).float().view(-1, 1, 1), (0, TERMS - 1))

    log_light = space.log_light(images[:, :3].mean(1, keepdim=True))
    marks = Marks(
        seen,
        upload(camera.rigidity(block).foreign, pictures.device).float(),
        clipped(images).any(1, keepdim=True).float(),
        log_light,
        space.log_light(images[:, 1:2]) - log_light,
    )
    steps, filled = describe(small_flows, small)
    return Measured(
        flows=download(flows.flow.unflatten(0, (2, count)).half()),
        marks=download(torch.cat(list(vars(marks).values()), 1).half()),
        light=download(torch.cat([light, dissolve], 1)),
        cut=cut,
        joined=~apart,
        steps=download(steps.packed().half()),
        images=download(filled.half()),
    )
