"""`drcn inpaint`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import drcn_engine
from drcn_engine.cli.batch import run_jobs
from drcn_engine.cli.options import JobCommand, job_files_option, job_flags
from drcn_engine.cli.progress import Progress, progress_option
from drcn_engine.cli.wording import print_plan, print_summary
from drcn_engine.errors import InputError
from drcn_engine.files.disk import settled
from drcn_engine.job import Job

if TYPE_CHECKING:
    from drcn_engine.run.planning import Plan
    from drcn_engine.run.summary import Summary


@click.command(cls=JobCommand)
@job_flags()
@job_files_option()
@click.option(
    "--save-job", type=click.Path(dir_okay=False, path_type=Path), help="Also write the job to this .yaml file."
)
@click.option("--dry-run", is_flag=True, help="Check the inputs and print the plan, without rendering.")
@progress_option
def inpaint(job_files: tuple[Path, ...], save_job: Path | None, dry_run: bool, progress: str, **flags: Any) -> None:
    """Remove what the matte covers, and write the clean plate.

    \b
        drcn inpaint plate.####.exr --matte matte.####.exr -o clean.####.exr
        drcn inpaint take.mov --matte matte.####.exr -o clean.mov
        drcn inpaint --job a.yaml b.yaml --quality draft

    PLATE is a pattern with #### or %04d, one of its frames, its folder, or a movie. Several jobs make a batch, in
    which one bad shot does not stop the others. Flags override the job files.
    """
    if save_job and len(job_files) > 1:
        raise click.UsageError("--save-job writes one job, and this is a batch. Save them one at a time.")

    def save(job: Job) -> None:
        if save_job:  # consent to overwrite is for this run, and not for whoever runs the file later
            (job.replace(overwrite=False) if flags["overwrite"] else job).save(save_job)

    def plan(job: Job, _: Progress) -> "Plan":
        _check_replaceable(save_job, job)
        planned = drcn_engine.plan(job)
        save(job)
        return planned

    def render(job: Job, tell: Progress) -> "Summary":
        def tell_and_save(stage: str, done: int, total: int) -> None:
            if stage == "check" and done == total:
                save(job)
            tell(stage, done, total)

        _check_replaceable(save_job, job)
        return drcn_engine.inpaint(job, tell_and_save)

    if dry_run:
        run_jobs(job_files, flags, progress, plan, print_plan)
    else:
        run_jobs(job_files, flags, progress, render, print_summary)


def _check_replaceable(path: Path | None, job: Job) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"Cannot save the job as {path}. End the name in .yaml.")
    if settled(path).exists() and not job.overwrite and not _is_job_for(settled(path), job):
        raise InputError(f"{path} exists, and is not a job for this plate. Give --overwrite, or choose another name.")


def _is_job_for(path: Path, job: Job) -> bool:
    try:
        return Job.load(path).plate.resolve() == job.plate.resolve()
    except InputError:
        return False
