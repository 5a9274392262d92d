"""The settings of a training run."""

from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from drcn_engine.errors import InputError

DEFAULT_RECIPE = Path(__file__).with_name("recipe.yaml")
MaskKind = Literal["curve", "stationary", "object", "walker", "rig", "wires", "markers"]
Side = Annotated[int, Field(ge=32, multiple_of=8)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Data(Section):
    shots: PositiveInt
    first_shots: PositiveInt | None  # training starts on these, while the rest are made
    validation_shots: PositiveInt
    held_out: float = Field(gt=0, lt=1)  # share of the clips, and of the stills, kept for validation
    synthetic: float = Field(ge=0, le=1)  # share of the shots that are built from stills
    frames: int = Field(ge=2, le=65)
    size: tuple[Side, Side]
    masks: dict[MaskKind, PositiveFloat] = Field(min_length=1)
    targets: PositiveInt  # pairs of frames of each shot that become examples


class Stage(Section):
    steps: int = Field(ge=0)
    minutes: PositiveFloat | None = None  # the stage is fitted into this time, if its steps would take longer
    batch: PositiveInt
    learning_rate: PositiveFloat
    validate_every: PositiveInt
    patience: PositiveInt  # validations without a new best before the stage ends


class Losses(Section):
    low: float
    alignment: float
    detail: float
    picture: float
    strength: float
    distribution: float
    adversarial: float
    confidence: float
    flicker: float
    shimmer: float
    washing: float


class Recipe(Section):
    version: Literal[1] = 1
    seed: int = Field(ge=0)
    data: Data
    motion: Stage
    picture: Stage
    crop: int = Field(ge=32, multiple_of=32)
    losses: Losses
    cuda_graph: bool

    @classmethod
    def load(cls, path: Path = DEFAULT_RECIPE) -> "Recipe":
        """A recipe needs only the keys in which it differs from the default one."""
        settings = yaml.safe_load(DEFAULT_RECIPE.read_bytes())
        try:
            changes = yaml.safe_load(path.read_bytes()) or {}
            if not isinstance(changes, dict):
                raise InputError(f"{path} is not a recipe. Start from {DEFAULT_RECIPE}.")
            for key, value in changes.items():
                both = isinstance(value, dict) and isinstance(settings.get(key), dict)
                settings[key] = settings[key] | value if both else value
            return cls.model_validate(settings)
        except ValidationError as error:
            lines = (f"{path}: {'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
            raise InputError("\n".join(lines)) from error
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"{path} cannot be read as a recipe: {' '.join(str(error).split())}") from error
