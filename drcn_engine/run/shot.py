"""A job with its files found and checked: what rendering, review and publishing all start from."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import drcn_engine
from drcn_engine.errors import InputError
from drcn_engine.files.disk import sha256_of
from drcn_engine.files.frames import read_header
from drcn_engine.job import Job
from drcn_engine.movies import file_of, split_frame
from drcn_engine.run.decisions import HOLE_FIELDS, describe, open_footage
from drcn_engine.run.digests import digests_of
from drcn_engine.run.inputs import Inputs
from drcn_engine.run.outputs import Outputs
from drcn_engine.run.preflight import preflight
from drcn_engine.run.problems import Problems
from drcn_engine.run.record import Record, read_record
from drcn_engine.run.verify import check_base, is_intact
from drcn_engine.storage.store import Store, default_folder, key_of
from drcn_engine.weights import SHIPPED_WEIGHTS

if TYPE_CHECKING:
    from drcn_engine.run.movie_output import MovieOutput

State = Literal["current", "missing", "stale", "foreign", "damaged"]
# With the footage's digests and the weights, these decide the pixels.
RENDER_FIELDS = HOLE_FIELDS | {"source", "motion", "grain", "relight", "quality", "aovs"}


def cache_of(job: Job) -> Store:
    return Store(job.cache or default_folder())


def weights_digest(job: Job) -> str:
    path = job.weights or SHIPPED_WEIGHTS
    try:
        return sha256_of(path)
    except OSError as error:
        raise InputError(f"Cannot read the weights {path}: {error.strerror}. Check the path.") from None


class Shot:
    """Close it, or use it in a `with` block, to free its decoded frames."""

    def __init__(self, job: Job, inputs: Inputs, outputs: Outputs, cache: Store, warnings: list[str]) -> None:
        self.job, self.inputs, self.outputs, self.cache = job, inputs, outputs, cache
        self.version: str = drcn_engine.__version__
        self.weights = weights_digest(job)
        base = outputs.copies | {number: picture for number, (picture, _) in outputs.joins.items()}
        if base:
            check_base(job, inputs, base, cache)
        self.footage, self.decisions = open_footage(job, inputs, cache)
        footage, coverage = self.footage, self.decisions.coverage
        self.warnings = warnings + [f"{describe(footage, *entry)}." for entry in coverage.items() if entry[1] != "some"]
        self.base_digests = digests_of((picture.header for picture in base.values()), cache)
        joins = [(n, share, self.base_digests[picture.header.path]) for n, (picture, share) in outputs.joins.items()]
        settings = sorted(job.model_dump(include=RENDER_FIELDS).items())
        self.job_digest = key_of(self.version, self.weights, settings, footage.encoding, joins)
        self.inputs_digest = key_of([(number, footage.digest(number)) for number in footage.numbers])
        self.movie: MovieOutput | None = None
        if any(split_frame(path)[1] for path in outputs.paths.values()):
            self._open_movie()

    def _open_movie(self) -> None:
        from drcn_engine.run.movie_output import MovieOutput

        digest = key_of(self.job_digest, self.inputs_digest)
        try:
            self.movie = MovieOutput(self.job, self.inputs, self.outputs, self.footage.encoding, digest)
        except InputError:
            self.close()
            raise
        self.job_digest = key_of(self.job_digest, self.movie.numbers)  # other frames make another movie
        self.warnings += self.movie.writer.losses()

    def state(self, number: int) -> State:
        """Whether an output frame on disk is what this job would write, or copy from its base. No pixel is decoded."""
        number = self.movie.numbers[0] if self.movie else number  # a movie is there whole or not at all
        path = self.outputs.paths[number]
        if not file_of(path).exists():
            return "missing"
        try:
            record = Record.of(read_header(path))
        except InputError:
            return "damaged"
        if number in self.outputs.copies:
            current = sha256_of(path) == self.base_digests[self.outputs.copies[number].header.path]
        else:
            made_by = record and (record.job, record.inputs, record.frame)
            current = made_by == (self.job_digest, self.inputs_digest, number)
        return "current" if current else "stale" if record else "foreign"

    def verified_state(self, number: int) -> State:
        """As `state`, but a frame is current only if its pixels are still those that were written."""
        state = self.state(number)
        if state != "current" or number in self.outputs.copies:
            return state
        if self.movie:
            return state if self.movie.is_intact() else "damaged"
        header = read_header(self.outputs.paths[number])
        return state if is_intact(self.inputs.plates[number], header, self.footage.erased_alpha(number)) else "damaged"

    def record(self, number: int) -> Record | None:
        """Of a frame that this job has written, or filled for a movie that is still to be encoded."""
        return (self.movie and self.movie.record(number)) or read_record(self.outputs.paths[number])

    @property
    def input_files(self) -> list[Path]:
        """Those of the plate, mattes and clean frames that the job reads."""
        return list(self.footage.file_digests)

    def close(self) -> None:
        self.footage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_shot(job: Job) -> Shot:
    """Raises InputError with every problem of the inputs. Output frames may exist or not."""
    problems = Problems()
    inputs, outputs = preflight(job, problems)
    with problems.noting():
        weights_digest(job)
    problems.raise_any()
    return Shot(job, inputs, outputs, cache_of(job), problems.warnings)
