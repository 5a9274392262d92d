"""Screening a shot: once, before the engine reads it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from drcn_engine.footage import Footage
from drcn_engine.screening.bars import Bars, find_bars
from drcn_engine.screening.cropped import Cropped
from drcn_engine.screening.dropouts import Suspect, scan_mattes
from drcn_engine.screening.fringe import measure_fringe
from drcn_engine.screening.sampling import Tone
from drcn_engine.storage.store import Store, key_of

VERSION = 3  # raise it when screening finds something else


@dataclass(frozen=True)
class Screening:
    filled: tuple[int, ...] = ()  # the frames that have a hole
    fringe: int = 0  # how many pixels the object shows outside its matte
    bars: Bars = field(default_factory=Bars)
    suspects: tuple[Suspect, ...] = ()  # placed on the picture inside the bars

    @property
    def dropouts(self) -> list[int]:
        """The frames where the matte misses the object."""
        return sorted({suspect.number for suspect in self.suspects})

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """From what `asdict` gave, by way of JSON."""
        suspects = (Suspect(s["number"], tuple(map(tuple, s["outline"])), s["margin_px"]) for s in stored["suspects"])
        return cls(tuple(stored["filled"]), stored["fringe"], Bars.from_dict(stored["bars"]), tuple(suspects))


def _screen(footage: Footage) -> Screening:
    tone = Tone.of(footage)
    bars = find_bars(footage, tone)
    picture = Cropped(footage, bars)
    filled, suspects = scan_mattes(picture, tone)
    fringe = measure_fringe(picture, tone, filled)
    if bars:  # a hole may lie in them alone
        filled = [number for number in footage.numbers if footage.masks(number).hole.any()]
    return Screening(tuple(filled), fringe, bars, tuple(suspects))


def screen(footage: Footage, store: Store) -> Screening:
    """Reads every matte and a few plates. With a warm cache it asks the footage for digests alone."""
    digests = [(number, footage.digest(number)) for number in footage.numbers]
    key = key_of("screening", VERSION, footage.size, footage.encoding, digests)
    if stored := store.recall(key):
        return Screening.from_dict(stored)
    found = _screen(footage)
    store.remember(key, asdict(found))
    return found
