"""A plan as Deadline 10 jobs for the CommandLine plug-in, one job a step of each shot."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.farm.plan import Plan, PlannedShot, Step, frame_list
from drcn_engine.files.disk import write_whole

JOBS_FOLDER = "deadline"
MACOS_PATH_FILE = Path("/Users/Shared/Thinkbox/DEADLINE_PATH")  # the installer sets no variable there

# The plug-in expands <TOKENS> and straightens curly quotes, and has no way to escape either. Its files are UTF-8.
_UNQUOTABLE = re.compile('[<>"\u201c\u201d\x00-\x1f\x85\u2028\u2029\ud800-\udfff]|\\\\$')
_OWN_KEYS = ("plugin", "frames", "chunksize", "jobdependencies")


def check(plan: Plan, executable: str, settings: Mapping[str, str]) -> None:
    paths = {executable, plan.origin, *(path for shot in plan.shots for path in plan.paths(shot))}
    problems = [
        f"Deadline cannot pass on {path!r}. Rename it in UTF-8, without quotes or angle brackets."
        for path in sorted(paths)
        if _UNQUOTABLE.search(path)
    ]
    for key, value in settings.items():
        if not (key.isalnum() and value.isprintable()):
            problems.append(f"The Deadline setting {key!r} must be one line, such as Pool=paint.")
        elif key.lower() in _OWN_KEYS:
            problems.append(f"drcn sets Deadline's {key} itself. Leave it out.")
    if problems:
        raise InputError("\n".join(problems))


def write_jobs(plan: Plan, folder: Path, executable: str, settings: Mapping[str, str]) -> Path:
    """Write each step's job info and plug-in info. `settings` are further job info keys, such as Pool."""
    (folder / JOBS_FOLDER).mkdir(exist_ok=True)
    for shot in plan.shots:
        for step in plan.steps:
            job_file, plugin_file = _files(folder, shot, step)
            _write(job_file, {**_job_info(plan, shot, step), **settings})
            _write(plugin_file, _plugin_info(plan, shot, step, executable))
    return folder / JOBS_FOLDER


def find_command() -> str:
    folder = os.environ.get("DEADLINE_PATH")
    if not folder and MACOS_PATH_FILE.is_file():
        folder = os.fsdecode(MACOS_PATH_FILE.read_bytes()).strip()
    command = shutil.which("deadlinecommand", path=folder or None)
    if command is None:
        raise InputError("deadlinecommand was not found. Set DEADLINE_PATH to its folder, or leave out --submit.")
    return command


def submit(plan: Plan, folder: Path, command: str) -> Iterator[tuple[str, str]]:
    """Submit each step as depending on the one before it, yielding its name and job ID."""
    for shot in plan.shots:
        job_id = None
        for step in plan.steps:
            job_file, plugin_file = _files(folder, shot, step)
            if job_id:
                with job_file.open("a", encoding="utf-8") as file:
                    file.write(f"JobDependencies={job_id}\n")
            reply = subprocess.run([command, job_file, plugin_file], capture_output=True, text=True, errors="replace")
            match = re.search(r"^JobID=(\w+)", reply.stdout, re.MULTILINE)
            if reply.returncode or not match:
                said = " ".join((reply.stdout + reply.stderr).split())
                raise DrcnError(f"Deadline refused {job_file.name}, and nothing after it was submitted: {said}")
            job_id = match[1]
            yield f"{shot.name} {step}", job_id


def _files(folder: Path, shot: PlannedShot, step: Step) -> tuple[Path, Path]:
    jobs = folder / JOBS_FOLDER
    return jobs / f"{shot.name}-{step}.job_info.txt", jobs / f"{shot.name}-{step}.plugin_info.txt"


def _write(path: Path, keys: Mapping[str, object]) -> None:
    write_whole(path, "".join(f"{key}={value}\n" for key, value in keys.items()))


def _job_info(plan: Plan, shot: PlannedShot, step: Step) -> dict[str, object]:
    keys: dict[str, object] = {"Plugin": "CommandLine", "Name": f"{shot.name} {step}", "BatchName": plan.name}
    if step != "render":
        return {**keys, "Frames": 0}
    output = PurePosixPath(shot.job["output"])
    return {
        **keys,
        "Frames": frame_list(shot.frames),
        "ChunkSize": plan.chunk,
        "OutputDirectory0": output.parent,
        "OutputFilename0": re.sub(r"%0?(\d*)d", lambda padding: "#" * int(padding[1] or 1), output.name),
    }


def _plugin_info(plan: Plan, shot: PlannedShot, step: Step, executable: str) -> dict[str, object]:
    arguments = plan.task_arguments(shot, step, f"<QUOTE>{plan.origin}<QUOTE>", "<STARTFRAME>-<ENDFRAME>")
    # Deadline maps the paths that it sees in the arguments, so all of them are spelled out there.
    paths = [f"--path <QUOTE>{path}<QUOTE>" for path in plan.paths(shot)]
    return {
        "Executable": executable,
        "Arguments": " ".join([*arguments, "--for", "deadline", *paths]),
        "ShellExecute": False,
        "SingleFramesOnly": False,
    }
