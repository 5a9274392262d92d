"""`drcn publish`."""

from pathlib import Path
from typing import Any

import click

from drcn_engine.cli.options import JobCommand, job_files_option, job_flags, load_job
from drcn_engine.cli.wording import warn
from drcn_engine.publish.destination import DEFAULT_FOLDER_PATH, DEFAULT_TEMPLATE

template_option = click.option(
    "--template",
    default=DEFAULT_TEMPLATE,
    envvar="DRCN_PUBLISH_TEMPLATE",
    show_default=True,
    show_envvar=True,
    help="A version's folder under the root.",
)
folder_path_option = click.option(
    "--folder-path",
    default=DEFAULT_FOLDER_PATH,
    envvar="DRCN_FOLDER_PATH",
    show_default=True,
    show_envvar=True,
    help="The shot's folderPath for AYON's plug-ins, such as /shots/sq01/{shot}.",
)
plugins_option = click.option(
    "--plugins",
    "plugin_paths",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder of your own pyblish plug-ins, besides those on PYBLISHPLUGINPATH.",
)


@click.command(cls=JobCommand)
@job_files_option()
@click.option(
    "--script",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="SCRIPT.nk",
    help="Publish the DRCN nodes of this Nuke script.",
)
@click.option(
    "--root", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Where versions go."
)
@template_option
@folder_path_option
@plugins_option
@click.option("--comment", default="", help="A note for the manifest.")
@job_flags("shot", "task", "handles")
def publish(
    job_files: tuple[Path, ...],
    script: Path | None,
    root: Path,
    template: str,
    folder_path: str,
    plugin_paths: tuple[Path, ...],
    comment: str,
    **flags: Any,
) -> None:
    """Check finished renders and publish them as new versions.

    If any check or plug-in fails, nothing is published.
    """
    from drcn_engine.publish import session

    overridden = any(value is not None for value in flags.values())
    if not job_files and not script:
        raise click.UsageError("Give --job JOB.yaml or --script SCRIPT.nk.")
    if script and overridden:
        raise click.UsageError("A script's shot, task and handles come from its nodes.")
    jobs = [load_job(file, flags) if overridden else file for file in job_files]
    published = session.publish(
        root.expanduser(), jobs, script, template, plugin_paths, comment, folder_path=folder_path
    )
    warn(published.warnings)
    for folder in published.folders:
        click.echo(f"Published {folder}")
