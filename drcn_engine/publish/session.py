"""Running pyblish strictly. On its own it skips a plug-in that fails to load, and integrates after a failure."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyblish.api
import pyblish.lib
import pyblish.logic
import pyblish.plugin

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.exhaustion import memory_advice
from drcn_engine.job import Job
from drcn_engine.publish import PLUGIN_PATH
from drcn_engine.publish.destination import DEFAULT_FOLDER_PATH, DEFAULT_TEMPLATE, check_template
from drcn_engine.publish.versions import withdraw

NOTHING_PUBLISHED = "Nothing was published."

logging.getLogger("pyblish").addHandler(logging.NullHandler())  # or it prints a traceback for each failed check


@dataclass(frozen=True)
class Published:
    folders: list[Path]
    warnings: list[str]


def publish(
    root: Path,
    jobs: Sequence[Job | Path] = (),
    script: Path | None = None,
    template: str = DEFAULT_TEMPLATE,
    plugin_paths: Sequence[Path] = (),
    comment: str = "",
    progress: Callable[[str, int, int], None] = lambda *_: None,
    *,
    folder_path: str = DEFAULT_FOLDER_PATH,
    request: str | None = None,
) -> Published:
    """Publish each job, and each DRCN node of a Nuke script, as a new version: all of them or none.

    Args:
        request: Names a publish that may be tried again. If it has already made a version of these very frames,
            that version is returned in place of a new one.
    """
    check_template(template)
    plugins = discover(plugin_paths)
    context = pyblish.api.Context()
    context.data.update(drcnJobs=jobs, drcnScript=script, drcnRoot=root, drcnTemplate=template, comment=comment)
    context.data.update(drcnFolderPath=folder_path, drcnRequest=request)
    if script:
        context.data["currentFile"] = str(script.absolute())  # where studios' plug-ins look
    try:
        _run(plugins, context, progress)
    except BaseException:
        for instance in context:
            if instance.data.get("drcnIsNew"):
                withdraw(Path(instance.data["drcnPublished"]))
        raise
    if not (folders := _published(context)):
        raise DrcnError(f"A plug-in switched off every clean plate, or the integrator. {NOTHING_PUBLISHED}")
    warnings = [
        _attribute(result, record.getMessage())
        for result in context.data["results"]
        for record in result["records"]
        if record.levelno >= logging.WARNING
    ]
    return Published(folders, warnings)


def discover(plugin_paths: Sequence[Path] = ()) -> list[Any]:
    """Our plug-ins and the studio's, in running order. One that fails to load is an error."""
    given: list[str | Path] = [PLUGIN_PATH, *plugin_paths, *pyblish.api.plugin_paths()]
    folders = list(dict.fromkeys(os.path.realpath(path) for path in given if path))
    problems = [f"The plug-in folder {folder} is missing." for folder in folders if not os.path.isdir(folder)]
    records: list[logging.LogRecord] = []
    try:
        with pyblish.plugin.logger(pyblish.lib.MessageHandler(records)):  # its log is all that tells of a skip
            plugins: list[Any] = pyblish.api.discover(paths=folders)
    except SystemExit:
        raise DrcnError(f"A plug-in file called sys.exit as it loaded. {NOTHING_PUBLISHED}") from None
    for record in records:
        if record.levelno >= logging.ERROR or str(record.msg).startswith("Plug-in "):
            problems.append(f"A plug-in failed to load. {record.getMessage()}")
    if problems:
        raise DrcnError("\n".join([*problems, NOTHING_PUBLISHED]))
    return plugins


def _run(plugins: Sequence[Any], context: Any, progress: Callable[[str, int, int], None]) -> None:
    """Stop at the first failure, except that all validators run so that every fault is heard at once."""
    failures: list[dict[str, Any]] = []
    for plugin, instance in pyblish.logic.Iterator(plugins, context):
        if failures and not (_validates(plugin) and _validates(failures[0]["plugin"])):
            break
        progress(_label(plugin), plugins.index(plugin), len(plugins))
        try:
            result = pyblish.plugin.process(plugin, context, instance)
        except SystemExit:
            raise DrcnError(f"{_label(plugin)} called sys.exit. {NOTHING_PUBLISHED}") from None
        if not result["success"]:
            failures.append(result)
    if failures:
        wrong_input = all(isinstance(result["error"], InputError) for result in failures)
        lines = [line for result in failures for line in _explain(result)]
        raise (InputError if wrong_input else DrcnError)("\n".join([*lines, NOTHING_PUBLISHED]))
    pyblish.api.emit("published", context=context)


def _published(context: Any) -> list[Path]:
    return [Path(instance.data["drcnPublished"]) for instance in context if "drcnPublished" in instance.data]


def _validates(plugin: Any) -> bool:
    return bool(pyblish.lib.inrange(plugin.order, pyblish.api.ValidatorOrder))


def _label(plugin: Any) -> str:
    return str(plugin.label or plugin.__name__)


def _attribute(result: dict[str, Any], message: str) -> str:
    instance = "" if result["instance"] is None else f"{result['instance'].name}: "
    return f"{instance}{_label(result['plugin'])}: {message}"


def _explain(result: dict[str, Any]) -> Iterator[str]:
    error = result["error"]
    if advice := memory_advice(error):
        yield _attribute(result, advice)
    elif isinstance(error, DrcnError | OSError):
        yield from (_attribute(result, line) for line in str(error).splitlines())
    else:
        file, line, *_ = error.traceback
        yield _attribute(result, f"{type(error).__name__}: {error} ({file}, line {line})")
