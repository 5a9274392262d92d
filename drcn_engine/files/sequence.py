"""Finding the frames of an image sequence, and naming new ones."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from drcn_engine.errors import InputError
from drcn_engine.movies import is_movie

FORMATS = {
    ".exr": "exr",
    ".sxr": "exr",
    ".dpx": "dpx",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
}
STILL_NUMBER = 1  # the frame number of a plate whose name has none
HELD = "@all"  # after a file's name: take it alone, whatever its number
USUAL_PADDING = 4
CONVINCING_FRAMES = 5

_TOKEN = re.compile(r"(.*)(?:((?<!#)#+)|%0?(\d?)d)(.*)")
# A frame number ends the name or stands between dots. After a lone "v" it is a version, and a dash is a minus
# sign only where it cannot be the separator.
_SIGNED = r"(?:(?<![^._ ])-)?(?<!\d)(?<!(?<![a-z])v)\d+"
_NUMBER = re.compile(rf"(?:(?P<head>.*?)(?P<number>{_SIGNED})(?P<tail>\.\w+))", re.IGNORECASE)
_DOTTED = re.compile(r"(?P<head>.*\.)(?P<number>-?\d+)(?P<tail>\..*\.\w+)")
_ANY_NUMBER = re.compile(_SIGNED, re.IGNORECASE)
_FRAME_WORD = re.compile(r"(?<![a-z])(f|fr|frame)[._ -]?$", re.IGNORECASE)
_OTHER_WORD = re.compile(
    r"((?<![a-z])(sh|shot|sc|scene|sq|seq|ep|tk|take|cam|ver|version|rev|rec)[_ -]?|\dx)$", re.IGNORECASE
)


@dataclass(frozen=True)
class Pattern:
    """A file name with a place for the frame number."""

    folder: Path
    head: str
    padding: int
    tail: str

    def __str__(self) -> str:
        return str(self.folder / f"{self.head}{'#' * self.padding}{self.tail}")

    def path(self, number: int) -> Path:
        return self.folder / f"{self.head}{number:0{self.padding}d}{self.tail}"


@dataclass(frozen=True)
class Sequence:
    """The files that exist, by ascending frame number."""

    name: str  # for messages
    paths: dict[int, Path]
    pattern: Pattern | None  # None for a file with no number in its name
    still: bool = False  # one file, named outright
    held: bool = False  # the user has said that it is a still


def written_pattern(path: Path) -> Pattern | None:
    """The pattern of `plate.####.exr` or `plate.%04d.exr`."""
    match = _TOKEN.fullmatch(path.name)
    return Pattern(path.parent, match[1], len(match[2] or "") or int(match[3] or 1), match[4]) if match else None


def numbered_pattern(path: Path) -> tuple[Pattern, int] | None:
    """The pattern and the frame number of `plate.1001.exr`."""
    match = _NUMBER.fullmatch(path.name) or _DOTTED.fullmatch(path.name)
    if not match:
        return None
    return Pattern(path.parent, match["head"], len(match["number"]), match["tail"]), int(match["number"])


def frames_named(name: str, plate_names: Collection[str]) -> list[int]:
    """The numbers in a lone file's name that read as frames, and not as a shot, a take or a size.

    `plate_names` are two of the plate's files, which show its padding and the numbers that name its shot.
    """
    in_each = [{number for _, number, _ in _places(plate)} for plate in plate_names] or [set()]
    constant = set.intersection(*in_each) if len(in_each) > 1 else set()
    widths = {len(number) for number in set.union(*in_each) - constant}

    def is_frame(head: str, text: str, tail: str) -> bool:
        if _FRAME_WORD.search(head) or (head.endswith(".") and tail.startswith(".")):
            return True
        if text in constant or _OTHER_WORD.search(head) or tail[:1].isalpha():
            return False
        if not _is_set_apart(head, tail):
            return len(text) >= USUAL_PADDING
        return len(text) in widths or len(text) >= USUAL_PADDING or (len(text) > 1 and text[0] != "0")

    return [int(text) for head, text, tail in _places(name) if is_frame(head, text, tail)]


def find_sequence(path: str | os.PathLike[str]) -> Sequence:
    """The sequence that a pattern, one of its frames or its folder names, or a movie's frames."""
    path = Path(path)
    if path.is_dir():
        return _only_sequence(path)
    if path.name.endswith(HELD) and (alone := path.with_name(path.name.removesuffix(HELD))).is_file():
        return Sequence(str(alone), {STILL_NUMBER: alone}, None, still=True, held=True)
    if is_movie(path) and path.exists():
        from drcn_engine.files.movie import frame_paths  # `drcn --help` imports this module, and must not load NumPy

        return Sequence(str(path), frame_paths(path), None)
    if path.suffix.lower() not in FORMATS:
        what = (
            "is not an EXR, DPX, TIFF, PNG or JPEG file, or a movie that drcn reads. Export it as frames"
            if path.exists()
            else ""
        )
        raise InputError(f"{path} {what or 'does not exist. Check the path'}.")
    if path.is_file():
        numbered = _varying_pattern(path, _variations(path.parent))
        if numbered is None:
            return Sequence(str(path), {STILL_NUMBER: path}, None, still=True)
        paths = _frames_of(numbered[0]) | {numbered[1]: path}
        return Sequence(str(path if len(paths) == 1 else numbered[0]), paths, numbered[0], still=len(paths) == 1)
    pattern = written_pattern(path)
    if pattern and (paths := _frames_of(pattern)):
        return Sequence(str(path), paths, pattern)
    others = _sequences_in(path.parent)
    remedy = f"The folder holds {_listed(others)}" if others else "Check the path"
    raise InputError(f"{path} {'matches no file' if pattern else 'does not exist'}. {remedy}.")


