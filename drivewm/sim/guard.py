"""Failing safely: brake while a sensor is broken or a decision is late, and say so."""

import math
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from drivewm.core.driving import TICK, Agent, Control, Observation
from drivewm.core.frame import Frame
from drivewm.core.rig import Rig
from drivewm.sim.simulator import ticks_between_frames

OVERDUE = 1.25  # of the time between two frames


def checked(control: Any) -> Control:
    values = Control(*map(float, control))
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{values} is not finite")
    return values


def frame_fault(frame: Frame, rig: Rig) -> str:
    """Empty for a sound frame."""
    if rig.lidar and (frame.points is None or not len(frame.points)):
        return "the LiDAR scan is missing"
    if frame.points is not None and not np.isfinite(frame.points).all():
        return "the LiDAR scan is not finite"
    for camera in rig.cameras:
        if np.shape(frame.images.get(camera.name, ())) != (camera.height, camera.width, 3):
            return f"camera {camera.name} is missing"
        if not np.isfinite(frame.images[camera.name]).all():
            return f"camera {camera.name} is not finite"
    return ""


class Guard:
    """Stands between an agent and the vehicle. The agent never sees a broken reading, and goes on steering."""

    def __init__(self, agent: Agent, deadline_ms: float | None = None) -> None:
        self.agent, self.rig, self._deadline_ms = agent, Rig.model_validate(agent.rig), deadline_ms or math.inf
        self.faults: list[tuple[float, str]] = []  # when each began, and its cause
        self._fault, self._steer = "", 0.0
        self._frame_ticks = ticks_between_frames(self.rig)
        self._frame_time: float | None = None

    def act(self, observation: Observation) -> Control:
        """A fault lasts until a sound frame has been decided on in time."""
        started, frame, rig = perf_counter(), observation.frame, self.rig
        if not (rig.lidar or rig.cameras):  # the frames that come may be an onlooker's
            due = round(observation.time / TICK) % self._frame_ticks == 0
            frame = Frame(observation.time, observation.world_from_ego) if due else None
            observation = replace(observation, frame=frame)
        if frame or self._frame_time is None:
            self._frame_time = observation.time
        silent = (rig.lidar or rig.cameras) and observation.time - self._frame_time > OVERDUE / rig.rate_hz
        fault = frame_fault(frame, rig) if frame else "the sensors are silent" if silent else ""
        control = Control(steer=self._steer)
        if not (np.isfinite(observation.world_from_ego).all() and math.isfinite(observation.speed)):
            fault = "the pose or the speed is not finite"
        else:
            control = checked(self.agent.act(replace(observation, frame=None) if fault else observation))
            if 1000 * (perf_counter() - started) > self._deadline_ms:
                fault, control = fault or "the decision is late", Control(steer=self._steer)
        if fault and fault != self._fault:
            self.faults.append((round(observation.time, 2), fault))
        self._fault, self._steer = fault or ("" if frame else self._fault), control.steer
        return Control(0.0, 1.0, control.steer) if self._fault else control
