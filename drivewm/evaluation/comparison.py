"""Finished drives side by side. Those that differ only in their seed count as one entry."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.files import differences, read_json
from drivewm.evaluation.summary import bootstrap_interval
from drivewm.sim.scoring.results import RouteRecord, read_results, rules_of

SHARED = ("suite_hash", "rules")


class Drive(NamedTuple):
    seed: int
    record: RouteRecord
    video: Path | None


@dataclass(frozen=True)
class Entry:
    name: str
    about: dict[str, Any]
    drives: list[Drive]


def video_path(out: Path, index: int) -> Path:
    return out / "routes" / f"{index:04d}.mp4"


class _Run(NamedTuple):
    folder: Path
    about: dict[str, Any]  # without the seed
    seed: int
    drives: list[Drive]


def _read_run(folder: Path) -> _Run:
    path = folder / "results.json"
    records, _ = read_results(path, rules_of(path))
    with reading(path, KeyError):
        about = read_json(path)["drivewm"]
        seed = about.pop("seed")
    videos = (video_path(folder, record.index) for record in records)
    drives = [
        Drive(seed, record, video if video.is_file() and video.stat().st_size else None)
        for record, video in zip(records, videos)
    ]
    return _Run(folder, about, seed, drives)


def _pooled(runs: Sequence[_Run]) -> Iterator[Sequence[_Run]]:
    """Group the seeds of each agent, in the order of the runs.

    Runs that are alike even in their seed are versions of an agent that nothing else tells apart.
    It would be a guess which version another seed belongs to, so those are all left single.
    """
    for run in runs:
        alike = [other for other in runs if other.about == run.about]
        if len({other.seed for other in alike}) < len(alike):
            yield [run]
        elif run is alike[0]:
            yield alike


def read_entries(folders: Sequence[Path]) -> list[Entry]:
    """Each entry has a name of its own: its agent's, and from the second of an agent on, also its folder's."""
    given = (path.parent if path.is_file() else path for path in folders)
    places = {folder.resolve(): folder for folder in given}
    runs, names = list(map(_read_run, places.values())), Counter(place.name for place in places)
    for run in runs[1:]:
        require_comparable(runs[0].about, run.about, run.folder)
    entries: list[Entry] = []
    for group in _pooled(runs):
        folder, about = group[0].folder, group[0].about
        name, short = about["agent"], folder.resolve().name
        if any(entry.about["agent"] == name for entry in entries):
            name += f" ({short if names[short] == 1 else folder.as_posix()})"
        entries.append(Entry(name, about, [drive for run in group for drive in run.drives]))
    return entries


def require_comparable(first: dict[str, Any], other: dict[str, Any], folder: Path) -> None:
    if changed := next(differences({key: first.get(key) for key in SHARED}, other), None):
        raise InputError(f"{folder}: cannot be compared, as it has other {changed}")


def estimate(values: Iterable[tuple[int, float]]) -> dict[str, Any]:
    """Of (route, value) pairs. A route's seeds are no independent draws, so they are averaged first."""
    by_route = defaultdict(list)
    for route, value in values:
        by_route[route].append(value)
    means = np.array([np.mean(found) for found in by_route.values()])
    return {"mean": round(float(means.mean()), 3), "interval": bootstrap_interval(means), "routes": len(means)}


def _scores(drives: Iterable[Drive]) -> list[tuple[int, float]]:
    return [(drive.record.index, drive.record.scores.score_composed) for drive in drives]


def _grouped(entry: Entry, groups_of: Callable[[RouteRecord], Iterable[str]]) -> dict[str, Any]:
    groups = defaultdict(list)
    for drive in entry.drives:
        for group in set(groups_of(drive.record)):
            groups[group].append(drive)
    return {group: estimate(_scores(groups[group])) for group in sorted(groups)}


def paired_differences(entry: Entry, reference: Entry) -> list[tuple[int, float]]:
    """(route, its score less the reference's), wherever both drove it with the same seed."""
    theirs = {(drive.record.index, drive.seed): drive.record.scores.score_composed for drive in reference.drives}
    pairs = zip(_scores(entry.drives), entry.drives)
    return [
        (route, own - theirs[route, drive.seed]) for (route, own), drive in pairs if (route, drive.seed) in theirs
    ]


def compare_entries(entries: Sequence[Entry]) -> dict[str, dict[str, Any]]:
    """Each entry's figures. Differences are from the first."""
    figures = {}
    for entry in entries:
        gaps = paired_differences(entry, entries[0]) if entry is not entries[0] else []
        figures[entry.name] = {
            "seeds": sorted({drive.seed for drive in entry.drives}),
            "driving_score": estimate(_scores(entry.drives)),
            "success_rate": estimate(
                (drive.record.index, 100.0 * drive.record.succeeded) for drive in entry.drives
            ),
            "difference": estimate(gaps) if gaps else None,
            "by_hazard": _grouped(
                entry, lambda record: [each["kind"] for each in record.meta["hazards"]] or ["none"]
            ),
            "by_weather": _grouped(entry, lambda record: record.meta["weather"].split()),
        }
    return figures