def _images(folder: Path) -> Iterator[str]:
    try:
        names = os.listdir(folder) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
    return (name for name in sorted(names) if name[0] != "." and os.path.splitext(name)[1].lower() in FORMATS)


def _comparable(name: str) -> str:
    """macOS decomposes accents, and Windows tools write .EXR."""
    stem, dot, extension = unicodedata.normalize("NFC", name).rpartition(".")
    return stem + dot + extension.lower()


def _places(name: str) -> Iterator[tuple[str, str, str]]:
    """Each number in a name, bar versions, with what precedes and what follows it."""
    return ((name[: match.start()], match[0], name[match.end() :]) for match in _ANY_NUMBER.finditer(name))


def _is_set_apart(head: str, tail: str) -> bool:
    return not (head[-1:].isalpha() or tail[:1].isalpha())


def _variations(folder: Path) -> Mapping[tuple[str, str], set[int]]:
    """For each head and tail in the folder, the numbers that stand between them."""
    found = defaultdict(set)
    for name in _images(folder):
        for head, number, tail in _places(_comparable(name)):
            found[head, tail].add(int(number))
    return found


def _varying_pattern(path: Path, variations: Mapping[tuple[str, str], set[int]]) -> tuple[Pattern, int] | None:
    """The frame number is the one that varies among the file's neighbours, or else the one in the usual place."""
    usual = numbered_pattern(path)
    usual_width = min(usual[0].padding, USUAL_PADDING) if usual else 0
    best, best_rank = usual, (False, 0)
    for head, text, tail in _places(path.name):
        numbers, number = variations.get((unicodedata.normalize("NFC", head), _comparable(tail)), set()), int(text)
        is_usual = usual is not None and usual[0].head == head
        # sh010_rig.png beside sh020_rig.png is another shot, and cam1_1001.exr beside cam2_1001.exr another camera.
        many = len(numbers) >= CONVINCING_FRAMES
        runs_on = not numbers.isdisjoint((number - 1, number + 1))
        if _OTHER_WORD.search(head):
            is_frame = many and runs_on and len(text) >= USUAL_PADDING
        else:
            is_frame = (runs_on or (_is_set_apart(head, tail) and len(text) >= USUAL_PADDING)) and (
                many or len(text) >= usual_width
            )
        rank = is_usual and (head.endswith(".") or len(text) >= USUAL_PADDING), len(numbers)
        if len(numbers) > 1 and (is_usual or is_frame) and rank >= best_rank:
            best, best_rank = (Pattern(path.parent, head, len(text), tail), number), rank
    return best


def _frames_of(pattern: Pattern) -> dict[int, Path]:
    head, tail = unicodedata.normalize("NFC", pattern.head), _comparable(pattern.tail)
    sign = "-?" if not head or head[-1] in "._ -" else ""
    matcher = re.compile(f"{re.escape(head)}({sign}[0-9]+){re.escape(tail)}")
    exact: dict[int, Path] = {}
    loose: dict[int, Path] = {}
    for name in _images(pattern.folder):
        if match := matcher.fullmatch(_comparable(name)):
            number, text = int(match[1]), match[1]
            fits = text in (f"{number:0{pattern.padding}d}", f"{number:0{pattern.padding + (number < 0)}d}")
            found = exact if fits else loose
            if number not in found or name == pattern.path(number).name:
                found[number] = pattern.folder / name
    # Files with another padding are strays, unless they adjoin the rest as 999 does 1000.
    if exact:
        adjoining = min(exact) - 1 in loose or max(exact) + 1 in loose
        return dict(sorted((loose | exact if adjoining else exact).items()))
    return dict(sorted(loose.items()))


def _sequences_in(folder: Path) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    variations = _variations(folder)
    for name in _images(folder):
        numbered = _varying_pattern(folder / name, variations)
        key = f"{numbered[0].head}####{_comparable(numbered[0].tail)}" if numbered else name
        groups.setdefault(key, []).append(folder / name)
    return {key if len(paths) > 1 else paths[0].name: paths for key, paths in groups.items()}


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def _only_sequence(folder: Path) -> Sequence:
    groups = _sequences_in(folder)
    groups = {name: paths for name, paths in groups.items() if len(paths) > 1} or groups  # lone images are strays
    if not groups:
        raise InputError(f"{folder} holds no EXR, DPX, TIFF, PNG or JPEG frames. Check the path.")
    if len(groups) > 1:
        raise InputError(f"{folder} holds several sequences: {_listed(groups)}. Name one of them.")
    (paths,) = groups.values()
    return find_sequence(min(paths, key=lambda path: len(path.name)))


def frame_runs(numbers: Iterable[int]) -> list[range]:
    """The unbroken runs among these frames, ascending."""
    runs: list[range] = []
    for number in sorted(set(numbers)):
        first = runs.pop().start if runs and runs[-1].stop == number else number
        runs.append(range(first, number + 1))
    return runs


def describe_frames(numbers: Iterable[int]) -> str:
    """Such as "frames 1001-1004, 1009"."""
    runs = frame_runs(numbers)
    listed = _listed(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    return f"frame {listed}" if sum(map(len, runs)) == 1 else f"frames {listed}"
