"""Texture by patches: each patch of a guide takes its best valid match.

Matches are made on a coarse level and then move whole patches at each finer one, where neighbours are encouraged to
agree. The texture is the scene's own, and stays sharp.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from drcn_engine.invent.filters import (
    Image,
    Mask,
    channel_mean,
    grow,
    integrate,
    masked_blur,
    meet,
    mix,
    push_pull,
    resize,
    slopes,
    times,
)
from drcn_engine.invent.sites import Site

Places = NDArray[np.intp]  # (..., 2) as y, x

PATCH = 8
STRIDE = PATCH // 2
DEEPEST = 10  # pixels from the hole's edge to its middle, on the level where matching starts
MOST_KEYS = 4000  # the patches that are searched on that level
KEYS_PER_PATCH = 25
LEAST_KEYS = 60  # a level that offers fewer is too coarse
MOST_REFINED = 5000  # a level with more patches only copies along the matches of a coarser one
GUESSED = 0.5  # the weight in a match of a pixel that was itself invented
AGREEMENT = 0.65  # what each neighbour with the same offset multiplies a match's cost by
FAR = 0.03  # what each pixel of distance adds to that factor
ROUGHNESS = 0.18  # the weight of log contrast beside colour
FLAT = 0.003  # contrast below this is not told apart
FIRMEST = 0.8  # how far a fully trusted guide holds the picture that is matched
OWN_LIGHT = 0.22  # depths; what is smoother than this comes from the guide
MEAN_COLOUR = np.tile(np.diag(np.array([1, 1, 1, 0], np.float32)), (PATCH * PATCH, 1)) / PATCH**2
STEPS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])


def windows(image: Image, size: int = PATCH) -> Image:
    """A writable (H', W', size, size * C) view of all the patches of a contiguous image."""
    height, width, channels = image.shape
    row, pixel, sample = image.strides
    return as_strided(image, (height - size + 1, width - size + 1, size, size * channels), (row, pixel, row, sample))


def patches_at(image: Image, places: Places, size: int = PATCH) -> Image:
    """(..., size * size * C) at top-left corners."""
    return windows(image, size)[places[..., 0], places[..., 1]].reshape(*places.shape[:-1], -1)


def in_patch(mask: Image) -> Image:
    """(H', W'): whether the patch at each corner holds any of the mask."""
    found = cv2.dilate(mask.view(np.uint8), np.ones((PATCH, PATCH), np.uint8), anchor=(0, 0))
    return found[: 1 - PATCH, : 1 - PATCH] > 0


def scatter(patches: Image, places: Places, shape: tuple[int, ...], sharpness: int) -> Image:
    """Cross-fade (N, size, size * C) patches, which lie half a patch apart, into a new image of this shape."""
    size = patches.shape[1]
    ramp = np.sin((np.arange(size, dtype=np.float32) + 0.5) * np.float32(np.pi / size)) ** (2 * sharpness)
    ramp /= ramp + np.roll(ramp, size // 2)
    patches = patches * np.outer(ramp, ramp.repeat(shape[2]))
    laid = np.zeros(shape, np.float32)
    phases = (places // (size // 2) % 2) @ (2, 1)  # the patches of one phase do not overlap
    for phase in range(4):
        y, x = places[phases == phase].T
        windows(laid, size)[y, x] += patches[phases == phase]
    return laid


class Level:
    """One level's picture, and the grid of overlapping patches over its hole.

    The picture has colour and then roughness, which keeps smooth patches from winning by their blandness.
    """

    def __init__(self, site: Site, guide: Image, trust: Image, roughness: Image) -> None:
        size = site.hole.shape
        self.hole, self.trust = site.hole, resize(trust, size)
        self.guide = cv2.merge([resize(guide, size), roughness])
        self.picture = self.guide
        self.sure = cv2.merge([np.where(site.hole, np.float32(GUESSED), site.valid)] * 4)
        self.usable = ~in_patch(~site.valid)
        active = in_patch(site.hole)[::STRIDE, ::STRIDE]
        self.grid = np.argwhere(active)
        self.places = self.grid * STRIDE
        self.offsets = np.zeros((*active.shape, 2), np.intp)

    def matches(self) -> Places:
        return self.offsets[self.grid[:, 0], self.grid[:, 1]]

    def inherit(self, coarser: "Level") -> None:
        rows, columns = (np.maximum(np.arange(n) - 1, 0) // 2 for n in self.offsets.shape[:2])
        self.offsets = coarser.offsets[rows][:, columns] * 2
        self.picture = self.guide + times(resize(coarser.picture - coarser.guide, self.hole.shape), self.hole)

    def search(self, rng: np.random.Generator) -> None:
        """Compare every patch with a bounded set of valid ones."""
        keys = np.argwhere(self.usable)
        keys = keys[rng.permutation(len(keys))[: min(MOST_KEYS, KEYS_PER_PATCH * len(self.grid))]]
        image = self.picture - self.picture[self.hole].mean(0)
        known = patches_at(image, keys)
        table = np.hstack([-2 * known, channel_mean((known * known).reshape(len(keys), -1, 4)) * 4]).T
        rows, columns = keys.T.astype(np.float32)
        for start in range(0, len(self.grid), 256):
            grid, places = self.grid[start : start + 256], self.places[start : start + 256]
            own, sure = patches_at(image, places), patches_at(self.sure, places)
            cost = np.hstack([own * sure, sure[:, ::4]]) @ table
            cost += (own * own * sure).sum(1, keepdims=True) + 1e-3
            # Near patches share the hole's scale and focus, and more so along a row than across.
            y, x = places.T.astype(np.float32)[..., None]
            cost *= 1 + FAR * cv2.magnitude(2 * (rows - y), columns - x)
            self.offsets[grid[:, 0], grid[:, 1]] = keys[cost.argmin(1)] - places

    def refine(self) -> None:
        """Try the neighbours' offsets and small moves. Agreeing with a neighbour is rewarded."""
        for colour in range(2):  # as on a chessboard, so that neighbours do not just swap
            grid = self.grid[self.grid.sum(1) % 2 == colour]
            if not len(grid):
                continue
            places = grid * STRIDE
            beside = np.clip(grid[:, None] + STEPS, 0, np.array(self.offsets.shape[:2]) - 1)
            own, others = self.offsets[grid[:, 0], grid[:, 1]][:, None], self.offsets[beside[..., 0], beside[..., 1]]
            sources = places[:, None] + np.concatenate([own, others, own + STEPS], 1)
            sources = np.clip(sources, 0, np.array(self.usable.shape) - 1)
            tried = sources - places[:, None]
            miss = patches_at(self.picture, sources)
            miss -= patches_at(self.picture, places)[:, None]
            miss *= miss
            cost = (miss @ patches_at(self.sure, places)[..., None])[..., 0]
            code = (1 << 20, 1)
            agreeing = ((tried @ code)[:, :, None] == (others @ code)[:, None]).sum(2)
            cost = np.where(self.usable[sources[..., 0], sources[..., 1]], (cost + 1e-3) * AGREEMENT**agreeing, np.inf)
            self.offsets[grid[:, 0], grid[:, 1]] = tried[np.arange(len(grid)), cost.argmin(1)]

    def lay(self, relight: float) -> None:
        """Blend the matches into the hole. `relight` is how far each one's mean is moved to that of its place."""
        source = patches_at(self.picture, self.places + self.matches())
        shift = (patches_at(self.picture, self.places) - source) @ MEAN_COLOUR
        source += np.tile(relight * shift, PATCH * PATCH)
        laid = scatter(source.reshape(len(source), PATCH, -1), self.places, self.picture.shape, 2)
        self.picture = mix(self.guide, laid, self.hole * (1 - self.trust))


