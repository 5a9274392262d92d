"""The footage that a run learns from."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files.disk import write_whole
from drcn_engine.storage.store import key_of

CLIP_SUFFIXES = {".mp4", ".mov", ".webm", ".mkv", ".avi", ".264", ".h264"}
STILL_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp"}
UNPACKED = [cv2.IMWRITE_JPEG_QUALITY, 98]

Image = NDArray[np.uint8]


@dataclass(frozen=True)
class Sources:
    clips: list[Path]
    stills: list[Path]

    @classmethod
    def find(cls, folders: list[Path]) -> "Sources":
        files = [path for folder in folders for path in sorted(folder.rglob("[!.]*"))]
        clips, stills = ([f for f in files if f.suffix.lower() in kind] for kind in (CLIP_SUFFIXES, STILL_SUFFIXES))
        if max(len(clips), len(stills)) < 2:
            raise InputError(
                f"{', '.join(map(str, folders))} holds {len(clips)} clips and {len(stills)} stills. "
                "Training needs two of either, one to learn from and one to validate on."
            )
        return cls(clips, stills)

    def split(self, held_out: float, seed: int) -> tuple["Sources", "Sources"]:
        """Whole files for training, and others for validation."""
        rng, parts = np.random.default_rng(seed), []
        for files in (self.clips, self.stills):
            count = min(max(1, round(held_out * len(files))), len(files) - 1)
            order = [files[index] for index in rng.permutation(len(files))]
            parts.append((order[max(count, 0) :], order[: max(count, 0)]))
        return Sources(parts[0][0], parts[1][0]), Sources(parts[0][1], parts[1][1])


def identity(path: Path) -> tuple[str, int]:
    """The same on a copy of the file."""
    return path.name, path.stat().st_size


def read_image(path: Path) -> Image:
    """(H, W, 3) RGB."""
    image = cv2.imread(str(path))
    if image is None:
        raise InputError(f"{path} is not a readable picture. Remove it.")
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


@dataclass(frozen=True)
class Clip:
    """A clip as a file for each frame: seeking in a movie takes longer than making a shot, and bare streams cannot."""

    folder: Path
    length: int

    def frame(self, index: int) -> Image:
        return read_image(self.folder / f"{index}.jpg")

    @classmethod
    def unpack(cls, movie: Path, parent: Path, least: int) -> "Clip":
        folder = parent / key_of(identity(movie))[:16]
        record = folder / "length"
        if not record.exists():
            video, count = cv2.VideoCapture(str(movie)), 0
            while (frame := video.read()[1]) is not None:
                write_whole(folder / f"{count}.jpg", cv2.imencode(".jpg", frame, UNPACKED)[1].tobytes())
                count += 1
            write_whole(record, str(count))
        if (length := int(record.read_bytes())) < least:
            raise InputError(f"{movie} holds {length} readable frames and training needs {least}. Remove it.")
        return cls(folder, length)
