"""Every frame's tokens, occupancy and perceived objects, computed once for each tokenizer and log."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accelerate import PartialState

from drivewm.core.boxes import BOX
from drivewm.core.checkpoint import Run
from drivewm.core.files import replacing
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.data.resampling import resampled_frame
from drivewm.training.recipe import Job
from drivewm.world.loading import load_perception
from drivewm.world.perception import Perception

BATCH = 4
MOST_OBJECTS = 64


class Cached(NamedTuple):
    tokens: Array  # (T, N) int64
    occupancy: Array  # (T, rows, columns) float32
    objects: list[Array]  # BOX records


class TokenCache:
    def __init__(self, job: Job, perception: Perception) -> None:
        identity, logs, processes = job.run.identity("objects", "tokenizer"), job.corpus.logs, PartialState()
        self._paths = {log: job.run.folder / "cache" / identity / f"{job.fingerprints[log]}.npy" for log in logs}
        self._columns = perception.grid.columns
        share = logs[processes.process_index :: processes.num_processes]
        missing = [(log, self._paths[log]) for log in share if not self._paths[log].exists()]
        with Workers(job.workers, ray=job.ray, gpu=job.device.type == "cuda") as workers:
            device = job.device.type if job.ray else str(job.device)
            work = (
                partial(_write, perception)
                if workers.here
                else partial(_load_and_write, job.run, identity, device)
            )
            shown = bool(missing) and processes.is_main_process
            for _ in track(workers.run(work, missing), "tokenising", len(missing), show=shown):
                pass
        processes.wait_for_everyone()

    def read(self, log: Log, frames: Sequence[int] | slice) -> Cached:
        records = np.array(np.load(self._paths[log], mmap_mode="r")[frames])
        occupancy = np.unpackbits(records["occupancy"], axis=-1, count=self._columns)
        objects = [boxes[boxes["score"] > 0] for boxes in records["objects"]]
        return Cached(records["tokens"].astype(np.int64), occupancy.astype(np.float32), objects)


@lru_cache(maxsize=1)
def _perception(run: Run, identity: str, device: str) -> Perception:
    return load_perception(run).to(device)


def _load_and_write(run: Run, identity: str, device: str, target: tuple[Log, Path]) -> None:
    _write(_perception(run, identity, device), target)


def _write(perception: Perception, target: tuple[Log, Path]) -> None:
    (log, path), grid, parts = target, perception.grid, []
    for start in range(0, len(log), BATCH):
        frames = [resampled_frame(log, index, perception.rig) for index in range(len(log))[start : start + BATCH]]
        tokens, maps, objects = perception.see(frames)
        cells = ("occupancy", "u1", (grid.rows, -(-grid.columns // 8)))
        records = np.zeros(
            len(frames), [("tokens", "i4", tokens.shape[1:]), cells, ("objects", BOX, (MOST_OBJECTS,))]
        )
        records["tokens"], records["occupancy"] = tokens.cpu(), np.packbits(maps[:, 0].cpu().numpy() > 0, axis=-1)
        for places, boxes in zip(records["objects"], objects):
            places[: len(boxes)] = boxes[:MOST_OBJECTS]
        parts.append(records)
    with replacing(path) as scratch:
        np.save(scratch, np.concatenate(parts))
