"""What the policy would have been shown in each frame of a log, and what the expert advised. Computed once."""

from collections.abc import Iterator

import numpy as np
import torch

from drivewm.core.advice import AHEAD
from drivewm.core.files import digest, replacing
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.clips import frames_at_rate, motions
from drivewm.data.resampling import resampled_images
from drivewm.planning.goal import open_road
from drivewm.planning.policy_inputs import ALONG, OBJECT_VALUES, OWN_VALUES, Scene, policy_inputs
from drivewm.sim.controller import RouteFollower
from drivewm.sim.expert import TOP_SPEED
from drivewm.training.recipe import Job
from drivewm.training.token_cache import TokenCache
from drivewm.world.config import WorldConfig
from drivewm.world.loading import load_perception
from drivewm.world.signal_reader import load_signal_reader
from drivewm.world.tokenizers import from_pixels
from drivewm.world.tracks import TRACK, follow

BATCH = 4  # frames that are perceived at once
MAPLESS = 0.25  # of the examples, whose gate is of unknown kind


class PolicyExamples:
    def __init__(self, job: Job) -> None:
        run = job.run
        self._shape, self._device = WorldConfig.model_validate(run.config("world")["model"]), job.device
        self._perception, self._reader = (
            load_perception(run).to(job.device),
            load_signal_reader(run).to(job.device),
        )
        self._tokens = TokenCache(job, self._perception)
        self._fingerprints = job.fingerprints
        self._folder = (
            run.folder / "cache" / digest(*(run.header(stage).identity for stage in ("world", "signals")))
        )
        inputs = [("own", "f2", OWN_VALUES), ("objects", "f2", (self._shape.tracks, OBJECT_VALUES))]
        labels = [("speed", "f4"), ("offsets", "f4", len(AHEAD)), ("own_speed", "f4"), ("frame", "i8")]
        self._record = np.dtype([*inputs, ("corridor", "f2", (2, *ALONG.shape)), *labels])

    def of(self, log: Log) -> Array:
        """A record for each frame at the model's rate."""
        path = self._folder / f"{self._fingerprints[log]}.npy"
        if not path.exists():
            with replacing(path) as scratch:
                np.save(scratch, self._made(log, np.random.default_rng(int(path.stem, 16))))
        return np.load(path, mmap_mode="r")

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

    @torch.no_grad()
    def _scenes(self, log: Log, frames: Array) -> Iterator[Scene]:
        tracks, moves = np.zeros(self._shape.tracks, TRACK), motions(log.world_from_ego[[frames[0], *frames]])
        camera = Rig(cameras=self._perception.rig.cameras[:1])
        for start in range(0, len(frames), BATCH):
            some = frames[start : start + BATCH].tolist()
            tokens, occupancy, objects = self._tokens.read(log, some)
            pixels = np.stack([image for frame in some for image in resampled_images(log, frame, camera).values()])
            signals = self._reader.read(from_pixels(torch.from_numpy(pixels).to(self._device))).cpu().numpy()
            drawn = self._perception.decode(torch.from_numpy(tokens).to(self._device), objects=False).maps
            maps = np.stack([occupancy, drawn[:, 1].cpu().numpy()], axis=1)
            for boxes, motion, layers, signal in zip(objects, moves[start:], maps, signals):
                tracks = follow(tracks, boxes, motion, self._shape.step_s)
                yield Scene(tracks, layers, signal)
