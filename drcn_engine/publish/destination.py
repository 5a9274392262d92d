"""Where versions go: a path template under a root."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from drcn_engine.errors import InputError
from drcn_engine.job import Job

DEFAULT_TEMPLATE = "{shot}/{task}/{product}/{version}"
DEFAULT_FOLDER_PATH = "/{shot}"  # AYON's name for the shot. It is not a place on disk
DEFAULT_TASK = "paint"
DEFAULT_PRODUCT = "cleanplate"
NAME_FIELDS = ("shot", "task", "product")

# A name that every studio file system takes, and that no tool reads as a path or a frame pattern.
_NAME = re.compile(r"\w(?:[\w .+-]*[\w+-])?")
_NAME_BYTES = 64  # two names and a version share one file name of at most 255 bytes


def shot_name(job: Job) -> str:
    """The job's shot, or else the plate's name without its frame number."""
    if job.shot:
        return job.shot
    name = job.plate.name if job.plate.is_dir() else job.plate.stem
    name = re.sub(r"#+|%\d*d|(?<=[._])-?\d+$", "", name)
    return re.sub(r"[^\w+-]+", "_", name).strip("_-") or "shot"


def check_template(template: str) -> None:
    *folders, last = template.split("/")
    try:
        fields = [
            (field, spec or conversion)
            for _, field, spec, conversion in string.Formatter().parse(template)
            if field is not None
        ]
    except ValueError:
        raise InputError(f"The template {template!r} has an unmatched brace. Write it as {DEFAULT_TEMPLATE}.") from None
    if any(field not in (*NAME_FIELDS, "version") or formatted for field, formatted in fields):
        raise InputError(f"The template {template!r} may use only {{shot}}, {{task}}, {{product}} and {{version}}.")
    if template.count("{version}") != 1 or "{version}" not in last:
        raise InputError(f"The template {template!r} needs {{version}} once, in its last folder.")
    if not all(_NAME.fullmatch(re.sub(r"\{\w+\}", "x", part)) for part in (*folders, last)):
        raise InputError(f"The template {template!r} must be plain folder names below the root, joined with /.")


@dataclass(frozen=True)
class Destination:
    """The versions of one product. Making one checks that they lie inside the root."""

    root: Path
    template: str
    shot: str
    task: str
    product: str

    def __post_init__(self) -> None:
        check_template(self.template)
        if problems := list(self._bad_names()):
            raise InputError("\n".join(problems))
        if not self.parent.resolve().is_relative_to(self.root.resolve()):
            raise InputError(f"{self.parent} is a link that leads out of {self.root}. Publish to the real folder.")
        if blocker := next((path for path in (self.parent, *self.parent.parents) if path.is_file()), None):
            raise InputError(f"{blocker} is a file. Publishing needs a folder there.")

    def _bad_names(self) -> Iterator[str]:
        for field in NAME_FIELDS:
            name = getattr(self, field)
            if not _NAME.fullmatch(name) or len(name.encode()) > _NAME_BYTES:
                yield (
                    f"The {field} {name!r} cannot name a folder. Use up to {_NAME_BYTES} letters, digits and "
                    "underscores, with spaces or . + - only between them."
                )

    def _relative(self, version: str) -> Path:
        return Path(self.template.format(shot=self.shot, task=self.task, product=self.product, version=version))

    @property
    def parent(self) -> Path:
        return self.root / self._relative("v").parent

    def folder(self, version: int) -> Path:
        return self.root / self._relative(f"v{version:03d}")

    def stem(self, version: int) -> str:
        """What the files of a version are called."""
        return f"{self.shot}_{self.product}_v{version:03d}"

    def latest(self) -> int:
        """The highest version there, or 0."""
        return max(self.versions(), default=0)

    def versions(self) -> list[int]:
        """Those that are there. Case is ignored, as some file systems ignore it."""
        before, after = self._relative("\0").name.split("\0")
        pattern = re.compile(rf"{re.escape(before)}v(\d+){re.escape(after)}", re.IGNORECASE)
        return sorted(int(match[1]) for path in self.parent.glob("*") if (match := pattern.fullmatch(path.name)))
