"""Keeping the jobs of a batch off each other's inputs."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from drcn_engine.errors import InputError
from drcn_engine.files.disk import identity_of
from drcn_engine.job import Job
from drcn_engine.run.inputs import survey
from drcn_engine.run.preflight import preflight
from drcn_engine.run.problems import Problems
from drcn_engine.run.record import read_record


class Readers:
    """Which jobs read each file, under any of its names. A job goes by its file."""

    def __init__(self) -> None:
        self._jobs: dict[object, list[Path]] = {}

    def add(self, job: Path, inputs: Iterable[Path]) -> None:
        for identity in filter(None, map(identity_of, inputs)):
            self._jobs.setdefault(identity, []).append(job)

    def check(self, job: Path, outputs: Iterable[Path], later: Collection[Path] = ()) -> None:
        """Refuse to write what another job reads. One of the `later` jobs may carry on from this one's result."""
        for path in outputs:
            for reader in self._jobs.get(identity_of(path), ()):
                if reader != job and not (reader in later and _is_result(path)):
                    raise InputError(
                        f"{path} is an input of {reader}, and inputs are never written. Choose another output."
                    )


class BatchGuard:
    """For jobs that run in turn, any of which may make the inputs of a later one."""

    def __init__(self, jobs: Mapping[Path, Job]) -> None:
        self._readers, self._waiting = Readers(), set(jobs)
        for file, job in jobs.items():
            self._readers.add(file, survey(job, Problems()).files)

    def admit(self, file: Path, job: Job) -> None:
        """Call it as each job's turn comes. Raises InputError if the job would write on another's input."""
        inputs, outputs = preflight(job, Problems())
        self._waiting.discard(file)
        self._readers.add(file, inputs.files)
        self._readers.check(file, outputs.paths.values(), self._waiting)


def _is_result(path: Path) -> bool:
    try:
        return read_record(path) is not None
    except InputError:
        return False
