"""farm.json: everything that a submission fixed, and all that a task needs to know."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from drcn_engine.errors import InputError
from drcn_engine.files.sequence import frame_runs
from drcn_engine.job import PATH_FIELDS
from drcn_engine.publish.destination import DEFAULT_FOLDER_PATH
from drcn_engine.versioning import check_format

FORMAT_VERSION = 1
PLAN_FILE = "farm.json"

Step = Literal["analyse", "render", "publish"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Publishing(_Record):
    root: str
    template: str
    plugin_paths: list[str]
    folder_path: str = DEFAULT_FOLDER_PATH


class PlannedShot(_Record):
    name: str  # unique in the batch, and safe as a folder, a step's name and an argument
    job: dict[str, Any]  # the Job's fields, with absolute paths and without weights or cache
    frames: dict[int, str]  # the name of each file to be written
    device: Literal["cpu", "cuda", "mps"]
    weights_sha256: str


class Plan(_Record):
    version: int
    name: str
    submission: str  # tells this submission's tasks from those of one that it replaced
    engine_version: str
    origin: str  # where the job folder lay at submission
    chunk: int
    publishing: Publishing | None
    shots: list[PlannedShot]

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / PLAN_FILE
        try:
            fields = json.loads(path.read_bytes())
            check_format(path, fields["version"], FORMAT_VERSION)
            return cls.model_validate(fields)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give the folder that `drcn farm -o` wrote.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged. Run `drcn farm` again, into a new folder.") from None

    @property
    def steps(self) -> tuple[Step, ...]:
        return ("analyse", "render", "publish") if self.publishing else ("analyse", "render")

    def shot(self, name: str) -> PlannedShot:
        shots = {shot.name: shot for shot in self.shots}
        if name not in shots:
            raise InputError(f"The batch has no shot {name!r}. Its shots are {', '.join(shots)}.")
        return shots[name]

    def paths(self, shot: PlannedShot) -> list[str]:
        """The paths outside the job folder that a shot's tasks use, in a fixed order."""
        values = [shot.job[field] for field in PATH_FIELDS if field in shot.job]
        paths = [path for value in values for path in (value if isinstance(value, list) else [value])]
        return paths + ([self.publishing.root, *self.publishing.plugin_paths] if self.publishing else [])

    def task_arguments(self, shot: PlannedShot, step: Step, folder: str, frames: str) -> list[str]:
        """What follows `drcn` in a task. The folder and the frames are in the scheduler's own notation."""
        chunk = [f"--frames={frames}"] if step == "render" else []
        return ["farm-task", folder, shot.name, step, *chunk, "--submission", self.submission]


def weights_copy(folder: Path, sha256: str) -> Path:
    return folder / "weights" / f"{sha256[:16]}.safetensors"


def frame_list(frames: Iterable[int]) -> str:
    """Ranges such as 1001-1005,1007, without steps: a chunk is then a run of frames."""
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in frame_runs(frames))
