"""Keeping what is slow to work out from a data set. It is kept in the user's cache, never beside the data."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.files import cache_folder, digest, replacing
from drivewm.core.geometry import Array


def _state(path: Path) -> str:
    try:
        stat = path.stat()
    except OSError:
        return ""
    return f"{path.name} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def state_of(paths: Iterable[Path]) -> str:
    """A name that changes whenever one of the files does. It takes no reading."""
    return digest("\n".join(map(_state, paths)).encode(errors="replace"))


def remembered(kind: str, key: str, compute: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """The arrays that `compute` gives, computed only if none are kept under this key."""
    path = cache_folder() / kind / f"{key}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path, allow_pickle=False) as stored:
        return dict(stored)
    arrays = compute()
    with suppress(OSError, InputError), replacing(path) as scratch:  # without a cache it is only slower
        np.savez(scratch, allow_pickle=False, **arrays)
    return arrays
