"""Revision's hard attention, for what no frame shows: each patch of the draft takes its best valid match.

Soft attention averages its matches and so blurs. Here matches are made on a coarse level and then move whole
patches at each finer one, where neighbours are encouraged to agree. The texture is the scene's own, and stays sharp.
"""

import itertools

import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import blur, dilate, double, energy, halve, pad, pad_to, size_of, spread

PATCH = 8
STRIDE = PATCH // 2
MOST_KEYS = 6000
DEEPEST = 10  # pixels from the hole's edge to its middle, on the level where matching starts
GUESSED = 0.5  # the weight in a match of a pixel that was itself copied
TEXTURE_SPREAD = 0.6  # the deviation of log contrast up to which surroundings count as one texture
MOST_EXCESS = 0.5  # in log contrast, by which a fill may be made to exceed its surroundings
MOST_REFINED = 12000  # a level with more patches only copies along the matches that it inherits


def windows(image: Tensor) -> Tensor:
    """A writable (H', W', C, PATCH, PATCH) view of all the patches of a (1, C, H, W) image."""
    return image[0].unfold(1, PATCH, 1).unfold(2, PATCH, 1).permute(1, 2, 0, 3, 4)


def patches_at(image: Tensor, places: Tensor) -> Tensor:
    """(..., C, PATCH, PATCH) at (..., 2) top-left corners as (y, x)."""
    return windows(image)[places[..., 0], places[..., 1]]


def phase_of(grid: Tensor) -> Tensor:
    """0 to 3. The patches of one phase do not overlap."""
    return grid[:, 0] % 2 * 2 + grid[:, 1] % 2


def detail(image: Tensor) -> Tensor:
    return image[:, :3] - blur(image[:, :3], 4)


