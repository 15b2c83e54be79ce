"""One record for each road user. The whole array is plain data, so a copy of it is a saved state."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

CAR, TRUCK, CYCLIST, PEDESTRIAN, BARRIER = range(5)
LABELS = ("car", "truck", "cyclist", "pedestrian", "barrier")
SIZES = np.array([(4.5, 1.85, 1.5), (6.4, 2.25, 2.8), (1.8, 0.6, 1.75), (0.5, 0.6, 1.75), (0.7, 2.4, 1.1)])

# Roles. From EGO on, an actor is in the world; from EGO to DRIVER, it has a plan of lanes.
ABSENT, RESPAWNING, EGO, DRIVER, WALKER, GLIDER, FIXED = range(7)

PLAN_LANES = 32
ACTOR = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "yaw", "cos", "sin", "pitch", "speed", "acceleration")]
    + [(name, "f8") for name in ("half_length", "half_width", "height")]
    + [
        ("kind", "i8"),
        ("role", "i8"),
        ("identity", "i8"),
        ("random", "u8"),
        ("paint", "i8"),
        ("plan", "i4", PLAN_LANES),  # the present lane, then the next ones
        ("planned", "i8"),
        ("cleared", "i8"),  # how many lanes of the plan it may drive
        ("s", "f8"),
        ("offset", "f8"),  # to the left of the lane's centre
        ("offset_goal", "f8"),
        ("eagerness", "f8"),  # share of the speed limit that it likes
        ("cruise", "f8"),  # the most speed that it wants
        ("next_speed", "f8"),
        ("stop_line", "f8"),  # from its bumper to the first gate that it may not pass
        ("standing", "f8"),  # seconds without moving
        ("waiting", "f8"),  # seconds of giving way at its gate
        ("halted", "?"),  # it has made its stop at the sign ahead
        ("scripted", "?"),  # a hazard directs it
        ("heedless", "?"),  # it ignores the ego, lights and right of way
        ("braking", "f8"),  # a deceleration that a hazard imposes
        ("direction", "i8"),  # walkers: along the pavement, or against it
        ("crosswalk", "i8"),
        ("crossing_to", "i8"),  # which end of the crosswalk
        ("crossing", "?"),
    ],
    align=True,
)
Actor = np.record


@kernel(inline=True)
def chance(actor: Actor) -> float:
    """The actor's next number in [0, 1), by SplitMix64."""
    actor.random += np.uint64(0x9E3779B97F4A7C15)
    bits = (actor.random ^ (actor.random >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits >> np.uint64(11)) / 2.0**53


@kernel(inline=True)
def face(actor: Actor, yaw: float) -> None:
    actor.yaw, actor.cos, actor.sin = yaw, math.cos(yaw), math.sin(yaw)


@kernel(inline=True)
def distance_to(actor: Actor, x: float, y: float, stretch: float) -> float:
    """From a point to the actor's outline, negative inside. `stretch` lengthens the actor forwards."""
    dx, dy = x - actor.x, y - actor.y
    along = abs(dx * actor.cos + dy * actor.sin - stretch / 2) - actor.half_length - stretch / 2
    across = abs(dy * actor.cos - dx * actor.sin) - actor.half_width
    return math.sqrt(along**2 + across**2) if along > 0 and across > 0 else max(along, across)


type Rectangle = tuple[float, float, float, float, float, float]  # x, y, cos, sin, half length, half width


@kernel(inline=True)
def outline(actor: Actor) -> Rectangle:
    return actor.x, actor.y, actor.cos, actor.sin, actor.half_length, actor.half_width


@kernel(inline=True)
def separation(first: Rectangle, second: Rectangle) -> float:
    """The widest gap along any side of two rectangles; negative when they overlap."""
    ax, ay, a_cos, a_sin, a_length, a_width = first
    bx, by, b_cos, b_sin, b_length, b_width = second
    dx, dy = bx - ax, by - ay
    cos, sin = abs(a_cos * b_cos + a_sin * b_sin), abs(a_cos * b_sin - a_sin * b_cos)
    return max(
        abs(dx * a_cos + dy * a_sin) - a_length - b_length * cos - b_width * sin,
        abs(dy * a_cos - dx * a_sin) - a_width - b_length * sin - b_width * cos,
        abs(dx * b_cos + dy * b_sin) - b_length - a_length * cos - a_width * sin,
        abs(dy * b_cos - dx * b_sin) - b_width - a_length * sin - a_width * cos,
    )


def new_actors(kinds: Array | list[int], role: int, rng: np.random.Generator) -> Array:
    """Actors with their own size, paint and temper, not yet placed."""
    kinds = np.asarray(kinds, dtype=int)
    actors, count = np.zeros(len(kinds), ACTOR), len(kinds)
    length, width, height = (SIZES[kinds] * rng.uniform(0.94, 1.06, (count, 3))).T
    actors["half_length"], actors["half_width"], actors["height"] = length / 2, width / 2, height
    actors["kind"], actors["role"], actors["cos"] = kinds, role, 1
    actors["random"] = rng.integers(2**63, size=count)
    actors["paint"] = rng.integers(1000, size=count)
    actors["eagerness"] = rng.uniform(0.7, 1.0, count)
    actors["cruise"] = np.array([13.0, 10.0, 5.0, 1.4, 0.0])[kinds] * rng.uniform(0.85, 1.1, count)
    actors["stop_line"], actors["crosswalk"] = np.inf, -1
    return actors
