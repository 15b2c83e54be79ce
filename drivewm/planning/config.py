"""Settings of the planner."""

from pydantic import Field, PositiveFloat, PositiveInt

from drivewm.core.settings import Settings


class PlannerConfig(Settings):
    horizon_s: float = Field(3.0, gt=0, le=5)
    top_speed: float = Field(9.0, gt=0, le=15)
    speeds: PositiveInt = 13  # target speeds above zero, evenly spaced
    offsets: tuple[float, ...] = Field((0.0, -0.6, 0.6, 3.5), min_length=1)  # to the left of the route
    collision_weight: PositiveFloat = 5.0  # against a progress of at most one
    offset_weight: float = Field(0.12, ge=0)  # for each metre
    discount: float = Field(0.75, gt=0, le=1)  # on the risk, for each second ahead
