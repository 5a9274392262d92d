"""Finds the DRCN nodes of a saved Nuke script, without Nuke and without evaluating any of it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from drcn_engine.errors import InputError
from drcn_engine.hosts.nuke_group import FORMAT_VERSION
from drcn_engine.versioning import check_format

# As the node writes a path below the script's folder, with the folder that the script then had to fall back on.
FROM_SCRIPT = re.compile(r'\[lindex \[list "(?P<then>(\\.|[^"\\])*)" \[file dirname .*(?<!\\)"\]\]/(?P<below>.*)')


@dataclass
class _Node:
    parent: "_Node | None"
    knobs: dict[str, str] = field(default_factory=dict)
    children: list["_Node"] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return (self.parent.full_name + "." if self.parent else "") + self.knobs.get("name", "")


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _nodes(text: str) -> list[_Node]:
    """Nuke indents a node by one space for each group around it, and its knobs by one more."""
    nodes: list[_Node] = []
    chain: list[_Node] = []
    inside = False
    for line in text.splitlines():
        depth, words = len(line) - len(line.lstrip(" ")), line.strip()
        if not inside and re.fullmatch(r"\S+ \{", words):
            del chain[depth:]
            node = _Node(chain[-1] if chain else None)
            if node.parent:
                node.parent.children.append(node)
            nodes.append(node)
            chain.append(node)
            inside = True
        elif inside and words == "}" and depth == len(chain) - 1:
            inside = False
        elif inside and depth == len(chain):
            name, _, value = words.partition(" ")
            chain[-1].knobs[name] = _unescape(value[1:-1] if value.startswith('"') else value)
    return nodes


def _job_file(node: _Node, script: Path) -> Path | None:
    if node.knobs.get("drcn_has_result") != "true":
        return None
    files = [child.knobs.get("file", "") for child in node.children if child.knobs.get("name") == "Result"]
    if moving := FROM_SCRIPT.fullmatch(files[0] if files else ""):
        here = script.parent / _unescape(moving["below"])
        files = [moving["below"] if here.parent.is_dir() else f"{moving['then']}/{moving['below']}"]
    if not any(files) or re.search(r"(?<!\\)[\[$]", files[0]):
        raise InputError(f"{script}: the Result inside {node.full_name} has no plain path. Publish it from Nuke.")
    return (script.parent / _unescape(files[0])).with_name("job.json").absolute()


def renders(path: Path) -> list[tuple[str, Path | None]]:
    """Each enabled DRCN node's full name, with the job file of its result; None if it has none."""
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the script's path.") from None
    if not re.search(r"^version \d", text, re.MULTILINE):
        raise InputError(f"{path} is not a plain Nuke script. Indie scripts are encrypted: publish those from Nuke.")
    found = []
    for node in _nodes(text):
        version = node.knobs.get("drcn_version")
        if version is None or node.knobs.get("disable") == "true":
            continue
        if not version.isdecimal():
            raise InputError(f"{path}: {node.full_name} is damaged. Make a new DRCN node.")
        check_format(f"{path}: {node.full_name}", int(version), FORMAT_VERSION)
        found.append((node.full_name, _job_file(node, path)))
    return found
