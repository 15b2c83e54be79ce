"""From a named manoeuvre, or two numbers, to a sequence of actions."""

import numpy as np

from drivewm.core.action import MAX_CURVATURE, MAX_SPEED
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array

MANOEUVRES = ("straight", "left", "right", "brake", "accelerate")
CRUISING_SPEED, TURNING_SPEED, FASTEST = 8.0, 5.0, 14.0
TURN_CURVATURE = 0.08
BRAKING, ACCELERATION = 4.0, 2.0


def actions_for(command: str, speed: float, steps: int, step_s: float) -> Array:
    """(steps, 2) actions from the present `speed`. A turn is a quarter circle, and then goes straight on."""
    name = command.strip().lower()
    if name not in MANOEUVRES:
        return np.tile(_numbers(command), (steps, 1))
    target = {"straight": max(speed, TURNING_SPEED), "brake": 0.0, "accelerate": max(speed + 4, FASTEST)}
    elapsed = (np.arange(steps) + 0.5) * step_s
    speeds = np.clip(target.get(name, TURNING_SPEED), speed - BRAKING * elapsed, speed + ACCELERATION * elapsed)
    side = {"left": 1, "right": -1}.get(name, 0)
    yaw = side * (np.cumsum(speeds) * step_s * TURN_CURVATURE).clip(max=np.pi / 2)
    return np.stack([speeds, np.diff(yaw, prepend=0) / (speeds * step_s).clip(1e-6)], axis=1)


def _numbers(command: str) -> tuple[float, float]:
    try:
        speed, curvature = map(float, command.split(","))
    except ValueError:
        raise InputError(f"action {command!r}: expected {', '.join(MANOEUVRES)}, or SPEED,CURVATURE") from None
    if not (0 <= speed <= MAX_SPEED and abs(curvature) <= MAX_CURVATURE):
        raise InputError(
            f"action {command!r}: speed is from 0 to {MAX_SPEED:g} m/s, and curvature within {MAX_CURVATURE:g} /m"
        )
    return speed, curvature
