"""Movie files, through PyAV. Only the submodules import it, so a job on frames never pays for it.

Here a frame's `index` counts from 0 in display order. Users count from 1.
"""

from pathlib import PurePath

SUFFIXES = (
    *(".mov", ".mp4", ".m4v", ".mkv", ".webm", ".mxf", ".avi", ".mts", ".m2ts", ".ts"),
    *(".264", ".h264", ".265", ".h265", ".hevc"),
)


def is_movie(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES
