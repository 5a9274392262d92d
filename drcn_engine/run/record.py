"""What every output frame says about how it was made."""

import base64
import hashlib
import math
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.frames import read_header
from drcn_engine.files.header import Header
from drcn_engine.files.samples import to_float
from drcn_engine.footage import Mask

_DIGEST_LETTERS = 32


@dataclass(frozen=True)
class Record:
    job: str  # digest of the settings and the weights
    inputs: str  # digest of every frame that could inform this one
    frame: int
    version: str  # of drcn
    weights: str  # SHA-256
    device: str  # cpu, cuda or mps; empty where there was nothing to fill
    hole: str  # digest of where this frame's hole and feather lay
    pixels: int  # in the hole and its feather
    confidence: float  # the mean over those pixels
    invented: float  # the share of them that no frame showed
    overlap: int  # pixels of the matte that the holdout kept
    checksum: str = ""  # from `change_checksum`. Frames of drcn 0.2 have none
    region: str = ""  # from `pack_region`: the hole, only where the matte alone does not give it

    def as_text(self) -> dict[str, str]:
        left_out = {name for name in ("checksum", "region") if not getattr(self, name)}
        return {name: str(value) for name, value in asdict(self).items() if name not in left_out}

    @classmethod
    def of(cls, header: Header) -> Self | None:
        """None for a frame that drcn did not write."""
        given = [field for field in fields(cls) if field.name in header.record]
        try:
            return cls(**{field.name: field.type(header.record[field.name]) for field in given})  # type: ignore[operator]
        except (TypeError, ValueError):
            return None

    def carried_hole(self, shape: tuple[int, int]) -> Mask | None:
        """The hole as (H, W), the plate's data window. None if the frame carries none, or a garbled one."""
        size = math.prod(shape)
        try:
            packed = zlib.decompressobj().decompress(base64.b64decode(self.region), size)
        except (ValueError, zlib.error):
            return None
        hole = np.unpackbits(np.frombuffer(packed, np.uint8), count=size).reshape(shape).view(bool)
        return hole if packed and hole_digest(hole) == self.hole else None


def read_record(path: Path) -> Record | None:
    return Record.of(read_header(path))


def hole_digest(hole: Mask) -> str:
    """Of an (H, W) hole within the plate's data window."""
    return hashlib.sha256(np.packbits(hole).tobytes()).hexdigest()[:_DIGEST_LETTERS]


def pack_region(hole: Mask) -> str:
    """An (H, W) hole within the plate's data window as text: a few kilobytes for a figure at 1080p."""
    return base64.b64encode(zlib.compress(np.packbits(hole).tobytes())).decode()


def change_checksum(index: NDArray[np.intp], plate: Sequence[NDArray[Any]], result: Sequence[NDArray[Any]]) -> str:
    """Of which pixels differ in colour from the plate, and what they have become, however the file is stored.

    Args:
        index: (N,) ascending, into the flattened data window. It may take in pixels that have not changed.
        plate: One (N,) for each colour channel, in order, as stored or as `to_float` gives it.
        result: Likewise.
    """
    before, after = (
        np.stack([to_float(channel).astype("<f4") for channel in channels], axis=1).view("<u4")
        for channels in (plate, result)
    )
    changed = (before != after).any(axis=1)
    digest = hashlib.sha256(index[changed].astype("<i8").tobytes() + after[changed].tobytes())
    return digest.hexdigest()[:_DIGEST_LETTERS]
