"""What can be spawned, under CARLA's names and with its attributes."""

from typing import Any, NamedTuple

from carla_bridge.server.versions import Version
from drivewm.core.driving import EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH
from drivewm.sim.sensors.instances import PAINTS
from drivewm.sim.traffic.actors import BARRIER, CAR, CYCLIST, PEDESTRIAN, SIZES, TRUCK

MARKER = "drivewm.serve"  # tells this server from Unreal
TYPES = {bool: 0, int: 1, float: 2, str: 3}
COLOUR = 4
COLOURS = [",".join(str(round(255 * shade)) for shade in paint) for paint in PAINTS]


class Blueprint(NamedTuple):
    attributes: dict[str, Any]
    kind: int | None = None  # of actor, for what has a body
    size: tuple[float, ...] = (0.0, 0.0, 0.0)


def _body(kind: int, size: tuple[float, ...] = (), **attributes: Any) -> Blueprint:
    return Blueprint(
        {"role_name": "autopilot", "color": COLOURS[0], **attributes}, kind, size or tuple(SIZES[kind])
    )


def _vehicle(kind: int, base_type: str, size: tuple[float, ...] = ()) -> Blueprint:
    return _body(kind, size, number_of_wheels=2 if kind == CYCLIST else 4, base_type=base_type, generation=2)


def _sensor(*zeros: str, **attributes: Any) -> Blueprint:
    return Blueprint({"role_name": "front", "sensor_tick": 0.0, **dict.fromkeys(zeros, 0.0), **attributes})


_LINCOLN = _vehicle(CAR, "car", (EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT))
# Leaderboard 1.0 sets the lens. Ours has no such flaws.
_LENS = (
    "lens_circle_multiplier",
    "lens_circle_falloff",
    "chromatic_aberration_intensity",
    "chromatic_aberration_offset",
)
_CAMERA = _sensor(*_LENS, image_size_x=800, image_size_y=600, fov=90.0, gamma=2.2)
BLUEPRINTS = {
    "vehicle.lincoln.mkz_2020": _LINCOLN,
    "vehicle.lincoln.mkz_2017": _LINCOLN,
    "vehicle.tesla.model3": _vehicle(CAR, "car"),
    "vehicle.audi.tt": _vehicle(CAR, "car", (4.2, 1.85, 1.4)),
    "vehicle.carlamotors.carlacola": _vehicle(TRUCK, "truck"),
    "vehicle.diamondback.century": _vehicle(CYCLIST, "bicycle"),
    **{
        f"walker.pedestrian.{number:04d}": _body(PEDESTRIAN, is_invincible=True, generation=2)
        for number in (1, 2, 3)
    },
    "static.prop.streetbarrier": _body(BARRIER),
    "sensor.camera.rgb": _CAMERA,
    "sensor.camera.depth": _CAMERA,
    "sensor.camera.semantic_segmentation": _CAMERA,
    "sensor.lidar.ray_cast": _sensor(
        "noise_stddev",
        noise_seed=0,
        channels=32,
        range=10.0,
        points_per_second=56000,
        rotation_frequency=10.0,
        upper_fov=10.0,
        lower_fov=-30.0,
        atmosphere_attenuation_rate=0.004,
        dropoff_general_rate=0.45,
        dropoff_intensity_limit=0.8,
        dropoff_zero_intensity=0.4,
    ),
    "sensor.other.imu": _sensor(
        *(f"noise_{name}_{axis}" for name in ("accel_stddev", "gyro_stddev", "gyro_bias") for axis in "xyz"),
        noise_seed=0,
    ),
    "sensor.other.gnss": _sensor(
        *(f"noise_{axis}_{name}" for axis in ("lat", "lon", "alt") for name in ("stddev", "bias")), noise_seed=0
    ),
    "sensor.other.collision": _sensor(),
    "sensor.other.lane_invasion": _sensor(),  # the client works it out
    MARKER: Blueprint({}),
}


def definitions(version: Version) -> list[list[Any]]:
    def attribute(name: str, value: Any) -> list[Any]:
        kind, recommended = (COLOUR, COLOURS) if name == "color" else (TYPES[type(value)], [str(value)])
        return [name, version.first_attribute_type + kind, str(value), recommended, True, False]

    return [
        [number, name, name.replace(".", ","), [attribute(*item) for item in blueprint.attributes.items()]]
        for number, (name, blueprint) in enumerate(BLUEPRINTS.items(), 1)
    ]
