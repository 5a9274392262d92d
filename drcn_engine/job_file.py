"""A job file's text as plain fields, for `Job` to check."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from drcn_engine.errors import InputError

_HASH = "\ue023"  # a private character, standing for a # that must not start a comment
_EXTENSION = r"\.(?i:exr|sxr|dpx|tiff?|png|jpe?g|mov|mp4|mxf|mkv|safetensors)\b"
_COMMENTED = re.compile(r"(?P<before>\s*(?:-|(?P<key>[\w-]+)\s*:)[^'\"]*?\s)(?P<comment>#.*)")
_PATTERN_OR_COLOUR = re.compile(rf"#+([._-]\S*)?{_EXTENSION}|#[0-9a-fA-F]{{6}}\s*($|[,\]#])")
_LIKE_A_PATH = re.compile(rf"(#+[^\s#]|#{{3,}}\s).*({_EXTENSION}|[/\\])")


def _fields(pairs: Iterable[tuple[str, Any, str]]) -> dict[str, Any]:
    """From each key, its value, and where it stands."""
    fields = {}
    for spelled, value, where in pairs:
        key = spelled.replace("-", "_")  # keys may be spelled as the flags are
        if key in fields:
            raise InputError(f"{where} gives {key!r} a second time. Keep one.")
        fields[key] = value
    return fields


class _TextLoader(yaml.SafeLoader):
    """Leaves values as text for Job to type: YAML's own guesses make `shot: 010` 8 and `frames: 0100` 64."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [resolver for resolver in resolvers if resolver[0].endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        return str(super().construct_scalar(node)).replace(_HASH, "#")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _fields(
            (str(key.value), self.construct_object(value, deep=True), f"Line {key.start_mark.line + 1}")
            for key, value in node.value
        )


def _keeping_hashes(line: str, number: int, path_keys: Iterable[str]) -> str:
    """To YAML, a # after a space starts a comment, even in `holdout: ####.exr` or `matte_id: #ff0000`."""
    match = _COMMENTED.fullmatch(line)
    if not match or re.search(rf"{_EXTENSION}(@\S+)?\]?\s*$", match["before"]):
        return line
    key, comment = (match["key"] or "").replace("-", "_"), match["comment"]
    if key and key not in (*path_keys, "matte_id"):
        return line
    if _PATTERN_OR_COLOUR.match(comment):
        return _keeping_hashes(match["before"] + _HASH + comment[1:], number, path_keys)
    if _LIKE_A_PATH.match(comment):
        raise InputError(
            f"Line {number} ends in {comment!r}, which could be a comment or the rest of the path. "
            "Put the whole path in single quotes."
        )
    return line


def _parsed(text: str, path_keys: Iterable[str]) -> object:
    """YAML 1.1 is not quite a superset of JSON: it refuses tabs, and misreads some escapes."""
    try:
        return json.loads(
            text,
            parse_int=str,
            parse_float=str,
            object_pairs_hook=lambda pairs: _fields((*pair, "The file") for pair in pairs),
        )
    except json.JSONDecodeError:
        lines = (_keeping_hashes(line, number, path_keys) for number, line in enumerate(text.splitlines(), 1))
        return yaml.load("\n".join(lines), _TextLoader)


def read_fields(path: Path, path_keys: Iterable[str]) -> dict[str, Any]:
    """Without the keys that have no value."""
    try:
        data = path.read_bytes()
        fields = _parsed(data.decode(json.detect_encoding(data)), path_keys)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the job file's path.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"Line {line} is not valid YAML ({error.problem}). "
            "Write `key: value` with plain spaces and no tabs, and put paths with backslashes in single quotes."
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError("This is not UTF-8 text. Save the job file as UTF-8.") from None
    if not isinstance(fields, dict):
        raise InputError("This is not a job file. It needs lines such as `plate: plate.####.exr`.")
    return {key: value for key, value in fields.items() if value not in (None, "")}


def as_text(fields: dict[str, Any], suffix: str) -> str:
    if suffix.lower() == ".json":
        return json.dumps(fields, indent=2) + "\n"
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=10_000)
