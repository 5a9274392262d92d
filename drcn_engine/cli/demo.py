"""`drcn demo`."""

from pathlib import Path

import click

import drcn_engine
from drcn_engine.cli.progress import STAGE_SHARES, show_progress
from drcn_engine.cli.wording import print_summary
from drcn_engine.files.disk import settled


@click.command()
@click.argument("folder", metavar="[DIR]", default="drcn-demo", type=click.Path(file_okay=False, path_type=Path))
@click.option("--width", type=click.IntRange(128, 3840), default=960, show_default=True, help="Of the shot, in pixels.")
@click.option("--length", type=click.IntRange(2, 240), default=24, show_default=True, help="Of the shot, in frames.")
def demo(folder: Path, width: int, length: int) -> None:
    """Generate an HDR shot, clean it, and show before and after.

    Everything goes in DIR (default: drcn-demo), with a job file to try the other commands on.
    """
    from drcn_engine.demo import write_shot
    from drcn_engine.review import open_result, save_picture

    folder = settled(folder)
    with show_progress("bar", shares={"generate": 0.5, "check": 0, "shadows": 0.2} | STAGE_SHARES) as progress:
        job = write_shot(folder, width, length, progress)
        summary = drcn_engine.inpaint(job.replace(overwrite=True), progress)
    print_summary(summary)
    with open_result(job) as result:
        save_picture(result.before_after(result.numbers[length // 2]), folder / "before_after.png")
    click.echo(f"Before and after: {folder / 'before_after.png'}")
    click.echo(f"To see it move:   drcn review --job {folder / 'job.yaml'} -o {folder / 'review'}")
