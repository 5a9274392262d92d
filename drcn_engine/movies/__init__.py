"""Movie files, through PyAV. Only the submodules import it, so a job on frames never pays for it.

Here a frame's `index` counts from 0 in display order. Users count from 1.
"""

from pathlib import Path, PurePath

SUFFIXES = (
    *(".mov", ".mp4", ".m4v", ".mkv", ".webm", ".mxf", ".avi", ".mts", ".m2ts", ".ts"),
    *(".264", ".h264", ".265", ".h265", ".hevc"),
)


def is_movie(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def frame_path(movie: Path, number: int) -> Path:
    """take.mov@12, which stands for one frame wherever a frame's file would."""
    return movie.with_name(f"{movie.name}@{number}")


def split_frame(path: Path) -> tuple[Path, int | None]:
    """The movie and the number of a `frame_path`. Any other path comes back as it is."""
    name, _, number = path.name.rpartition("@")
    return (path.with_name(name), int(number)) if number.isdecimal() and is_movie(PurePath(name)) else (path, None)


def file_of(path: Path) -> Path:
    """The file on disk that holds a frame."""
    return split_frame(path)[0]
