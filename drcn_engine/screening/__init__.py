"""What the engine must not take for scenery: a fringe outside the matte, bars, and an object that its matte misses."""

from drcn_engine.screening.findings import Screening, screen
from drcn_engine.screening.screened import Screened

__all__ = ["Screened", "Screening", "screen"]
