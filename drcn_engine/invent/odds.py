"""How likely each warp is to be right, cell by cell."""

import numpy as np

from drcn_engine.invent.filters import Image
from drcn_engine.invent.matching import points_of
from drcn_engine.invent.warps import Warps, energy, pool, soften

MISS, TINT, STRENGTH, ALONG, STRAIGHT, PRIOR = -7.3, -0.9, -0.85, -1.25, 1.3, -4.0
DIRECTIONS = 12


def log_odds(warps: Warps) -> Image:
    """(C, N) at the cells inside, against a smooth fill."""
    floor, inside, (dx, dy) = warps.floor, warps.inside, warps.edges
    reach, own = warps.reach(inside, 0.2, 1.5), energy(warps.edges)
    miss, both = warps.on_ring(energy(warps.edges - warps.target)), warps.on_ring(own) + warps.ring_energy
    around = warps.ring_energy @ reach + floor
    seen = warps.on_ring(warps.valids)
    tint = ((pool(warps.picture[None]) - pool(warps.colours))[:, warps.on] ** 2).mean(2)
    strength, cosine, sine = (soften(pool(a), 1)[:, inside] for a in (own, dx * dx - dy * dy, 2 * dx * dy))
    straight = np.hypot(cosine, sine) / (strength + floor)
    direction = np.rint((np.arctan2(sine, cosine) / np.pi + 1) * DIRECTIONS / 2).astype(int) % DIRECTIONS
    x, y = (points_of(inside) - points_of(warps.on)[:, None]).transpose(2, 0, 1)
    bearing, wide, along = np.arctan2(y, x), warps.reach(inside, 0.5, 1), np.zeros_like(straight)
    for index in range(DIRECTIONS):
        beam = wide * np.exp(-((6 * np.sin(bearing - index * np.pi / DIRECTIONS)) ** 2).clip(max=30))
        np.copyto(along, (miss @ beam + 0.1 * floor) / (both @ beam + 0.1 * floor), where=direction == index)
    return (
        MISS * np.log((np.sqrt(miss + floor) @ reach) / (np.sqrt(both + floor) @ reach))
        + TINT * np.log(((tint * seen) @ reach / (seen @ reach + 1e-3) + 11 * floor) / around)
        + STRENGTH * np.log((strength + floor) / around)
        + straight * (ALONG * np.log(along) + STRAIGHT)
        + 2 * np.log(np.clip(soften(pool(warps.valids), 0.7)[:, inside] * 2 - 1, 1e-5, 1))
        + PRIOR
    )


def shares_of(odds: Image) -> Image:
    chances = np.exp(odds.clip(-40, 60))
    return chances / (chances.sum(0) + 1)
