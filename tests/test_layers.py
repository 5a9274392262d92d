"""Imports run one way."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import drcn_engine

PACKAGE = Path(drcn_engine.__file__).parent
# From the top. Whatever is not named here is in the bottom layer.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"publish", "farm", "hosts", "training", "demo", "review", "evaluate", "matte"},
    {"__init__"},
    {"run"},
    {"engine"},
    {"analysis"},
    {"fill", "screening", "shadows"},
    {"scene"},
    {"motion", "network", "invent"},
]
PARTS = {path.stem for path in PACKAGE.iterdir()}


def imported_names(path):
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):  # as in drcn_engine.inpaint
            yield [node.value.id, node.attr]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ([*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


def imports_by_part():
    graph = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        part = Path(path.relative_to(PACKAGE).parts[0]).stem
        for root, *rest in imported_names(path):
            if root == "drcn_engine" and rest not in ([], ["__version__"]):
                graph[part] |= {rest[0] if rest[0] in PARTS else "__init__"} - {part}
    return graph


def depth(part):
    return next((index for index, layer in enumerate(LAYERS) if part in layer), len(LAYERS))


def test_no_part_imports_a_layer_above_it():
    graph = imports_by_part()
    assert "engine" in graph["run"]
    assert [(part, used) for part in graph for used in graph[part] if depth(used) < depth(part)] == []


def test_no_parts_import_each_other():
    assert "cli" in list(graphlib.TopologicalSorter(imports_by_part()).static_order())  # raises on a cycle
