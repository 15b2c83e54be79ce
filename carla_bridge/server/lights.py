"""Traffic lights that a client can set, time and freeze."""

import struct
from collections import defaultdict

import numpy as np

from carla_bridge.server.bodies import Actor
from drivewm.core.geometry import Array, leftward, pose
from drivewm.sim.maps.network import NONE, lane_pose
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors.meshes import Tag
from drivewm.sim.traffic.lights import ALL_RED_S, AMBER, AMBER_S, GREEN, GREEN_S, RED

WAITING_ROOM = 6.0  # before the line, in which a vehicle's middle counts as at the light


class Light(Actor):
    """It stands on its stop line, and its box, the trigger volume, spans the lanes as CARLA's does."""

    def __init__(self, number: int, record: np.void, lines: Array) -> None:
        """`lines` is (N, 4): x, y, z and yaw of each lane's stop line."""
        left = leftward(lines[0, 3])
        across = (lines[:, :2] - lines[0, :2]) @ left
        x, y = lines[0, :2] + left * (across.min() + across.max()) / 2 - WAITING_ROOM / 2 * left[::-1] * (1, -1)
        super().__init__(
            number, [0, "traffic.traffic_light", []], pose(x, y, lines[0, 2], yaw=lines[0, 3] + np.pi / 2)
        )
        self.extent, self.tags = (
            [float(np.ptp(across)) / 2 + 1.5, WAITING_ROOM / 2, 1.0],
            bytes([Tag.TRAFFIC_LIGHT]),
        )
        self.signal, self.phase = record["signal"], int(record["phase"])
        self.colour, self.seconds = RED, {GREEN: GREEN_S, AMBER: AMBER_S, RED: ALL_RED_S}
        self.group: Group

    def details(self) -> bytes:
        times = (*self.seconds.values(), self.group.elapsed)
        return struct.pack("<31sx4fI?B", self.signal, *times, self.phase, self.group.frozen, self.colour)


class Group:
    """A junction's lights. Each phase in turn goes green, amber and red."""

    def __init__(self, lights: list[Light]) -> None:
        self.lights, self.frozen = lights, False
        self._phases = sorted({light.phase for light in lights})
        for light in lights:
            light.group = self
        self.reset()

    def reset(self) -> None:
        self._turn, self._colour, self.elapsed = 0, GREEN, 0.0
        self._show()

    def _show(self) -> None:
        for light in self.lights:
            light.colour = self._colour if light.phase == self._phases[self._turn] else RED

    def step(self, seconds: float) -> None:
        if self.frozen:
            return
        self.elapsed += seconds
        leader = next(light for light in self.lights if light.phase == self._phases[self._turn])
        if self.elapsed > leader.seconds[self._colour] - 1e-6:
            self._turn = (self._turn + (self._colour == RED)) % len(self._phases)
            self._colour, self.elapsed = {GREEN: AMBER, AMBER: RED, RED: GREEN}[self._colour], 0.0
            self._show()


class Lights:
    def __init__(self, town: Town, first_number: int) -> None:
        lanes, points = town.network[:2]
        lines, members = defaultdict(list), defaultdict(list)
        for lane in np.flatnonzero(lanes["light"] != NONE).tolist():
            lines[int(lanes["light"][lane])].append(lane_pose(lanes, points, lane, lanes["gate_s"][lane]))
        records = town.network.lights
        self.all = [Light(first_number + n, record, np.array(lines[n])) for n, record in enumerate(records)]
        for light, record in zip(self.all, records):
            members[int(record["group"])].append(light)
        self.groups = list(map(Group, members.values()))
        self._from_world = np.linalg.inv(np.array([light.placed for light in self.all]).reshape(-1, 4, 4))
        self._extents = np.array([light.extent for light in self.all]).reshape(-1, 3) + np.array([0, 0, 1])

    @property
    def colours(self) -> Array:
        return np.array([light.colour for light in self.all], np.int64)

    def holding(self, pose: Array) -> Light | None:
        """The light that a vehicle is at."""
        local = self._from_world @ pose
        found = np.flatnonzero((abs(local[:, :3, 3]) < self._extents).all(1) & (local[:, 1, 0] < -0.5))
        return self.all[found[0]] if len(found) else None
