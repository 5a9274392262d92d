"""Checking a batch of jobs, and pinning all that its tasks must agree on."""

import importlib.metadata
import json
import re
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from drcn_engine.errors import InputError
from drcn_engine.farm.plan import FORMAT_VERSION, PLAN_FILE, Plan, PlannedShot, Publishing, weights_copy
from drcn_engine.files.disk import atomic, check_not_inputs, write_whole
from drcn_engine.job import Job
from drcn_engine.publish.destination import DEFAULT_PRODUCT, DEFAULT_TASK, Destination, check_template, shot_name
from drcn_engine.publish.instances import absolute, check_frames_output, portable_fields
from drcn_engine.run import planning
from drcn_engine.run.outputs import check_writable
from drcn_engine.run.preflight import preflight
from drcn_engine.run.problems import Problems
from drcn_engine.run.readers import Readers
from drcn_engine.run.shot import weights_digest
from drcn_engine.weights import SHIPPED_WEIGHTS

_WRITTEN = ("template.yaml", "report.json", "report.txt", "deadline", "attempts")


def make_plan(jobs: Mapping[Path, Job], folder: Path, chunk: int, publishing: Publishing | None) -> Plan:
    """Raises InputError with every problem of every job. Nothing is written."""
    if publishing:
        check_template(publishing.template)
    shots: list[PlannedShot] = []
    owners: dict[Path, Path] = {}
    surveys, readers, errors = {file: _survey(job) for file, job in jobs.items()}, Readers(), []
    for file, survey in surveys.items():
        readers.add(file, survey.inputs)
    for file, job in jobs.items():
        try:
            paths = surveys[file].outputs
            readers.check(file, paths.values())
            _check_outputs(job, paths, surveys[file].problems)
            for place in [*paths.values(), *_first_version(job, publishing)]:
                if (owner := owners.setdefault(place.resolve(), file)) != file:
                    raise InputError(f"{owner} also writes {place}. Give each job its own output and shot.")
            shots.append(_planned(job, paths, _unique(_plain(job.shot or file.stem), shots)))
        except InputError as error:
            errors += [f"{file}: {line}" for line in str(error).splitlines()]
    if errors:
        raise InputError("\n".join(errors))
    plan = Plan(
        version=FORMAT_VERSION,
        name=f"drcn {shots[0].name}" + (f" and {len(shots) - 1} more" if len(shots) > 1 else ""),
        submission=uuid.uuid4().hex[:12],
        engine_version=importlib.metadata.version("drcn"),
        origin=absolute(folder),
        chunk=chunk,
        publishing=publishing,
        shots=shots,
    )
    _check_folder(plan, folder, set(jobs).union(*(survey.inputs for survey in surveys.values())))
    return plan


def write_plan(plan: Plan, jobs: Mapping[Path, Job], folder: Path) -> None:
    write_whole(folder / PLAN_FILE, json.dumps(plan.model_dump(exclude_defaults=True), indent=2))
    for sha256, job in {shot.weights_sha256: job for shot, job in zip(plan.shots, jobs.values(), strict=True)}.items():
        with atomic(weights_copy(folder, sha256)) as partial:
            shutil.copyfile(job.weights or SHIPPED_WEIGHTS, partial)
    # A worker tells a folder that has moved from one that has not by whether it is still there.
    for shot in plan.shots:
        Path(shot.job["output"]).parent.mkdir(parents=True, exist_ok=True)
    if plan.publishing:
        Path(plan.publishing.root).mkdir(parents=True, exist_ok=True)


class _Survey(NamedTuple):
    inputs: set[Path]
    outputs: dict[int, Path]
    problems: Problems


def _survey(job: Job) -> _Survey:
    """From headers alone, as a batch may be terabytes."""
    problems = Problems()
    with problems.noting():
        check_frames_output(job, "Workers cannot share the writing of a movie")
    inputs, outputs = preflight(job, problems)
    return _Survey(inputs.files, outputs.paths, problems)


def _check_outputs(job: Job, paths: Mapping[int, Path], problems: Problems) -> None:
    """Pixels are read only if there are frames that might be in the way."""
    with problems.noting():
        check_writable(job.output.parent, "Choose another output")
    problems.raise_any()
    if not job.overwrite and any(path.exists() for path in paths.values()):
        planning.plan(job.replace(device="cpu"))


def _first_version(job: Job, publishing: Publishing | None) -> Iterator[Path]:
    if publishing:
        names = shot_name(job), job.task or DEFAULT_TASK, DEFAULT_PRODUCT
        destination = Destination(Path(publishing.root), publishing.template, *names)
        check_writable(destination.parent, "Choose another --publish-root")
        yield destination.folder(1)


def _planned(job: Job, paths: Mapping[int, Path], name: str) -> PlannedShot:
    return PlannedShot(
        name=name,
        job=portable_fields(job),
        frames={number: path.name for number, path in paths.items()},
        device=_device_kind(job.device),
        weights_sha256=weights_digest(job),
    )


def _device_kind(device: str) -> Any:
    """A named kind need not be on this machine. Which GPU of several to use is the scheduler's business."""
    if device != "auto":
        return device.partition(":")[0]
    from drcn_engine.device import pick_device

    return pick_device(device).type


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:48] or "shot"


def _unique(name: str, shots: list[PlannedShot]) -> str:
    taken = {shot.name.lower() for shot in shots}
    candidates = [name, *(f"{name}_{number}" for number in range(2, len(shots) + 2))]
    return next(candidate for candidate in candidates if candidate.lower() not in taken)


def _check_folder(plan: Plan, folder: Path, inputs: Collection[Path]) -> None:
    """The same outputs may be submitted again, which keeps their analysis. Another batch may still be running."""
    check_writable(folder, "Choose another -o")
    check_not_inputs([*(folder / name for name in (PLAN_FILE, *_WRITTEN)), *folder.glob("deadline/*")], inputs)
    if (folder / PLAN_FILE).exists():
        if not {shot.job["output"] for shot in Plan.load(folder).shots} <= {shot.job["output"] for shot in plan.shots}:
            raise InputError(f"{folder} holds another batch. Choose a new -o, or delete it once that batch is over.")
    elif found := [name for name in _WRITTEN if (folder / name).exists()]:
        raise InputError(f"{folder} has a {found[0]} that `drcn farm` did not write. Choose another -o.")
