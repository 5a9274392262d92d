"""`drcn farm-task`."""

import contextlib
import signal
import socket
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import click

from drcn_engine.cli.failure import describe, is_expected
from drcn_engine.cli.farm import FOLDER, SCHEDULERS
from drcn_engine.cli.progress import Estimate, Progress
from drcn_engine.cli.streams import lenient_output
from drcn_engine.cli.wording import warn
from drcn_engine.job import frame_range

_STOP_SIGNALS = ("SIGTERM", "SIGBREAK")  # Open Job Description sends the second on Windows
_PROGRESS_LINES = {"openjd": "openjd_progress: {percent}\nopenjd_status: {status}", "deadline": "Progress: {percent}%"}


@click.command("farm-task")
@click.argument("folder", type=FOLDER)
@click.argument("shot")
@click.argument("step", type=click.Choice(["analyse", "render", "publish"]))
@click.option("--frames", type=frame_range, metavar="A-B", help="The chunk to render.  [default: all frames]")
@click.option("--for", "scheduler", type=SCHEDULERS, default="openjd", help="Whose progress lines to print.")
@click.option("--submission", metavar="ID", help="Refuse to run if the folder has been submitted again since.")
@click.option(
    "--path-rules",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An Open Job Description path mapping file.",
)
@click.option("--path", "mapped_paths", multiple=True, help="Each of the shot's paths in turn, as mapped by Deadline.")
def farm_task(scheduler: str, **fields: Any) -> None:
    """Run one task of a batch that `drcn farm` wrote. Schedulers call this."""
    from drcn_engine.farm.logs import open_log
    from drcn_engine.farm.task import Task, run_task

    task, progress = Task(**fields), _progress(scheduler, fields["step"])
    with open_log(task) as log, lenient_output(log), _stoppable():
        _note(log, f"{socket.gethostname()}: {task}")
        try:
            attempt = run_task(task, progress)
        except BaseException as failure:
            if scheduler == "openjd":
                click.echo(f"openjd_fail: {_one_line(describe(failure))}")
            is_bug = isinstance(failure, Exception) and not is_expected(failure)
            _note(log, traceback.format_exc() if is_bug else f"Error: {describe(failure)}")
            raise
        progress(task.step, 1, 1)
        warn(map(_one_line, attempt.warnings))
        if attempt.published:
            click.echo(f"Published {attempt.published}")


def _note(log: TextIO, text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, file=log)


@contextlib.contextmanager
def _stoppable() -> Iterator[None]:
    """Takes a scheduler's notice to stop as Ctrl-C, so that the attempt records its end."""
    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    previous = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _one_line(text: str) -> str:
    """A line of its own in a task's output could be read as an order to the scheduler."""
    return " ".join(text.split())


def _progress(scheduler: str, step: str) -> Progress:
    estimate, last = Estimate({step: 1}), None

    def show(stage: str, done: int, total: int) -> None:
        nonlocal last
        estimate.update(step if step == "publish" else stage, done, total)
        now = int(100 * estimate.fraction), stage
        if now != last:
            last = now
            click.echo(_PROGRESS_LINES[scheduler].format(percent=now[0], status=_one_line(stage)))

    return show
