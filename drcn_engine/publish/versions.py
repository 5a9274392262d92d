"""Making a version: fill a hidden folder beside it, check the copies, and rename the folder in one step."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcn_engine.errors import DrcnError
from drcn_engine.files.disk import patient_replace, sha256_of
from drcn_engine.ordered import in_order
from drcn_engine.publish.destination import Destination
from drcn_engine.publish.manifest import is_same_publish, read_manifest, stamp_manifest

_HIDDEN = ".drcn-publishing-"
_COPY_THREADS = 4  # some check their copies while others wait for the disk
_DRAFT_STEM = ".draft"
_ABANDONED_AFTER_S = 24 * 3600


@dataclass(frozen=True)
class Transfer:
    source: Path
    sha256: str  # of the file as it was validated
    ending: str = ""  # follows the version's stem, such as .1001.exr. Without one the file keeps its name.

    def name(self, stem: str) -> str:
        return stem + self.ending if self.ending else self.source.name


@dataclass(frozen=True)
class Version:
    number: int
    folder: Path
    is_new: bool  # or else an earlier try at the same request made it


@dataclass(frozen=True)
class Draft:
    """A version that is complete but not yet numbered or visible."""

    destination: Destination
    folder: Path
    transfers: Sequence[Transfer]

    def commit(self) -> Version:
        """Become the next version, unless this request has made one already."""
        stem = _DRAFT_STEM
        while True:
            version = self.destination.latest() + 1
            # Only now: a twin that commits after this look takes our number, and so sends us round again.
            if earlier := self._made_earlier():
                return earlier
            old_stem, stem = stem, self.destination.stem(version)
            files = {transfer.name(stem): transfer.sha256 for transfer in self.transfers}
            if len(files) < len(self.transfers):
                raise DrcnError(f"Two files of {stem} would be published under one name.")
            for transfer in self.transfers:
                patient_replace(self.folder / transfer.name(old_stem), self.folder / transfer.name(stem))
            stamp_manifest(self.folder, version, files)
            try:
                patient_replace(self.folder, self.destination.folder(version))  # fails on a folder that holds anything
                return Version(version, self.destination.folder(version), is_new=True)
            except OSError:
                if self.destination.latest() < version:  # so it was not another publish that came first
                    raise

    def _made_earlier(self) -> Version | None:
        manifest = read_manifest(self.folder)
        for number in self.destination.versions() if manifest.get("request") else ():
            if is_same_publish(manifest, folder := self.destination.folder(number)):
                return Version(number, folder, is_new=False)
        return None


@contextlib.contextmanager
def draft(destination: Destination, transfers: Sequence[Transfer]) -> Iterator[Draft]:
    """Copy the files into a draft, which is removed unless it is committed."""
    if len({transfer.name(_DRAFT_STEM).casefold() for transfer in transfers}) < len(transfers):
        raise DrcnError(f"Two files would be published in {destination.parent} under one name.")
    _sweep(destination.parent)
    folder = _hidden_in(destination.parent)
    folder.mkdir(parents=True)
    try:
        list(in_order(lambda index: _copy(transfers[index], folder), range(len(transfers)), _COPY_THREADS))
        yield Draft(destination, folder, transfers)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def withdraw(folder: Path) -> None:
    """Take back a version that this publish made, in one step."""
    hidden = _hidden_in(folder.parent)
    patient_replace(folder, hidden)
    shutil.rmtree(hidden, ignore_errors=True)


def _hidden_in(parent: Path) -> Path:
    return parent / f"{_HIDDEN}{uuid.uuid4().hex}"


def _copy(transfer: Transfer, folder: Path) -> None:
    target = folder / transfer.name(_DRAFT_STEM)
    shutil.copyfile(transfer.source, target)  # never a link: a later render may rewrite the source
    with target.open("rb+") as file:
        os.fsync(file.fileno())
    if sha256_of(target) != transfer.sha256:
        raise DrcnError(f"{transfer.source} changed after it was validated. Publish again once the render is done.")


def _sweep(parent: Path) -> None:
    """Remove the drafts that killed publishes left."""
    for folder in parent.glob(f"{_HIDDEN}*"):
        with contextlib.suppress(OSError):  # another publish may be sweeping too
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)
