"""The cache: analysis results on disk, each under a hash of its own inputs."""

import contextlib
import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from numpy.typing import NDArray

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files.disk import atomic

Arrays = Mapping[str, NDArray[Any]]

DEFAULT_LIMIT_GB = 10
IN_USE_SECONDS = 3600  # an entry used this recently may belong to a job that is still running
SUFFIX = ".entry"
CHECKSUM_BYTES = 4
_OURS = re.compile(r"\.?[0-9a-f]{32}\.(entry|npz)(\.[0-9a-f]+\.part)?")


def key_of(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def default_folder() -> Path:
    return Path(os.environ.get("DRCN_CACHE") or platformdirs.user_cache_path("drcn", appauthor=False))


def limit_bytes() -> float:
    text = os.environ.get("DRCN_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise InputError(f"DRCN_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 10.")
    return float(text) * 1e9


def _checksum(key: str, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(key.encode())).to_bytes(CHECKSUM_BYTES)


class Store:
    """An entry is a checksum and then named arrays.

    Entries appear whole or not at all, so several processes and users may share one folder.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, key: str) -> Arrays | None:
        """The entry, or None if it is missing or damaged."""
        path = self.folder / f"{key}{SUFFIX}"
        try:
            with path.open("rb", buffering=0) as file:
                checksum, body = file.read(CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        if checksum != _checksum(key, body):
            return None
        with contextlib.suppress(OSError):  # the time of last use decides what is pruned
            os.utime(path)
        return safetensors.numpy.load(body)

    def save(self, key: str, arrays: Arrays) -> None:
        body = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
        try:
            with atomic(self.folder / f"{key}{SUFFIX}") as partial, partial.open("wb") as file:
                file.writelines([_checksum(key, body), body])
        except OSError as error:
            raise DrcnError(
                f"Cannot write to the cache in {self.folder}: {error.strerror}. "
                "Check the disk, or choose another folder with DRCN_CACHE or --cache."
            ) from None

    def recall(self, key: str) -> Any:
        """What `remember` kept, or None."""
        entry = self.load(key)
        return json.loads(entry["json"].tobytes()) if entry and "json" in entry else None

    def remember(self, key: str, value: object) -> None:
        """Keep a JSON value that can be worked out again, if the folder will take it."""
        with contextlib.suppress(DrcnError):
            self.save(key, {"json": np.frombuffer(json.dumps(value).encode(), np.uint8)})

    def prune(self, limit: float) -> None:
        """Delete the entries used longest ago until `limit` bytes remain. Other files are never touched."""
        entries = []
        for path in self.folder.glob("*"):
            with contextlib.suppress(OSError):
                if _OURS.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime, status.st_size, path))
        total = sum(size for _, size, _ in entries)
        for used, size, path in sorted(entries):
            if used < time.time() - IN_USE_SECONDS and (total > limit or path.suffix == ".part"):
                with contextlib.suppress(OSError):
                    path.unlink()
                    total -= size
