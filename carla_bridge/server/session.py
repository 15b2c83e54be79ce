"""The server's state from map to map: settings, time, and what each tick sends."""

import re
import struct
import time
from pathlib import Path
from typing import Any

from carla_bridge.axes import Triple, transform_of
from carla_bridge.server.sensors import Sensor
from carla_bridge.server.stage import Stage
from carla_bridge.server.versions import Version
from carla_bridge.server.wire import Streams
from drivewm.core.driving import TICK
from drivewm.core.errors import InputError, reading
from drivewm.sim.maps.town import Town, load_town

WORLD_STREAM = 1
COPIED_MAP = "OpenDriveMap"
MAP_CHANGED = 1
HEADER, WORLD_HEADER = struct.Struct("<QQd6f"), struct.Struct("<Qdf3iI")
# Synchronous, no rendering, the fixed step, and eight that mean nothing here.
SETTINGS = (False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True)
WEATHER = {
    "cloudiness": 5.0,
    "precipitation": 0.0,
    "precipitation_deposits": 0.0,
    "wind_intensity": 10.0,
    "sun_azimuth_angle": 0.0,
    "sun_altitude_angle": 45.0,
    "fog_density": 2.0,
    "fog_distance": 0.75,
    "fog_falloff": 0.1,
    "wetness": 0.0,
    "scattering_intensity": 1.0,
    "mie_scattering_scale": 0.03,
    "rayleigh_scattering_scale": 0.0331,
    "dust_storm": 0.0,
}


class Session:
    def __init__(self, maps: Path | None, town: str | None, streams: Streams, version: Version) -> None:
        self.maps, self.streams, self.version = maps, streams, version
        self.settings: list[Any] = list(SETTINGS)
        self.copied_map, self.frame = "", 0
        self.episode = time.time_ns()  # so that no client takes a restarted server for the one that it knew
        self.stage: Stage
        self.load(town or next(iter(self.map_names()), "gen-0"), WORLD_STREAM + 1)

    def map_names(self) -> list[str]:
        with reading(self.maps):
            files = sorted(self.maps.iterdir()) if self.maps else []
        return [path.stem for path in files if path.suffix.lower() == ".xodr"]

    def load(self, name: str, first_number: int) -> None:
        name = name.rpartition("/")[2]
        if name != COPIED_MAP:
            town = load_town(name, self.maps)
        elif self.copied_map:
            # A town's name decides its houses.
            named = re.search(r'<header[^>]* name="([^"]+)"', self.copied_map[: 1 << 16])
            town = Town(named[1] if named else name, self.copied_map.encode(), "the OpenDRIVE that was sent")
        else:
            raise InputError("no OpenDRIVE has been sent")
        self.stage = Stage(town, first_number, self.version)
        self.map_name, self.weather = name, list(WEATHER.values())
        self.episode, self.elapsed, self._flags = self.episode + 1, 0.0, MAP_CHANGED

    @property
    def seconds(self) -> float:
        fixed = self.settings[2]
        return fixed[1] if fixed[0] else TICK

    def tick(self) -> None:
        stage, seconds = self.stage, self.seconds
        self.frame, self.elapsed = self.frame + 1, self.elapsed + seconds
        self.streams.await_expected()
        stage.step(seconds)
        for sensor in stage.actors.values():
            if isinstance(sensor, Sensor) and self.streams.heard(sensor.number) and sensor.due(seconds):
                for body in sensor.read(stage, seconds):
                    self._send(sensor.number, sensor.KIND, transform_of(sensor.pose), body)
        # Last, since the client spins until it comes, and would take a core from the sensors.
        header = WORLD_HEADER.pack(self.episode, time.time(), seconds, 0, 0, 0, self._flags)
        states = b"".join(actor.state() for actor in stage.actors.values())
        self._send(WORLD_STREAM, self.version.world_state, ((0, 0, 0), (0, 0, 0)), header + states)
        self._flags = 0

    def _send(self, stream: int, kind: int, transform: tuple[Triple, Triple], body: bytes) -> None:
        self.streams.send(stream, HEADER.pack(kind, self.frame, self.elapsed, *transform[0], *transform[1]) + body)
