"""The protocols of the closed loop: what agents see and do, and what simulators report."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.hazards import Hazard
from drivewm.core.rig import Rig
from drivewm.core.route import Route
from drivewm.core.scenario import Scenario

TICK = 0.05  # seconds between controls

# The Leaderboard's Lincoln MKZ.
EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT = 4.9, 2.13, 1.51
WHEELBASE = 2.86
EGO_CENTRE = WHEELBASE / 2  # the body's middle, ahead of the rear axle
EGO_FRONT = EGO_CENTRE + EGO_LENGTH / 2


class Control(NamedTuple):
    throttle: float = 0.0  # 0 to 1
    brake: float = 0.0  # 0 to 1
    steer: float = 0.0  # -1 to 1, positive to the left


@dataclass(frozen=True)
class Truth:
    """What only a privileged agent is told."""

    futures: Array  # (actors, steps, 3) x, y and yaw of nearby actors, starting now
    step_s: float
    half_sizes: Array  # (actors, 2) half length and half width
    fixed: Array  # (actors,) bool: it will never move
    stop_line: float  # metres from the ego's bumper to the next line that it may not cross yet
    passing_offset: float  # sideways to the lane that gets round an obstacle, positive to the left


@dataclass(frozen=True)
class Observation:
    time: float
    world_from_ego: Array
    speed: float
    route: Route
    frame: Frame | None  # sensor readings, on the ticks when the rig takes them; never labelled
    opendrive: str | None = None  # the static map, where the track provides it
    truth: Truth | None = None


class Contact(NamedTuple):
    kind: str  # "vehicle", "pedestrian" or "static"
    identity: int


@dataclass(frozen=True)
class Tick:
    """An observation for the agent, and the events that the referee needs."""

    observation: Observation
    contacts: tuple[Contact, ...]
    red_lights: Array  # bool, for each of the town's lights
    traffic_speed: float | None  # mean speed of the vehicles around the ego
    in_hazard: bool = False  # a hazard has begun, and the ego is not yet past it
    may_pass: bool = False  # an obstacle excuses driving on the wrong side here


class Agent(Protocol):
    """One is made for each route.

    It may also have `start(route, opendrive)`, which is called before `rig` is read, and `close()`.
    """

    rig: Rig
    privileged: bool = False

    def act(self, observation: Observation) -> Control: ...


class Simulator(Protocol):
    name: str
    hazards: tuple[Hazard, ...]  # those of the present scenario that it stages, with every parameter drawn
    unstaged: tuple[str, ...]  # what the scenario asked for and did not get

    def reset(self, scenario: Scenario, rig: Rig, privileged: bool = False) -> Tick: ...

    def step(self, control: Control) -> Tick: ...

    def close(self) -> None:
        """End the episode, and leave a server as it was found."""

    def labels(self) -> Array:
        """BOX records of the actors around the ego."""
        ...
