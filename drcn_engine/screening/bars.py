"""Letterbox and pillarbox bars: finding them, cropping them off, and painting the part of a hole that lies in them."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from drcn_engine.footage import Footage, Mask, Pixels
from drcn_engine.screening.sampling import Floats, Tone, evenly, hidden

Image = TypeVar("Image", bound=NDArray[Any])

SIDES = ("top", "bottom", "left", "right")
DEEPEST = 0.45  # of the frame
THINNEST_PX = 2
BLOCKS, BLOCK_SAMPLES = 32, 8  # along a line; each block is averaged, which quiets noise and keeps pictures
FLAT = 0.004  # in tone: one 8-bit code
NOISIEST = 0.02  # the most that a block may differ from the bar's level, however noisy that is
FLAT_SHARE = 0.7  # of a line. The rest may be timecode, or the picture between two other bars
BAR_SHARE = 0.15  # of a line that a subtitle crosses
SOFTEST = 0.012  # an edge's width, of the frame's
SOFTEST_PX = 8
STEP = 4  # an edge is this many times what counts as flat; a sky's gradient is not
SETTLED = 0.08  # the edge has ended where a line adds less than this share of the step
NOISE_SAMPLES = 4096
OUTLIER = 7  # median deviations from the level: lettering, not noise


def turned(image: Image, side: str) -> Image:
    """A view of an (H, W, ...) image in which that side is the top."""
    lines = image.swapaxes(0, 1) if side in ("left", "right") else image
    return lines[::-1] if side in ("bottom", "right") else lines  # type: ignore[return-value]


@dataclass(frozen=True)
class Bar:
    solid: int = 0  # lines
    ramp: tuple[float, ...] = ()  # for each line of a soft edge, the picture's share
    level: tuple[float, ...] = ()  # in the plate's values

    @property
    def depth(self) -> int:
        return self.solid + len(self.ramp)


@dataclass(frozen=True)
class Bars:
    sides: tuple[Bar, ...] = (Bar(),) * len(SIDES)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(tuple(Bar(bar["solid"], tuple(bar["ramp"]), tuple(bar["level"])) for bar in stored["sides"]))

    @property
    def depths(self) -> list[int]:
        """In pixels, in the order of SIDES."""
        return [bar.depth for bar in self.sides]

    def __bool__(self) -> bool:
        return any(self.depths)

    def picture(self, size: tuple[int, int]) -> tuple[slice, slice]:
        top, bottom, left, right = self.depths
        return slice(top, size[0] - bottom), slice(left, size[1] - right)

    def paint(self, frame: Floats, hole: Mask, unseen: Mask, seed: int) -> None:
        """Give the hole's pixels in the bars their value, in an (H, W, 3) frame whose picture is already filled."""
        random = np.random.default_rng(abs(seed))
        for side, bar in zip(SIDES, self.sides, strict=True):
            lines, (line, along) = turned(frame, side), np.nonzero(turned(hole, side)[: bar.depth])
            if not line.size:
                continue
            # The bar's own pixels, dealt out again, have its level and its noise on this frame.
            shown = lines[: bar.solid][~turned(unseen, side)[: bar.solid]]
            shown = _typical(shown[:: 1 + len(shown) // NOISE_SAMPLES], bar.level)
            values = shown[random.integers(len(shown), size=line.size)]
            share = np.array([0] * bar.solid + [*bar.ramp], np.float32)[line, None]
            edge = lines[bar.depth, along]
            usable = (turned(hole | ~unseen, side)[bar.depth, along] & np.isfinite(edge).all(1))[:, None]
            lines[line, along] = values + share * (np.where(usable, edge, values) - values)


def _typical(pixels: Pixels, otherwise: tuple[float, ...]) -> Floats:
    """Those of (N, 3) pixels that are near their median."""
    finite = pixels[np.isfinite(pixels).all(1)].astype(np.float32)
    if not len(finite):
        return np.array([otherwise], np.float32)
    away = np.abs(finite - np.median(finite, 0)).max(1)
    return np.asarray(finite[away <= OUTLIER * np.median(away)])


@dataclass(frozen=True)
class _Margin:
    """One side of the sampled frames, from the border inwards."""

    away: Floats  # (frames, lines, BLOCKS): how far from the border's level, in tone; NaN where hidden
    contrast: Floats  # the same in the plate's values, in which a soft edge mixes
    flat: float  # how far still counts as that level
    tones: Floats  # (frames, 3): that level
    level: tuple[float, ...]  # and in the plate's values
    noiseless: bool
    softest: int  # lines

    def lines_at_level(self, share: float) -> Mask:
        """(lines,): those that have this share of their blocks at the level, on every frame."""
        return np.asarray(((self.away <= self.flat).sum(2) >= share * np.isfinite(self.away).sum(2)).all(0))

    def bar(self) -> Bar | None:
        """The bar, if it ends in a straight edge."""
        run = int(np.cumprod(self.lines_at_level(BAR_SHARE)).sum())
        flat = np.flatnonzero(self.lines_at_level(FLAT_SHARE)[:run])
        solid = int(flat[-1]) + 1 if flat.size else 0
        inner = solid + self.softest
        if solid < THINNEST_PX or inner >= self.away.shape[1]:
            return None
        edge = self.contrast[:, solid - 1 : inner + 1].swapaxes(1, 2)
        edge = edge[np.isfinite(edge).all(2) & (self.away[:, inner] > STEP * self.flat)]  # (blocks, lines)
        if len(edge) < (1 - FLAT_SHARE) * BLOCKS:
            return None
        late, rise, early = np.percentile(edge / edge[:, -1:], (25, 50, 75), 0)
        rise, late = rise[1:], late[1:]
        settled = (late[:-1] > 0.5) & (np.diff(rise) < SETTLED)
        if early[0] > 1 / STEP or not settled.any():  # a skyline starts sooner in some places than in others
            return None
        end = int(settled.argmax())
        return Bar(solid, tuple((rise[:end] / rise[end]).clip(0, 1).tolist()), self.level)


def _median(masked: Any, axis: int | None = None) -> Any:
    return np.ma.median(masked, axis)  # type: ignore[no-untyped-call, unused-ignore]


def _margin(footage: Footage, tone: Tone, side: str) -> _Margin | None:
    """None, and quickly, unless the border is flat."""
    frames = [(turned(footage.plate(n), side), turned(hidden(footage.masks(n)), side)) for n in evenly(footage.numbers)]
    depth, length = frames[0][1].shape
    softest = max(SOFTEST_PX, round(SOFTEST * depth))
    if DEEPEST * depth < THINNEST_PX + softest or length < BLOCKS:
        return None
    along = np.linspace(0, length - 1, BLOCKS * BLOCK_SAMPLES).round().astype(np.intp)

    def sampled(lines: int) -> Any:
        """(frames, lines, samples, 3), masked where hidden."""
        pixels = np.stack([plate[:lines, along] for plate, _ in frames]).astype(np.float32)
        pixels[np.stack([unseen[:lines, along] for _, unseen in frames])] = np.nan
        return np.ma.masked_invalid(pixels)

    def blocks(pixels: Any) -> Floats:
        return np.asarray(pixels.filled(np.nan).reshape(*pixels.shape[:2], BLOCKS, BLOCK_SAMPLES, 3).mean(3))

    border = sampled(THINNEST_PX)
    outer = np.ma.masked_invalid(tone(blocks(border)))
    if not outer.count():
        return None
    tones = _median(outer.reshape(len(frames), -1, 3), 1).filled(np.nan)
    noise = float(np.ma.filled(_median(np.abs(np.diff(outer, axis=2)).max(3)), 0))
    flat = min(FLAT + 2 * noise, NOISIEST)
    level = tuple(_median(border.reshape(-1, 3), 0).tolist())

    def margin(means: Floats) -> _Margin:
        away, contrast = np.abs(tone(means) - tones[:, None, None]).max(3), np.abs(means - level).mean(3)
        return _Margin(away, contrast, flat, tones, level, noise == 0, softest)

    if not margin(blocks(border)).lines_at_level(FLAT_SHARE).all():
        return None
    return margin(blocks(sampled(int(DEEPEST * depth))))


def _pair(footage: Footage, tone: Tone, sides: tuple[str, ...]) -> list[Bar]:
    """The bars of two opposite sides."""
    margins = [_margin(footage, tone, side) for side in sides]
    bars = [margin.bar() if margin else None for margin in margins]
    first, second = margins
    if first and second and not (np.abs(first.tones - second.tones) > 2 * NOISIEST).any():
        # Where the picture is as dark as the bar, or the hole hides the edge, the other side tells where that is.
        for at, margin in enumerate((first, second)):
            other = bars[1 - at]
            if other and not bars[at] and margin.lines_at_level(BAR_SHARE)[: other.solid].all():
                bars[at] = replace(other, level=margin.level)
        if all(bars):
            return [bar for bar in bars if bar]
    # One alone might be the sky over a level horizon, unless it has no grain and no stars.
    return [
        bar if bar and margin and margin.noiseless and not (margin.away[:, : bar.solid] > 0).any() else Bar()
        for bar, margin in zip(bars, margins, strict=True)
    ]


def find_bars(footage: Footage, tone: Tone) -> Bars:
    return Bars((*_pair(footage, tone, SIDES[:2]), *_pair(footage, tone, SIDES[2:])))
