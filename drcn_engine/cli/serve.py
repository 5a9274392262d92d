"""The engine that stays warm behind Nuke's node: `python -m drcn_engine.cli.serve`.

Each line of standard input is an order as JSON, or `{"action": "warm"}`. An order is answered on standard output by
JSON lines: `progress` events, then `done` or `error`. Closing the input cancels the work and ends the process.
"""

import contextlib
import gc
import importlib
import json
import os
import queue
import sys
import threading
import time
import traceback
from dataclasses import asdict
from typing import Any, BinaryIO

from drcn_engine.cli.failure import describe, is_expected
from drcn_engine.cli.process import run_alone
from drcn_engine.cli.progress import STAGE_SHARES, Estimate
from drcn_engine.hosts.actions import ACTIONS, Cancelled
from drcn_engine.hosts.orders import Order

FREE_AFTER_S = 3  # long enough for the next press to find its tensors' space again
LEAVE_AFTER_S = 900  # only ending frees the card's context, a few hundred megabytes
GRACE_S = 5  # to stop in good order


def _emit(event: str, **fields: Any) -> None:
    """On a fresh line and in one write, since libraries print to the same pipe."""
    sys.stdout.write(f"\n{json.dumps({'event': event, **fields})}\n")
    sys.stdout.flush()


def _take_input() -> BinaryIO:
    """On Windows, loading a library waits for whoever is reading standard input, so the pipe is moved away from it."""
    pipe = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()


def answer(request: dict[str, Any], closed: threading.Event) -> None:
    rendering = request["action"] in ("render", "preview")
    estimate = Estimate(STAGE_SHARES)

    def progress(stage: str, done: int, total: int) -> None:
        if closed.is_set():
            raise Cancelled("Cancelled.")
        estimate.update(stage, done, total)
        fraction = estimate.fraction if rendering else done / max(total, 1)
        _emit("progress", stage=stage, done=done, total=total, fraction=fraction)

    try:
        order = Order(**request)
        _emit("done", outcome=asdict(ACTIONS[order.action](order, progress)))
    except Exception as failure:
        _emit("error", message=describe(failure) if is_expected(failure) else traceback.format_exc())


def serve() -> None:
    lines: queue.Queue[bytes] = queue.Queue()
    pipe, closed = _take_input(), threading.Event()

    def listen() -> None:
        for line in pipe:
            lines.put(line)
        closed.set()
        lines.put(b"")
        time.sleep(GRACE_S)
        os._exit(1)

    def next_line() -> bytes:
        with contextlib.suppress(queue.Empty):
            return lines.get(timeout=FREE_AFTER_S)
        _free_memory()
        with contextlib.suppress(queue.Empty):
            return lines.get(timeout=LEAVE_AFTER_S)
        return b""

    threading.Thread(target=listen, daemon=True).start()
    while (line := next_line()) and not closed.is_set():
        request = json.loads(line)
        if request["action"] == "warm":  # sent before the host exports, so that both happen at once
            importlib.import_module("torch")
        else:
            answer(request, closed)
    sys.exit(0)


if __name__ == "__main__":
    run_alone(serve)
