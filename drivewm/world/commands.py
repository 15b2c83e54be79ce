"""From a named manoeuvre, two numbers or a CSV file to a sequence of actions."""

from pathlib import Path

import numpy as np

from drivewm.core.action import MAX_CURVATURE, MAX_SPEED
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.data.telemetry import read_telemetry

MANOEUVRES = ("straight", "left", "right", "brake", "accelerate")
UNTOLD, RECORDED, CODE = "none", "recorded", "code:"
CRUISING_SPEED, TURNING_SPEED, FASTEST = 8.0, 5.0, 14.0
TURN_CURVATURE = 0.08
BRAKING, ACCELERATION = 4.0, 2.0
CORNERING, GRIP = 6.0, 12.0  # m/s^2 sideways: of a named turn, and the most that tyres give
USUAL_STEPS, MAX_STEPS = 8, 2000


def actions_for(command: str, speed: float, steps: int | None, step_s: float, codes: Array | None = None) -> Array:
    """(steps, 2) actions from the present `speed`. By default a file gives as many steps as it covers."""
    name = command.strip().lower()
    if name.startswith(CODE) and codes is not None:
        if (number := name.removeprefix(CODE).strip()) not in map(str, range(len(codes))):
            known = ", ".join(f"{CODE}{n} ({pace:.1f},{turn:.2f})" for n, (pace, turn) in enumerate(codes))
            raise InputError(f"action {command!r}: the model's codes, with speed and curvature, are {known}")
        return np.tile(codes[int(number)], (steps or USUAL_STEPS, 1))
    if name == UNTOLD:
        return np.tile((speed, 0.0), (steps or USUAL_STEPS, 1))
    if name in MANOEUVRES:
        return _manoeuvre(name, speed, steps or USUAL_STEPS, step_s)
    if name.endswith((".csv", ".tsv", ".txt")):
        return _from_file(Path(command), steps, step_s)
    try:
        pace, curvature = map(float, command.split(","))
    except ValueError:
        choices = ", ".join((*MANOEUVRES, UNTOLD, RECORDED))
        raise InputError(f"action {command!r}: expected {choices}, SPEED,CURVATURE or a CSV file") from None
    _check_limits(pace, curvature, f"action {command!r}")
    return np.tile((pace, curvature), (steps or USUAL_STEPS, 1))


def _manoeuvre(name: str, speed: float, steps: int, step_s: float) -> Array:
    """A turn is a quarter circle, and then goes straight on."""
    target = {
        "straight": speed if speed > 3 else TURNING_SPEED,
        "brake": 0.0,
        "accelerate": max(speed + 4, FASTEST),
    }
    elapsed = (np.arange(steps) + 0.5) * step_s
    speeds = np.clip(target.get(name, TURNING_SPEED), speed - BRAKING * elapsed, speed + ACCELERATION * elapsed)
    curvature = {"left": 1, "right": -1}.get(name, 0) * np.minimum(TURN_CURVATURE, CORNERING / speeds.clip(1) ** 2)
    yaw = np.cumsum(speeds * step_s * curvature).clip(-np.pi / 2, np.pi / 2)
    return np.stack([speeds, np.diff(yaw, prepend=0) / (speeds * step_s).clip(1e-6)], axis=1)


def _check_limits(speed: float, curvature: float, source: str) -> None:
    if not (0 <= speed <= MAX_SPEED and abs(curvature) <= MAX_CURVATURE):
        raise InputError(
            f"{source}: speed is from 0 to {MAX_SPEED:g} m/s, and curvature within {MAX_CURVATURE:g} /m"
        )
    if (sideways := speed**2 * abs(curvature)) > GRIP:
        raise InputError(f"{source}: that turn needs {sideways:.3g} m/s^2 sideways, and tyres give {GRIP:g}")


def _from_file(path: Path, steps: int | None, step_s: float) -> Array:
    """Each row holds until the next. Each step drives the distance and the turn of the rows that it spans."""
    times, speeds, curvatures = read_telemetry(path, untimed_step_s=step_s).T
    for time, speed, curvature in zip(times, speeds, curvatures):
        _check_limits(speed, curvature, f"{path}, at {time:g} s")
    times = times - times[0]
    end = times[-1] + min(np.diff(times).min(initial=step_s), step_s)
    steps = steps or max(round(end / step_s), 1)
    if steps > MAX_STEPS:
        raise InputError(f"{path}: covers {steps} frames, and the limit is {MAX_STEPS}; is its time in seconds?")
    edges, ticks = np.append(times, end + steps * step_s), np.arange(steps + 1) * step_s
    distance, turn = (
        np.diff(np.interp(ticks, edges, np.append(0, np.cumsum(rate * np.diff(edges)))))
        for rate in (speeds, speeds * curvatures)
    )
    return np.stack([distance / step_s, turn / distance.clip(1e-6)], axis=1)
