"""Running torch work side by side, so that its results depend neither on the machine's cores nor on the caller."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeVar

import threadpoolctl
import torch

from drcn_engine.ordered import in_order

Result = TypeVar("Result")
CARD_WORKERS = {"cuda": 4, "mps": 1}  # enough to prepare one batch while another runs; MPS takes one thread at a time


@functools.cache
def _libraries() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()


class _Settings:
    """These settings are the whole process's. They are ours while any job runs, and are then put back."""

    def __init__(self) -> None:
        self._lock, self._jobs, self._restore = threading.Lock(), 0, contextlib.ExitStack()

    @contextlib.contextmanager
    def held(self, device: torch.device) -> Iterator[None]:
        with self._lock:
            if not self._jobs:
                self._restore.callback(torch.set_num_threads, torch.get_num_threads())
                self._restore.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float32)
                # NumPy's own threads would spin on the cores that other tasks need.
                self._restore.enter_context(_libraries().select(internal_api="openblas").limit(limits=1))
            if device.type == "cuda":  # TF32 keeps 10 bits, and the fastest kernels sum in any order
                self._restore.enter_context(torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False))
                self._restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
                torch.set_float32_matmul_precision("highest")
            self._jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    self._restore.close()


_SETTINGS = _Settings()


def worker_count(device: torch.device) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, CARD_WORKERS.get(device.type, cores))


def _attempt(task: Callable[[], Result]) -> Result:
    with torch.inference_mode():
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            return task()
        torch.cuda.empty_cache()
        return task()


def side_by_side(tasks: Iterable[Callable[[], Result]], device: torch.device) -> Generator[Result, None, None]:
    """The tasks' results in order, never far ahead of the caller. Those not begun are dropped if the caller stops.

    Each task gets one core: that is faster in all, no sum then depends on how many cores there are, and no OpenMP
    team is left behind to hang a forked child.
    """
    with _SETTINGS.held(device):
        yield from in_order(_attempt, tasks, worker_count(device), functools.partial(torch.set_num_threads, 1))


def alone(task: Callable[[], Result], device: torch.device) -> Result:
    (result,) = side_by_side([task], device)
    return result
