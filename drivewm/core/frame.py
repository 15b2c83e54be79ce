"""What the sensors, and the labels, say about one moment."""

from dataclasses import dataclass, field
from typing import NamedTuple

from drivewm.core.geometry import Array
from drivewm.core.rig import Camera
from drivewm.core.route import Route


class Course(NamedTuple):
    """The ego's place on its route. After the route come the first fields of an ADVICE record."""

    route: Route
    speed: float
    progress: float
    since_halt: float
    gate: float
    gate_kind: int


@dataclass(frozen=True)
class Frame:
    time: float
    world_from_ego: Array  # (4, 4) float64
    points: Array | None = None  # (N, 4) float32: x, y, z in the ego frame, intensity in [0, 1]
    images: dict[str, Array] = field(default_factory=dict)  # (H, W, 3) uint8 RGB, by camera
    depths: dict[str, Array] = field(default_factory=dict)  # (H, W) float32 metres along the camera's axis
    semantics: dict[str, Array] = field(default_factory=dict)  # (H, W) uint8
    boxes: Array | None = None  # BOX records; None where there are no labels
    road: Array | None = None  # ROAD records; likewise
    caption: str = ""
    course: Course | None = None  # where there is a route
    cameras: dict[str, Camera] = field(default_factory=dict)  # a log's, each where it was when it fired
