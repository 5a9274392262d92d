"""Writing a file whole or not at all and never over an input, and telling whether one has changed."""

import contextlib
import hashlib
import os
import re
import tempfile
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from drcn_engine.errors import InputError
from drcn_engine.movies import file_of

RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1, 2, 4)  # between attempts to replace a file that another program holds


class Stamp(NamedTuple):
    """Changes when a file does, even if its modification time is put back, and is the same on every mount."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int


def stamp_of(path: Path) -> Stamp:
    status = file_of(path).stat()
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def settled(path: Path) -> Path:
    """`path` without "..", so that a folder not yet made cannot hide what it leads to."""
    return Path(os.path.realpath(path)) if ".." in path.parts else path


def identity_of(path: Path) -> object:
    """The same for every spelling of a file: by "..", link, mount or case."""
    path = file_of(path)
    try:
        status = settled(path).stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def check_not_inputs(paths: Iterable[Path], inputs: Iterable[Path], remedy: str = "Choose another -o") -> None:
    """Every command asks this of what it is about to write."""
    existing = {identity: path for path in reversed(list(paths)) if (identity := identity_of(path))}
    for identity in map(identity_of, sorted(inputs) if existing else ()):
        if identity in existing:
            raise InputError(f"{file_of(existing[identity])} is an input, and inputs are never written. {remedy}.")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden name to write to, which becomes `path` if the block ends well."""
    path = settled(path.parent) / path.name
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.part")
    try:
        yield partial
        try:
            patient_replace(partial, path)
        except FileNotFoundError:
            if not path.exists():  # otherwise another process finished this file first, and swept ours away
                raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def patient_replace(source: Path, target: Path) -> None:
    """`os.replace`. Windows and its shares refuse that while a viewer or a virus scanner has either file open."""
    for seconds in RETRY_SECONDS:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(seconds)
    os.replace(source, target)


def write_whole(path: Path, content: str | bytes) -> None:
    """`atomic`, for what is already in memory. Text is written as UTF-8."""
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def utf8_name(path: Path) -> Iterator[str]:
    """A name for the file that the image libraries take: a link, if the file's own name is not UTF-8."""
    if not re.search(r"[\ud800-\udfff]", str(path)):
        yield str(path)
        return
    with tempfile.TemporaryDirectory(prefix="drcn-") as folder:
        link = Path(folder, f"file{path.suffix}")
        link.symlink_to(path.absolute())
        yield str(link)


def sweep(folder: Path, names: Collection[str]) -> None:
    """Delete what killed runs left of these files, which are now whole."""
    for partial in folder.glob(".*.part"):
        match = re.fullmatch(r"\.(.+)\.[0-9a-f]{12}\.part", partial.name)
        if match and match[1] in names:
            with contextlib.suppress(OSError):
                partial.unlink()
