"""A log for each task, since a scheduler need not keep what a task prints."""

import contextlib
import io
import re
import time
import uuid
from typing import TextIO

from drcn_engine.farm.plan import PLAN_FILE
from drcn_engine.farm.task import Task

LOGS_FOLDER = "logs"


def open_log(task: Task) -> TextIO:
    """A new file in the job folder. Where there can be none the text is dropped: no task fails for its log."""
    frames = f"-{task.frames[0]}-{task.frames[-1]}" if task.frames else ""
    shot = re.sub(r"\W", "_", task.shot)
    name = f"{shot}-{task.step}{frames}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}.log"
    with contextlib.suppress(OSError):
        if (task.folder / PLAN_FILE).exists():
            (task.folder / LOGS_FOLDER).mkdir(exist_ok=True)
            # Unbuffered, so that a killed task leaves all that it said.
            file = (task.folder / LOGS_FOLDER / name).open("xb", buffering=0)
            return io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", write_through=True)
    return io.StringIO()
