"""What running the engine on files and on arrays have in common."""

import contextlib
import os
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, TypeVar

from drcn_engine.footage import NO_FILL, Fill, Footage, Settings
from drcn_engine.job import Job
from drcn_engine.ordered import in_order
from drcn_engine.storage.store import Store

if TYPE_CHECKING:
    from drcn_engine.engine import Engine

Progress = Callable[[str, int, int], None]  # stage, done, total
Result = TypeVar("Result")
WRITERS = min(os.cpu_count() or 1, 8)


def quiet(stage: str, done: int, total: int) -> None:
    """The progress of a caller who wants none."""


def spread(numbers: Sequence[int]) -> list[int]:
    """All the frames, those first that tell most about the shot."""
    count = len(numbers)
    return list(dict.fromkeys([*(numbers[count * sixth // 6] for sixth in (3, 1, 5) if count), *numbers]))


def start_engine(job: Job, footage: Footage, cache: Store) -> "Engine":
    from drcn_engine.engine import Engine

    grain, relight = job.grain == "match", job.relight == "on"
    return Engine(
        footage, Settings(job.source, grain, relight, job.quality, job.device, job.weights, job.motion), cache
    )


def finish_frames(
    engine: "Engine | None", numbers: Sequence[int], filled: Sequence[int], finish: Callable[[int, Fill], Result]
) -> Generator[Result, None, None]:
    """`finish` of each frame and its fill, on threads beside the engine's. Only the `filled` frames need a fill."""
    wanted = set(filled if engine else ())
    with contextlib.ExitStack() as stack:
        fills = stack.enter_context(contextlib.closing(engine.fills(filled))) if engine else iter(())
        pairs = ((number, next(fills) if number in wanted else NO_FILL) for number in numbers)
        yield from in_order(lambda pair: finish(*pair), pairs, WRITERS)
