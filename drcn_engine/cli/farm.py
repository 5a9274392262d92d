"""`drcn farm`."""

import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import Any

import click

from drcn_engine.cli.options import JobCommand, job_files_option, job_flags, load_job
from drcn_engine.cli.publish import folder_path_option, plugins_option, template_option
from drcn_engine.errors import InputError
from drcn_engine.files.disk import settled
from drcn_engine.job import Job

SCHEDULERS = click.Choice(["openjd", "deadline"], case_sensitive=False)
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(cls=JobCommand)
@job_files_option(required=True)
@click.option("--for", "scheduler", required=True, type=SCHEDULERS, help="The scheduler to write jobs for.")
@click.option(
    "-o", "--output", "folder", required=True, type=FOLDER, metavar="DIR", help="The job folder, which workers share."
)
@click.option("--chunk", default=25, show_default=True, type=click.IntRange(1), metavar="N", help="Frames in a task.")
@click.option("--publish-root", type=FOLDER, metavar="DIR", help="Publish each finished shot under this folder.")
@template_option
@folder_path_option
@plugins_option
@click.option("--executable", metavar="PATH", help="The drcn command on the workers.  [default: this one]")
@click.option("--submit", is_flag=True, help="Hand the jobs to deadlinecommand.")
@click.option("--pool", metavar="NAME", help="The Deadline pool.")
@click.option("--group", metavar="NAME", help="The Deadline group of workers, such as those with a GPU.")
@click.option("--priority", type=click.IntRange(0), metavar="N", help="The Deadline priority: 0 to 100 on most farms.")
@click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Any Deadline job setting, such as Department=paint."
)
@job_flags("device", "overwrite")
def farm(
    job_files: tuple[Path, ...],
    scheduler: str,
    folder: Path,
    chunk: int,
    publish_root: Path | None,
    template: str,
    folder_path: str,
    plugin_paths: tuple[Path, ...],
    executable: str | None,
    submit: bool,
    pool: str | None,
    group: str | None,
    priority: int | None,
    settings: tuple[str, ...],
    **flags: Any,
) -> None:
    """Write jobs for a render farm.

    Each shot is analysed once, rendered in chunks, and then published if a root is given.
    """
    from drcn_engine.farm import deadline, openjd, report, submission
    from drcn_engine.farm.plan import Publishing
    from drcn_engine.publish.instances import absolute

    job_info = _job_info(settings, Pool=pool, Group=group, Priority=priority)
    if scheduler != "deadline" and (submit or job_info):
        raise click.UsageError(
            "--submit, --pool, --group, --priority and --set need --for deadline. "
            "Submit an openjd template with your own tool."
        )
    if plugin_paths and not publish_root:
        raise click.UsageError("--plugins needs --publish-root.")
    deadline_command = deadline.find_command() if submit else None
    executable = executable or shutil.which("drcn", path=sysconfig.get_path("scripts")) or "drcn"
    folder, publishing = settled(folder.expanduser()), None
    if publish_root:
        plugins = [absolute(path) for path in plugin_paths]
        root = absolute(publish_root.expanduser())
        publishing = Publishing(root=root, template=template, plugin_paths=plugins, folder_path=folder_path)

    jobs = _load_all(job_files, flags)
    plan = submission.make_plan(jobs, folder, chunk, publishing)
    if scheduler == "deadline":
        deadline.check(plan, executable, job_info)
    submission.write_plan(plan, jobs, folder)
    report.write_report(folder, plan)
    devices = " and ".join(sorted({shot.device for shot in plan.shots}))
    click.echo(f"Pinned to drcn {plan.engine_version} on {devices}. For another kind of worker, give --device.")
    if scheduler == "openjd":
        path = openjd.write_template(plan, folder, executable)
        click.echo(f"Wrote {path}. To try it on this machine: openjd run {shlex.quote(str(path))}")
    else:
        click.echo(f"Wrote the job and plug-in files in {deadline.write_jobs(plan, folder, executable, job_info)}.")
    if deadline_command:
        for name, job_id in deadline.submit(plan, folder, deadline_command):
            click.echo(f"Submitted {name} as {job_id}.")
    click.echo(f"To see how it is going: drcn farm-report {shlex.quote(str(folder))}")


def _job_info(settings: tuple[str, ...], **named: object) -> dict[str, str]:
    """Deadline's keys, from `--set` and from the options that have a name of their own."""
    if not all("=" in setting for setting in settings):
        raise click.UsageError("Write --set KEY=VALUE, such as --set Department=paint.")
    keys = dict(setting.split("=", 1) for setting in settings)
    given = {key: str(value) for key, value in named.items() if value not in (None, "")}
    if twice := [key for key in keys if key.title() in given]:
        raise click.UsageError(f"--{twice[0].lower()} and --set {twice[0]} are the same setting. Keep one.")
    return keys | given


def _load_all(files: tuple[Path, ...], flags: dict[str, Any]) -> dict[Path, Job]:
    jobs, errors = {}, []
    for file in files:
        try:
            jobs[file] = load_job(file, flags)
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return jobs
