"""Everything that can be checked before the heavy work, and what then remains to do."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from drcn_engine.errors import InputError
from drcn_engine.files.sequence import describe_frames
from drcn_engine.job import Job
from drcn_engine.movies import file_of
from drcn_engine.ordered import in_order
from drcn_engine.run.driver import spread
from drcn_engine.run.file_footage import IO_THREADS
from drcn_engine.run.matte_reading import judge_matte
from drcn_engine.run.outputs import check_writable
from drcn_engine.run.preflight import preflight
from drcn_engine.run.problems import Problems
from drcn_engine.run.record import read_record
from drcn_engine.run.shot import Shot, State, cache_of, weights_digest
from drcn_engine.storage.store import Store, limit_bytes

_REFUSALS: dict[State, str] = {
    "stale": "was made by drcn from other inputs, settings or weights",
    "foreign": "exists, and drcn did not write it",
    "damaged": "exists, and is not a whole image or movie, or was changed after drcn wrote it",
}


@dataclass(frozen=True)
class Plan:
    output: str
    render: list[int]
    skip: list[int]  # this job has already written them
    copy: list[int]  # from the base
    replace: list[int]  # those of `render` and `copy` that go over an existing file
    context: list[int]
    size: tuple[int, int]  # width and height of the area that the plate's data windows cover
    colour_channels: list[str]
    matte_channels: list[str]
    clean_frames: list[int]
    encoding: str
    encoding_reason: str
    cache: str
    warnings: list[str]
    movie: str = ""  # how a movie output is encoded

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)


class _ReadOnlyStore(Store):
    def remember(self, key: str, value: object) -> None:
        """A dry run leaves nothing behind."""


def plan(job: Job, chunk: range | None = None) -> Plan:
    """Check a job and say what running it would do. Raises InputError with one line for each problem."""
    with prepared(job, chunk, _ReadOnlyStore(cache_of(job).folder)) as (_, planned):
        return planned


def refusal(path: Path, state: State, others: list[int]) -> str:
    also = f" (likewise {describe_frames(others)})" if others and file_of(path) == path else ""
    return f"{file_of(path)} {_REFUSALS[state]}{also}. Give --overwrite to replace it, or choose another -o."


@contextlib.contextmanager
def prepared(job: Job, chunk: range | None, cache: Store) -> Iterator[tuple[Shot, Plan]]:
    problems = Problems()
    inputs, outputs = preflight(job, problems)
    _check_machine(job, problems)
    numbers = [number for number in outputs.paths if chunk is None or number in chunk]

    with contextlib.ExitStack() as stack:
        shot = None
        if problems.errors:
            for files in inputs.mattes.values():
                with problems.noting():
                    if files.headers and not files.ids:  # a few frames, since the job is refused in any case
                        few = {number: files.headers[number] for number in spread(list(files.headers))[:3]}
                        judge_matte(job, replace(files, headers=few))
        else:
            with problems.noting():
                shot = stack.enter_context(Shot(job, inputs, outputs, cache, problems.warnings))

        state_of = shot.verified_state if shot else lambda number: _state_of_any_job(outputs.paths[number])
        written = {number: file_of(outputs.paths[number]) for number in numbers}
        firsts = {written[number]: number for number in reversed(numbers)}  # a movie is judged once
        by_file = dict(zip(firsts, in_order(state_of, firsts.values(), IO_THREADS), strict=True))
        states = {number: by_file[written[number]] for number in numbers}
        for refused in () if job.overwrite else _REFUSALS:
            if found := [n for n in numbers if states[n] == refused and (shot or n not in outputs.copies)]:
                problems.errors.append(refusal(outputs.paths[found[0]], refused, found[1:]))
        to_do = [number for number in numbers if states[number] != "current"]
        with problems.noting():
            if to_do:
                check_writable(outputs.paths[to_do[0]].parent, "Choose another -o")
            if to_do and shot and shot.movie:
                shot.movie.writer.check()
        problems.raise_any()
        assert shot

        footage = shot.footage
        waiting = set(filter(shot.movie.has, to_do)) if shot.movie else set()
        yield (
            shot,
            Plan(
                output=str(job.output),
                render=[number for number in to_do if number not in outputs.copies and number not in waiting],
                skip=[number for number in numbers if states[number] == "current" or number in waiting],
                copy=[number for number in to_do if number in outputs.copies],
                replace=[number for number in to_do if states[number] != "missing"],
                context=inputs.numbers,
                size=(inputs.canvas.width, inputs.canvas.height),
                colour_channels=[channel.label for channel in inputs.plates[inputs.numbers[0]].channels],
                matte_channels=footage.readings["matte"].labels,
                clean_frames=footage.clean_numbers,
                encoding=footage.encoding,
                encoding_reason=shot.decisions.encoding_reason,
                cache=str(cache.folder),
                warnings=shot.warnings,
                movie=str(shot.movie.writer.encoder) if shot.movie else "",
            ),
        )


def _state_of_any_job(path: Path) -> State:
    """As much as can be said of an output frame while the inputs have problems."""
    try:
        return "missing" if not file_of(path).exists() else "current" if read_record(path) else "foreign"
    except InputError:
        return "damaged"


def _check_machine(job: Job, problems: Problems) -> None:
    with problems.noting():
        limit_bytes()
    with problems.noting():
        if not cache_of(job).folder.is_dir():  # a warm one may be read-only
            check_writable(cache_of(job).folder, "Set DRCN_CACHE or --cache to another folder")
    with problems.noting():
        weights_digest(job)
        try:
            if job.weights:
                safe_open(job.weights, "numpy")
        except SafetensorError:
            raise InputError(
                f"{job.weights} is not a safetensors file. Give weights that `drcn train` wrote."
            ) from None
    with problems.noting():
        if job.device not in ("auto", "cpu"):
            from drcn_engine.device import pick_device

            pick_device(job.device)
