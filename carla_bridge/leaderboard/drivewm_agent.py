"""The file to give the CARLA Leaderboard or Bench2Drive as `--agent`.

`--agent-config` is a run folder, or "tiny" for the shipped weights. The track is CHALLENGE_TRACK_CODENAME's.
"""

import os
from pathlib import Path
from typing import Any

import carla
import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent, Track

from carla_bridge.actors import pose_from
from carla_bridge.axes import carla_steer
from carla_bridge.leaderboard.pilot import Pilot, sensor_specs
from drivewm.api.agents import choose_agent
from drivewm.core.geometry import yaw_of
from drivewm.core.route import FOLLOW_LANE
from drivewm.core.sparse_route import PLAN
from drivewm.planning.config import PlannerConfig


def get_entry_point() -> str:
    return "DrivewmAgent"


class DrivewmAgent(AutonomousAgent):
    """The evaluators call `setup` and `set_global_plan` in either order, so both wait for the first step."""

    pilot: Pilot | None = None

    def setup(self, path_to_conf_file: str) -> None:
        self.track = Track[os.environ.get("CHALLENGE_TRACK_CODENAME", "SENSORS").upper()]
        # Bench2Drive appends "+" and a name for the route.
        model = path_to_conf_file if Path(path_to_conf_file).exists() else path_to_conf_file.split("+")[0]
        self.with_map = self.track.name.startswith("MAP")
        self.agent = choose_agent("planner", model or None, PlannerConfig(), "auto").make()

    def sensors(self) -> list[dict[str, Any]]:
        return sensor_specs(self.agent.rig, self.with_map)

    def run_step(self, input_data: dict[str, tuple[int, Any]], timestamp: float) -> carla.VehicleControl:
        if self.pilot is None:
            poses = [(pose_from(where), int(option.value)) for where, option in self._global_plan_world_coord]
            plan = [
                (pose[:3, 3], yaw_of(pose), command if command > 0 else FOLLOW_LANE) for pose, command in poses
            ]
            fixes = np.array([(fix["lat"], fix["lon"]) for fix, _ in self._global_plan])
            self.pilot = Pilot(self.agent, np.array(plan, PLAN), fixes, self.with_map)
        control = self.pilot.act({name: reading for name, (_, reading) in input_data.items()})
        return carla.VehicleControl(min(control.throttle, 1.0), carla_steer(control), control.brake)

    def destroy(self, results: Any = None) -> None:
        for time, cause in self.pilot.guard.faults if self.pilot else ():
            print(f"drivewm braked at {time:g} s: {cause}")
