"""Watching the planner drive."""

import numpy as np

from drivewm.core.driving import Agent, Control, Tick
from drivewm.core.geometry import Array, flatten, transform_points
from drivewm.core.route import SPACING
from drivewm.planning.planner import Planner
from drivewm.report.pictures import panel, top_down

CHOSEN, REJECTED = (90, 230, 120), (90, 100, 120)


class Replay:
    """A watcher that draws each decision: the camera, the next imagined occupancy, and the paths."""

    def __init__(self) -> None:
        self.frames: list[Array] = []

    def __call__(self, agent: Agent, tick: Tick, control: Control) -> None:
        seen, frame = tick.observation, tick.observation.frame
        if frame is None or not isinstance(agent, Planner) or agent.plan is None:
            return
        plan = agent.plan
        forecast, distances = plan.forecast, plan.candidates.distances
        next_from_world = np.linalg.inv(flatten(seen.world_from_ego) @ forecast.now_from_ego[0, 0])
        paths = transform_points(next_from_world, plan.candidates.paths)
        lines = [(path[: int(distances.max() / SPACING) + 2], REJECTED) for path in paths]
        lines.append((paths[plan.path, : int(distances[plan.speed, -1] / SPACING) + 2], CHOSEN))
        caption = f"{seen.time:.1f} s, {seen.speed:.1f} m/s. Right: imagined {agent.model.step_s:g} s ahead"
        self.frames.append(
            panel(
                list(frame.images.values()),
                top_down(forecast.occupancy[0, :1], forecast.grid, lines),
                caption,
            )
        )
