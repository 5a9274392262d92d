"""The engine's half of the Fusion node and the timeline script.

    python -m drcn_engine.hosts.resolve_take run|wait|start|cancel take=FOLDER [KEY=VALUE ...]

Lua may be unable to read or write text files, so it sends its order as arguments, with +XX for awkward bytes,
and learns the outcome from the take's `status.lua` and `done`.
"""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import click

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.exhaustion import memory_advice
from drcn_engine.files.disk import patient_replace, write_whole
from drcn_engine.files.sequence import describe_frames, find_sequence, written_pattern
from drcn_engine.hosts.actions import ACTIONS, Cancelled
from drcn_engine.hosts.fusion_layers import write_layers
from drcn_engine.hosts.lua import lua
from drcn_engine.hosts.orders import Order, Outcome, Progress
from drcn_engine.hosts.timeline_clip import clean_clip
from drcn_engine.job import Job, frame_range

SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH")
RUNNING = "Running"  # how the Lua knows that a status is not a failure
HOST_FOLDER = re.compile(r"[/\\]resolve([/\\]|$)|davinci|blackmagic", re.IGNORECASE)


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Without Resolve's own Python, Qt and CUDA."""
    return {
        key: os.pathsep.join(entry for entry in value.split(os.pathsep) if not HOST_FOLDER.search(entry))
        if key in SEARCH_PATHS
        else value
        for key, value in inherited.items()
        if not key.startswith(("PYTHON", "QT_"))
    }


def _say(take: Path, message: str, outcome: Outcome | None = None) -> None:
    with contextlib.suppress(OSError, UnicodeError):  # the terminal may be gone
        print(message, flush=True)
    write_whole(take / "status.lua", f"return {lua(message)}{f', {lua(asdict(outcome))}' if outcome else ''}\n")


def _receive_exports(fields: dict[str, Any]) -> None:
    """Rename what Fusion exported, in comp frames, to the names that the order gives."""
    offset = int(fields.get("offset", 0))
    neighbours = [int(number) for number in fields["neighbours"].split(",")] if "neighbours" in fields else None
    context = neighbours or frame_range(fields["context"])
    for name in fields.pop("exports").split(","):
        pattern = written_pattern(Path(fields[name]))
        assert pattern
        exported = (
            find_sequence(pattern.folder / "export.####.exr").paths if any(pattern.folder.glob("export.*")) else {}
        )
        for frame, file in exported.items():
            # Previews share a folder, where other frames may be what a cancelled export left.
            if not neighbours or frame + offset in neighbours:
                patient_replace(file, pattern.path(frame + offset))
        missing = [number - offset for number in context if not pattern.path(number).exists()]
        if name == "plate" and missing:
            raise InputError(f"Fusion exported no plate for {describe_frames(missing)}. Set Context to frames it has.")
    if "shapes" in fields:
        fields["shapes"] = find_sequence(fields["shapes"]).paths


def _carry_out(fields: dict[str, Any], progress: Progress) -> Outcome:
    if "exports" in fields:
        _receive_exports(fields)
    order = Order(**fields)
    outcome = (ACTIONS | {"clean_clip": clean_clip})[order.action](order, progress)
    if order.action in ("render", "preview", "collect"):
        write_layers(Job.load(order.job_file), progress)
    return outcome


def run(take: Path, fields: dict[str, Any]) -> None:
    def progress(stage: str, done: int, total: int) -> None:
        if (take / "cancel").exists():
            (take / "cancel").unlink()
            raise Cancelled("Cancelled. Its command resumes it.")
        with contextlib.suppress(OSError):  # Fusion may be reading it, and news of the work must not end the work
            _say(take, f"{RUNNING} at {time.strftime('%H:%M:%S')}: {stage} {done}/{total}")

    if not (take / "done").exists():  # a finished take is never written again
        _say(take, RUNNING + ".")
        outcome = _carry_out(fields, progress)
        _say(take, outcome.message, outcome)
        (take / "done").touch()
    print("Done. Press Load in the node, or run the timeline script again.")


def _spawn(how: str, take: Path, words: tuple[str, ...]) -> "subprocess.Popen[bytes]":
    """Libraries are looked up by the environment a process starts with, so the work gets a process of its own."""
    with (take / "engine.log").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-I", "-X", "utf8", "-m", __spec__.name, how, *words],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment(os.environ),
            start_new_session=how == "wait",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _watch(take: Path, words: tuple[str, ...]) -> int:
    """Run the order, and speak for it if it is killed."""
    _say(take, RUNNING + ".")
    code = _spawn("run", take, words).wait()
    if code and (take / "status.lua").read_bytes().startswith(f'return "{RUNNING}'.encode()):
        _say(take, f"The engine stopped with code {code}. Was it out of memory? Its log is in {take}.")
    return code


@click.command()
@click.argument("how", type=click.Choice(["run", "wait", "start", "cancel"]))
@click.argument("words", nargs=-1, required=True)
def main(how: str, words: tuple[str, ...]) -> None:
    """Do what the DRCN node in Fusion, or the timeline script, asks for."""
    fields = {name: unquote(text.replace("+", "%")) for name, _, text in (word.partition("=") for word in words)}
    if "take" not in fields:  # it comes last
        raise click.UsageError("The command is cut short. Copy the whole of it.")
    take = Path(fields["take"])
    try:
        if how == "run":
            run(take, fields)
        elif how == "cancel":
            (take / "cancel").touch()
        elif how == "wait":
            sys.exit(_watch(take, words))
        else:
            _say(take, RUNNING + ".")
            _spawn("wait", take, words)
    except KeyboardInterrupt:
        _say(take, "Stopped. Its command resumes it.")
        raise
    except Exception as error:
        known = memory_advice(error) or (str(error) if isinstance(error, DrcnError | OSError) else None)
        _say(take, known or f"The engine failed with {error!r}. Its log is in {take}.")
        if known is None:
            raise
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main()
