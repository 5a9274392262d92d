"""The best estimate of a hole: the warps' mean, each weighed cell by cell by its odds of being right."""

import numpy as np

from drcn_engine.invent.filters import Image, blur, grow, integrate, meet, resize, slopes
from drcn_engine.invent.geometry import points_of
from drcn_engine.invent.lines import continue_lines
from drcn_engine.invent.warps import Warps, energy, pool, soften, tall

# What each feature adds to the log odds. They were fitted together, as docs/invention.md tells.
MISS = -9.5  # log error of the warp's edges on the ring nearby, relative to their strength
TINT = -1.2  # log error of its colour there
STRENGTH = -1.1  # log strength of the edges that it brings, relative to the ring's
STRAIGHT = 1.7  # how far those edges run one way, from 0 to 1
ALONG = -1.6  # that, times its log error where they would meet the ring
FOREIGN = -3.0  # log distance of its chroma from any on the ring
VALID = 2.6  # log share of the cell and its neighbours that it has a valid source for
PRIOR = -3.0

DIRECTIONS = 12  # that edges are followed in
HUELESS = 0.02  # chroma closer than this is the same
BEAM = 1 / 6  # radians either side of each
LINED = 3  # the power of the lines' share that counts as agreement: chance lines in a texture have a small one
MOST_RESTORED = 2  # the largest gain that gives back the contrast lost in averaging


def error_along(warps: Warps, miss: Image, total: Image, angle: Image) -> Image:
    """(C, N): the relative error on the ring, from (C, M) energies, along a line at `angle` through each cell."""
    direction = np.rint(angle * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
    x, y = (points_of(warps.inside) - points_of(warps.on)[:, None]).transpose(2, 0, 1)
    bearing, wide, error = np.arctan2(y, x), warps.influence(0.5, 1), np.zeros_like(angle)
    for index in range(DIRECTIONS):
        beam = wide * np.exp(-((np.sin(bearing - index * np.pi / DIRECTIONS) / BEAM) ** 2).clip(max=20))
        ratio = (miss @ beam + 0.1 * warps.floor) / (total @ beam + 0.1 * warps.floor)
        np.copyto(error, ratio, where=direction == index)
    return error


def foreign_hue(warps: Warps) -> Image:
    """(C, N): log distance of a warp's chroma from the ring's, relative to how much the ring's own varies."""
    ring, given = (
        tints - tints.mean(3, keepdims=True) for tints in map(pool, (warps.site.picture[None], warps.colours))
    )
    ring, reach = ring[0, warps.on], warps.influence(0.5, 1) * warps.ring_cells[warps.on, None]
    usual = reach.T @ ring
    variance = ((ring * ring).sum(1) @ reach - (usual * usual).sum(1)).clip(0)
    return np.log1p(((given[:, warps.inside] - usual) ** 2).sum(2) / (4 * variance + HUELESS**2))


def log_odds(warps: Warps) -> Image:
    """(C, N) at the cells inside, against a smooth fill."""
    floor, reach, (dx, dy) = warps.floor, warps.reach, warps.edges
    miss, total = warps.on_ring(energy(warps.edges - warps.target)), warps.on_ring(warps.energies) + warps.ring_energy
    seen = warps.on_ring(warps.valids)
    tint = ((pool(warps.site.picture[None]) - pool(warps.colours))[:, warps.on] ** 2).mean(2)
    strength, cosine, sine, valid = (
        soften(pool(images), sigma)[:, warps.inside]
        for images, sigma in ((warps.energies, 1), (dx * dx - dy * dy, 1), (2 * dx * dy, 1), (warps.valids, 0.7))
    )
    along = error_along(warps, miss, total, (np.arctan2(sine, cosine) + np.pi) / 2)
    return (
        MISS * np.log((np.sqrt(miss + floor) @ reach) / (np.sqrt(total + floor) @ reach))
        + TINT * np.log(((tint * seen) @ reach / (seen @ reach + 1e-3) + 10 * floor) / warps.around)
        + STRENGTH * np.log((strength + floor) / warps.around)
        + np.hypot(cosine, sine) / (strength + floor) * (STRAIGHT + ALONG * np.log(along))
        + VALID * np.log(np.clip(2 * valid - 1, 1e-5, 1))
        + FOREIGN * foreign_hue(warps)
        + PRIOR
    )


def blend(warps: Warps, odds: Image, directions: int) -> tuple[Image, Image]:
    """The (H, W, 3) picture whose slopes are the warps' mean, and (H, W) how far they agree, from 0 to 1.

    Lines are tried in so many `directions`, and take over where they are the better guess.
    """
    site, chances = warps.site, np.exp(odds.clip(-30, 60))
    shares = np.zeros((len(odds), *warps.inside.shape), np.float32)
    shares[:, warps.inside] = chances / (chances.sum(0) + 1)
    weights = np.stack([resize(share, site.hole.shape) for share in shares])
    total = weights.sum(0)
    weights *= warps.valids
    weights *= total / (weights.sum(0) + 1e-3)

    steps = slopes(tall(warps.colours)).reshape(2, *warps.colours.shape)
    steps[1, :, -1] = 0  # from one warp to the next
    field = np.stack([np.einsum("dchw,chw->dhw", steps[..., channel], weights) for channel in range(3)], -1)
    shared = blur(energy(np.einsum("dchw,chw->dhw", warps.edges, weights)), 4)
    agreement = shared / (blur(np.einsum("chw,chw->hw", warps.energies, weights), 4) + 0.1 * warps.floor)
    field *= (np.maximum(agreement, MOST_RESTORED**-2) ** -0.5)[..., None]
    if directions:
        field, lined = continue_lines(site, field, 1.05 - agreement, directions)
        agreement = np.maximum(agreement, lined**LINED)
    field = np.where(grow(~site.valid, 1)[..., None], field, slopes(site.picture))
    return meet(integrate(field), site.picture, site.valid), agreement
