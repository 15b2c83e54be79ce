"""Finding a data set's files."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from drivewm.core.errors import reading
from drivewm.core.settings import Settings
from drivewm.core.yaml_files import read_yaml


def natural(name: str) -> list[str]:
    """A key that sorts 9 before 10."""
    return [part.zfill(24) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]


def folders_under(root: Path) -> list[Path]:
    """The root, and the folders one and two levels down that are not hidden."""
    return [root, *sorted(root.glob("[!.]*/")), *sorted(root.glob("[!.]*/[!.]*/"))]


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these kinds that are not hidden, in natural order. A missing folder has none."""
    if not folder.is_dir():
        return []
    with reading(folder), os.scandir(folder) as entries:
        paths = [folder / entry.name for entry in entries if not entry.name.startswith(".") and entry.is_file()]
    return sorted((path for path in paths if path.suffix.lower() in suffixes), key=lambda path: natural(path.name))


def nearest_settings[S: Settings](kind: type[S], name: str, folder: Path, root: Path) -> tuple[S, list[Path]]:
    """The settings in the nearest file of this name from `folder` up to `root`, and that file in a list."""
    for place in (folder, *folder.parents):
        if place.is_relative_to(root) and (path := place / name).exists():
            with reading(path):
                return kind.model_validate(read_yaml(path) or {}), [path]
    return kind(), []
