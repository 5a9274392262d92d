"""Looking at a job's result: a movie, a thumbnail, a contact sheet and a plot. Nothing here imports torch."""

from pathlib import Path

from drcn_engine.job import Job
from drcn_engine.review.drawing import save_picture
from drcn_engine.review.result import Result, open_result

__all__ = ["Result", "open_result", "save_picture", "write_thumbnail"]


def write_thumbnail(job: Job, path: Path) -> None:
    """The result's middle frame, as JPEG or PNG."""
    with open_result(job) as result:
        save_picture(result.thumbnail(), path)
