"""`drcn review`."""

from pathlib import Path
from typing import Any

import click

from drcn_engine.cli.options import job_flags, load_job, one_job_option
from drcn_engine.cli.progress import show_progress
from drcn_engine.cli.wording import warn


@click.command()
@one_job_option
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the review's files.",
)
@job_flags("frames", "colorspace")
@click.option("--ocio-display", metavar="NAME", help="Default: the first display of $OCIO, or sRGB.")
@click.option("--ocio-view", metavar="NAME", help="Default: the display's first view.")
def review(job_file: Path, folder: Path, ocio_display: str | None, ocio_view: str | None, **flags: Any) -> None:
    """Make a movie, a contact sheet and a confidence plot."""
    job = load_job(job_file, flags)
    from drcn_engine.review import open_result, save_picture
    from drcn_engine.run.preflight import check_writes

    movie, sheet, plot = (folder / name for name in ("before_after.mp4", "contact_sheet.png", "confidence.png"))
    check_writes(job, [movie, sheet, plot])
    with open_result(job, ocio_display, ocio_view) as result:
        warn(result.warnings)
        save_picture(result.contact_sheet(), sheet)
        save_picture(result.confidence_plot(), plot)
        with show_progress("bar", shares={}) as progress:
            result.write_movie(movie, progress)
        click.echo(f"Viewed as {result.viewer}.")
        click.echo(f"Movie: {movie}")
        click.echo(f"Least confident frames ({', '.join(map(str, result.weakest())) or 'none filled'}): {sheet}")
        click.echo(f"Confidence by frame: {plot}")
