"""The file to give the CARLA Leaderboard or Bench2Drive as `--agent`.

`--agent-config` is a run folder, or "tiny" for the shipped weights. The track is CHALLENGE_TRACK_CODENAME's.

Evaluators run on old Pythons with old libraries, so this file imports only what they have, and suits Python 3.7.
The planner runs in a child process, on drivewm's own Python. planner_process.py has the other end of the pipe.
"""

from __future__ import annotations

import base64
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import carla
import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent, Track

HERE = Path(__file__).resolve().parent


def get_entry_point() -> str:
    return "DrivewmAgent"


def find_python() -> str:
    """The interpreter of the installation that this file belongs to, unless DRIVEWM_PYTHON names another."""
    packages, noted = HERE.parents[1], HERE / "interpreter.txt"
    candidates = [
        Path(noted.read_text(encoding="utf-8")) if noted.exists() else noted,  # where `doctor` had to note it
        packages / ".venv/bin/python",  # a checkout
        packages.parent.parent.parent / "bin" / packages.parent.name,  # PREFIX/lib/python3.N/site-packages
        packages.parent.parent / "Scripts/python.exe",  # PREFIX/Lib/site-packages, in a virtual environment
        packages.parent.parent / "python.exe",  # the same, outside one
    ]
    found = next((str(path) for path in candidates if path.is_file()), sys.executable)
    return os.environ.get("DRIVEWM_PYTHON") or found


def _encode(value: Any) -> Any:
    """NumPy's values, as JSON can hold them."""
    if not isinstance(value, np.ndarray):
        return value.item()
    return {"dtype": value.dtype.str, "shape": value.shape, "bytes": base64.b64encode(value.tobytes()).decode()}


class PlannerLost(RuntimeError):
    """The child process has failed or ended."""


class PlannerProcess:
    """A child that answers each line of JSON with another. It ends when its input closes, so also when we die."""

    def __init__(self) -> None:
        # -E and -P keep the evaluator's PYTHONPATH and folder, and so its old libraries, from the child.
        command = [find_python(), "-E", "-P", "-m", "carla_bridge.leaderboard.planner_process"]
        self.process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(self, method: str, **arguments: Any) -> Any:
        with suppress(OSError):  # a dead child shows in the empty answer
            self.process.stdin.write(json.dumps([method, arguments], default=_encode).encode() + b"\n")
            self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line.endswith(b"\n"):
            code = self.process.wait()
            end = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
            raise PlannerLost(f"the planner's process, on {self.process.args[0]}, {end}")
        error, result = json.loads(line)
        if error:
            raise PlannerLost(error)
        return result

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass


class DrivewmAgent(AutonomousAgent):
    """The evaluators call `setup` and `set_global_plan` in either order, so the plan is sent on the first step."""

    planner: Any = None

    def setup(self, path_to_conf_file: str) -> None:
        self.destroy()
        self.track = Track[os.environ.get("CHALLENGE_TRACK_CODENAME", "SENSORS").upper()]
        self.faults: list[str] = []
        self._started, self._lost, self._has_map, self._steer = False, False, False, 0.0
        # Bench2Drive appends "+" and a name for the route.
        model = path_to_conf_file if Path(path_to_conf_file).exists() else path_to_conf_file.split("+")[0]
        self.planner = PlannerProcess()
        try:
            self._sensors = self.planner.call("setup", model=model, with_map=self.track.name.startswith("MAP"))
        except PlannerLost as error:
            self.destroy()
            raise PlannerLost(f"drivewm cannot start: {error}. DRIVEWM_PYTHON can name its Python") from None

    def sensors(self) -> list[dict[str, Any]]:
        return self._sensors

    def run_step(self, input_data: dict[str, tuple[int, Any]], timestamp: float) -> carla.VehicleControl:
        throttle, brake, fault = 0.0, 1.0, None
        if not self._lost:
            try:
                throttle, self._steer, brake, fault = self._decide(input_data)
            except PlannerLost as error:
                self._lost, fault = True, str(error)
        if fault:
            self.faults.append(fault)
            print(f"drivewm brakes at {timestamp:g} s: {fault}", file=sys.stderr, flush=True)
        return carla.VehicleControl(throttle, self._steer, brake)

    def _decide(self, input_data: dict[str, tuple[int, Any]]) -> list[Any]:
        if not self._started:
            self._started = True
            self.planner.call("start", plan=self._plan())
        # A map can be 90 MB, and comes with every step.
        readings = {name: value for name, (_, value) in input_data.items() if name != "map" or not self._has_map}
        self._has_map |= "map" in readings
        return self.planner.call("act", readings=readings)

    def _plan(self) -> list[dict[str, Any]]:
        return [
            {
                "location": (where.location.x, where.location.y, where.location.z),
                "rotation": (where.rotation.pitch, where.rotation.yaw, where.rotation.roll),
                "fix": (fix["lat"], fix["lon"]),
                "command": int(option.value),
            }
            for (where, option), (fix, _) in zip(self._global_plan_world_coord, self._global_plan)
        ]

    def destroy(self, results: Any = None) -> None:
        if self.planner:
            self.planner.close()
        self.planner = None
