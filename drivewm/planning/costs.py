"""Scoring all candidates against one forecast, by look-up."""

import numpy as np

from drivewm.core.driving import EGO_LENGTH, EGO_WIDTH
from drivewm.core.forecast import Forecast
from drivewm.core.geometry import Array, headings, interpolate, leftward, transform_points
from drivewm.core.route import SPACING
from drivewm.planning.candidates import PATH_POINTS, Candidates
from drivewm.planning.config import PlannerConfig

FRONT_MARGIN, HEADWAY_S = 1.5, 0.5


def collision_risk(candidates: Candidates, forecast: Forecast, ego_from_world: Array, step_s: float) -> Array:
    """(paths, speeds, steps): the highest occupancy under the ego and its headway at each step."""
    cell = min(forecast.grid.cell_x, forecast.grid.cell_y)  # LiDAR sees thin surfaces, so skip no cell
    moved = np.diff(candidates.distances)
    rear = candidates.distances[:, 1:] - EGO_LENGTH / 2
    front = rear + EGO_LENGTH + (FRONT_MARGIN + HEADWAY_S * moved / step_s) * (moved > 0)
    along, across = (
        np.arange(0, front.max() + cell, cell),
        np.linspace(-0.5, 0.5, int(EGO_WIDTH / cell) + 2) * EGO_WIDTH,
    )
    covered = (along >= rear[..., None]) & (along <= front[..., None])

    risks = []
    for path in candidates.paths:
        line = interpolate(along, np.arange(PATH_POINTS) * SPACING, transform_points(ego_from_world, path))
        corridor = line[:, None] + across[:, None] * leftward(headings(line))[:, None]
        occupancy = np.stack([forecast.occupancy_at(0, step, corridor).max(1) for step in range(moved.shape[1])])
        risks.append((covered * occupancy).max(-1))
    return np.stack(risks)


def total_cost(candidates: Candidates, risk: Array, config: PlannerConfig, step_s: float) -> Array:
    """(paths, speeds). Risk counts at every step, so that of two collisions the later and shorter one wins."""
    discounted = risk * config.discount ** (step_s * np.arange(risk.shape[-1]))
    collision = discounted.max(-1) + discounted.mean(-1)
    progress = (candidates.distances[:, -1] - candidates.distances[:, 0]) / (config.top_speed * config.horizon_s)
    return (
        config.collision_weight * collision / 2
        + config.offset_weight * abs(candidates.offsets)[:, None]
        - progress
    )
