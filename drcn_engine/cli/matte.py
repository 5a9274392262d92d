"""`drcn matte`."""

from collections.abc import Callable
from typing import Any

import click

from drcn_engine.cli.failure import INTERRUPTED, describe
from drcn_engine.cli.options import Callback, job_flags
from drcn_engine.cli.progress import duration, emit, progress_option, show_progress
from drcn_engine.cli.wording import print_rows, warn
from drcn_engine.files.sequence import describe_frames

STAGE_SHARES = {"hints": 0.04, "track": 0.88, "shadows": 0.2, "write": 0.08}
STOPPED = "Stopped before the matte was complete. The same command starts again."
HINT_FLAGS = ("--from", "--box", "--point", "--not-point")


def _hint(flag: str, metavar: str, text: str) -> Callable[[Callback], Callback]:
    return click.option(flag, _name(flag), multiple=True, metavar=metavar, help=text)


def _name(flag: str) -> str:
    return f"{flag.strip('-').replace('-', '_')}_hints"


@click.command()
@click.argument("plate")
@click.option("-o", "--output", required=True, metavar="PATH", help="Where to write the matte, such as matte.####.exr.")
@_hint("--point", "X,Y@FRAME", "A spot on the object. It takes the whole person, animal or thing.")
@_hint("--not-point", "X,Y@FRAME", "A spot on something that the matte should leave alone.")
@_hint("--box", "X0,Y0,X1,Y1@FRAME", "A close rectangle round the object, or round just the part to matte.")
@_hint("--from", "FILE@FRAME", "A matte that was drawn for one frame.")
@click.option("--shadows", metavar="keep|remove", help="With remove, the matte takes in the shadow.  [default: keep]")
@click.option("--frames", metavar="A-B", help="The frames to track and write. Default: the whole sequence.")
@click.option("--model", metavar="NAME_OR_FOLDER", help="A SAM 2 model.  [default: facebook/sam2.1-hiera-tiny]")
@job_flags("view", "layer", "encoding", "device")
@click.option("--overwrite", is_flag=True, help="Replace frames that were edited, or that another program wrote.")
@progress_option
def matte(plate: str, output: str, progress: str, **flags: Any) -> None:
    """Track an object from a point, a box or a drawing, and write its matte.

    \b
        drcn matte take.mov --point 640,380@12 -o matte.####.exr
        drcn matte plate.####.exr --box 500,200,700,600@1001 --not-point 820,400@1040 -o matte.####.exr

    Coordinates are pixels from the top left of the picture as it is displayed. Give each hint as often as is needed,
    on any frames. Needs the extra: pip install "drcn[matte]".
    """
    from drcn_engine.matte import track_matte
    from drcn_engine.matte.hints import parse_hint

    try:
        hints = [parse_hint(flag, text) for flag in HINT_FLAGS for text in flags.pop(_name(flag))]
        given = {name: value for name, value in flags.items() if value is not None}
        shares = STAGE_SHARES | ({} if given.get("shadows") == "remove" else {"shadows": 0})
        with show_progress(progress, shares=shares) as tell:
            summary = track_matte(plate, output, hints, progress=tell, **given)
    except (Exception, KeyboardInterrupt) as failure:
        stopped = isinstance(failure, KeyboardInterrupt)
        if progress == "json":
            emit("error", message=STOPPED if stopped else describe(failure))
        if not stopped:
            raise
        click.echo(STOPPED, err=True)
        raise click.exceptions.Exit(INTERRUPTED) from None
    if progress == "json":
        emit("done", summary=summary.as_dict())
        return
    warn(summary.warnings)
    rows = {
        "Wrote": describe_frames(summary.written),
        "Objects": summary.objects,
        "Cuts": summary.cuts and f"{describe_frames(summary.cuts)}: a new take starts, and tracking stops",
        "Check": summary.sheet,
        "Time": f"{duration(summary.seconds)} on {summary.device}",
    }
    print_rows(f"Matte: {summary.output}", rows)
