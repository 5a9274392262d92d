"""What the artist says of the object. Coordinates are pixels from the top left of the picture as it is displayed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from drcn_engine.errors import InputError

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*"
_FRAME = r"@\s*(-?\d+)\s*"


@dataclass(frozen=True)
class Point:
    """A spot on the object."""

    x: float
    y: float
    frame: int

    def __str__(self) -> str:
        return f"--point {self.x:g},{self.y:g}@{self.frame}"


@dataclass(frozen=True)
class NotPoint:
    """A spot on something that the matte should leave alone."""

    x: float
    y: float
    frame: int

    def __str__(self) -> str:
        return f"--not-point {self.x:g},{self.y:g}@{self.frame}"


@dataclass(frozen=True)
class Box:
    """Two opposite corners of a rectangle round the object."""

    x0: float
    y0: float
    x1: float
    y1: float
    frame: int

    def __str__(self) -> str:
        return f"--box {self.x0:g},{self.y0:g},{self.x1:g},{self.y1:g}@{self.frame}"


@dataclass(frozen=True)
class Drawn:
    """An image file with the object's matte on one frame."""

    path: str | os.PathLike[str]
    frame: int

    def __str__(self) -> str:
        return f"--from {os.fspath(self.path)}@{self.frame}"


Hint = Point | NotPoint | Box | Drawn


def parse_hint(option: str, text: str) -> Hint:
    """The hint that a flag of `drcn matte` gives, such as ("--point", "640,380@12")."""
    if option == "--from":
        if match := re.fullmatch(f"(.+){_FRAME}", text):
            return Drawn(Path(match[1]).expanduser(), int(match[2]))
        raise InputError(
            f"--from {text} does not say which frame it was drawn on. Write FILE@FRAME, as in roto.png@12."
        )
    form, example = ("X0,Y0,X1,Y1", "500,200,700,600") if option == "--box" else ("X,Y", "640,380")
    match = re.fullmatch(",".join([_NUMBER] * len(form.split(","))) + _FRAME, text)
    if not match:
        raise InputError(f"Cannot read {option} {text}. Write {form}@FRAME, as in {example}@12.")
    *places, frame = match.groups()
    x, y, *far = map(float, places)
    if far:
        return Box(x, y, far[0], far[1], int(frame))
    return (Point if option == "--point" else NotPoint)(x, y, int(frame))
