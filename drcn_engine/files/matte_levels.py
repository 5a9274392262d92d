"""What a matte's values say over a whole shot: whether they are object numbers, and whether its black is lifted."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files.mattes import THRESHOLD_8_BIT, Matte, thinned

# As shares of white.
DARK = 0.125  # video black is 0.063, and log black 0.093
DIM = 0.25
WHITE = 0.9  # video white is 0.92
# As shares of the frame.
WIDE = 0.1
FEWEST_PIXELS = 256  # in fewer, a soft edge cannot be told from a background


@dataclass(frozen=True)
class Codes:
    """The values of an 8- or 16-bit matte. `|` joins those of two frames."""

    white: int = 0  # the greatest code that there could be; 0 if the matte is not of this kind
    used: frozenset[int] = frozenset()
    patches: frozenset[int] = frozenset()  # those that fill flat areas, as no soft edge does
    grounds: frozenset[int] = frozenset()  # those that cover most of some frame
    speckled: bool = False  # values above 0 are strewn over some frame, as noise is

    @classmethod
    def of(cls, plane: NDArray[Any]) -> "Codes":
        """Of (H, W) stored values."""
        if plane.dtype not in (np.uint8, np.uint16):
            return cls()
        plane, white = np.ascontiguousarray(plane), int(np.iinfo(plane.dtype).max)
        flat = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
        counts, flats = (
            cv2.calcHist([plane], [0], mask, [white + 1], [0, white + 1]).ravel()
            for mask in (None, flat.view(np.uint8))
        )
        used, patches, grounds = (
            frozenset(np.flatnonzero(test).tolist()) for test in (counts, flats > counts / 2, counts > plane.size / 2)
        )
        lit = counts[1:].sum()
        return cls(white, used, patches, grounds, bool(lit > WIDE * plane.size and flats[1:].sum() < WIDE * lit))

    def __or__(self, other: "Codes") -> "Codes":
        sets = self.used | other.used, self.patches | other.patches, self.grounds | other.grounds
        return Codes(max(self.white, other.white), *sets, self.speckled or other.speckled)

    def are_ids(self, threshold: float, *, mix: bool) -> bool:
        """Whether every code above 0 is an object's number, and so solid. `threshold` is that of a soft matte."""
        ids = self.used - {0}
        if not ids or max(ids) == 1:
            return bool(ids)
        top = max(ids) / self.white
        if top <= DARK:
            return len(self.used) > 1 and not self.speckled
        is_flat = 2 * len(ids & self.patches) >= len(ids)
        has_black_ground = 0 in self.used and self.grounds <= {0, max(ids)}
        if not (is_flat and has_black_ground):
            return False
        return top < (DIM if mix else WHITE) or any(code <= threshold * self.white for code in ids & self.patches)


@dataclass(frozen=True)
class Haze:
    """Values too dark to be an object and too bright to be black. `|` joins those of two frames."""

    black: float = 0  # the sums, over frames, of their shares of the frame
    haze: float = 0
    body: float = 0
    widest: tuple[float, float] = (0, 0)  # the haze's greatest share of any frame, and its level there

    @classmethod
    def of(cls, matte: Matte) -> "Haze":
        values = thinned(matte.values).astype(np.float32)
        if values.size < FEWEST_PIXELS:
            return cls()
        lit, bright = values > matte.threshold, values > DARK
        haze = values[lit & ~bright]
        share = haze.size / values.size
        level = float(np.median(haze)) if share else 0
        return cls(float((~lit).mean()), share, float(bright.mean()), (share, level))

    def __or__(self, other: "Haze") -> "Haze":
        return Haze(
            self.black + other.black, self.haze + other.haze, self.body + other.body, max(self.widest, other.widest)
        )

    def lifted_black(self) -> float | None:
        """Its level, if there is far more haze than a soft edge would account for."""
        share, level = self.widest
        is_wide = self.haze > WIDE * (self.black + self.haze + self.body)
        return level if share > 0.5 or (is_wide and self.haze > 2 * min(self.black, self.body)) else None


def lifted_black_error(subject: str, role: str, level: float) -> InputError:
    remedy = "Clamp that to 0"
    if role == "matte":
        clear = level * 1.1 + THRESHOLD_8_BIT  # of noise on the black
        remedy = f"Give --matte-threshold {clear:.2g} to take that for black, or --matte-threshold 0 to remove it too"
    return InputError(f"{subject}: its black is {level:.3g}. {remedy}.")


@dataclass(frozen=True)
class Levels:
    codes: Codes = Codes()
    haze: Haze = Haze()
    threshold: float = 0  # the greatest that the frames' formats call for

    def __or__(self, other: "Levels") -> "Levels":
        return Levels(self.codes | other.codes, self.haze | other.haze, max(self.threshold, other.threshold))

    def are_ids(self, subject: str, role: str, *, mix: bool, chosen_threshold: float | None) -> bool:
        """Whether the matte holds ids, and not coverage. Raises InputError where it could be read in two ways."""
        codes = self.codes
        is_ids, top = codes.are_ids(self.threshold, mix=mix), max(codes.used, default=0)
        if chosen_threshold is not None:  # which is about coverage, unless it would leave nothing
            return is_ids and top <= max(1, chosen_threshold * codes.white)
        if not (is_ids and top <= DARK * codes.white) and (level := self.haze.lifted_black()):
            raise lifted_black_error(f"{subject} would cover much of the picture", role, level)
        if is_ids and 0 not in codes.used and len(codes.used) > 1:
            remedy = "Pick the objects with --matte-id" if role == "matte" else "Make its background 0"
            raise InputError(f"{subject} holds ids from {min(codes.used)} to {top}, and none is 0. {remedy}.")
        return is_ids
