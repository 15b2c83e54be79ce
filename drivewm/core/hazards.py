"""Hazards as typed parameters. A parameter that is left out is drawn from its range by the scenario's seed."""

import json
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from drivewm.core.files import unique_keys
from drivewm.core.settings import Settings

Speed = Annotated[float, Field(gt=0, le=30)]
Gap = Annotated[float, Field(ge=1, le=60)]
# Seconds by which the other party reaches the point of conflict before the ego would.
Lead = Annotated[float, Field(ge=-3, le=5)]
Length = Annotated[float, Field(gt=0, le=20)]
Seconds = Annotated[float, Field(ge=0, le=200)]
Metres = Annotated[float, Field(ge=-2000, le=2000)]
MOST_PLAYERS = 24
UNSET: float = None  # type: ignore[assignment]  # stands until `drawn` replaces it


class Hazard(Settings):
    kind: str
    at: float = Field(ge=0)  # metres along the route; for junction hazards, anywhere on the approach
    RANGES: ClassVar[dict[str, tuple[float, float]]]
    EXTREMES: ClassVar[dict[str, tuple[float, float]]]  # how far a search takes the numbers that make it hard

    def drawn(self, rng: np.random.Generator) -> Self:
        """A copy with every parameter set. All are drawn, so that fixing one does not change the others."""
        values = {name: round(rng.uniform(*span), 2) for name, span in self.RANGES.items()}
        return self.model_copy(
            update={name: value for name, value in values.items() if getattr(self, name) is None}
        )


class LeadBrake(Hazard):
    """The car ahead brakes hard to a stop."""

    kind: Literal["lead_brake"] = "lead_brake"
    gap: Gap = UNSET
    deceleration: float = Field(UNSET, ge=1, le=10)
    wait: float = Field(UNSET, ge=0, le=30)
    RANGES: ClassVar = {"gap": (10, 16), "deceleration": (5, 8), "wait": (3, 6)}
    EXTREMES: ClassVar = {"gap": (2, 16), "deceleration": (3, 10)}


class CutIn(Hazard):
    """A slower vehicle swerves in from the next lane, or pulls out from the kerb where there is none."""

    kind: Literal["cut_in"] = "cut_in"
    vehicle: Literal["car", "truck"] = "car"
    gap: Gap = UNSET
    speed: Speed = UNSET
    RANGES: ClassVar = {"gap": (10, 15), "speed": (2.5, 4)}
    EXTREMES: ClassVar = {"gap": (2, 16), "speed": (0.5, 7)}


class HiddenPedestrian(Hazard):
    """A pedestrian steps out from behind a parked vehicle."""

    kind: Literal["hidden_pedestrian"] = "hidden_pedestrian"
    speed: Speed = UNSET
    lead: Lead = UNSET
    RANGES: ClassVar = {"speed": (1.2, 2), "lead": (0, 0.4)}
    EXTREMES: ClassVar = {"speed": (0.8, 4.5), "lead": (-1, 1.5)}


class CrossingCyclist(Hazard):
    """A cyclist rides across the road."""

    kind: Literal["crossing_cyclist"] = "crossing_cyclist"
    speed: Speed = UNSET
    lead: Lead = UNSET
    RANGES: ClassVar = {"speed": (2, 3.5), "lead": (-0.1, 0.3)}
    EXTREMES: ClassVar = {"speed": (1.5, 8), "lead": (-1, 1.5)}


class Obstacle(Hazard):
    """Something stands in the lane, and the ego has to go round it."""

    kind: Literal["obstacle"] = "obstacle"
    object: Literal["car", "truck", "barrier"] = "car"
    offset: float = Field(UNSET, ge=-2, le=0.5)  # from the lane's centre, positive to the left
    RANGES: ClassVar = {"offset": (-0.8, 0)}
    EXTREMES: ClassVar = {"offset": (-2, 0.5)}


class JunctionHazard(Hazard):
    """`vehicles` cars in a row enter the next junction on a course that meets the ego's, and do not yield."""

    vehicles: int = Field(1, ge=1, le=6)
    speed: Speed = UNSET
    lead: Lead = UNSET
    headway: float = Field(UNSET, ge=1, le=10)
    RANGES: ClassVar = {"speed": (7, 10), "lead": (-0.1, 0.3), "headway": (1.5, 2.5)}
    EXTREMES: ClassVar = {"speed": (4, 16), "lead": (-1.5, 1.5)}


class RedLightRunner(JunctionHazard):
    """Cross traffic ignores its red light while the ego has green."""

    kind: Literal["red_light_runner"] = "red_light_runner"


class UnprotectedLeft(JunctionHazard):
    """The ego turns left across oncoming traffic."""

    kind: Literal["unprotected_left"] = "unprotected_left"
    vehicles: int = Field(3, ge=1, le=6)


class Merge(JunctionHazard):
    """The ego turns into a lane that a stream of traffic is entering too."""

    kind: Literal["merge"] = "merge"
    vehicles: int = Field(3, ge=1, le=6)


def _from_json(value: Any) -> Any:
    """An XML attribute holds them as text."""
    return json.loads(value, object_pairs_hook=unique_keys) if isinstance(value, str) else value


class Player(Settings):
    label: Literal["car", "truck", "cyclist", "pedestrian", "barrier"]
    size: tuple[Length, Length, Length]
    path: tuple[tuple[Seconds, Metres, Metres, Metres], ...] = Field(min_length=2, max_length=1000)  # t, x, y, yaw

    @model_validator(mode="after")
    def _check_times(self) -> "Player":
        if any(later[0] - earlier[0] < 0.01 for earlier, later in pairwise(self.path)):
            raise ValueError("the path's times must rise")
        return self


class Replay(Hazard):
    """Road users follow given paths, from when the ego's middle reaches `at`. Places are seen from there."""

    kind: Literal["replay"] = "replay"
    pace: float = Field(ge=1, le=30)  # the ego's speed that the paths were made for
    actors: Annotated[tuple[Player, ...], BeforeValidator(_from_json)] = Field(max_length=MOST_PLAYERS)
    RANGES: ClassVar = {}
    EXTREMES: ClassVar = {}


def _words_lowered(values: Any) -> Any:
    """People also type "Truck" and "CUT_IN"."""
    if not isinstance(values, dict):
        return values
    return values | {
        key: str(values[key]).strip().lower() for key in ("kind", "vehicle", "object") if key in values
    }


_Kinds = (
    LeadBrake | CutIn | HiddenPedestrian | CrossingCyclist | Obstacle | RedLightRunner | UnprotectedLeft | Merge
)
AnyHazard = Annotated[_Kinds | Replay, Field(discriminator="kind"), BeforeValidator(_words_lowered)]
# Those that a few numbers decide, and that can be put anywhere.
HAZARDS: dict[str, type[Hazard]] = {kind.model_fields["kind"].default: kind for kind in get_args(_Kinds)}
