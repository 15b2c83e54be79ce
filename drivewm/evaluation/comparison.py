"""Finished drives side by side. Those that differ only in their seed count as one entry."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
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


def read_entries(folders: Sequence[Path]) -> list[Entry]:
    entries: list[Entry] = []
    for folder in dict.fromkeys(path.parent if path.is_file() else path for path in folders):
        path = folder / "results.json"
        records, _ = read_results(path, rules_of(path))
        with reading(path, KeyError):
            about = read_json(path)["drivewm"]
            seed = about.pop("seed")
        if entries:
            require_comparable(entries[0].about, about, folder)
        entry = next((e for e in entries if e.about == about and seed not in {d.seed for d in e.drives}), None)
        if entry is None:
            taken = about["agent"] in [other.name for other in entries]
            entries.append(
                entry := Entry(f"{about['agent']} ({folder.name})" if taken else about["agent"], about, [])
            )
        for record in records:
            video = video_path(folder, record.index)
            entry.drives.append(Drive(seed, record, video if video.is_file() and video.stat().st_size else None))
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
