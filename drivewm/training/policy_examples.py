"""What the policy would have been shown in each frame of a log, and what the expert advised. Computed once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from drivewm.core.advice import AHEAD
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.clips import frames_at_rate
from drivewm.planning.policy_inputs import ALONG, OBJECT_VALUES, OWN_VALUES, Scene, policy_inputs
from drivewm.sim.controller import RouteFollower
from drivewm.sim.expert import TOP_SPEED
from drivewm.sim.goal import open_road
from drivewm.training.percepts import Percepts
from drivewm.training.recipe import Job
from drivewm.world.config import WorldConfig

MAPLESS = 0.25  # of the examples, whose gate is of unknown kind


class PolicyExamples:
    def __init__(self, job: Job) -> None:
        self._shape = WorldConfig.model_validate(job.run.config("world")["model"])
        self._percepts = Percepts(job, job.run.identity("objects", "world", "signals"))
        self._perception = self._percepts.perception
        inputs = [("own", "f2", OWN_VALUES), ("objects", "f2", (self._shape.tracks, OBJECT_VALUES))]
        labels = [("speed", "f4"), ("offsets", "f4", len(AHEAD)), ("own_speed", "f4"), ("frame", "i8")]
        self._record = np.dtype([*inputs, ("corridor", "f2", (2, *ALONG.shape)), *labels])

    def of(self, log: Log) -> Path:
        """A file with a record for each frame at the model's rate."""
        return self._percepts.cached(log, self._made)

    def _made(self, log: Log, rng: np.random.Generator) -> Array:
        frames = frames_at_rate(log.times, self._shape.step_s)
        advised = log.advice()
        assert advised
        route, advice = advised
        follower, records = RouteFollower(route, TOP_SPEED), np.zeros(len(frames), self._record)
        for row, (frame, scene) in enumerate(zip(frames.tolist(), self._scenes(log, frames))):
            *facts, kind, speed, offsets = advice[frame].item()
            follower.progress, kind = facts[1], -1 if rng.random() < MAPLESS else kind
            road = open_road(follower, log.world_from_ego[frame])
            inputs = policy_inputs(scene, self._perception.grid, road, follower.route, (*facts, kind))
            records[row] = *(part.numpy() for part in inputs), speed, offsets, facts[0], frame
        return records

    def _scenes(self, log: Log, frames: Array) -> Iterator[Scene]:
        for seen in self._percepts.of(log, frames, self._shape.tracks, self._shape.step_s):
            tokens = torch.from_numpy(seen.tokens).to(self._perception.device)
            drivable = self._perception.decode(tokens, objects=False).maps[:, 1].cpu().numpy()
            yield from map(Scene, seen.tracks, np.stack([seen.occupancy, drivable], axis=1), seen.signals)
