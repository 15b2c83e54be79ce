"""The child process in which drivewm_agent.py runs the planner.

Each line of input is JSON, `[method, arguments]`, and is answered by a line, `[error, result]`.
"""

import base64
import json
import os
import signal
import sys
import traceback
from typing import Any

import numpy as np

from carla_bridge.axes import carla_steer, pose_of
from carla_bridge.leaderboard.pilot import Pilot, sensor_specs
from drivewm.api.agents import choose_agent
from drivewm.core.errors import InputError
from drivewm.core.geometry import yaw_of
from drivewm.core.route import FOLLOW_LANE
from drivewm.core.sparse_route import PLAN
from drivewm.planning.config import PlannerConfig


class Methods:
    """What the agent may call, in the order that it does."""

    def setup(self, model: str, with_map: bool) -> list[dict[str, Any]]:
        """Load the planner, and name its sensors."""
        self._agent = choose_agent("planner", model or None, PlannerConfig(), "auto").make()
        self._with_map = with_map
        return sensor_specs(self._agent.rig, with_map)

    def start(self, plan: list[dict[str, Any]]) -> None:
        """Take the route's sparse waypoints, which are in CARLA's axes."""
        records = np.zeros(len(plan), PLAN)
        for number, waypoint in enumerate(plan):
            pose, command = pose_of(waypoint["location"], waypoint["rotation"]), waypoint["command"]
            records[number] = pose[:3, 3], yaw_of(pose), command if command > 0 else FOLLOW_LANE
        self._pilot = Pilot(self._agent, records, np.array([each["fix"] for each in plan]), self._with_map)

    def act(self, readings: dict[str, Any]) -> tuple[float, float, float, str | None]:
        """CARLA's throttle, steer and brake, and the cause of a fault that has just begun."""
        faults = self._pilot.guard.faults
        known, control = len(faults), self._pilot.act(readings)
        fault = faults[-1][1] if len(faults) > known else None
        return min(control.throttle, 1.0), carla_steer(control), control.brake, fault


def _decode(value: dict[str, Any]) -> Any:
    if "dtype" not in value:
        return value
    return np.frombuffer(bytearray(base64.b64decode(value["bytes"])), value["dtype"]).reshape(value["shape"])


def _answer(methods: Methods, line: bytes) -> tuple[str | None, Any]:
    try:
        method, arguments = json.loads(line, object_hook=_decode)
        return None, getattr(methods, method)(**arguments)
    except InputError as error:
        return str(error), None
    except Exception as error:
        traceback.print_exc()
        return f"the planner raised {error!r}", None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the evaluator's to handle
    answers, methods = os.fdopen(os.dup(1), "w"), Methods()
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    for line in sys.stdin.buffer:
        print(json.dumps(_answer(methods, line)), file=answers, flush=True)


if __name__ == "__main__":
    main()
