"""What the frozen encoders make of a log's frames, for the stages that learn to drive."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from drivewm.core.files import replacing
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.clips import motions
from drivewm.training.recipe import Job
from drivewm.training.token_cache import TokenCache
from drivewm.world.families.pictures import pictures_of
from drivewm.world.loading import load_perception
from drivewm.world.signal_reader import load_signal_reader
from drivewm.world.tracks import TRACK, follow

BATCH = 4  # frames that are perceived at once


class Seen(NamedTuple):
    """Of a few frames."""

    tokens: Array
    occupancy: Array
    tracks: list[Array]
    signals: Array


class Percepts:
    def __init__(self, job: Job, identity: str) -> None:
        """`identity` names all that decides what is `cached`."""
        self.perception = load_perception(job.run).to(job.device)
        self._reader = load_signal_reader(job.run).to(job.device)
        self._tokens = TokenCache(job, self.perception)
        self._fingerprints, self._folder = job.fingerprints, job.run.folder / "cache" / identity

    def cached(self, log: Log, make: Callable[[Log, np.random.Generator], Array]) -> Path:
        """The file of a log's records, which `make` computes the first time."""
        path = self._folder / f"{self._fingerprints[log]}.npy"
        if not path.exists():
            with replacing(path) as scratch:
                np.save(scratch, make(log, np.random.default_rng(int(path.stem, 16))))
        return path

    @torch.no_grad()
    def of(self, log: Log, frames: Array, places: int, step_s: float) -> Iterator[Seen]:
        tracks, moves = np.zeros(places, TRACK), motions(log.world_from_ego[[frames[0], *frames]])
        camera = Rig(cameras=self.perception.rig.cameras[:1])
        for start in range(0, len(frames), BATCH):
            some = frames[start : start + BATCH].tolist()
            tokens, occupancy, objects = self._tokens.read(log, some)
            signals = self._reader.read(pictures_of(log, some, camera).to(self.perception.device))
            followed = [
                tracks := follow(tracks, boxes, move, step_s) for boxes, move in zip(objects, moves[start:])
            ]
            yield Seen(tokens, occupancy, followed, signals.cpu().numpy())
