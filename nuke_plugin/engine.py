"""Keeps `drcn` warm in its own interpreter, with nothing of Nuke's in its environment, and talks to it over pipes.

The process ends when its input closes, so it cannot outlive Nuke, even after a crash.
"""

from __future__ import annotations

import collections
import contextlib
import json
import os
import queue
import subprocess
import threading
from pathlib import Path
from typing import Any, Callable, Mapping

HOME = Path(__file__).parent.parent  # where `drcn install nuke` put the node's text and its record
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH")
GRACE_S = 6  # for a cancelled engine to stop by itself


class Problem(RuntimeError):
    """A failure with a message for the artist."""


class Cancelled(Problem):
    pass


def record() -> Any:
    return json.loads((HOME / "install.json").read_text(encoding="utf-8"))


def environment(inherited: Mapping[str, str], nuke_folder: Path) -> dict[str, str]:
    """Search paths stay, because sites deliver GPU libraries through them; only Nuke's own torch must go."""
    clean = {key: value for key, value in inherited.items() if not key.startswith(("PYTHON", "QT_"))}
    for key in SEARCH_PATHS:
        if key in clean:
            entries = [Path(entry) for entry in clean[key].split(os.pathsep) if entry]
            clean[key] = os.pathsep.join(str(entry) for entry in entries if nuke_folder not in (entry, *entry.parents))
    return clean


class _Engine:
    def __init__(self, python: str, variables: dict[str, str]) -> None:
        self.launch = python, variables
        self.lines: queue.Queue[str | None] = queue.Queue()
        self.tail: collections.deque[str] = collections.deque(maxlen=20)  # of what it printed for this order
        self.heard = False  # whether it has begun this order
        try:
            self.process = subprocess.Popen(
                [python, "-I", "-X", "utf8", "-m", "drcn_engine.cli.serve"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                env=variables,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise Problem(
                f"Cannot start {python}: {error.strerror}. Run `drcn install nuke` again, or set DRCN_PYTHON."
            ) from None
        threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self) -> None:
        assert self.process.stdout
        with self.process.stdout:
            for line in self.process.stdout:
                self.lines.put(line)
        self.process.wait()
        self.lines.put(None)

    def send(self, order: Mapping[str, Any]) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # it has died, which its output shows too
            self.process.stdin.write(json.dumps(order, default=str) + "\n")
            self.process.stdin.flush()

    def ask(
        self, order: Mapping[str, Any], progress: Callable[[Mapping[str, Any]], None], cancelled: Callable[[], bool]
    ) -> Any:
        """The event that ends the order, or None if the process ends first."""
        self.tail.clear()
        self.heard = False
        self.send(order)
        while not cancelled():
            try:
                line = self.lines.get(timeout=0.1)
            except queue.Empty:
                continue
            if line is None:
                return None
            if not line.startswith('{"event"'):
                self.tail.extend([line] if line.strip() else [])
                continue
            self.heard, event = True, json.loads(line)
            if event["event"] != "progress":
                return event
            progress(event)
        raise Cancelled("Cancelled. Finished frames are kept, and the same render resumes.")

    def close(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(GRACE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


_idle: list[_Engine] = []  # one at most. A press while that one works gets a process of its own.
_idle_lock = threading.Lock()


def _acquire(nuke_folder: Path) -> tuple[_Engine, bool]:
    """An engine, and whether it was already there."""
    launch = os.environ.get("DRCN_PYTHON") or record()["python"], environment(os.environ, nuke_folder)
    with _idle_lock:
        engine = _idle.pop() if _idle else None
    if engine and engine.launch == launch and engine.process.poll() is None:
        return engine, True
    if engine:
        engine.close()
    return _Engine(*launch), False


def _release(engine: _Engine) -> None:
    with _idle_lock:
        if not _idle:
            _idle.append(engine)
            return
    engine.close()


def warm(nuke_folder: Path) -> None:
    """Let the engine load while Nuke exports."""
    engine, _ = _acquire(nuke_folder)
    engine.send({"action": "warm"})
    _release(engine)


def stop() -> None:
    """End the idle engine. The next press starts another."""
    with _idle_lock:
        while _idle:
            _idle.pop().close()


def run(
    order: Mapping[str, Any],
    nuke_folder: Path,
    progress: Callable[[Mapping[str, Any]], None],
    cancelled: Callable[[], bool],
) -> Any:
    """The outcome of an order. Both are described in `drcn_engine.hosts.orders`."""
    engine, was_idle = _acquire(nuke_folder)
    event = None
    try:
        event = engine.ask(order, progress, cancelled)
    finally:
        _release(engine) if event else engine.close()
    if event is None and was_idle and not engine.heard:  # it ended just as it was asked
        return run(order, nuke_folder, progress, cancelled)
    if event is None:
        code = engine.process.returncode
        raise Problem("".join(engine.tail).strip() or f"The engine stopped with code {code}. Was it out of memory?")
    if event["event"] == "error":
        raise Problem(event["message"])
    return event["outcome"]
