"""What running the engine on files and on arrays have in common."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from drcn_engine.footage import Footage, Settings
from drcn_engine.job import Job
from drcn_engine.storage.store import Store

if TYPE_CHECKING:
    from drcn_engine.pipeline.engine import Engine

Progress = Callable[[str, int, int], None]  # stage, done, total
Result = TypeVar("Result")


def quiet(stage: str, done: int, total: int) -> None:
    """The progress of a caller who wants none."""


def spread(numbers: Sequence[int]) -> list[int]:
    """All the frames, those first that tell most about the shot."""
    count = len(numbers)
    return list(dict.fromkeys([*(numbers[count * sixth // 6] for sixth in (3, 1, 5) if count), *numbers]))


def start_engine(job: Job, footage: Footage, cache: Store) -> "Engine":
    from drcn_engine.pipeline.engine import Engine

    settings = Settings(job.source, job.grain == "match", job.relight == "on", job.quality, job.device, job.weights)
    return Engine(footage, settings, cache)


def in_order(work: Callable[[int], Result], numbers: Iterable[int], threads: int) -> Generator[Result, None, None]:
    """`work` of each frame, a few at once. After a failure, or when closed, only those begun are finished."""
    pool = ThreadPoolExecutor(threads, "drcn-render")
    pending: deque[Future[Result]] = deque()
    try:
        for number in numbers:
            pending.append(pool.submit(work, number))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
