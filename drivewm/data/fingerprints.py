"""Identifying logs by their contents, wherever they are stored."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from drivewm.core.errors import InputError
from drivewm.core.files import cache_folder, digest, replacing
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.core.rig import Lidar, Rig
from drivewm.data.cache import state_of

CHUNK = 1 << 20
READERS = 8  # threads, which mostly wait for the disk
LATER_SETTINGS = ("bunching", "intensity", "gain", "sees_body")
QUIET_BELOW = 200  # logs


def _contents(paths: Sequence[Path]) -> str:
    """Every byte is read once. After that, the files' sizes and times show that nothing has changed."""
    note = cache_folder() / "contents" / state_of(paths)
    with suppress(OSError):
        return note.read_text()
    hashed = hashlib.sha256()
    for path in paths:
        with suppress(OSError), path.open("rb") as file:  # whoever needs an unreadable file will name it
            while chunk := file.read(CHUNK):
                hashed.update(chunk)
        hashed.update(b"\0")
    with suppress(OSError, InputError), replacing(note) as scratch:  # without a cache it is only slower
        scratch.write_text(hashed.hexdigest())
    return hashed.hexdigest()


def _described(rig: Rig) -> str:
    """Settings that came after version 1 of the formats count only where they are set, so that its runs resume."""
    unset = {name for name in LATER_SETTINGS if getattr(rig.lidar, name, None) == Lidar.model_fields[name].default}
    return rig.model_dump_json(exclude={"lidar": unset})


def fingerprint(log: Log) -> str:
    labels = (boxes.tobytes() for boxes in map(log.boxes, log.labelled().tolist()) if boxes is not None)
    said = log.name, _described(log.rig), log.caption(0)
    return digest(*said, log.times.tobytes(), log.world_from_ego.tobytes(), _contents(list(log.files())), *labels)


def fingerprints(logs: Sequence[Log]) -> dict[Log, str]:
    with ThreadPoolExecutor(READERS) as pool:
        found = track(
            pool.map(fingerprint, logs), "identifying the data", len(logs), show=len(logs) >= QUIET_BELOW
        )
        return dict(zip(logs, list(found)))
