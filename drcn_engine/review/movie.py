"""Review movies."""

from collections.abc import Iterable
from pathlib import Path

from drcn_engine.files.frames import writing
from drcn_engine.review.viewer import Screen


def save_movie(pictures: Iterable[Screen], fps: float, path: Path) -> None:
    """H.264 in an MP4 file that browsers play, whole or not at all. The pictures share one size, with even sides."""
    from drcn_engine.movies.writer import write_for_browsers

    with writing(path) as partial:
        write_for_browsers(partial, iter(pictures), fps)
