"""Hazards as typed parameters. A parameter that is left out is drawn from its range by the scenario's seed."""

from typing import Annotated, ClassVar, Literal, TypeVar, get_args

import numpy as np
from pydantic import Field

from drivewm.core.settings import Settings

H = TypeVar("H", bound="Hazard")
Speed = Annotated[float, Field(gt=0, le=30)]
Gap = Annotated[float, Field(ge=1, le=60)]
# Seconds by which the other party reaches the point of conflict before the ego would.
Lead = Annotated[float, Field(ge=-3, le=5)]
UNSET: float = None  # type: ignore[assignment]  # stands until `drawn` replaces it


class Hazard(Settings):
    kind: str
    at: float = Field(ge=0)  # metres along the route; for junction hazards, anywhere on the approach
    RANGES: ClassVar[dict[str, tuple[float, float]]]

    def drawn(self: H, rng: np.random.Generator) -> H:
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


class CutIn(Hazard):
    """A slower vehicle swerves in from the next lane, or pulls out from the kerb where there is none."""

    kind: Literal["cut_in"] = "cut_in"
    vehicle: Literal["car", "truck"] = "car"
    gap: Gap = UNSET
    speed: Speed = UNSET
    RANGES: ClassVar = {"gap": (10, 15), "speed": (2.5, 4)}


class HiddenPedestrian(Hazard):
    """A pedestrian steps out from behind a parked vehicle."""

    kind: Literal["hidden_pedestrian"] = "hidden_pedestrian"
    speed: Speed = UNSET
    lead: Lead = UNSET
    RANGES: ClassVar = {"speed": (1.2, 2), "lead": (0, 0.4)}


class CrossingCyclist(Hazard):
    """A cyclist rides across the road."""

    kind: Literal["crossing_cyclist"] = "crossing_cyclist"
    speed: Speed = UNSET
    lead: Lead = UNSET
    RANGES: ClassVar = {"speed": (2, 3.5), "lead": (-0.1, 0.3)}


class Obstacle(Hazard):
    """Something stands in the lane, and the ego has to go round it."""

    kind: Literal["obstacle"] = "obstacle"
    object: Literal["car", "truck", "barrier"] = "car"
    offset: float = Field(UNSET, ge=-2, le=0.5)  # from the lane's centre, positive to the left
    RANGES: ClassVar = {"offset": (-0.8, 0)}


class JunctionHazard(Hazard):
    """`vehicles` cars in a row enter the next junction on a course that meets the ego's, and do not yield."""

    vehicles: int = Field(1, ge=1, le=6)
    speed: Speed = UNSET
    lead: Lead = UNSET
    headway: float = Field(UNSET, ge=1, le=10)
    RANGES: ClassVar = {"speed": (7, 10), "lead": (-0.1, 0.3), "headway": (1.5, 2.5)}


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


_Kinds = (
    LeadBrake | CutIn | HiddenPedestrian | CrossingCyclist | Obstacle | RedLightRunner | UnprotectedLeft | Merge
)
AnyHazard = Annotated[_Kinds, Field(discriminator="kind")]
HAZARDS: dict[str, type[Hazard]] = {kind.model_fields["kind"].default: kind for kind in get_args(_Kinds)}
