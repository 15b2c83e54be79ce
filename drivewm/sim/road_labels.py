"""The lanes, stop lines and lamps around the ego, as labels."""

import numpy as np

from drivewm.core import road
from drivewm.core.geometry import Array, transform_points, wrap_angle
from drivewm.sim.maps.network import STOP_SIGN, TRAFFIC_LIGHT, xyz
from drivewm.sim.sensors.scenery import Scenery
from drivewm.sim.world import World

REACH = 65.0
EVERY = 3  # lane points to a patch
PATCH_LENGTH, LINE_LENGTH, LAMP_SIZE = 2.0, 1.0, 1.0


def road_labels(world: World, scenery: Scenery) -> Array:
    """ROAD records."""
    lanes, points = world.town.network[:2]
    near = world.town.driving_points_near(world.ego.x, world.ego.y, REACH)
    patches = points[near[near % EVERY == 0]]

    gates = np.flatnonzero((lanes["control"] == STOP_SIGN) | (lanes["control"] == TRAFFIC_LIGHT))
    gated = lanes[gates]
    lines = points[
        gated["first"] + np.rint(gated["gate_s"] * gated["density"]).astype(int).clip(0, gated["count"] - 1)
    ]
    colours = np.append(world.population.colours, 0)[gated["light"]]
    signals = np.where(gated["control"] == STOP_SIGN, road.STOP_SIGN, road.RED + colours)
    own = gates == _next_gate(world)

    heads = scenery.signal_heads
    facing, own_lamps = np.arctan2(heads["sin"], heads["cos"]), np.isin(scenery.head_lights, gated["light"][own])
    return np.concatenate(
        [
            _records(world, xyz(patches), patches["yaw"], PATCH_LENGTH, patches["width"], road.LANE, False),
            _records(world, xyz(lines), lines["yaw"], LINE_LENGTH, lines["width"], signals, own),
            _records(world, xyz(heads), facing, LAMP_SIZE, LAMP_SIZE, road.LAMP, own_lamps),
        ]
    )


def _next_gate(world: World) -> int:
    """The lane of the route whose light or stop sign comes next, if that is within range."""
    lanes = world.town.network.lanes[world.way.lanes]
    ahead = world.way.lane_starts + lanes["gate_s"] - world.progress
    found = np.isin(lanes["control"], (STOP_SIGN, TRAFFIC_LIGHT)) & (ahead > 0) & (ahead < road.SIGNAL_RANGE)
    return int(world.way.lanes[found][0]) if found.any() else -1


def _records(
    world: World,
    centres: Array,
    yaw: Array,
    length: float,
    width: Array | float,
    kind: Array | int,
    own: Array | bool,
) -> Array:
    centres = transform_points(np.linalg.inv(world.world_from_ego), centres.astype(np.float64))
    records = np.zeros(len(centres), road.ROAD)
    near = (np.hypot(centres[:, 0], centres[:, 1]) < REACH) & (abs(centres[:, 2]) < 8)
    records["centre"], records["yaw"] = centres * near[:, None], wrap_angle(yaw - world.ego.yaw)
    records["size"][:, 0], records["size"][:, 1], records["kind"], records["own"] = length, width, kind, own
    return records[near]
