"""The embedded simulator."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivewm.core.boxes import BOX, make_boxes
from drivewm.core.driving import TICK, Contact, Control, Observation, Simulator, Tick
from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, transform_points, wrap_angle
from drivewm.core.rig import Rig
from drivewm.core.scenario import Scenario
from drivewm.core.weather import Weather
from drivewm.sim.hazards.road import ObstacleScript
from drivewm.sim.hazards.scripts import script_for
from drivewm.sim.hazards.stage import Script
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.sim.road_labels import road_labels
from drivewm.sim.sensors.camera import CameraSensor, View
from drivewm.sim.sensors.lidar import LidarSensor
from drivewm.sim.sensors.scenery import scenery_of
from drivewm.sim.traffic.actors import LABELS
from drivewm.sim.traffic.lights import RED
from drivewm.sim.world import World

# Raise it whenever the same scenario and controls would give another episode.
REVISION = 3
LABEL_RANGE = 110.0


def ticks_between_frames(rig: Rig) -> int:
    ticks = 1 / (rig.rate_hz * TICK)
    if abs(ticks - round(ticks)) > 1e-6 or ticks < 0.5:
        raise InputError(f"rig.rate_hz: {rig.rate_hz:g} does not divide the simulator's {1 / TICK:g} Hz")
    return round(ticks)


@dataclass
class Snapshot:
    """All that changes in an episode. With the same scenario, a simulator carries on from it exactly."""

    world: World
    scripts: list[Script]
    contacts: tuple[Contact, ...] = ()

    def copy(self) -> "Snapshot":
        unchanging = (self.world.town, self.world.way, self.world.scenery)
        return copy.deepcopy(self, {id(part): part for part in unchanging})


class EmbeddedSimulator(Simulator):
    name = "embedded"

    def __init__(self, maps: Path | None = None) -> None:
        self.maps = maps
        self._fixture_boxes = np.zeros(0, BOX)  # of the scenery, which another simulator does not show

    def reset(self, scenario: Scenario, rig: Rig, privileged: bool = False) -> Tick:
        self._stage(scenario, rig, privileged)
        self._fixture_boxes = self._scenery.boxes
        self._lidar = LidarSensor(rig.lidar) if rig.lidar else None
        self._cameras = [CameraSensor(camera) for camera in rig.cameras]
        return self._tick()

    def close(self) -> None:
        """It holds nothing outside itself."""

    def _stage(self, scenario: Scenario, rig: Rig, privileged: bool) -> None:
        self.scenario, self.rig, self._privileged = scenario, rig, privileged
        self._frame_ticks = ticks_between_frames(rig)
        self.town = town = load_town(scenario.town, self.maps)
        self._scenery = scenery_of(town)
        way = plan_route(town, scenario.waypoints, f"route {scenario.name}")

        drawn = [
            hazard.drawn(np.random.default_rng([scenario.seed, 1, n])) for n, hazard in enumerate(scenario.hazards)
        ]
        scripts = [script_for(hazard, town, way) for hazard in drawn]
        self.hazards = tuple(hazard for hazard, script in zip(drawn, scripts) if script)
        misfits = (f"{hazard.kind} at {hazard.at:g} m" for hazard, script in zip(drawn, scripts) if not script)
        self.unstaged = (*scenario.unstaged, *misfits)
        self._state = Snapshot(World(town, way, self._scenery, scenario), list(filter(None, scripts)))
        self._direct()

    @property
    def world(self) -> World:
        return self._state.world

    @property
    def scripts(self) -> list[Script]:
        """One for each of `hazards`."""
        return self._state.scripts

    @property
    def weather(self) -> Weather:
        return self.scenario.weather_at(round(self.world.progress / self.world.way.route.length, 2))

    def step(self, control: Control) -> Tick:
        self._state.contacts = self.world.step(control)
        self._direct()
        return self._tick()

    def save(self) -> Snapshot:
        return self._state.copy()

    def restore(self, snapshot: Snapshot) -> Tick:
        self._state = snapshot.copy()
        return self._tick()

    def _direct(self) -> None:
        for script in self.scripts:
            script.update(self.world)

    def _tick(self) -> Tick:
        world = self.world
        world_from_ego = world.world_from_ego
        observation = Observation(
            time=world.time,
            world_from_ego=world_from_ego,
            speed=world.ego.speed,
            route=world.way.route,
            frame=None if world.population.ticks % self._frame_ticks else self._sense(world_from_ego),
            opendrive=self.town.opendrive,
            truth=world.truth() if self._privileged else None,
        )
        present = [
            script for script in self.scripts if script.started is not None and world.progress < script.at + 30
        ]
        return Tick(
            observation=observation,
            contacts=self._state.contacts,
            red_lights=world.population.colours == RED,
            traffic_speed=world.traffic_speed(),
            in_hazard=bool(present),
            may_pass=any(isinstance(script, ObstacleScript) for script in present),
        )

    def view(self) -> View:
        world = self.world
        return View(
            self._scenery, *self._scenery.arrange(world.actors, world.population.colours), world.world_from_ego
        )

    def _sense(self, world_from_ego: Array) -> Frame:
        if not self._lidar and not self._cameras:
            return Frame(self.world.time, world_from_ego)
        # Noise has its own seed, so that the choice of sensors never changes the episode.
        rng = np.random.default_rng([self.scenario.seed, 2, self.world.population.ticks])
        view, weather, points = self.view(), self.weather, None
        if self._lidar:
            points = self._lidar.scan(self._scenery.triangles, view.instances, world_from_ego, weather, rng)
        frame = Frame(self.world.time, world_from_ego, points)
        for sensor in self._cameras:
            camera = sensor.camera
            frame.images[camera.name] = sensor.colour(view, weather, rng)
            if camera.depth or camera.semantics:
                depth, semantics = sensor.depth_and_semantics(view)
                frame.depths.update({camera.name: depth} if camera.depth else {})
                frame.semantics.update({camera.name: semantics} if camera.semantics else {})
        return frame

    def road_labels(self) -> Array:
        return road_labels(self.world, self._scenery)

    def labels(self) -> Array:
        """BOX records in the ego frame: the actors, and then what is parked or stands beside the road."""
        world, fixtures = self.world, self._fixture_boxes
        actors = world.actors.take(world.within(LABEL_RANGE))
        centres = np.stack([actors["x"], actors["y"], actors["z"] + actors["height"] / 2], axis=1)
        boxes = make_boxes(
            centre=centres,
            size=np.stack([2 * actors["half_length"], 2 * actors["half_width"], actors["height"]], axis=1),
            yaw=actors["yaw"],
            label=np.array(LABELS, "S")[actors["kind"]],
            track=actors["identity"],
        )
        near = np.hypot(*(fixtures["centre"][:, :2] - (world.ego.x, world.ego.y)).T) < LABEL_RANGE
        boxes = np.concatenate([boxes, fixtures[near]])
        boxes["centre"] = transform_points(np.linalg.inv(world.world_from_ego), boxes["centre"].astype(float))
        boxes["yaw"] = wrap_angle(boxes["yaw"] - world.ego.yaw)
        return boxes
