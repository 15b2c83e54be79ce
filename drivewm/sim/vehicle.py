"""The ego's dynamics: a kinematic bicycle about the rear axle, with limits on steering rate and grip."""

import math
from typing import NamedTuple

from drivewm.core.driving import EGO_CENTRE, EGO_LENGTH, EGO_WIDTH, TICK, WHEELBASE, Control
from drivewm.sim.traffic.actors import Rectangle

FULL_THROTTLE, FULL_BRAKE = 4.0, 8.0  # m/s^2
MAX_WHEEL_ANGLE, WHEEL_RATE = 0.7, 2.0
GRIP = 8.0


def drag(speed: float) -> float:
    return 0.1 + 0.002 * speed**2


class Vehicle(NamedTuple):
    x: float
    y: float
    yaw: float
    speed: float = 0.0
    wheel_angle: float = 0.0

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + EGO_CENTRE * math.cos(self.yaw), self.y + EGO_CENTRE * math.sin(self.yaw)

    @property
    def outline(self) -> Rectangle:
        return *self.centre, math.cos(self.yaw), math.sin(self.yaw), EGO_LENGTH / 2, EGO_WIDTH / 2

    def driven(self, control: Control, seconds: float = TICK) -> "Vehicle":
        """Controls beyond their range count as the end of it."""
        throttle, brake = (min(max(pedal, 0.0), 1.0) for pedal in control[:2])
        speed = max(self.speed + seconds * (throttle * FULL_THROTTLE - brake * FULL_BRAKE - drag(self.speed)), 0.0)
        wanted = min(max(control.steer, -1.0), 1.0) * MAX_WHEEL_ANGLE
        wheel_angle = min(
            max(wanted, self.wheel_angle - WHEEL_RATE * seconds), self.wheel_angle + WHEEL_RATE * seconds
        )
        tightest = GRIP / max(speed, 1.0) ** 2
        distance = seconds * (self.speed + speed) / 2
        turn = distance * min(max(math.tan(wheel_angle) / WHEELBASE, -tightest), tightest)
        heading = self.yaw + turn / 2
        x, y = self.x + distance * math.cos(heading), self.y + distance * math.sin(heading)
        return Vehicle(x, y, self.yaw + turn, speed, wheel_angle)
