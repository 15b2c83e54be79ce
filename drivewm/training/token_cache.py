"""Every frame's tokens and occupancy, computed once for each tokenizer and log."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from drivewm.core.checkpoint import Run
from drivewm.core.files import replacing
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import fingerprint
from drivewm.world.perception import Perception

BATCH = 8


class TokenCache:
    def __init__(self, run: Run, perception: Perception, logs: Sequence[Log]) -> None:
        folder = run.folder / "cache" / run.header("tokenizer").identity
        self._paths = {log: folder / f"{fingerprint(log)}.npy" for log in logs}
        self._columns = perception.tokenizers.bev.grid.columns
        missing = [log for log in logs if not self._paths[log].exists()]
        for log in track(missing, "tokenising", len(missing), show=bool(missing)):
            _write(self._paths[log], perception, log)

    def read(self, log: Log, frames: Sequence[int] | slice) -> tuple[Array, Array]:
        """(T, N) int64 tokens and (T, rows, columns) float32 occupancy."""
        records = np.load(self._paths[log], mmap_mode="r")[frames]
        occupancy = np.unpackbits(records["occupancy"], axis=-1, count=self._columns)
        return records["tokens"].astype(np.int64), occupancy.astype(np.float32)


def _write(path: Path, perception: Perception, log: Log) -> None:
    parts = []
    for start in range(0, len(log), BATCH):
        readings = perception.read([log[index] for index in range(start, min(start + BATCH, len(log)))])
        parts.append(
            (perception.tokenise(readings).cpu().numpy(), np.packbits(readings.occupancy.numpy(), axis=-1))
        )
    tokens, occupancy = map(np.concatenate, zip(*parts))
    records = np.empty(len(log), [("tokens", "i4", tokens.shape[1:]), ("occupancy", "u1", occupancy.shape[1:])])
    records["tokens"], records["occupancy"] = tokens, occupancy
    with replacing(path) as scratch:
        np.save(scratch, records)
