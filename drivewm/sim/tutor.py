"""Noting what the expert would do, whoever drives."""

from dataclasses import replace

import numpy as np

from drivewm.core.advice import ADVICE, AHEAD, FORESIGHT_S
from drivewm.core.driving import TICK, Agent, Control, Observation
from drivewm.core.geometry import Array
from drivewm.core.rig import Rig
from drivewm.core.route import SPACING
from drivewm.sim.bearings import Bearings
from drivewm.sim.expert import Expert
from drivewm.sim.simulator import ticks_between_frames


class Tutor(Agent):
    """Lets `pupil` drive, or else drives itself. It records with `rig`, and a pupil sees only what it may."""

    privileged = True

    def __init__(self, rig: Rig, pupil: Agent | None = None) -> None:
        self.rig, self._pupil, self._expert = rig, pupil, Expert()
        self._bearings: Bearings | None = None
        self._speeds: list[float] = []
        self._notes: list[tuple[int, tuple, Array]] = []

    def act(self, observation: Observation) -> Control:
        control = self._expert.act(observation)
        bearings = self._bearings = self._bearings or Bearings(observation)
        bearings.update(observation)
        if observation.frame is not None:
            offsets = self._expert.offsets[(AHEAD / SPACING).astype(int)]
            self._notes.append((len(self._speeds), bearings.facts(observation), offsets))
        self._speeds.append(self._expert.speed)
        if self._pupil is None:
            return control
        due = round(observation.time / TICK) % ticks_between_frames(self._pupil.rig) == 0
        truth = observation.truth if getattr(self._pupil, "privileged", False) else None
        return self._pupil.act(replace(observation, frame=observation.frame if due else None, truth=truth))

    def advice(self) -> Array:
        """An ADVICE record for each frame."""
        ticks = round(FORESIGHT_S / TICK)
        notes = [(*facts, min(self._speeds[tick : tick + ticks]), offsets) for tick, facts, offsets in self._notes]
        return np.array(notes, ADVICE)
