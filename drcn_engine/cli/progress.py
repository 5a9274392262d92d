"""Progress for a person (a bar) or for a host (JSON lines)."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

import click

from drcn_engine.cli.streams import lenient_output

Progress = Callable[[str, int, int], None]  # stage, done, total

# The stages of a render in order, with rough shares of its time.
STAGE_SHARES = {"check": 0.02, "analyse": 0.45, "render": 0.53}
MOVIE_SHARES = {"encode": 0.2}  # after those, for an output that is a movie
TELLING_SHARE = 0.05  # a briefer stage says too little about the rest

progress_option = click.option(
    "--progress",
    type=click.Choice(["bar", "json", "none"]),
    default="bar",
    show_default=True,
    help="How to show progress. json prints one object a line, and nothing else, on standard output.",
)


class Estimate:
    """Turns counts within stages into an overall fraction and the seconds that remain."""

    def __init__(self, shares: dict[str, float], clock: Callable[[], float] = time.monotonic) -> None:
        self.shares, self.clock = shares, clock
        self.stage, self.began, self.first = "", 0.0, 0.0
        self.fraction = 0.0

    def update(self, stage: str, done: int, total: int) -> float | None:
        """The seconds remaining, or None until the stage has shown its pace."""
        now, part = self.clock(), done / total if total else 1.0
        if stage != self.stage:
            self.stage, self.began, self.first = stage, now, part
        if stage not in self.shares:
            return None
        names, whole = list(self.shares), sum(self.shares.values())
        share, earlier = self.shares[stage], sum(self.shares[name] for name in names[: names.index(stage)])
        self.fraction = max(self.fraction, (earlier + share * part) / whole)
        # Only this stage's pace counts: earlier ones may have come from the cache in no time.
        if part <= self.first or share < TELLING_SHARE * whole:
            return 0.0 if self.fraction >= 1 else None
        return max(0.0, (now - self.began) / (share * (part - self.first)) * (whole - earlier - share * part))


def emit(event: str, stream: TextIO | None = None, /, **fields: Any) -> None:
    click.echo(json.dumps({"event": event, **fields}), stream)


@contextmanager
def show_progress(
    mode: str, title: str = "", shares: dict[str, float] = STAGE_SHARES, **label: str
) -> Iterator[Progress]:
    """A progress callback for `--progress MODE`. With no `shares`, each stage gets the whole bar.

    `label` is added to each JSON line. Progress that cannot be written is dropped.
    """
    with lenient_output(), _display(mode, title, shares, label) as progress:
        yield progress


@contextmanager
def _display(mode: str, title: str, shares: dict[str, float], label: dict[str, str]) -> Iterator[Progress]:
    estimate, stdout = Estimate(shares), sys.stdout

    def measure(stage: str, done: int, total: int) -> float | None:
        nonlocal estimate
        if not shares and stage != estimate.stage:
            estimate = Estimate({stage: 1})
        return estimate.update(stage, done, total)

    def as_json(stage: str, done: int, total: int) -> None:
        remaining = measure(stage, done, total)
        fraction, remaining = round(estimate.fraction, 4), remaining and round(remaining, 1)
        emit("progress", stdout, stage=stage, done=done, total=total, fraction=fraction, remaining_s=remaining, **label)

    if mode != "bar":
        with redirect_stdout(sys.stderr):  # libraries print their warnings there
            yield as_json if mode == "json" else lambda *_: None
        return

    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    columns = rich.BarColumn(), rich.TaskProgressColumn(), rich.TextColumn("{task.description}", markup=False)
    logged = 0

    with rich.Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task(title, total=1)

        def as_bar(stage: str, done: int, total: int) -> None:
            nonlocal logged
            remaining = measure(stage, done, total)
            left = "" if remaining is None else f", {duration(remaining)} left"
            text = f"{title}{': ' if title else ''}{stage} {done}/{total}{left}"
            bar.update(task, completed=estimate.fraction, description=text)
            tenth = int(estimate.fraction * 10)
            if bar.disable and tenth != logged:  # a log file gets a line for each tenth
                logged = tenth
                click.echo(f"{estimate.fraction:4.0%} {text}", err=True)

        yield as_bar


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
