"""Invent what no frame shows from the picture itself: pure functions of one picture, in NumPy and OpenCV."""

from drcn_engine.invent.fill import Invention, invent

__all__ = ["Invention", "invent"]
