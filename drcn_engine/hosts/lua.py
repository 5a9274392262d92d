"""Python values as Lua source."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Typed:
    """A constructor call such as `Input { ... }`."""

    name: str
    fields: dict[str | int, object]


def typed(name: str, /, **fields: object) -> Typed:
    return Typed(name, dict(fields.items()))


def lua(value: object, indent: str = "") -> str:
    """Lua source for a value. Whole-number keys of a dict, and lists, give the array part. None is left out."""
    if isinstance(value, Typed):
        return f"{value.name} {lua(value.fields, indent)}"
    if isinstance(value, list):
        return "{ " + ", ".join(lua(item, indent) for item in value) + " }"
    if isinstance(value, dict):
        lines = [
            f"{indent}\t{'' if isinstance(key, int) else key + ' = '}{lua(item, indent + chr(9))},\n"
            for key, item in value.items()
            if item is not None
        ]
        return "{\n" + "".join(lines) + indent + "}"
    if isinstance(value, str):
        escapes = {"\n": r"\n", "\r": r"\r", '"': r"\"", "\\": r"\\"}
        return '"' + re.sub(r'[\n\r"\\]', lambda match: escapes[match[0]], value) + '"'
    return str(value).lower()
