"""Continue straight lines that enter a hole on one side and leave it on the other.

Chords are drawn across the hole in every direction. Where the picture has the same slope across a chord at both of
its ends, that slope is carried along it. A line that has only one end fades out. Lines that cross each
keep their own.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.invent.filters import Image, Mask, blur, grow, masked_blur
from drcn_engine.invent.sites import Site

RUN = 0.6  # how far beyond its ends a chord is checked, in depths
LEAST_RUN = 6  # pixels
ACROSS = 2.5  # pixels over which parallel chords pool their evidence
NOISE = 0.2  # of the ring's mean edge energy: fainter lines count for less
FADE = 0.25  # depths over which a line with one end loses its odds
POWER = 4  # of the ratio of the warps' error to a line's, which gives its odds
LEAST_ODDS = 0.05  # a less likely chord is not drawn

# For a line that has both ends, only the first, and only the last:
DOUBTFUL = np.array([0.35, 0.6, 0.6], np.float32)  # the share of the edge energy there that it must explain
SURE = np.array([0.75, 0.85, 0.85], np.float32)
DEFERENCE = np.array([1.5, 4, 4], np.float32)  # how many times smaller its error must be to count as much as the warps
MOST_ODDS = np.array([np.inf, 2, 2], np.float32)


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
        """The (N, 2, 3) slope across each chord beyond its two ends, and the (N, 2) edge energy there."""
        steps, taper = np.arange(run, dtype=np.float32), np.linspace(1, 0.3, run, dtype=np.float32) / (0.65 * run)
        along = np.hstack([self.start[:, None] - steps, self.stop[:, None] + steps])
        x, y = self.places(along, self.across[:, None])
        dx, dy = (cv2.remap(part, x, y, cv2.INTER_LINEAR).reshape(-1, 2, run, 3) for part in gradient)
        normal = self.normal()
        return taper @ (dx * normal[0] + dy * normal[1]), (taper @ (dx * dx + dy * dy)).sum(2)

    def explained(self, gradient: Image, run: int, floor: float) -> Image:
        """(N, 3): the share of the edge energy that is a line along the chord: at both ends, the first, the last."""
        ends, energy = self.ends(gradient, run)
        beside = np.exp(-0.5 * np.minimum(abs(self.across[:, None] - self.across) / ACROSS, 6) ** 2)
        beside *= (self.start[:, None] < self.stop) & (self.stop[:, None] > self.start)
        return (
            beside
            @ (ends[:, [0, 0, 1]] * ends[:, [1, 0, 1]]).sum(2)
            / (beside @ (np.column_stack([energy.mean(1), energy]) + floor))
        )

    def draw(self, ends: Image, odds: Image, fade: float) -> tuple[Image, Image, Image, Image]:
        """Points every half pixel along the chords: their x, y, odds, and (P, 3) slope times those odds."""
        lengths = self.stop - self.start
        counts = (2 * lengths).astype(int)
        chord = np.repeat(np.arange(len(counts)), counts)
        gone = (np.arange(len(chord)) - (np.cumsum(counts) - counts)[chord]).astype(np.float32) / 2
        left, (both, first, last) = lengths[chord] - gone, odds[chord].T
        first = both * left / (gone + left) + first * np.exp(-np.minimum(gone / fade, 30))
        last = both * gone / (gone + left) + last * np.exp(-np.minimum(left / fade, 30))
        x, y = self.places(self.start[chord] + gone, self.across[chord])
        return x, y, first + last, ends[chord, 0] * first[:, None] + ends[chord, 1] * last[:, None]


def gradient_of(picture: Image, known: Mask) -> Image:
    return np.stack([cv2.Sobel(picture, -1, dx, 1 - dx, scale=1 / 8) * known[..., None] for dx in (1, 0)])


def continue_lines(site: Site, field: Image, error: Image, directions: int) -> tuple[Image, Image]:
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
    for angle in np.linspace(0, np.pi, directions, endpoint=False):
        chords = Chords.through(hole, outline, angle)
        explained = chords.explained(soft, run, floor).clip(max=0.99)
        odds = np.clip((explained - DOUBTFUL) / (SURE - DOUBTFUL), 0, 1) / (DEFERENCE * (1 - explained)) ** POWER
        if (kept := odds.max(1, initial=0) > LEAST_ODDS).any():
            chords, odds, normal = chords.only(kept), np.minimum(odds[kept], MOST_ODDS), chords.normal()
            x, y, weight, slope = chords.draw(chords.ends(sharp, run)[0], odds, FADE * site.depth)
            y, x = (np.rint(axis).astype(int).clip(0, n - 1) for axis, n in zip((y, x), size, strict=True))
            normals[y, x] += weight[:, None, None] * np.outer(normal, normal)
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
