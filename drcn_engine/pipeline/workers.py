"""Running pieces of work side by side."""

import contextlib
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Result = TypeVar("Result")
MOST_WORKERS = 8  # beyond this the threads mostly wait for the interpreter


class Workers:
    def __init__(self, device: torch.device, free_memory: Callable[[], None]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.count = 1 if device.type == "mps" else min(cores, MOST_WORKERS)  # MPS takes one thread at a time
        self.free_memory = free_memory

    def run(self, work: Callable[[], Result]) -> Result:
        """Each piece gets one core: that is faster in all, and no sum then depends on how many cores there are."""
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                with contextlib.suppress(torch.cuda.OutOfMemoryError):
                    return work()
                self.free_memory()
                torch.cuda.empty_cache()
                return work()
        finally:
            torch.set_num_threads(before)

    def each(self, work: Callable[[int], Result], items: Sequence[int]) -> Generator[Result, None, None]:
        """Results in order. Work that has not started is dropped if the caller stops."""
        pool = ThreadPoolExecutor(self.count)
        try:
            yield from pool.map(lambda item: self.run(lambda: work(item)), items)
        finally:
            pool.shutdown(cancel_futures=True)
