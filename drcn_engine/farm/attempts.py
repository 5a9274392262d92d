"""What each try at a task did. Every attempt has a file of its own, so workers never share one."""

import contextlib
import json
import socket
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from drcn_engine.exhaustion import memory_advice
from drcn_engine.farm.plan import Plan, PlannedShot, Step
from drcn_engine.files.disk import write_whole
from drcn_engine.run.record import Record


class Attempt(BaseModel):
    step: Step
    frames: list[int]  # those asked of a render
    host: str
    started: float
    state: Literal["running", "done", "failed"] = "running"
    seconds: float = 0
    stage_seconds: dict[str, float] = {}
    error: str = ""
    inputs: str = ""  # of a render: the digest of all that its frames were made from
    records: list[Record] = []
    published: str = ""
    warnings: list[str] = []


def _attempts_folder(folder: Path, plan: Plan, shot: PlannedShot) -> Path:
    return folder / "attempts" / plan.submission / shot.name


@contextlib.contextmanager
def recorded(folder: Path, plan: Plan, shot: PlannedShot, step: Step, frames: list[int]) -> Iterator[Attempt]:
    """Note the start of an attempt, which is all that a killed one leaves, and then how it ended."""
    path = _attempts_folder(folder, plan, shot) / f"{step}-{uuid.uuid4().hex[:12]}.json"
    attempt = Attempt(step=step, frames=frames, host=socket.gethostname(), started=time.time())
    _save(attempt, path)
    try:
        yield attempt
        attempt.state = "done"
    except BaseException as failure:
        reason = "It was stopped." if isinstance(failure, KeyboardInterrupt) else memory_advice(failure)
        attempt.state, attempt.error = "failed", reason or str(failure) or repr(failure)
        raise
    finally:
        attempt.seconds = time.time() - attempt.started
        _save(attempt, path)


def attempts_at(folder: Path, plan: Plan, shot: PlannedShot) -> list[Attempt]:
    """A shot's attempts, oldest first."""
    paths = _attempts_folder(folder, plan, shot).glob("*.json")
    return sorted((Attempt(**json.loads(path.read_bytes())) for path in paths), key=lambda one: one.started)


def inputs_by_frame(attempts: Iterable[Attempt]) -> dict[int, str]:
    """What each frame was last rendered from, given attempts oldest first."""
    return {number: one.inputs for one in attempts if one.state == "done" and one.inputs for number in one.frames}


def _save(attempt: Attempt, path: Path) -> None:
    write_whole(path, json.dumps(attempt.model_dump()))  # pydantic's own JSON fails on a path that is not UTF-8
