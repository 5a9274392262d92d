"""Invent what no frame shows from the picture itself: pure functions of one picture, in NumPy and OpenCV."""

from drcn_engine.invent.fill import Invention, invent
from drcn_engine.invent.live import live_offsets

__all__ = ["Invention", "invent", "live_offsets"]
