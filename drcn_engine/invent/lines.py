"""Continue straight lines that enter a hole on one side and leave it on the other.

Chords are drawn across the hole in every direction. Where the picture has the same slope across a chord at both of
its ends, that slope is carried along it. Lines that cross each keep their own.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.filters import Image, Mask, blur, grow, masked_blur
from drcn_engine.invent.sites import Site

DIRECTIONS = 3  # for each pixel of depth
RUN = 0.6  # how far beyond its ends a chord is checked, in depths
LEAST_RUN = 6  # pixels
ACROSS = 2.5  # pixels over which parallel chords pool their evidence
NOISE = 0.2  # of the ring's mean edge energy: fainter lines count for less
DOUBTFUL, SURE = 0.35, 0.75  # the share of the edge energy at its ends that a chord explains
DEFERENCE = 1.5  # how many times smaller a chord's error must be to count as much as the warps
POWER = 4


@dataclass(frozen=True)
class Chords:
    """Parallel chords, a pixel apart, in coordinates along and across them."""

    angle: float
    across: Image  # (N,)
    start: Image  # (N,), the last place before the hole
    stop: Image  # (N,), the first place after it

    @classmethod
    def through(cls, hole: Mask, outline: Image, angle: float) -> "Chords":
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        low, high = np.floor((outline @ turn.T).min(0)) - 2, (outline @ turn.T).max(0) + 3
        width, height = (high - low).astype(int)
        matrix = np.column_stack([turn, -low])
        turned = cv2.warpAffine(hole.view(np.uint8), matrix, (width, height), flags=cv2.INTER_NEAREST)
        row, column = np.divmod(np.flatnonzero(np.diff(turned.ravel())), width)
        sides = row[::2] + low[1], column[::2] + low[0], column[1::2] + 1 + low[0]
        return cls(angle, *(side.astype(np.float32) for side in sides))

    def only(self, kept: Mask) -> "Chords":
        return Chords(self.angle, self.across[kept], self.start[kept], self.stop[kept])

    def normal(self) -> Image:
        return np.array([-np.sin(self.angle), np.cos(self.angle)], np.float32)

    def places(self, along: Image, across: Image) -> tuple[Image, Image]:
        x, y = self.normal()
        return y * along + x * across, y * across - x * along

    def ends(self, gradient: Image, run: int) -> tuple[Image, Image]:
        """The (N, 2, 3) slope across each chord beyond its two ends, and the (N,) edge energy there."""
        steps, taper = np.arange(run, dtype=np.float32), np.linspace(1, 0.3, run, dtype=np.float32) / (0.65 * run)
        along = np.hstack([self.start[:, None] - steps, self.stop[:, None] + steps])
        x, y = self.places(along, self.across[:, None])
        dx, dy = (cv2.remap(part, x, y, cv2.INTER_LINEAR).reshape(-1, 2, run, 3) for part in gradient)
        normal = self.normal()
        return taper @ (dx * normal[0] + dy * normal[1]), (taper @ (dx * dx + dy * dy)).sum((1, 2)) / 2

    def explained(self, gradient: Image, run: int, floor: float) -> Image:
        """(N,): the share of the edge energy at the ends that belongs to a line from one to the other."""
        ends, energy = self.ends(gradient, run)
        beside = np.exp(-0.5 * np.minimum(abs(self.across[:, None] - self.across) / ACROSS, 6) ** 2)
        beside *= (self.start[:, None] < self.stop) & (self.stop[:, None] > self.start)
        return np.asarray(beside @ (ends[:, 0] * ends[:, 1]).sum(1) / (beside @ (energy + floor)))


def gradient_of(picture: Image, known: Mask) -> Image:
    return np.stack([cv2.Sobel(picture, -1, dx, 1 - dx, scale=1 / 8) * known[..., None] for dx in (1, 0)])


def continue_lines(site: Site, field: Image, error: Image) -> tuple[Image, Image]:
    """Correct (2, H, W, 3) slopes, whose (H, W) relative error is given, where a line is the better guess.

    Also returns (H, W): how much of the edge energy nearby, from 0 to 1, the lines now vouch for.
    """
    run, known, size = max(round(RUN * site.depth), LEAST_RUN), ~grow(~site.valid, 1), site.hole.shape
    hole = grow(site.hole, 1)
    sharp, soft = gradient_of(site.picture, known), gradient_of(masked_blur(site.picture, site.valid, 1.5), known)
    floor = NOISE * float((soft[:, known] ** 2).sum() / max(known.sum(), 1)) + 1e-8
    outline = cv2.convexHull(cv2.findNonZero(hole.view(np.uint8))).reshape(-1, 2)
    # Least squares at each pixel, of the slopes across all its chords: normal . gradient = slope.
    normals, slopes = np.zeros((*size, 2, 2), np.float32), np.zeros((*size, 2, 3), np.float32)
    for angle in np.linspace(0, np.pi, 2 * round(DIRECTIONS * site.depth / 2), endpoint=False):
        chords = Chords.through(hole, outline, angle)
        explained = chords.explained(soft, run, floor).clip(max=0.99)
        if not (kept := explained > DOUBTFUL).any():
            continue
        chords, explained = chords.only(kept), explained[kept]
        odds = np.minimum((explained - DOUBTFUL) / (SURE - DOUBTFUL), 1) / (DEFERENCE * (1 - explained)) ** POWER
        counts = (2 * (chords.stop - chords.start)).astype(int)
        chord = np.repeat(np.arange(len(counts)), counts)
        step = (np.arange(len(chord)) - (np.cumsum(counts) - counts)[chord]).astype(np.float32)
        x, y = chords.places(chords.start[chord] + step / 2, chords.across[chord])
        y, x = (np.rint(axis).astype(int).clip(0, n - 1) for axis, n in zip((y, x), size, strict=True))
        ends = chords.ends(sharp, run)[0] * odds[:, None, None]
        slope = ends[chord, 0] + ((ends[:, 1] - ends[:, 0]) / counts[:, None])[chord] * step[:, None]
        normal = chords.normal()
        normals[y, x] += odds[chord, None, None] * np.outer(normal, normal)
        slopes[y, x] += normal[:, None] * slope[:, None]
    y, x = np.nonzero(normals[..., 0, 0] + normals[..., 1, 1])
    weight = error[y, x, None, None] ** POWER
    normals, slopes = normals[y, x] * weight, slopes[y, x] * weight
    current = np.stack([field[0, y, x] + field[0, y, x - 1], field[1, y, x] + field[1, y - 1, x]], 1) / 2
    inertia = np.eye(2) * (1 + 0.02 * np.trace(normals, axis1=1, axis2=2))[:, None, None]
    change = np.zeros_like(field)
    change[:, y, x] = np.linalg.solve(normals + inertia, slopes - normals @ current).transpose(1, 0, 2)
    change[0, :, :-1] = (change[0, :, 1:] + change[0, :, :-1]) / 2
    change[1, :-1] = (change[1, 1:] + change[1, :-1]) / 2
    field, sure = field + change, np.zeros(size, np.float32)
    sure[y, x] = 1 - 1 / (1 + np.trace(normals, axis1=1, axis2=2))
    energy = (field * field).sum((0, 3))
    return field, blur(energy * sure, 4) / (blur(energy, 4) + floor)
