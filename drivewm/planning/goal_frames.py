"""V-JEPA 2-AC's planning: the cross-entropy method, towards the embedding of a goal frame."""

import numpy as np
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.driving import Agent, Control, Observation
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten, transform_points
from drivewm.planning.memory import Memory
from drivewm.sim.controller import track
from drivewm.world.families.jepa_ac import JepaAc

SAMPLES, ELITES, ROUNDS = 48, 8, 3
SPREAD, LOWEST, HIGHEST = (3.0, 0.05), (0.0, -0.15), (10.0, 0.15)  # of the speed and the curvature


def action_towards(
    model: JepaAc, state: Tensor, goal: Tensor, steps: int, speed: float, rng: np.random.Generator
) -> Array:
    """The action that ends nearest to `goal`, if it is held for `steps`."""
    mean, spread = np.array([speed, 0.0]), np.array(SPREAD)
    for _ in range(ROUNDS):
        actions = rng.normal(mean, spread, (SAMPLES, 2)).clip(LOWEST, HIGHEST)
        elites = actions[model.energies(state, actions[:, None].repeat(steps, 1), goal).argsort()[:ELITES]]
        mean, spread = elites.mean(0), elites.std(0)
    return mean


def holding(action: Array, observation: Observation) -> Control:
    """Drive at this speed and curvature."""
    arc = integrate(np.tile((1.0, action[1]), (12, 1)), 1.0)[:, :2, 2]
    return track(observation, transform_points(flatten(observation.world_from_ego), arc), action[0])


class GoalSeeker(Agent):
    """Tries to see what the `goal` frame shows, at that frame's time. It heeds no route and no traffic."""

    def __init__(self, model: JepaAc, goal: Frame) -> None:
        self.model = model
        self.rig, self._rng = Memory(model).rig, np.random.default_rng(0)
        self._goal, self._due = model.observe(goal, None), goal.time
        self._action = np.zeros(2)

    def act(self, observation: Observation) -> Control:
        if observation.frame is not None:
            steps = max(round((self._due - observation.time) / self.model.step_s), 1)
            state = self.model.observe(observation.frame, None)
            self._action = action_towards(self.model, state, self._goal, steps, observation.speed, self._rng)
        return holding(self._action, observation)
