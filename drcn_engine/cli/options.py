"""Flags generated from `Job`, and the jobs that a command line describes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from drcn_engine.job import PATH_FIELDS, Job

Callback = TypeVar("Callback", bound=Callable[..., Any])

JOB_SUFFIXES = (".yaml", ".yml", ".json")
_SPELLINGS = {"output": ["-o", "--output"], "clean_frames": ["--clean-frame"]}
_METAVARS = {"frames": "A-B", "context": "A-B", "grow": "PX", "feather": "PX", "matte_offset": "N", "handles": "N"}
_METAVARS |= {"matte_id": "ID_OR_NAME", "matte_threshold": "T"}


class JobCommand(click.Command):
    """Takes `--job a.yaml b.yaml`, as a shell expands `--job *.yaml`, for an option with `multiple=True`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for arg in args:
            if spelled[-2:-1] == ["--job"] and arg.lower().endswith(JOB_SUFFIXES) and not arg.startswith("-"):
                spelled.append("--job")
            spelled.extend(arg.split("=", 1) if arg.startswith("--job=") else [arg])
        return super().parse_args(ctx, spelled)


def job_files_option(*, required: bool = False) -> Callable[[Callback], Callback]:
    """`--job`, passed as `job_files`. The command's class must be `JobCommand`."""
    return click.option(
        "--job",
        "job_files",
        multiple=True,
        required=required,
        type=click.Path(path_type=Path),
        metavar="JOB.yaml ...",
        help="One or more job files.",
    )


def _flag(name: str) -> Callable[[Callback], Callback]:
    """The option for one field. It is None unless given, so that only what was typed overrides a job file."""
    field = Job.model_fields[name]
    flag, text = name.replace("_", "-"), field.description
    if field.annotation is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=text)
    if get_origin(field.annotation) is Literal:
        metavar = "|".join(get_args(field.annotation))
    else:
        metavar = "PATH" if name in PATH_FIELDS else _METAVARS.get(name, "NAME")
    if not field.is_required() and field.default not in (None, ()):
        text = f"{text}  [default: {field.default}]"
    spellings = _SPELLINGS.get(name, [f"--{flag}"])
    return click.option(*spellings, name, multiple=field.default == (), metavar=metavar, help=text)


def job_flags(*names: str) -> Callable[[Callback], Callback]:
    """Options for the named fields of `Job`; with no names, PLATE and all the others. `Job` checks the values."""

    def decorate(callback: Callback) -> Callback:
        for name in reversed(names or [name for name in Job.model_fields if name not in ("version", "plate")]):
            callback = _flag(name)(callback)
        return callback if names else click.argument("plate", required=False)(callback)

    return decorate


def one_job_option(callback: Callback) -> Callback:
    """`--job` for a command that takes one, passed as `job_file`."""
    path = click.Path(path_type=Path)
    return click.option("--job", "job_file", type=path, required=True, metavar="JOB.yaml", help="The job file.")(
        callback
    )


def load_job(file: Path | None, flags: dict[str, Any]) -> Job:
    """The job in a file with the given flags laid over it, or the job of the flags alone."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if file:
        return Job.load(file, **given)
    if "plate" not in given:
        raise click.UsageError("Give a PLATE with --matte and -o, or --job JOB.yaml.")
    if "output" not in given:
        raise click.UsageError("Say where the result goes, such as -o clean.####.exr.")
    return Job(**given)
