"""Every frame's tokens, occupancy and perceived objects, computed once for each tokenizer and log."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accelerate import PartialState

from drivewm.core.boxes import BOX
from drivewm.core.checkpoint import Run
from drivewm.core.files import replacing
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import fingerprint
from drivewm.data.resampling import resampled_frame
from drivewm.world.perception import Perception

BATCH = 4
MOST_OBJECTS = 48


class Cached(NamedTuple):
    tokens: Array  # (T, N) int64
    occupancy: Array  # (T, rows, columns) float32
    objects: list[Array]  # BOX records


class TokenCache:
    def __init__(self, run: Run, perception: Perception, logs: Sequence[Log]) -> None:
        folder = run.folder / "cache" / run.header("tokenizer").identity
        self._paths = {log: folder / f"{fingerprint(log)}.npy" for log in logs}
        self._columns = perception.grid.columns
        processes = PartialState()
        share = logs[processes.process_index :: processes.num_processes]
        missing = [log for log in share if not self._paths[log].exists()]
        for log in track(missing, "tokenising", len(missing), show=bool(missing) and processes.is_main_process):
            _write(self._paths[log], perception, log)
        processes.wait_for_everyone()

    def read(self, log: Log, frames: Sequence[int] | slice) -> Cached:
        records = np.array(np.load(self._paths[log], mmap_mode="r")[frames])
        occupancy = np.unpackbits(records["occupancy"], axis=-1, count=self._columns)
        objects = [boxes[boxes["score"] > 0] for boxes in records["objects"]]
        return Cached(records["tokens"].astype(np.int64), occupancy.astype(np.float32), objects)


def _write(path: Path, perception: Perception, log: Log) -> None:
    grid, parts = perception.grid, []
    for start in range(0, len(log), BATCH):
        frames = [resampled_frame(log, index, perception.rig) for index in range(len(log))[start : start + BATCH]]
        tokens, maps, objects = perception.perceive(perception.read(frames))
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
