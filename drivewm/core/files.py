"""Writing files so that a crash never leaves half of one, and naming contents by their hash."""

import errno
import hashlib
import json
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from drivewm.core.errors import InputError, reading

PARTIAL = ".partial-"
MOST_TEXT_BYTES = 64 << 20  # parsed, it can take thirty times the memory


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def _scratch(folder: Path, name: str) -> Path:
    return folder / f"{PARTIAL}{secrets.token_hex(4)}-{name}"


def _is_empty_folder(path: Path) -> bool:
    """What a killed run had half written does not count."""
    return path.is_dir() and all(child.name.startswith(PARTIAL) for child in path.iterdir())


def _flush(path: Path) -> None:
    """Without this, a power cut could leave a file's new name without its contents."""
    path.chmod(path.stat().st_mode | stat.S_IWUSR)  # a copy of a read-only file is read-only
    with path.open("r+b") as file:  # Windows flushes only what is open for writing
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` once the block has succeeded.

    An empty folder at `path` is filled and not replaced: it may be the working folder, a link or a mounted disk.
    """
    with reading(path):
        target = path if path.exists() else path.resolve()  # a link may lead to what is yet to be made
        filling = _is_empty_folder(target)
    scratch = _scratch(target if filling else target.parent, target.name)
    with reading(path.parent):
        scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
        if scratch.is_file():
            if target.is_dir():
                raise InputError(f"{path}: is a folder, where a file is to be written")
            _flush(scratch)
        if filling:
            for child in sorted(scratch.iterdir()):
                child.replace(target / child.name)
        else:
            scratch.replace(target)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(f"{path}: {error.strerror}; make room, and run the command again") from error
    finally:
        _remove(scratch)


def discard(folder: Path, *names: str) -> None:
    """Remove files or folders in the order given. Each goes at once, so a kill never leaves part of one."""
    for name in names:
        with suppress(FileNotFoundError):
            _remove((folder / name).replace(_scratch(folder, name)))


def fresh(path: Path) -> Path:
    """Refuse to write where the user has a file, or a folder with anything in it."""
    if path.exists() and not _is_empty_folder(path):
        raise InputError(f"{path}: already exists; remove it, or use another --out")
    return path


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def read_up_to(path: Path, most: int) -> bytes:
    """A larger file is refused unread."""
    with reading(path):
        if path.stat().st_size > most:
            raise ValueError(
                f"larger than the limit of {f'{most >> 20} MB' if most >> 20 else f'{most >> 10} kB'}"
            )
        return path.read_bytes()


def read_text(path: Path) -> str:
    with reading(path):
        return read_up_to(path, MOST_TEXT_BYTES).decode("utf-8-sig")


def unique_keys[K, V](pairs: Iterable[tuple[K, V]]) -> dict[K, V]:
    """A dictionary that refuses a repeated key, where `dict` would drop the first value without a word."""
    values: dict[K, V] = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"the key {key!r} is given twice")
        values[key] = value
    return values


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_up_to(path, MOST_TEXT_BYTES), object_pairs_hook=unique_keys)


def check_version(path: Path, header: Any, kind: str, newest: int) -> None:
    """Refuse a file of another kind, or one from a later release."""
    if not isinstance(header, dict) or header.get("format") != kind:
        raise InputError(f"{path}: not a {kind} file")
    if not isinstance(header.get("version"), int | float):
        raise InputError(
            f"{path}: its version must be a number, such as {newest}, and not {header.get('version')!r}"
        )
    if header["version"] not in range(1, newest + 1):
        raise InputError(f"{path}: format version {header.get('version')} needs a newer drivewm")


@contextmanager
def exclusive(folder: Path, *inner: str) -> Iterator[None]:
    """Create an output folder and keep other drivewm processes out of it.

    What a killed run had half written, there or in the folders that match `inner`, is cleared away.
    """
    with reading(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"{folder}: another drivewm process is writing here") from None
    with held:
        for leftover in [path for place in (".", *inner) for path in folder.glob(f"{place}/{PARTIAL}*")]:
            _remove(leftover)
        yield


def differences(wanted: dict[str, Any], stored: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Each setting in `wanted` that `stored` has another value for."""
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(stored.get(key), dict):
            yield from differences(value, stored[key], f"{prefix}{key}.")
        elif value != stored.get(key):
            yield f"{prefix}{key} ({stored.get(key)}, now {value})"


def claim(
    folder: Path, name: str, settings: dict[str, Any], owned: Sequence[str], restart: bool | None = None
) -> None:
    """Note a job's settings in its output folder, or check them against the note that an earlier run left.

    `owned` are names that the job writes. Without a note, they are somebody else's files.
    A command that has `--restart` passes it on, and then an earlier run is discarded whatever its settings.
    """
    if not (folder / name).exists():
        if taken := next((folder / other for other in owned if (folder / other).exists()), None):
            raise InputError(f"{taken}: is in the way, and this command did not make it; use another --out")
        write_json(folder / name, settings)
    with reading(folder / name, AttributeError):
        stored = read_json(folder / name)
        changed = next(differences(settings, stored), None)
    if restart and stored.keys() & settings.keys():  # a file that only has the note's name is the user's
        discard(folder, *owned)
        write_json(folder / name, settings)
    elif changed:
        remedy = "use another --out" + ", or --restart to replace it" * (restart is False)
        raise InputError(f"{folder}: holds a run with other {changed}; {remedy}")


def digest(*parts: bytes | memoryview | str) -> str:
    """A short, stable identity for some content."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:16]


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drivewm"
    return Path(os.environ.get("DRIVEWM_CACHE") or default)
