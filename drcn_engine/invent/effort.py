"""How hard a hole's structure is searched for."""

from dataclasses import dataclass

LEAST_DEPTH = 10  # pixels; a thinner hole gets the quick search. So does one of less than
LEAST_AREA = 1000  # pixels, or with less than
MAJOR = 1 / 4  # this share of all that is missing, unless it has
LARGE = 0.01  # this share of the picture


@dataclass(frozen=True)
class Pass:
    """One search for matches."""

    depth: int  # pixels from the hole's edge to its middle, at the scale where it is matched
    ring: float  # the width of what is matched, in depths
    windows: tuple[int, int, int]  # the most of each size, from the smallest
    stretches: int  # how many are searched
    found: int  # matches refined for each window
    rounds: int  # of chaining and sharing them
    finalists: int


@dataclass(frozen=True)
class Effort:
    passes: tuple[Pass, ...]  # all their matches are blended at the scale of the first
    directions: int  # that lines are tried in
    trusted: float  # the agreement at which warps replace patches, starting from half of it. Few agree more easily


FINE = Pass(30, 0.7, (16, 6, 2), stretches=22, found=24, rounds=2, finalists=44)
BROAD = Pass(14, 1.4, (6, 4, 1), stretches=22, found=16, rounds=1, finalists=16)  # for motifs larger than the hole
BRIEF = Pass(14, 0.7, (3, 1, 0), stretches=2, found=8, rounds=0, finalists=10)
THOROUGH = Effort((FINE, BROAD), directions=90, trusted=0.2)
QUICK = Effort((BRIEF,), directions=0, trusted=0.45)


def effort_for(depth: float, area: int, missing: int, picture: int) -> Effort:
    """For a hole, from its depth, its pixels, all that are missing, and the picture's."""
    large = area >= max(LEAST_AREA, min(MAJOR * missing, LARGE * picture))
    return THOROUGH if large and depth >= LEAST_DEPTH else QUICK
