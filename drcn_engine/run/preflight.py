"""The checks that every command makes of a job's names and headers, before it decodes or writes anything."""

from collections.abc import Iterable
from pathlib import Path

from drcn_engine.files.disk import check_not_inputs
from drcn_engine.job import Job
from drcn_engine.run.inputs import Inputs, survey
from drcn_engine.run.outputs import Outputs, survey_outputs
from drcn_engine.run.problems import Problems


def preflight(job: Job, problems: Problems) -> tuple[Inputs, Outputs]:
    """Pair the job's files, and note any output that is an input or a folder. Complete only if nothing is noted."""
    inputs = survey(job, problems)
    outputs = survey_outputs(job, inputs, problems)
    paths, outputs.paths = outputs.paths, {}
    with problems.noting():
        check_not_inputs(paths.values(), inputs.files)
        outputs.paths = paths
    if folders := [path for path in paths.values() if path.is_dir()]:
        problems.errors.append(f"{folders[0]} is a folder. Move it, or choose another -o.")
    return inputs, outputs


def check_writes(job: Job, paths: Iterable[Path], remedy: str = "Choose another -o") -> None:
    """For a command that writes beside a job: none of `paths` is one of the job's inputs or result frames."""
    inputs, outputs = preflight(job, Problems())
    check_not_inputs(paths, [*inputs.files, *outputs.paths.values()], remedy)
