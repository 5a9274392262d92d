"""A matte for a whole shot from a few hints. Only this package needs `drcn[matte]`, and only when it runs."""

from drcn_engine.matte.hints import Box, Drawn, Hint, NotPoint, Point
from drcn_engine.matte.run import MatteSummary, track_matte

__all__ = ["Box", "Drawn", "Hint", "MatteSummary", "NotPoint", "Point", "track_matte"]
