"""CARLA as a simulator. It moves the ego and makes the readings; traffic, lights and hazards stay ours."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import carla
from carla import command

from carla_bridge.actors import EGO, blueprint_for, pose_from, transform
from carla_bridge.axes import ACTOR_FROM_EGO, EGO_FROM_ACTOR, carla_steer, transform_of
from carla_bridge.collisions import collisions
from carla_bridge.config import PORTS_APART, CarlaConfig
from carla_bridge.connection import release_of, shared_connection, talking
from carla_bridge.managed import ManagedTraffic
from carla_bridge.puppets import Puppets
from carla_bridge.sensors import Sensors
from carla_bridge.worlds import world_of
from drivewm.core.driving import TICK, Contact, Control, Tick
from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, euler_angles, pose
from drivewm.core.interrupts import unwinding
from drivewm.core.rig import Mount, Rig
from drivewm.core.scenario import Scenario
from drivewm.core.weather import Weather
from drivewm.sim.scoring.route_files import weather_parameters
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.vehicle import Vehicle

DROP = 0.3  # the ego is spawned this far above the road
SETTLING_TICKS = 10
SAME_LANE = 1.5  # metres between our map and the server's
CLEANING_S = 5.0
USUAL_SKY = {"wind_intensity": 10.0, "fog_falloff": 0.1, "scattering_intensity": 1.0, "mie_scattering_scale": 0.03}


class CarlaSimulator(EmbeddedSimulator):
    def __init__(self, config: CarlaConfig, workers: int, maps: Path | None = None) -> None:
        super().__init__(maps)
        self._config, self._connection = config, shared_connection(config, workers)
        self._undo, self._lost = ExitStack(), False

    def reset(self, scenario: Scenario, rig: Rig, privileged: bool = False) -> Tick:
        self.close()
        self._stage(scenario, rig, privileged)
        self._undo.enter_context(unwinding())
        self._lost = True
        # A large map goes on loading its tiles during the first ticks after the ego is spawned.
        with talking(), self._connection.loading() as client:
            self._client, self.name = client, self._connection.identify()["simulator"]
            self._server = world_of(self._client, self.town)
            self._take_over()
            self._spawn_ego(scenario, rig)
            for count in range(SETTLING_TICKS):
                self._advance(Control(brake=1.0), wait=count >= SETTLING_TICKS - 4)
        self._lost = False
        return self._tick()

    def _take_over(self) -> None:
        server, undo = self._server, self._undo
        undo.callback(self._quietly, server.apply_settings, server.get_settings())
        settings = server.get_settings()
        settings.synchronous_mode, settings.fixed_delta_seconds, settings.no_rendering_mode = True, TICK, False
        server.apply_settings(settings)
        server.tick()
        undo.callback(self._quietly, server.freeze_all_traffic_lights, False)
        server.freeze_all_traffic_lights(True)
        self._sky: Weather | None = None
        self._has_weather = not self._on_unreal_5()
        if self._has_weather:
            undo.callback(self._quietly, server.set_weather, server.get_weather())
        else:
            self.unstaged = (*self.unstaged, "weather")

    def _on_unreal_5(self) -> bool:
        """A build from source names no release. Its ego tells, since 0.10 took the year out of that name."""
        if release := release_of(self._client.get_server_version()):
            return release.startswith("0.10")
        return not self._server.get_blueprint_library().filter(EGO[0])

    def _spawn_ego(self, scenario: Scenario, rig: Rig) -> None:
        server, config = self._server, self._config
        start = transform(*transform_of(pose(z=DROP) @ self.world.world_from_ego @ EGO_FROM_ACTOR))
        lane = server.get_map().get_waypoint(start.location)
        if lane is None or lane.transform.location.distance_2d(start.location) > SAME_LANE:
            raise InputError(
                f"route {scenario.name}: starts off the server's lanes; is {scenario.town}.xodr its map?"
            )
        blueprint = blueprint_for(server.get_blueprint_library(), EGO)
        blueprint.set_attribute("role_name", "hero")
        self.puppets = Puppets(self._client, server, self.world)
        self._managed: ManagedTraffic | None = None
        self._ego = server.spawn_actor(blueprint, start)
        self.sensors = Sensors(server, self._ego, config.sensor_timeout_s)
        self._undo.callback(self._quietly, self._destroy)
        self._collisions = self.sensors.attach("sensor.other.collision", Mount(), {})
        self.sensors.mount(rig, scenario.seed)
        if config.traffic_manager:
            port = self._connection.port + PORTS_APART - 1
            self._managed = ManagedTraffic(self._client, port, scenario.seed, self.world, self.puppets)
            self._undo.callback(self._quietly, self._managed.close)

    def step(self, control: Control) -> Tick:
        self.world.population.step(self.town.network)
        self._lost = True
        with talking():
            self._state.contacts = self._advance(control)
        self._lost = False
        self._direct()
        return self._tick()

    def _advance(self, control: Control, wait: bool = True) -> tuple[Contact, ...]:
        if self._has_weather and self.weather != self._sky:
            self._sky = self.weather
            self._server.set_weather(carla.WeatherParameters(**USUAL_SKY, **weather_parameters(self._sky)))
        throttle, brake = (min(max(pedal, 0.0), 1.0) for pedal in control[:2])
        drive = command.ApplyVehicleControl(
            self._ego.id, carla.VehicleControl(throttle, carla_steer(control), brake)
        )
        self._client.apply_batch_sync([drive, *self.puppets.commands()])
        frame = self._server.tick()
        if wait:
            self.sensors.collect(frame)

        snapshot = self._server.get_snapshot()
        if (seen := snapshot.find(self._ego.id)) is None:
            raise RuntimeError("the ego has vanished from the server")
        world_from_actor, velocity = pose_from(seen.get_transform()), seen.get_velocity()
        x, y, _ = (world_from_actor @ ACTOR_FROM_EGO)[:3, 3].tolist()
        _, pitch, yaw = map(float, euler_angles(world_from_actor))
        speed = max(velocity.dot(seen.get_transform().get_forward_vector()), 0.0)
        if self._managed:
            self._managed.watch(snapshot)
        ego = Vehicle(x, y, yaw, speed)
        touched, strangers = collisions(self._collisions, frame, self.world, ego, self._numbers())
        contacts = self.world.settle(ego, touched, (float(world_from_actor[2, 3]), pitch))
        return (*contacts, *strangers)

    def _numbers(self) -> dict[int, int]:
        return self.puppets.numbers() | (self._managed.numbers if self._managed else {})

    def _sense(self, world_from_ego: Array) -> Frame:
        return self.sensors.frame(self.world.time, world_from_ego)

    def _destroy(self) -> None:
        for sensor in self.sensors.actors:
            sensor.stop()
        actors = [*(sensor.id for sensor in self.sensors.actors), self._ego.id, *self._numbers()]
        self._client.apply_batch_sync(list(map(command.DestroyActor, actors)), True)

    def _quietly(self, undo: Any, *arguments: Any) -> None:
        """A server that has died must not hide why the route ended."""
        self._client.set_timeout(min(CLEANING_S, self._config.timeout_s))
        with suppress(RuntimeError):
            if self._connection.listening():
                undo(*arguments)
        self._client.set_timeout(self._config.timeout_s)

    def close(self) -> None:
        """Destroy what it spawned, and put the settings back."""
        self._undo.close()
        if self._lost:
            self._lost = False
            self._connection.drop()
