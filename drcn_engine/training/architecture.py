"""Generated pictures of built things in perspective: façades, arcades, bricks, tiles, railings and floors."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]
Rng = np.random.Generator

BAY = 64  # texels along each side of the motif that a surface repeats
OVERSAMPLING = 2


def paint(rng: Rng, lightness: float | None = None) -> NDArray[np.float64]:
    """A muted colour, now and then a strong one."""
    lightness = rng.uniform(0.25, 0.85) if lightness is None else lightness
    return np.asarray(lightness * np.exp(rng.normal(0, rng.choice([0.04, 0.12, 0.3]), 3))).clip(0, 1)


def block(motif: Picture, left: float, top: float, right: float, bottom: float, colour: NDArray[np.float64]) -> None:
    """Paint a rectangle, given in fractions of the motif and at least a texel wide."""
    y, x = round(top * BAY), round(left * BAY)
    motif[y : max(round(bottom * BAY), y + 1), x : max(round(right * BAY), x + 1), :3] = colour


def window(rng: Rng, motif: Picture) -> None:
    wall, glass, trim = motif[0, 0, :3].astype(float), paint(rng, rng.uniform(0.05, 0.45)), paint(rng)
    side, top, bottom = rng.uniform(0.05, 0.33), rng.uniform(0.08, 0.3), rng.uniform(0.65, 0.9)
    block(motif, side - 0.04, top - 0.04, 1.04 - side, bottom + 0.04, trim)
    block(motif, side, top, 1 - side, bottom, glass)
    block(motif, side, top, 1 - side, top + rng.uniform(0, 0.1), glass * 0.4)
    for x in np.linspace(side, 1 - side, rng.integers(2, 6))[1:-1]:
        block(motif, x - 0.01, top, x + 0.01, bottom, trim)
    for y in np.linspace(top, bottom, rng.integers(2, 5))[1:-1]:
        block(motif, side, y - 0.01, 1 - side, y + 0.01, trim)
    if rng.random() < 0.6:  # a cornice, and its shadow
        block(motif, 0, 0.92, 1, 0.96, wall * 1.2)
        block(motif, 0, 0.96, 1, 1, wall * 0.5)
    motif[..., 3] = 0.2
    motif[round(top * BAY) : round(bottom * BAY), round(side * BAY) : round((1 - side) * BAY), 3] = 2


def arch(rng: Rng, motif: Picture) -> None:
    wall, radius = motif[0, 0, :3].copy(), round(rng.uniform(0.25, 0.4) * BAY)
    middle, spring = BAY // 2, round(rng.uniform(0.45, 0.6) * BAY)
    for inset, shade in (-3, rng.uniform(0.7, 1.3)), (0, 0.55), (3, rng.uniform(0.1, 0.4)):
        colour, reach = (*(wall * shade).tolist(), 1), radius - inset
        cv2.circle(motif, (middle, spring), reach, colour, -1)
        cv2.rectangle(motif, (middle - reach, spring), (middle + reach, BAY), colour, -1)
    block(motif, 0, 0, 1, 0.05, paint(rng))


def tile(rng: Rng, motif: Picture) -> None:
    if rng.random() < 0.4:
        other = paint(rng)
        block(motif, 0, 0, 0.5, 0.5, other)
        block(motif, 0.5, 0.5, 1, 1, other)
    joint, width = paint(rng, rng.choice([0.12, 0.8])), rng.uniform(0.02, 0.1)
    block(motif, 0, 0, 1, width, joint)
    block(motif, 0, 0, width * rng.uniform(0.4, 1), 1, joint)


def railing(rng: Rng, motif: Picture) -> None:
    metal, width = paint(rng, rng.choice([0.1, 0.85])), rng.uniform(0.02, 0.08)
    for x in np.linspace(0, 1, rng.integers(2, 7), endpoint=False):
        block(motif, x, 0, x + width, 1, metal)
        block(motif, x + width, 0, x + 1.4 * width, 1, metal * 0.5)
    for y in rng.random(rng.integers(1, 3)) * 0.9:
        block(motif, 0, y, 1, y + width, metal)


def boards(rng: Rng, motif: Picture) -> None:
    for y in rng.random(rng.integers(2, 6)) * 0.9:
        block(motif, 0, y, 1, y + rng.uniform(0.02, 0.3), paint(rng))
    motif[..., 3] = 0


MOTIFS: list[Callable[[Rng, Picture], None]] = [window, window, arch, tile, tile, railing, boards]


def clouds(rng: Rng, size: tuple[int, int], wavelength: float) -> Picture:
    """(H, W) smooth noise of about unit deviation."""
    coarse = rng.standard_normal([int(n / wavelength) + 2 for n in size], np.float32)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


def surface(rng: Rng, across: Picture, down: Picture, bay: float) -> Picture:
    """(H, W, 3): a repeating surface, at coordinates on it. No two bays are lit or worn quite alike."""
    motif = np.ones((BAY, BAY, 4), np.float32)  # colour, and how much that differs from bay to bay
    motif[..., :3] = paint(rng)
    draw = MOTIFS[rng.integers(len(MOTIFS))]
    draw(rng, motif)
    width, height = bay * rng.uniform(0.6, 1.4), bay * rng.uniform(0.6, 1.4)
    bricks = draw is tile and rng.random() < 0.5
    down = down / (height * (0.35 if bricks else 1)) + rng.random()
    across = across / width + rng.random()
    if bricks:
        across += np.floor(down) * 0.5
    elif rng.random() < 0.3:  # bays of uneven width
        across += 0.25 * np.sin(across * rng.uniform(1, 3))

    def repeat(texture: Picture, scale: float, kind: int) -> Picture:
        x, y = (axis * np.float32(scale / len(texture)) for axis in (across, down))
        x, y = ((axis - np.floor(axis)) * len(texture) - 0.5 for axis in (x, y))
        return cv2.remap(texture, x, y, kind, borderMode=cv2.BORDER_WRAP)

    drawn = repeat(motif, BAY, cv2.INTER_LINEAR)
    bays = repeat(rng.standard_normal((32, 32), np.float32), 1, cv2.INTER_NEAREST)
    wear = repeat(clouds(rng, (128, 128), 2) + clouds(rng, (128, 128), 9), rng.uniform(10, 30), cv2.INTER_LINEAR)
    shade = 1 + rng.uniform(0, 0.15) * bays * drawn[..., 3] + rng.uniform(0, 0.06) * wear
    return np.asarray(drawn[..., :3] * shade[..., None])


def architecture(rng: Rng, size: int | tuple[int, int]) -> NDArray[np.float32]:
    """(H, W, 3) display values in [0, 1]: a wall or a corner, perhaps curved, perhaps with a floor before it."""
    height, width = (size, size) if isinstance(size, int) else size
    fine = height * OVERSAMPLING, width * OVERSAMPLING
    side = min(fine)
    y, x = ((np.arange(n, dtype=np.float32) - n / 2) / side for n in fine)
    y, x = y[:, None], x[None]
    lens = rng.uniform(0.9, 2)
    angles = np.array([rng.normal(0, 0.25), 0, rng.normal(0, 0.02 if rng.random() < 0.7 else 0.4)])
    rays = [row[0] * x + (row[1] * y + row[2] * lens) for row in cv2.Rodrigues(angles)[0].astype(np.float32)]
    right, down, ahead = rays
    bay = float(np.exp(rng.uniform(np.log(0.05), np.log(0.3)))) / lens
    picture: Picture = np.empty((*fine, 3), np.float32)
    picture[:] = paint(rng, 0.8)  # the sky
    nearest = np.full(fine, 5, np.float32)

    def place(closing: Picture, gap: float, coordinates: Callable[[Picture], tuple[Picture, Picture]]) -> None:
        """Draw the plane that lies `gap` away, which each ray approaches at the rate `closing`."""
        distance = gap / np.maximum(closing, np.float32(1e-3)) * lens
        shown = distance < nearest
        if shown.any():
            np.minimum(nearest, distance, out=nearest)
            cv2.copyTo(surface(rng, *coordinates(distance / lens), bay), shown.view(np.uint8), picture)

    corner = rng.normal(0, 0.25)
    turn = rng.uniform(-0.9, 0.9) * (rng.random() < 0.85)
    for yaw in [turn, turn - np.copysign(1.4, turn)][: 1 + (rng.random() < 0.35)]:
        sine, cosine = float(np.sin(yaw)), float(np.cos(yaw))
        along, bend = cosine * right - sine * ahead, rng.normal(0, 0.5) * (rng.random() < 0.25)

        def on_wall(reach: Picture, along: Picture = along, bend: float = bend) -> tuple[Picture, Picture]:
            return along * reach, down * reach + bend * (along * reach).clip(-1, 1) ** 2

        place(sine * right + cosine * ahead, max(cosine + sine * corner, 0.3), on_wall)
    if rng.random() < 0.45:
        sine, cosine = float(np.sin(turn)), float(np.cos(turn))
        place(
            down + 0.3 * ahead,
            rng.uniform(0.2, 0.6),
            lambda reach: ((cosine * right - sine * ahead) * reach, (sine * right + cosine * ahead) * reach),
        )
    picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    light = np.exp(rng.uniform(0, 0.2) * clouds(rng, (height, width), side / 4))
    if rng.random() < 0.3:  # cast shadows
        light *= 1 - rng.uniform(0.2, 0.5) * (clouds(rng, (height, width), side / 6) * rng.uniform(2, 30)).clip(0, 1)
    picture = cv2.GaussianBlur(picture * light[..., None], (0, 0), rng.uniform(0.3, 0.8))
    return np.asarray(picture.clip(0, 1), np.float32)
