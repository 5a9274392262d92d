"""What the nodes' buttons have the engine do, for either host."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterable
from typing import Any

import drcn_engine
from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files.sequence import describe_frames, find_sequence, frame_runs, written_pattern
from drcn_engine.hosts import takes
from drcn_engine.hosts.controls import PUBLISHING
from drcn_engine.hosts.orders import Order, Outcome, Progress
from drcn_engine.hosts.previews import preview
from drcn_engine.job import Job, frame_range

POLL_S = 0.2


class Cancelled(DrcnError):
    pass


def _outcome(order: Order, whole: range, notes: Iterable[str], **figures: Any) -> Outcome:
    """`figures` are fields of `Summary`, as many as are known."""
    notes, paint_frame = list(notes), figures.get("paint_frame")
    if paint_frame is not None:
        paint_frame -= order.offset
        notes.append(f"{figures['invented']:.0%} is invented. A clean frame at {paint_frame} helps most.")
    doubtful = [run[0] for run in frame_runs(figures.get("dropouts", ()))] + figures.get("least_confident", [])
    checks = [number - order.offset for number in dict.fromkeys(doubtful) if number in whole]
    return Outcome("\n".join(notes), whole[0] - order.offset, whole[-1] - order.offset, paint_frame, checks)


def render(order: Order, progress: Progress) -> Outcome:
    job, whole = takes.write_job(order)
    try:
        # The take is new or unfinished, so all that can be overwritten is what an older engine left of it.
        summary = drcn_engine.inpaint(job.replace(overwrite=True), progress)
    except InputError as error:
        if job.base and str(job.base.parent) in str(error):
            raise InputError(f"{error}\nRender all of the result, or turn off 'keep other frames'.") from None
        raise
    kept = [f"Kept the other frames from {job.base.parent}."] if job.base else []
    return _outcome(order, whole, kept + summary.warnings, **summary.as_dict())


def track(order: Order, progress: Progress) -> Outcome:
    from drcn_engine.matte import Drawn, track_matte

    fields = order.fields
    plate, output, context = fields.pop("plate"), fields.pop("output"), fields.pop("context")
    hints = [Drawn(file, number) for number, file in order.shapes.items()]
    summary = track_matte(plate, output, hints, frames=context, progress=progress, **fields)
    return _outcome(order, frame_range(context), [*summary.warnings, f"To check it, see {summary.sheet}"])


def _drcn(progress: Progress, *arguments: object) -> str:
    """Run a command in a process of its own, so that nothing of a studio's plug-ins stays in a warm engine."""
    with subprocess.Popen(
        [sys.executable, "-I", "-X", "utf8", "-m", "drcn_engine", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:
        try:
            while True:
                progress(str(arguments[0]), 0, 1)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    printed = child.communicate(timeout=POLL_S)[0].strip()
                    break
        finally:
            child.terminate()
    if child.returncode:
        raise DrcnError(printed or f"drcn {arguments[0]} stopped with code {child.returncode}.")
    return printed


def submit(order: Order, progress: Progress) -> Outcome:
    _, whole = takes.write_job(order)
    options: dict[str, object] = {"job": order.job_file, "for": order.scheduler, "output": order.take / "farm"}
    options["chunk"] = order.chunk
    if order.scheduler == "deadline":
        options |= {"pool": order.pool, "group": order.group, "priority": order.priority}
    flags = [f"--{name}={value}" for name, value in options.items() if value not in (None, "")]
    printed = _drcn(progress, "farm", *flags, *["--submit"] * (order.scheduler == "deadline"))
    return _outcome(order, whole, [printed, "Press 'load farm result' when the farm is done."])


def collect(order: Order, progress: Progress) -> Outcome:
    """The outcome of a take that the farm rendered."""
    from drcn_engine.run.record import read_record
    from drcn_engine.run.summary import figures_of

    job = Job.load(order.job_file)
    frames, pattern = frame_range(str(job.frames)), written_pattern(job.output)
    assert pattern
    numbers = {*frames, *(find_sequence(job.base).paths if job.base else ())}
    if missing := [number - order.offset for number in numbers if not pattern.path(number).exists()]:
        raise InputError(f"{order.take} still lacks {len(missing)} of its frames: {describe_frames(missing)}.")
    figures = figures_of([record for number in frames if (record := read_record(pattern.path(number)))])
    whole = range(min(numbers), max(numbers) + 1)
    return _outcome(order, whole, [], **figures)


def publish(order: Order, progress: Progress) -> Outcome:
    """The shot and the task may have been filled in since the render, so the order's replace the job's."""
    defaults = {name: Job.model_fields[name].default for name in PUBLISHING}
    file = order.take / "publish.yaml"
    Job.load(order.job_file, **defaults | order.fields).save(file)
    return Outcome(_drcn(progress, "publish", f"--job={file}", f"--root={order.root}"))


def judge(order: Order, progress: Progress) -> Outcome:
    """For the self-tests: the take holds the node's output, and the root its plate."""
    from drcn_engine.hosts.selftest import faults

    if found := faults(order.root, order.take, **order.fields):
        raise DrcnError(" ".join(found))
    return Outcome("PASSED")


ACTIONS: dict[str, Callable[[Order, Progress], Outcome]] = {
    **{action.__name__: action for action in (render, preview, track, submit, collect, publish, judge)},
    "delete_unused": lambda order, progress: takes.delete_unused(order),
}
