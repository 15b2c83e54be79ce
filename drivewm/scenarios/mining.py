"""Ranking the moments of a data set. What is computed of each log is kept on disk, and read one log at a time."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivewm.core.checkpoint import Run
from drivewm.core.errors import reading
from drivewm.core.files import replacing
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.data.clips import frames_at_rate
from drivewm.data.fingerprints import fingerprints
from drivewm.lidar.embedding import likeness, scan_embedding
from drivewm.lidar.loading import load_jepa
from drivewm.planning.surprise import surprises
from drivewm.world.loading import load_world_model

APART_S = 4.0  # moments of one log that are closer are one event
EMBEDDED_EVERY_S = 0.5
type Reading = Callable[[Log], list[tuple[int, Array | float]]]


class Moment(NamedTuple):
    score: float
    log: Log
    frame: int


@lru_cache(maxsize=1)
def _reading(run: Run, identity: str, device: str, embeds: bool) -> Reading:
    if not embeds:
        world = load_world_model(run, device)
        return lambda log: list(surprises(world, log))
    jepa = load_jepa(run).to(device)
    return lambda log: [
        (n, scan_embedding(jepa, log, n)) for n in frames_at_rate(log.times, EMBEDDED_EVERY_S).tolist()
    ]


@dataclass(frozen=True)
class Survey:
    """A value for each frame of some logs: its surprise, or its embedding."""

    run: Run
    device: str
    embeds: bool
    folder: Path

    @property
    def identity(self) -> str:
        self.run.header("jepa" if self.embeds else "world")
        return self.run.identity(*(["jepa"] if self.embeds else ["objects", "world", "paths"]))

    def _write(self, job: tuple[Log, Path]) -> None:
        rows = _reading(self.run, self.identity, self.device, self.embeds)(job[0])
        kind = [("frame", "i8"), ("value", "f2" if self.embeds else "f4", np.shape(rows[0][1]))]
        with replacing(job[1]) as scratch:
            np.save(scratch, np.array(rows, kind))

    def of(self, logs: Sequence[Log], workers: Workers) -> dict[Log, Path]:
        identity = self.identity
        paths = {log: self.folder / f"{identity}-{known}.npy" for log, known in fingerprints(logs).items()}
        missing = [job for job in paths.items() if not job[1].exists()]
        for _ in track(workers.run(self._write, missing), "reading", len(logs), done=len(logs) - len(missing)):
            pass
        return paths


def _load(path: Path) -> Array:
    with reading(path):
        return np.load(path)


def _peaks(log: Log, frames: Array, scores: Array, taken: Iterable[int] = ()) -> Iterator[Moment]:
    free = np.ones(len(frames), bool)
    for frame in taken:
        free &= abs(log.times[frames] - log.times[frame]) >= APART_S
    for place in np.argsort(-scores, kind="stable").tolist():
        if free[place]:
            free &= abs(log.times[frames] - log.times[frames[place]]) >= APART_S
            yield Moment(float(scores[place]), log, int(frames[place]))


def _best(moments: Iterable[Moment], top: int) -> list[Moment]:
    return heapq.nlargest(top, moments, key=lambda moment: moment.score)


def most_surprising(paths: dict[Log, Path], top: int) -> list[Moment]:
    surveyed = ((log, _load(path)) for log, path in paths.items())
    return _best((peak for log, rows in surveyed for peak in _peaks(log, rows["frame"], rows["value"])), top)


def most_alike(paths: dict[Log, Path], wanted: Array, own: tuple[Log, int], top: int) -> list[Moment]:
    """To the embedding of the moment `own`, whose seconds before and after are left out."""
    usual = sum(_load(path)["value"].mean(0, np.float32) for path in paths.values()) / len(paths)

    def peaks(log: Log, rows: Array) -> Iterator[Moment]:
        return _peaks(
            log, rows["frame"], likeness(rows["value"], wanted, np.asarray(usual)), own[1:] * (log is own[0])
        )

    return _best((peak for log, path in paths.items() for peak in peaks(log, _load(path))), top)
