"""Runs the engine behind a button: on a thread with a progress bar in the GUI, and directly without one."""

from __future__ import annotations

import contextlib
import threading
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

import nuke

from . import engine
from . import node as knobs
from .engine import Cancelled, Problem

_running: set[str] = set()


@contextlib.contextmanager
def reported(node: nuke.Node) -> Iterator[None]:
    """Show a failure on the node and in a dialog. Without a GUI it is raised, so that a script stops."""
    try:
        yield
    except (Problem, OSError) as error:
        with knobs.no_undo():
            knobs.set_status(node, str(error))
        if not nuke.GUI:
            raise
        if not isinstance(error, Cancelled):
            nuke.message(knobs.rich_text(str(error)))


def check_idle(node: nuke.Node) -> None:
    if node.fullName() in _running:
        raise Problem("This node is already at work. Wait for it, or cancel it in the progress panel.")


def nuke_folder() -> Path:
    return Path(nuke.EXE_PATH).parent


def start(node: nuke.Node, order: Mapping[str, Any], then: Callable[[Any], None]) -> None:
    """Have the engine carry out the order, then call `then` on the main thread with its outcome."""
    folder, name = nuke_folder(), node.fullName()
    if not nuke.GUI:
        then(engine.run(order, folder, lambda event: None, lambda: False))
        return

    def finish(outcome: object) -> None:
        _running.discard(name)
        try:
            node.name()
        except ValueError:  # deleted, or its script closed, while the engine ran
            return
        with reported(node):
            if isinstance(outcome, Exception):
                raise outcome
            then(outcome)

    def work() -> None:
        bar = [nuke.ProgressTask(f"{name}: {order['action']}")]

        def progress(event: Mapping[str, Any]) -> None:
            bar[0].setMessage(f"{event['stage']} {event['done']}/{event['total']}")
            bar[0].setProgress(int(100 * event["fraction"]))

        try:
            outcome = engine.run(order, folder, progress, lambda: bool(bar[0].isCancelled()))
        except Exception as error:
            outcome = error
        bar.clear()  # the bar closes with its last reference, which a traceback would otherwise keep
        nuke.executeInMainThread(finish, (outcome,))

    _running.add(name)
    threading.Thread(target=work, daemon=True).start()
