"""Running one job or several, and telling a person or a host how each went."""

import contextlib
import gc
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import click

from drcn_engine.cli.failure import describe, exit_code, is_expected, report_failure
from drcn_engine.cli.options import load_job
from drcn_engine.cli.progress import MOVIE_SHARES, STAGE_SHARES, Progress, emit, show_progress
from drcn_engine.cli.streams import lenient_output
from drcn_engine.errors import InputError
from drcn_engine.job import Job
from drcn_engine.movies import is_movie

if TYPE_CHECKING:
    from drcn_engine.run.readers import BatchGuard


class Reportable(Protocol):
    def as_dict(self) -> dict[str, Any]: ...


Outcome = TypeVar("Outcome", bound=Reportable)


@lenient_output()
def run_jobs(
    job_files: Sequence[Path],
    flags: dict[str, Any],
    mode: str,
    work: Callable[[Job, Progress], Outcome],
    show: Callable[[Outcome], None],
    shares: dict[str, float] = STAGE_SHARES,
) -> None:
    """Exits with 2 if every failure lay in the input, and with 1 after any other. `mode` is that of --progress."""
    batch = len(job_files) > 1
    if batch and (flags["plate"] or flags["output"]):
        raise click.UsageError("Every job of the batch would get the same PLATE or -o. Give them in the job files.")
    failures: list[tuple[Path | None, int, str]] = []
    files: Sequence[Path | None] = job_files or [None]
    guard = _guard(job_files, flags) if batch else None
    for index, file in enumerate(files, 1):
        title, label = (f"[{index}/{len(files)}] {file}", {"job": str(file)}) if batch else ("", {})
        try:
            job = load_job(file, flags)
            if guard and file:
                guard.admit(file, job)
            stages = shares | MOVIE_SHARES if "render" in shares and is_movie(job.output) else shares
            with show_progress(mode, title, stages, **label) as progress:
                outcome = work(job, progress)
        except (Exception, KeyboardInterrupt) as failure:
            if mode == "json":
                emit("error", message=describe(failure), **label)
            if not batch or isinstance(failure, KeyboardInterrupt):
                raise
            if not is_expected(failure):  # a bug in one shot still must not cost the night's others
                traceback.print_exc()
            report_failure(failure, "" if describe(failure).startswith(f"{file}: ") else f"{file}: ")
            failures.append((file, exit_code(failure), describe(failure).splitlines()[0].removeprefix(f"{file}: ")))
        else:
            if mode == "json":
                emit("done", summary=outcome.as_dict(), **label)
            else:
                show(outcome)
        if batch:
            gc.collect()  # the next shot needs this one's memory
    if batch:
        click.echo(f"\n{len(files) - len(failures)} of {len(files)} jobs done.", err=mode == "json")
        for file, _, reason in failures:
            click.echo(f"  FAILED {file}: {reason}", err=mode == "json")
    if failures:
        raise click.exceptions.Exit(min(code for _, code, _ in failures))


def _guard(job_files: Sequence[Path], flags: dict[str, Any]) -> "BatchGuard | None":
    """None where no job may overwrite, since then no file is replaced."""
    from drcn_engine.run.readers import BatchGuard

    jobs = {}
    for file in job_files:
        with contextlib.suppress(InputError):  # it is reported in its turn
            jobs[file] = load_job(file, flags)
    return BatchGuard(jobs) if any(job.overwrite for job in jobs.values()) else None
