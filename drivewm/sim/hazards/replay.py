"""Road users that follow given paths, and react to nothing."""

import math

import numpy as np

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array, interpolate, planar_pose, transform_points
from drivewm.core.hazards import Replay
from drivewm.sim.hazards.stage import Script, clear_stage, point_at
from drivewm.sim.traffic.actors import GLIDER, LABELS, face
from drivewm.sim.world import World

COASTING_S = 2.0  # how long each keeps its first velocity before its path, and its last one after it


class ReplayScript(Script):
    def __init__(self, hazard: Replay) -> None:
        super().__init__(hazard.at)
        self.hazard = hazard
        self.numbers: dict[int, int] = {}  # of the actors that have entered, by their places in the hazard

    def set_up(self, world: World) -> None:
        clear_stage(world, world.progress, self.at + 45, self.at - 20)
        (place,), (self.yaw,) = world.way.route.pose_at(np.array([self.at]))
        self.world_from_stage = planar_pose(place[0], place[1], self.yaw)

    def _clock(self, world: World) -> float:
        """Up to the start it follows the ego's progress, so that each ego meets the same scene."""
        if self.started is None and world.progress >= self.at:
            self.start(world)
        return (world.progress - self.at) / self.hazard.pace if self.started is None else world.time - self.started

    def play(self, world: World) -> None:
        now = self._clock(world)
        for place, player in enumerate(self.hazard.actors):
            times, poses = _with_coasting(np.array(player.path))
            entered = place in self.numbers
            if (
                not entered
                and times[0] <= now < times[-1]
                and (player.path[0][0] == 0 or now >= player.path[0][0])
            ):
                self.numbers[place] = number = self.spawn(world, LABELS.index(player.label), GLIDER)
                length, width, height = player.size
                world.actors[["half_length", "half_width", "height"]][number] = length / 2, width / 2, height
            if place not in self.numbers or (actor := self.actor(world, self.numbers[place])) is None:
                continue
            if now > times[-1]:
                world.remove(self.numbers[place])
                del self.cast[self.numbers.pop(place)]
            elif self.numbers[place] not in world.wrecks:
                here, there = interpolate(np.array([now, now + TICK]), times, poses)
                actor["x"], actor["y"] = transform_points(self.world_from_stage, here[None, :2])[0]
                actor["z"] = point_at(world.way, self.at + here[0])["z"]
                actor["speed"] = (there - here)[:2] @ (math.cos(here[2]), math.sin(here[2])) / TICK
                face(actor, self.yaw + here[2])  # type: ignore[arg-type]


def _with_coasting(path: Array) -> tuple[Array, Array]:
    path[:, 3] = np.unwrap(path[:, 3])
    ends = [path[0] - _coast(path[0], path[1]), *path, path[-1] + _coast(path[-2], path[-1])]
    return np.array(ends)[:, 0], np.array(ends)[:, 1:]


def _coast(before: Array, after: Array) -> Array:
    return (after - before) * (1, 1, 1, 0) * COASTING_S / (after[0] - before[0])
