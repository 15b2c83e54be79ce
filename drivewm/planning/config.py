"""Settings of the planner and of the imitation policy."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from drivewm.core.rig import Lidar
from drivewm.core.settings import Settings
from drivewm.planning.costs import Costs


class PolicyDriving(Settings):
    top_speed: float = Field(8.0, gt=0, le=15)
    quantile: float = Field(0.3, gt=0, lt=1)  # of the speeds that the policy expects of the expert
    # Imitation learns that who stands keeps standing. After so long, it takes a higher quantile.
    patience_s: PositiveFloat = 8.0
    impatient_quantile: float = Field(0.92, gt=0, lt=1)


class PlannerConfig(Settings):
    horizon_s: float = Field(3.0, ge=1, le=5)
    top_speed: float = Field(8.0, gt=0, le=15)
    junction_speed: PositiveFloat = 6.0  # cross traffic comes into sight only 24 m aside
    candidates: int = Field(128, ge=64, le=4096)  # in the first round
    refinements: int = Field(2, ge=0, le=20)  # further rounds of the cross-entropy method, each half as large
    elites: int = Field(10, ge=2, le=32)
    rollouts: NonNegativeInt | None = None  # candidates that others react to; default: 4, and all on a GPU
    trust: float = Field(0.4, ge=0, le=1)  # in those reactions, against the forecast in which nobody reacts
    ask_policy: bool = True  # for proposals, where the run has one
    lidar: Lidar | None = None  # to drive with, in place of the one that the model was trained with
    policy: PolicyDriving = PolicyDriving()
    costs: Costs = Costs()
    extra_costs: tuple[str, ...] = ()  # your own, as module:Class


class PolicyConfig(Settings):
    width: int = Field(128, ge=8, multiple_of=8)
    layers: PositiveInt = 3
    object_dropout: float = Field(0.2, ge=0, le=1)  # of the objects that are well off the route
