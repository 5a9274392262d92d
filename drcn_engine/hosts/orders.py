"""What a node asks of the engine, and what it is told in return."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

Progress = Callable[[str, int, int], None]  # stage, done, total. Raising in it stops the action.
# Lua sends every value as one word, so its lists are joined by commas.
_Joined = BeforeValidator(lambda items: re.findall("[^,]+", items) if isinstance(items, str) else items)
Names = Annotated[list[str], _Joined]


class Order(BaseModel):
    """One press of a button. Keys that are not named here are fields of `Job`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    action: str
    take: Path  # the folder to work in
    job: Path = Path("job.yaml")  # relative to the take
    offset: int = 0  # a file's number less the host's frame
    earlier: Path | None = None  # the result on show, if its other frames are to be kept

    neighbours: Annotated[list[int], _Joined] = []  # the frames that a preview reads, its own among them
    shapes: dict[int, Path] = {}  # for tracking: drawn mattes, by frame

    scheduler: str = "deadline"
    pool: str = ""
    group: str = ""
    priority: int | None = None
    chunk: int | None = None

    root: Path = Path()  # to publish under, or to delete takes from
    folders: Names = []  # the node's takes and exports, relative to the root
    in_use: Names = []  # those of them that the host shows or waits for
    scripts: Path | None = None  # a folder of saved scripts, which may show others
    confirmed: bool = False

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def job_file(self) -> Path:
        return self.take / self.job


@dataclass(frozen=True)
class Outcome:
    """Frames are the host's."""

    message: str
    first: int | None = None  # of the whole take, frames kept from an earlier one included
    last: int | None = None
    paint_frame: int | None = None
    check_frames: list[int] = field(default_factory=list)
    question: bool = False  # nothing was done, and the same order, confirmed, goes ahead
