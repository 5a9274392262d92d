"""Review movies."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from drcn_engine.files.frames import writing
from drcn_engine.files.samples import to_float
from drcn_engine.review.viewer import Screen


def save_movie(pictures: Iterable[Screen], fps: float, path: Path) -> None:
    """H.264 in an MP4 file that browsers play, whole or not at all. The pictures share one size, with even sides."""
    from drcn_engine.movies.codecs import for_browsers
    from drcn_engine.movies.colour import SRGB_TRANSFER
    from drcn_engine.movies.probe import Video
    from drcn_engine.movies.writer import write_new

    pictures = iter(pictures)
    first = next(pictures)
    video = Video.of_pictures(first.shape[:2], 8, fps, SRGB_TRANSFER)
    channels = ([to_float(picture[..., c]) for c in range(3)] for picture in itertools.chain([first], pictures))
    with writing(path) as partial:
        write_new(partial, video, for_browsers(video), channels)