class PatchLevel:
    """One level's picture, with a border of STRIDE, and the grid of overlapping patches over its hole.

    The picture has colour and then roughness, which keeps smooth patches from winning by their blandness.
    """

    def __init__(self, picture: Tensor, missing: Tensor, valid: Tensor) -> None:
        self.picture = pad(picture, STRIDE)
        self.missing = F.pad((missing > 0).float(), (STRIDE,) * 4)
        self.sure = 1 - (1 - GUESSED) * self.missing  # how much each pixel counts in a match
        barred = F.pad(1 - valid, (STRIDE,) * 4, value=1)
        self.usable = barred[0, 0].unfold(0, PATCH, 1).amax(2).unfold(1, PATCH, 1).amax(2) < 1e-3
        self.active = F.max_pool2d(self.missing, PATCH, STRIDE)[0, 0] > 0
        self.grid = self.active.nonzero()
        self.places = self.grid * STRIDE
        self.offsets = torch.zeros((*self.active.shape, 2), dtype=torch.long, device=picture.device)

    def inherit(self, coarser: "PatchLevel") -> None:
        rows, columns = ((torch.arange(n, device=self.grid.device) + 1) // 2 for n in self.active.shape)
        self.offsets = coarser.offsets[rows][:, columns] * 2
        enlarged = double(coarser.picture)[..., STRIDE:-STRIDE, STRIDE:-STRIDE]
        self.picture = torch.lerp(self.picture, enlarged, self.missing)

    def search(self, queries: Tensor) -> None:
        """Compare the patches at these (N, 2) points of the grid with a bounded set of valid ones."""
        keys = self.usable.nonzero()
        keys = keys[torch.linspace(0, len(keys) - 1, min(len(keys), MOST_KEYS), device=keys.device).long()]
        centre = self.picture.mean((2, 3), keepdim=True)
        image = self.picture - centre
        known = patches_at(image, keys)
        table = torch.cat([-2 * known, energy(known)], 1).flatten(1).T
        for grid in queries.split(256):
            places = grid * STRIDE
            own, sure = patches_at(image, places), patches_at(self.sure, places)
            sure = sure / sure.sum((2, 3), keepdim=True).clamp_min(1e-6)
            cost = torch.cat([own * sure, sure], 1).flatten(1) @ table + (energy(own) * sure).sum((1, 2, 3))[:, None]
            # Near patches share the hole's scale and focus, and more so along a row than across.
            distance = torch.hypot((keys[:, 0] - places[:, :1]) * 2.0, (keys[:, 1] - places[:, 1:]) * 1.0)
            best = ((cost + 1e-5) * (1 + 0.01 * distance)).min(1).indices
            self.offsets[grid[:, 0], grid[:, 1]] = keys[best] - places

    def peel(self) -> None:
        """Fill from the edge inwards, so that lines and borders that enter the hole are carried through it."""
        self.sure = (1 - self.missing).clamp_min(0.02)
        waiting = self.grid
        while len(waiting):
            support = patches_at(self.sure, waiting * STRIDE).mean((1, 2, 3))
            ready = support >= 0.6 * support.max()
            front, waiting = waiting[ready], waiting[~ready]
            self.search(front)
            for phase in range(4):
                grid = front[phase_of(front) == phase]
                y, x = (grid * STRIDE).T
                source = patches_at(self.picture, grid * STRIDE + self.offsets[grid[:, 0], grid[:, 1]])
                picture, sure = windows(self.picture), windows(self.sure)
                picture[y, x] = torch.where(sure[y, x] > 0.3, picture[y, x], source)
                sure[y, x] = sure[y, x].clamp_min(GUESSED)

    def refine(self) -> None:
        """Try the neighbours' offsets and small moves. Agreeing with a neighbour is rewarded."""
        steps = self.grid.new_tensor([[0, 1], [1, 0], [0, -1], [-1, 0]])
        for colour in range(2):  # as on a chessboard, so that neighbours do not just swap
            for grid in self.grid[self.grid.sum(1) % 2 == colour].split(1024):
                y, x = grid.T
                beside = (grid[:, None] + steps).clamp_min(0).minimum(grid.new_tensor(self.active.shape) - 1)
                own, others = self.offsets[y, x][:, None], self.offsets[beside[..., 0], beside[..., 1]]
                tried, places = torch.cat([own, others, own + steps], 1), grid[:, None] * STRIDE
                sources = (places + tried).clamp_min(0).minimum(grid.new_tensor(self.usable.shape) - 1)
                miss = energy(patches_at(self.picture, sources) - patches_at(self.picture, places))
                cost = (miss * patches_at(self.sure, places)).sum((2, 3, 4))
                agreeing = ((sources - places)[:, :, None] == others[:, None]).all(3).sum(2)
                cost = (cost + 1e-3) * 0.65**agreeing + ~self.usable[sources[..., 0], sources[..., 1]] * 1e9
                self.offsets[y, x] = (sources - places)[torch.arange(len(grid), device=y.device), cost.min(1).indices]

    def lay(self, relight: float) -> None:
        """Blend the matched patches into the hole, restoring the contrast that their overlap would cost.

        `relight` is how far each patch's mean is moved to that of the place where it lands.
        """
        ramp = torch.hann_window(2 * PATCH, device=self.grid.device)[1::2] ** 2
        window, channels = ramp[:, None] * ramp, self.picture.shape[1]
        image = torch.cat([self.picture, energy(detail(self.picture)), torch.ones_like(self.missing)], 1)
        sums = torch.zeros_like(image)
        for phase in range(4):
            grid = self.grid[phase_of(self.grid) == phase]
            places = grid * STRIDE
            source = patches_at(image, places + self.offsets[grid[:, 0], grid[:, 1]])
            source[:, :3] += relight * (patches_at(image[:, :3], places) - source[:, :3]).mean((2, 3), keepdim=True)
            windows(sums)[places[:, 0], places[:, 1]] += source * window
        laid = sums / sums[:, -1:].clamp_min(1e-9)
        # What the patches get wrong on the rim, they get wrong just inside it too.
        rim = (dilate(self.missing, 2) - self.missing) * (sums[:, -1:] > 0)
        laid[:, :3] += spread((image - laid)[:, :3], rim)
        image = torch.lerp(image, laid, self.missing)
        self.picture, fine = image[:, :channels], detail(image)
        wanted, got = (blur(power * self.missing, 3) + 1e-9 for power in (image[:, -2:-1], energy(fine)))
        self.picture[:, :3] += fine * ((wanted / got).sqrt().clamp(1, 1.6) - 1) * self.missing


def restore_contrast(picture: Tensor, missing: Tensor, valid: Tensor) -> Tensor:
    """Best matches are blander than the scene at large: bring the fill's mottling up to that around it."""
    fine = blur(picture.mean(1, keepdim=True), 2)
    band, inside = fine - blur(fine, 14), halve(missing)
    level = (blur(halve(band.abs()), 4) + 1e-3).log()
    near = halve(valid) * dilate(inside, 10)
    mean, square = spread(torch.cat([level, level * level], 1), near * 0.02).split(1, 1)
    # Uneven surroundings are edges and objects, not a texture, and say less about the hole.
    evenness = TEXTURE_SPREAD - (square - mean * mean).clamp_min(0).sqrt()
    wanted = mean + (1.5 * evenness).clamp_max(MOST_EXCESS)
    gain = (wanted - spread(level, inside * 0.1)).exp().clamp(1, 1.8)
    return picture + band * double(gain - 1) * (blur(missing, 4) * 2 - 1).clamp_min(0) * missing


def copy_patches(draft: Tensor, missing: Tensor, valid: Tensor) -> Tensor:
    """Give the `missing` part of a (1, 3, H, W) draft the structure and texture of its `valid` part."""
    height, width = size_of(draft)
    depth, core = 0, missing
    while dilate(1 - core, DEEPEST).min() < 0.5 and min(size_of(core)) >= 6 * PATCH:
        depth, core = depth + 1, halve(core)
    multiple = STRIDE << depth
    margins = 0, -width % multiple, 0, -height % multiple
    picture, missing, valid = pad_to(draft, multiple), F.pad(missing, margins), F.pad(valid, margins)
    sure = -dilate(-valid, 2)
    rough = blur(energy(detail(picture)).sqrt() * sure, 3) / blur(sure, 3).clamp_min(1e-3)
    fields = [torch.cat([picture, spread((rough + 0.003).log() * 0.12, sure)], 1), missing, valid]
    levels: list[PatchLevel] = []
    for _ in range(depth + 1):
        level = PatchLevel(*fields)
        if level.usable.sum() < (60 if levels else 1):
            break
        levels.append(level)
        fields = [halve(field) for field in fields]
    if not levels:
        return draft
    coarsest = levels[-1]
    coarsest.peel()
    for _ in range(3):
        coarsest.lay(0.15)
        coarsest.search(coarsest.grid)
        coarsest.refine()
    coarsest.lay(0.15)
    for coarser, level in itertools.pairwise(reversed(levels)):
        level.inherit(coarser)
        level.lay(0.7)
        if len(level.grid) <= MOST_REFINED:
            level.refine()
            level.refine()
            level.lay(0.7)
    filled = levels[0].picture[:, :3, STRIDE:-STRIDE, STRIDE:-STRIDE]
    return restore_contrast(filled, missing, valid)[..., :height, :width]
