"""A plate with its tracked matte, as the Footage in which shadows are sought."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from drcn_engine.files.header import Window
from drcn_engine.footage import CleanFrame, Mask, Masks, Pixels
from drcn_engine.matte.finishing import matte_of
from drcn_engine.matte.pictures import KEPT_FRAMES
from drcn_engine.matte.tracks import Track
from drcn_engine.run.plate import Plate
from drcn_engine.shadows import Unshadowed
from drcn_engine.storage.store import Store


class MattedPlate:
    def __init__(self, plate: Plate, tracks: Sequence[Track], traced: Mapping[int, Mask]) -> None:
        """`traced` are drawings, by frame, that the matte must cover to the pixel."""
        self.numbers, self.size, self.encoding = plate.numbers, plate.canvas.shape, plate.encoding
        self.clean_numbers: Sequence[int] = ()
        self._tracks, self._traced = tracks, traced
        self._indices = {number: index for index, number in enumerate(plate.numbers)}
        self._read, self.matte = lru_cache(KEPT_FRAMES)(plate.read), lru_cache(KEPT_FRAMES)(self._matte)

    def _matte(self, number: int) -> Mask:
        matte = matte_of(self._tracks, self._indices[number], Window(0, 0, *self.size[::-1]))
        return matte | self._traced[number] if number in self._traced else matte

    def plate(self, number: int) -> Pixels:
        return self._read(number)

    def masks(self, number: int) -> Masks:
        return Masks(self.matte(number))

    def clean_frame(self, number: int) -> CleanFrame:
        raise KeyError(number)

    def digest(self, number: int) -> str:
        """Enough for a store that lasts one run."""
        return str(number)


def with_shadows(footage: MattedPlate, store: Path, progress: Callable[[str, int, int], None]) -> Callable[[int], Mask]:
    """A frame's matte with the object's shadow added. `store` is an empty folder."""
    found = Unshadowed(footage, Store(store), progress)

    def matte_at(number: int) -> Mask:
        shadow = found.shadow(number)
        return footage.matte(number) | shadow.visible if shadow else footage.matte(number)

    return matte_at
