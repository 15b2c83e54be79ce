"""Deliberate bad driving. A world model has to see what it causes."""

from typing import NamedTuple

import numpy as np

from drivewm.core.driving import Agent, Control, Observation
from drivewm.sim.blind import Blind

# Seconds that each kind lasts.
DURATIONS = {"inattention": (3.0, 8.0), "swerve": (0.8, 1.8), "sudden_brake": (1.0, 3.0), "speeding": (1.5, 3.0)}


class Mistake(NamedTuple):
    kind: str
    start: float
    end: float
    steer: float


def draw_mistakes(duration: float, rng: np.random.Generator) -> list[Mistake]:
    mistakes, start = [], rng.uniform(2, 8)
    while start < duration:
        kind = str(rng.choice(list(DURATIONS), p=[0.4, 0.3, 0.15, 0.15]))
        end = start + rng.uniform(*DURATIONS[kind])
        mistakes.append(
            Mistake(kind, round(start, 2), round(end, 2), float(rng.choice([-1, 1]) * rng.uniform(0.08, 0.3)))
        )
        start = end + rng.uniform(3, 8)
    return mistakes


class Fallible(Agent):
    """Drives as `agent` does, apart from the given mistakes."""

    def __init__(self, agent: Agent, mistakes: list[Mistake]) -> None:
        self.agent, self.mistakes, self.rig, self.privileged = agent, mistakes, agent.rig, agent.privileged
        self._blind = Blind()

    def act(self, observation: Observation) -> Control:
        control = self.agent.act(observation)
        if not self.mistakes:
            return control
        unseeing = self._blind.act(observation)
        mistake = next((m for m in self.mistakes if m.start <= observation.time < m.end), None)
        if mistake is None:
            return control
        return {
            "inattention": unseeing,
            "swerve": control._replace(steer=mistake.steer),
            "sudden_brake": Control(0.0, 0.9, control.steer),
            "speeding": Control(1.0, 0.0, control.steer),
        }[mistake.kind]
