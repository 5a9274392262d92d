"""The `drcn` command. Each subcommand is the object named after its module, and imports torch only when it runs."""

import importlib
from typing import Any

import click

from drcn_engine.cli.failure import INTERRUPTED, describe, exit_code, is_expected, report_failure
from drcn_engine.cli.process import run_alone
from drcn_engine.cli.streams import process_streams

COMMANDS = (
    "inpaint",
    "matte",
    "analyse",
    "review",
    "demo",
    "doctor",
    "install",
    "farm",
    "farm-task",
    "farm-report",
    "publish",
    "evaluate",
    "train",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = cmd_name.replace("-", "_")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), module)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as failure:
            if not is_expected(failure):
                raise
            report_failure(failure)
            ctx.exit(exit_code(failure))
        except KeyboardInterrupt as stop:
            click.echo(describe(stop), err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="drcn", prog_name="drcn")
def main() -> None:
    """Clean plates for visual effects. Start with `drcn demo`."""


def launch() -> None:
    """`main` as a process of its own."""
    with process_streams():
        run_alone(lambda: main(prog_name="drcn"))
