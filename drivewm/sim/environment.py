"""The embedded simulator as a Gymnasium environment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from drivewm.core.driving import Control, Tick
from drivewm.core.geometry import Array, transform_points
from drivewm.core.rig import Camera, Lidar, Rig
from drivewm.core.route import SPACING
from drivewm.core.scenario import Scenario
from drivewm.sim.config import CollectConfig
from drivewm.sim.episode import route_id
from drivewm.sim.guard import checked
from drivewm.sim.sampling import training_scenario
from drivewm.sim.scoring.referee import Referee
from drivewm.sim.scoring.rules import rules_named
from drivewm.sim.sensors.camera import CameraSensor
from drivewm.sim.simulator import EmbeddedSimulator, ticks_between_frames

ROUTE_POINTS, ROUTE_STEP = 20, 2
OUT_OF_TIME = ("TickRuntime", "Agent timed out")


class DrivingEnv(gymnasium.Env):
    """A step lasts from one sensor frame to the next. The action is (pedal, steer), each from -1 to 1.

    The reward is the change in the route's score, so an episode's return is its driving score.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(
        self,
        scenarios: Sequence[Scenario] = (),
        rig: Rig | None = None,
        rules: str = "bench2drive",
        maps: str | Path | None = None,
        render_mode: str | None = None,
    ) -> None:
        """With no `scenarios`, every episode is a new one in a training town."""
        self.scenarios, self.rules, self.render_mode = scenarios, rules_named(rules), render_mode
        self.rig = rig = rig or Rig(lidar=Lidar(), cameras=(Camera(),))
        self.simulator, self._ticks = EmbeddedSimulator(Path(maps) if maps else None), ticks_between_frames(rig)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        parts: dict[str, spaces.Space] = {
            "speed": spaces.Box(0, 100, (1,), np.float32),
            "route": spaces.Box(-200, 200, (ROUTE_POINTS, 2), np.float32),
        }
        for camera in rig.cameras:
            parts[f"camera/{camera.name}"] = spaces.Box(0, 255, (camera.height, camera.width, 3), np.uint8)
        if rig.lidar:
            reach = rig.lidar.range + 100
            parts["lidar"] = spaces.Box(-reach, reach, (rig.lidar.channels * rig.lidar.columns, 4), np.float32)
        self.observation_space = spaces.Dict(parts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        rng, config = self.np_random, CollectConfig()
        if self.scenarios:
            scenario = self.scenarios[int(rng.integers(len(self.scenarios)))].model_copy(
                update={"seed": int(rng.integers(2**31))}
            )
        else:
            scenario = training_scenario("0", config.route_length, config.hazard_spacing, rng)
        tick = self.simulator.reset(scenario, self.rig)
        self._referee, self._score = Referee(self.simulator.town, self.rules, tick), 0.0
        return self._observe(tick), {}

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        pedal, steer = action
        control, referee = checked(Control(max(pedal, 0), max(-pedal, 0), steer)), self._referee
        for _ in range(self._ticks):
            tick = self.simulator.step(control)
            if not referee.finished:
                referee.update(tick)
        info, score = {}, referee.completion * self.rules.penalty(referee.findings.messages)
        if referee.finished:
            record = referee.record(route_id(self.simulator.scenario, self.rules), {})
            info, score = {"record": record.model_dump()}, record.scores.score_composed
        reward, self._score = score - self._score, score
        truncated = referee.failure in OUT_OF_TIME
        return self._observe(tick), reward, referee.finished and not truncated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        camera = CameraSensor(Camera(width=512, height=256))
        return camera.colour(self.simulator.view(), self.simulator.weather, np.random.default_rng(0))

    def _observe(self, tick: Tick) -> dict[str, Array]:
        seen, frame = tick.observation, tick.observation.frame
        assert frame is not None
        ahead = round(self._referee.furthest / SPACING) + ROUTE_STEP * np.arange(ROUTE_POINTS)
        route = transform_points(
            np.linalg.inv(seen.world_from_ego), seen.route.points.take(ahead, axis=0, mode="clip")
        )
        parts = {"speed": np.array([seen.speed], np.float32), "route": route[:, :2].astype(np.float32)}
        parts |= {f"camera/{name}": image for name, image in frame.images.items()}
        if self.rig.lidar and frame.points is not None:  # rays with no return are rows of zeros, at the end
            missing = self.rig.lidar.channels * self.rig.lidar.columns - len(frame.points)
            parts["lidar"] = np.pad(frame.points, ((0, missing), (0, 0)))
        return parts


gymnasium.register("drivewm/Drive-v0", f"{__name__}:DrivingEnv")
