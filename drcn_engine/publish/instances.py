"""A job as a pyblish instance, in the shape that AYON uses."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from drcn_engine.errors import InputError
from drcn_engine.files.disk import settled
from drcn_engine.job import PATH_FIELDS, Job
from drcn_engine.movies import is_movie
from drcn_engine.publish import FAMILY
from drcn_engine.publish.destination import (
    DEFAULT_FOLDER_PATH,
    DEFAULT_PRODUCT,
    DEFAULT_TASK,
    DEFAULT_TEMPLATE,
    Destination,
    shot_name,
)


def add_instance(context: Any, job: Job, source: Path | None, product: str = DEFAULT_PRODUCT) -> None:
    check_frames_output(job, "A movie is encoded again, so its pixels cannot be held to the plate's")
    shot = shot_name(job)
    instance = context.create_instance(f"{shot} {product}", family="plate", families=[FAMILY, "review"])
    staging = tempfile.mkdtemp(prefix="drcn-publish-")
    weakref.finalize(instance, shutil.rmtree, staging, ignore_errors=True)
    instance.data.update(
        productName=product,
        productType="plate",
        productBaseType="plate",
        folderPath=context.data.get("drcnFolderPath", DEFAULT_FOLDER_PATH).replace("{shot}", shot),
        task=job.task or DEFAULT_TASK,
        handleStart=job.handles,
        handleEnd=job.handles,
        source=str((source or job.plate).absolute()),
        comment=context.data.get("comment", ""),
        stagingDir=staging,
        representations=[],
        drcnJob=job,
        drcnShot=shot,
    )


def check_frames_output(job: Job, reason: str) -> None:
    if is_movie(job.output):
        raise InputError(f"{reason}. Render {job.output} as frames, such as {job.output.stem}.####.exr.")


def add_file(instance: Any, name: str, file_name: str, *tags: str, **fields: Any) -> Path:
    """Declare a representation of one file, and return where to write it."""
    folder, extension = instance.data["stagingDir"], file_name.rpartition(".")[2]
    instance.data["representations"].append(
        {"name": name, "ext": extension, "files": file_name, "stagingDir": folder, "tags": list(tags), **fields}
    )
    return Path(folder) / file_name


def destination_of(instance: Any) -> Destination | None:
    """None where no root is set, which leaves integration to the studio's own plug-ins."""
    data, settings = instance.data, instance.context.data
    if not settings.get("drcnRoot"):
        return None
    root, template = Path(absolute(settings["drcnRoot"])), settings.get("drcnTemplate", DEFAULT_TEMPLATE)
    return Destination(root, template, data["drcnShot"], data["task"], data["productName"])


def active_instances(context: Any) -> list[Any]:
    ours = (instance for instance in context if FAMILY in instance.data.get("families", ()))
    return [instance for instance in ours if instance.data.get("publish") is not False]


def portable_fields(job: Job) -> dict[str, Any]:
    """A job's fields for JSON, with absolute paths, and without the weights and cache of this machine."""
    fields = job.model_dump(mode="json", exclude_none=True, exclude={"weights", "cache"})
    for name in fields.keys() & set(PATH_FIELDS):
        paths = fields[name]
        fields[name] = [absolute(path) for path in paths] if isinstance(paths, list) else absolute(paths)
    return fields


def absolute(path: str | Path) -> str:
    """Links are kept: they may be all that is the same from one machine to the next."""
    return Path(os.path.abspath(settled(Path(path)))).as_posix()
