"""The actors that a client can see and move."""

import math
import struct
from collections.abc import Sequence
from operator import mul
from typing import Any

import numpy as np

from carla_bridge.axes import control_of, transform_of
from drivewm.core.driving import EGO_CENTRE
from drivewm.core.geometry import Array, pose, wrap_angle
from drivewm.sim.sensors.meshes import Tag
from drivewm.sim.traffic.actors import PEDESTRIAN
from drivewm.sim.vehicle import Vehicle

ACTIVE = 1
TAGS = (Tag.CAR, Tag.TRUCK, Tag.BICYCLE, Tag.PEDESTRIAN, Tag.STATIC)
STATE = struct.Struct("<IB15f54s")
NO_LIGHT = (2, False, 0)  # green, and not at one


class Actor:
    """Something with a pose. That of an attached actor is relative to its parent."""

    def __init__(self, number: int, description: list[Any], placed: Array, parent: "Actor | None" = None) -> None:
        self.number, self.description, self.parent = number, description, parent
        self.middle, self.extent, self.tags, self.token = [0.0] * 3, [0.0] * 3, b"", b""
        self.velocity, self.acceleration, self.yaw_rate = [0.0] * 3, [0.0] * 3, 0.0
        self.place(placed)

    def place(self, placed: Array) -> None:
        self.placed, self._transform = placed, transform_of(placed)

    @property
    def pose(self) -> Array:
        return self.parent.pose @ self.placed if self.parent else self.placed

    @property
    def box(self) -> list[Any]:
        return [self.middle, self.extent, [0.0] * 3, self.number]

    def described(self) -> list[Any]:
        return [
            self.number,
            self.parent.number if self.parent else 0,
            self.description,
            self.box,
            self.tags,
            self.token,
        ]

    def details(self) -> bytes:
        return b""

    def state(self) -> bytes:
        location, rotation = transform_of(self.pose) if self.parent else self._transform
        (vx, vy, vz), (ax, ay, az) = self.velocity, self.acceleration
        motion = (vx, -vy, vz, 0, 0, -math.degrees(self.yaw_rate), ax, -ay, az)
        return STATE.pack(self.number, ACTIVE, *location, *rotation, *motion, self.details())


class Body(Actor):
    """A vehicle, a walker or a prop. `record` is its place among the actors that sensors and contacts read."""

    def __init__(self, number: int, description: list[Any], placed: Array, record: np.void) -> None:
        self.record, self.walks = record, record["kind"] == PEDESTRIAN
        self.lift = float(record["height"]) / 2 * self.walks  # a walker's origin is at its middle
        self.drives = description[1].startswith("vehicle.")
        super().__init__(number, description, placed)
        self.extent = [float(record["half_length"]), float(record["half_width"]), float(record["height"]) / 2]
        self.middle, self.tags = [0.0, 0.0, self.extent[2] - self.lift], bytes([TAGS[record["kind"]]])
        self.physical, self.lamps = self.walks or self.drives, 0
        self.control: Sequence[Any] = (
            [[1.0, 0.0, 0.0], 0.0, False] if self.walks else [0.0] * 3 + [False] * 3 + [0]
        )
        self.speed, self.wheel_angle = 0.0, 0.0  # of the rear axle; negative in reverse
        self.speed_limit, self.light = 30.0, NO_LIGHT
        self._last_transform = self._transform

    def place(self, placed: Array) -> None:
        super().place(placed)
        (x, y, z), (pitch, yaw, _) = self._transform
        record, yaw = self.record, -math.radians(yaw)
        record["x"], record["y"], record["z"], record["pitch"] = x, -y, z - self.lift, -math.radians(pitch)
        record["yaw"], record["cos"], record["sin"] = yaw, math.cos(yaw), math.sin(yaw)

    def wanted_move(self, seconds: float) -> tuple[float, float, float, float]:
        """Where its control takes its middle: x, y, yaw, and the speed that it then has."""
        x, y, yaw = (float(self.record[name]) for name in ("x", "y", "yaw"))
        if self.walks:
            (dx, dy, _), speed, _ = self.control
            speed *= min(math.hypot(dx, dy), 1.0)
            yaw = math.atan2(-dy, dx) if speed else yaw
            return x + seconds * speed * math.cos(yaw), y + seconds * speed * math.sin(yaw), yaw, speed
        throttle, steer, brake, hand_brake, reverse = self.control[:5]
        way = math.copysign(1, self.speed) if self.speed else -1 if reverse else 1
        if reverse != (way < 0):  # the engine works against the motion
            throttle, brake = 0.0, max(brake, throttle / 2)
        # Backing up is driving forwards in a car that is turned about its rear axle.
        rear = x - EGO_CENTRE * math.cos(yaw), y - EGO_CENTRE * math.sin(yaw)
        turned = math.pi * (way < 0)
        car = Vehicle(*rear, yaw + turned, abs(self.speed), way * self.wheel_angle)
        car = car.driven(control_of(throttle, way * steer, brake, hand_brake), seconds)
        self.wheel_angle, car = way * car.wheel_angle, car._replace(yaw=car.yaw - turned)
        return *car.centre, car.yaw, way * car.speed

    def stand(self, x: float, y: float, yaw: float, ground: float, slope: float) -> None:
        self.place(pose(x, y, ground + self.lift, 0, -slope * self.drives, yaw))

    def note_motion(self, seconds: float) -> None:
        """A body that the client moves has the speed of those moves."""
        before, now = self._last_transform, self._transform
        if before is now and not any(self.velocity) and not any(self.acceleration):
            return
        self.yaw_rate = wrap_angle(math.radians(before[1][1] - now[1][1])) / seconds
        ahead, left = self.placed[:3, :2].T.tolist()
        if self.physical:
            sideways = EGO_CENTRE * self.yaw_rate * self.drives
            velocity = [self.speed * forward + sideways * aside for forward, aside in zip(ahead, left)]
        else:
            velocity = [sign * (end - start) / seconds for sign, start, end in zip((1, -1, 1), before[0], now[0])]
        self.acceleration = [(new - old) / seconds for new, old in zip(velocity, self.velocity)]
        self.velocity, self._last_transform = velocity, now
        self.record["speed"] = sum(map(mul, velocity, ahead))

    def details(self) -> bytes:
        if self.walks:
            return struct.pack("<4f?", *self.control[0], *self.control[1:])
        return struct.pack("<3f3?ifB?IB", *self.control, self.speed_limit, *self.light, 0)
