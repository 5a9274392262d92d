"""A take is one render: a folder with a job file and its frames.

A finished take is never written again, so undo, copies of a node and older scripts all keep their pictures.
"""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from drcn_engine.errors import InputError
from drcn_engine.files.disk import write_whole
from drcn_engine.files.sequence import find_sequence
from drcn_engine.hosts.orders import Order, Outcome
from drcn_engine.job import PATH_FIELDS, Job, frame_range

JOB_FILES = ("job.json", "job.yaml")  # of Nuke's takes, and of Fusion's
SCRIPTS = ("*.nk", "*.nk~", "*.autosave", "*.comp")
AT_WORK_S = 600  # a folder that has gained a file this lately may be another session's, and still filling


def write_job(order: Order) -> tuple[Job, range]:
    """Save the order's job in its take. Returns it, and the frames of the whole result."""
    job = Job(**order.fields, aovs=True)
    frames = whole = frame_range(str(job.frames))
    if order.earlier and any(order.earlier.parent.glob("*.exr")):  # of a lost take there is nothing to keep
        numbers = find_sequence(order.earlier).paths
        kept = range(min(numbers), max(numbers) + 1)
        if kept[0] not in frames or kept[-1] not in frames:
            # A host's reader cannot span a gap, so the new frames reach as far as the kept ones.
            frames = range(min(frames.start, kept.stop), max(frames.stop, kept.start))
            whole = range(min(frames.start, kept.start), max(frames.stop, kept.stop))
            job = job.replace(base=order.earlier, frames=f"{frames[0]}-{frames[-1]}")
    context = frame_range(str(job.context))
    if frames[0] not in context or frames[-1] not in context:
        wanted, allowed = (f"{span[0] - order.offset}-{span[-1] - order.offset}" for span in (frames, context))
        raise InputError(
            f"To join the frames that are kept, {wanted} must be rendered, but the context is {allowed}. "
            "Widen it, or turn off 'keep other frames'."
        )
    job.save(order.job_file)
    if order.job_file.suffix == ".json":
        fields = yaml.safe_load(order.job_file.read_bytes())
        write_whole(order.job_file, json.dumps(fields, indent=1))
    return job, whole


def _paths_of(folder: Path) -> Iterator[Path]:
    """All that the take's job reads."""
    for file in (folder / name for name in JOB_FILES if (folder / name).is_file()):
        for value in Job.load(file).model_dump(include=set(PATH_FIELDS)).values():
            yield from filter(None, value if isinstance(value, tuple) else (value,))


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if file.is_file()]


def unused(order: Order) -> list[Path]:
    """Those of the order's folders that no node or saved script shows, and that no take on show was made from."""
    root = order.root.resolve()
    named = {name: root / name for name in order.folders}
    # Only folders that really lie below the root: a name comes from a saved node, and a link may lead to footage.
    folders = {
        name: one for name, one in named.items() if one.is_dir() and root in one.parents and one == one.resolve()
    }
    scripts = [file for pattern in SCRIPTS for file in order.scripts.glob(pattern)] if order.scripts else []
    used = set(order.in_use)
    for text in (script.read_bytes() for script in scripts):
        used |= {name for name in folders if f"/{name}/".encode() in text}
    used |= {name for name, folder in folders.items() if _at_work(folder)}
    needed = [root / name for name in used]
    for take in needed:
        for path in _paths_of(take):
            needed += [folder for folder in folders.values() if folder in path.parents and folder not in needed]
    return [folder for folder in folders.values() if folder not in needed]


def _at_work(take: Path) -> bool:
    """Whether a job that someone else started may still be writing here."""
    if not any((take / name).exists() for name in JOB_FILES):
        return False
    if any((take / name).exists() for name in ("outcome.json", "done")):
        return False
    return time.time() - max(file.stat().st_mtime for file in _files(take)) < AT_WORK_S


def delete_unused(order: Order) -> Outcome:
    folders = unused(order)
    if not folders:
        return Outcome("Every take is in use.")
    size = sum(file.stat().st_size for folder in folders for file in _files(folder))
    what = f"{len(folders)} unused takes and exports ({size / 1e9:.2f} GB) in {order.root}"
    if not order.confirmed:
        return Outcome(f"Delete {what}? This cannot be undone.", question=True)
    for folder in folders:
        shutil.rmtree(folder)
    return Outcome(f"Deleted {what}.")
