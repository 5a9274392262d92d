"""One task of a batch, on a worker."""

import contextlib
import importlib.metadata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.farm.attempts import Attempt, attempts_at, inputs_by_frame, recorded
from drcn_engine.farm.mapping import apply_rules, locate
from drcn_engine.farm.plan import Plan, PlannedShot, Step, frame_list, weights_copy
from drcn_engine.farm.report import MIXED_REMEDY, shot_report, write_report
from drcn_engine.job import PATH_FIELDS, Job
from drcn_engine.publish.instances import absolute
from drcn_engine.run.driver import Progress, quiet
from drcn_engine.run.record import read_record
from drcn_engine.run.render import analyse, inpaint
from drcn_engine.run.shot import open_shot, weights_digest
from drcn_engine.storage.store import key_of


@dataclass(frozen=True)
class Task:
    folder: Path
    shot: str
    step: Step
    frames: range | None = None  # of a render; None is all of them
    submission: str | None = None
    path_rules: Path | None = None
    mapped_paths: Sequence[str] = ()  # the plan's `paths` as the scheduler has mapped them


def run_task(task: Task, progress: Progress = quiet) -> Attempt:
    """Do the task, and note in the job folder how it went. The batch's report follows when a shot ends."""
    plan = Plan.load(task.folder)
    if task.submission not in (None, plan.submission):
        raise InputError(f"{task.folder} has been submitted again since this task was. Use the new jobs.")
    shot = plan.shot(task.shot)
    if task.step not in plan.steps:
        raise InputError(f"{task.folder} was submitted without --publish-root. Use `drcn publish`.")
    frames = [number for number in shot.frames if task.frames is None or number in task.frames]
    try:
        with recorded(task.folder, plan, shot, task.step, frames if task.step == "render" else []) as attempt:
            _do(task, plan, shot, attempt, progress)
        return attempt
    finally:
        with contextlib.suppress(OSError):  # the frames matter more, and `drcn farm-report` does not need the file
            if shot_report(task.folder, plan, shot).state in ("done", "failed"):
                write_report(task.folder, plan)


def _do(task: Task, plan: Plan, shot: PlannedShot, attempt: Attempt, progress: Progress) -> None:
    here = _paths_here(task, plan, shot)
    job = _pinned_job(task.folder, plan, shot, here)
    if task.step == "analyse":
        summary = analyse(job, progress)
        attempt.stage_seconds, attempt.warnings = summary.seconds, summary.warnings
    elif task.step == "render" and attempt.frames:
        _render(job, attempt, inputs_by_frame(attempts_at(task.folder, plan, shot)), progress)
    elif task.step == "publish" and plan.publishing:
        from drcn_engine.publish.session import publish

        published = publish(
            Path(here[plan.publishing.root]),
            [job],
            template=plan.publishing.template,
            plugin_paths=[Path(here[path]) for path in plan.publishing.plugin_paths],
            progress=progress,
            folder_path=plan.publishing.folder_path,
            request=f"{plan.submission}/{shot.name}",
        )
        attempt.published, attempt.warnings = str(published.folders[0]), published.warnings


def _render(job: Job, attempt: Attempt, rendered: Mapping[int, str], progress: Progress) -> None:
    """A chunk, from the same inputs as the shot's other chunks. `rendered` is their digest by frame."""
    chunk = range(attempt.frames[0], attempt.frames[-1] + 1)
    with open_shot(job) as shot:
        attempt.inputs = key_of(shot.job_digest, shot.inputs_digest, list(shot.base_digests.values()))
        if others := [number for number, inputs in rendered.items() if inputs != attempt.inputs]:
            raise InputError(f"The inputs have changed since frames {frame_list(others)} were rendered. {MIXED_REMEDY}")
        if lost := [number for number in attempt.frames if number not in shot.outputs.paths]:
            raise InputError(f"{job.plate} no longer has frames {frame_list(lost)}. Restore them, or submit again.")
        attempt.stage_seconds = inpaint(job, progress, chunk).seconds
        if any(shot.state(number) != "current" for number in attempt.frames):
            raise DrcnError("The inputs or the frames changed while the chunk was rendering. Run the task again.")
        records = (read_record(shot.outputs.paths[number]) for number in attempt.frames)
        attempt.records = [record for record in records if record]


def _paths_here(task: Task, plan: Plan, shot: PlannedShot) -> dict[str, str]:
    submitted = plan.paths(shot)
    mapped = apply_rules(submitted, task.path_rules) if task.path_rules else task.mapped_paths or submitted
    if len(mapped) != len(submitted):
        raise InputError(f"{shot.name} has {len(submitted)} paths, and --path was given {len(mapped)} times.")
    folder = Path(absolute(task.folder))
    return {old: locate(old, new, plan.origin, folder) for old, new in zip(submitted, mapped, strict=True)}


def _pinned_job(folder: Path, plan: Plan, shot: PlannedShot, here: dict[str, str]) -> Job:
    version = importlib.metadata.version("drcn")
    if version != plan.engine_version:
        raise DrcnError(
            f"The batch was submitted with drcn {plan.engine_version}, and this worker has {version}. "
            "Install that version here, or submit again."
        )
    paths = {
        name: [here[path] for path in value] if isinstance(value, list) else here[value]
        for name, value in shot.job.items()
        if name in PATH_FIELDS
    }
    weights, cache = weights_copy(folder, shot.weights_sha256), folder / "analysis" / shot.name
    job = Job(**{**shot.job, **paths, "device": shot.device, "weights": weights, "cache": cache})
    if weights_digest(job) != shot.weights_sha256:
        raise DrcnError(f"{weights} is not the file that was submitted. Submit again.")
    return job
