"""The working space: invertible and log-like, so that highlights do not dominate and nothing is clamped."""

import math
from dataclasses import dataclass

from torch import Tensor

from drcn_engine.footage import Encoding

TOE = 0.04  # scene-linear values below this stay linear
GREY = 0.18
STOPS = 4.0  # e-folds per working unit, which gives about the contrast of display values
DISPLAY_GAMMA = 2.2
LOG_RANGE = 10.0  # e-folds of light from 0 to 1 in a camera's log curve, roughly
BLACK = 0.02  # of the toe: less light than this says nothing of a change in it


@dataclass(frozen=True)
class WorkingSpace:
    toe: float
    stops: float
    encoding: Encoding

    @classmethod
    def choose(cls, encoding: Encoding, level: float = GREY) -> "WorkingSpace":
        """`level` is the plate's median. It moves the toe in steps of three stops, so that an edit rarely does."""
        if encoding != "linear":  # already perceptual: all but linear, with stray huge values tamed
            return cls(8.0, 1 / 8, encoding)
        away = math.log2(min(max(level, 1e-4), 1e6) / GREY)
        return cls(TOE * 8.0 ** math.trunc(away / 3), STOPS, encoding)

    def encode(self, plate: Tensor) -> Tensor:
        return plate.abs().mul_(1 / self.toe).clamp_max_(1e38).log1p_().mul_(1 / self.stops).copysign(plate)

    def decode(self, working: Tensor) -> Tensor:
        return (working.abs() * self.stops).clamp_max_(87).expm1_().mul_(self.toe).clamp_max_(3e38).copysign(working)

    def log_light(self, working: Tensor) -> Tensor:
        """The log of the light behind working values, but for a constant."""
        if self.encoding == "log":
            return working * LOG_RANGE
        if self.encoding == "display":
            return (self.decode(working).clamp_min_(0) + BLACK * TOE).log_().mul_(DISPLAY_GAMMA)
        return (self.decode(working).clamp_min_(0) + BLACK * self.toe).log_()

    def relight(self, working: Tensor, log_gain: Tensor) -> Tensor:
        """The values that this much more light would have given."""
        if self.encoding == "log":
            return working + log_gain / LOG_RANGE
        gain = (log_gain / DISPLAY_GAMMA if self.encoding == "display" else log_gain).exp()
        scaled = (working.abs() * self.stops).clamp_max_(87).expm1_() * gain
        return scaled.clamp_max_(1e38).log1p_().mul_(1 / self.stops).copysign(working)
