"""How an expected failure reaches the terminal. Anything else is a bug and keeps its traceback."""

import click

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.exhaustion import memory_advice

INTERRUPTED = 130  # what a shell reports for Ctrl-C


def is_expected(failure: BaseException) -> bool:
    return isinstance(failure, DrcnError | OSError) or memory_advice(failure) is not None


def exit_code(failure: BaseException) -> int:
    return 2 if isinstance(failure, InputError | click.UsageError) else 1


def describe(failure: BaseException) -> str:
    if isinstance(failure, KeyboardInterrupt):
        return "Stopped. Finished frames are kept, and the same command resumes."
    return memory_advice(failure) or str(failure) or type(failure).__name__


def report_failure(failure: BaseException, prefix: str = "") -> None:
    for problem in describe(failure).splitlines():
        click.echo(f"Error: {prefix}{problem}", err=True)
