"""Working on a few items at once, with the results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, start: Callable[[], object] | None = None
) -> Generator[Result, None, None]:
    """`work` of each item, never far ahead of the caller. Each thread first calls `start`.

    After a failure, or when closed, only the items already begun are finished.
    """
    pool = ThreadPoolExecutor(threads, "drcn", start)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