def roughness_of(site: Site) -> Image:
    """(H, W) weighted log contrast, carried smoothly through the hole."""
    grey = channel_mean(site.picture)
    contrast = masked_blur(np.abs(grey - masked_blur(grey, site.valid, 1.4)), site.valid, 1.5)
    return np.log(push_pull(contrast, ~grow(~site.valid, 1)) + FLAT) * ROUGHNESS


def match(sites: list[Site], guide: Image, trust: Image) -> Level:
    """Match from the last and coarsest of a site's halvings to the first."""
    fine, rng = roughness_of(sites[0]), np.random.default_rng(0)
    level, *finer = (
        Level(
            site, guide, trust, fine if site is sites[0] else (resize(fine, site.hole.shape) + roughness_of(site)) / 2
        )
        for site in reversed(sites)
    )
    for _ in range(2):
        level.search(rng)
        level.refine()
        level.lay(0.3)
    for each in finer:
        each.inherit(level)
        level = each
        level.lay(0.7)
        level.refine()
        level.refine()
        if level is not finer[-1]:
            level.lay(0.7)
    return level


def stitch(picture: Image, hole: Mask, level: Level, reach: float) -> None:
    """Give a picture's hole the slopes of a level's matches, which hides their seams. It keeps its own light."""
    scale = len(hole) // len(level.hole)
    size, places = PATCH * scale, level.places * scale
    corner = places.min(0)
    box = tuple(map(slice, corner, places.max(0) + size))
    base, hole = picture[box], hole[box]
    source = patches_at(picture, places + level.matches() * scale, size).reshape(-1, size, 3)
    steps = [scatter(axis.reshape(len(places), size, -1), places - corner, base.shape, 4) for axis in slopes(source)]
    change = np.stack([times(new - old, grow(hole, 1)) for new, old in zip(steps, slopes(base), strict=True)])
    base[:] = meet(base + integrate(change, reach**-2), base, ~hole)


def copy_patches(site: Site, guide: Image, trust: Image) -> Image:
    """(H, W, 3): the guide with its hole made of valid patches that look like it there.

    The guide is the picture with an estimate in the hole. `trust`, (H, W) from 0 to 1, is how closely to keep to it.
    """
    height, width = site.hole.shape
    top = max(int(np.ceil(np.log2(site.depth / DEEPEST))), 0)
    border = STRIDE << top
    margins = border, border + -height % border, border, border + -width % border

    def padded(image: Image, kind: int = cv2.BORDER_CONSTANT) -> Image:
        return cv2.copyMakeBorder(image, *margins, kind)

    valid, hole = (padded(mask.view(np.uint8)).view(np.bool_) for mask in (site.valid, site.hole))
    picture = padded(guide, cv2.BORDER_REPLICATE)
    sites = [Site(picture, valid, hole, site.depth)]
    while len(sites) <= top and np.count_nonzero(~in_patch(~(coarser := sites[-1].reduced(2)).valid)) >= LEAST_KEYS:
        sites.append(coarser)
    sites = [each for each in sites if np.count_nonzero(each.hole) <= MOST_REFINED * STRIDE**2]
    if not sites or in_patch(~sites[-1].valid).all():
        return guide
    stitch(picture, hole, match(sites, picture, padded(trust * FIRMEST)), OWN_LIGHT * site.depth)
    return picture[border : border + height, border : border + width]
