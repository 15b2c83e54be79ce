"""The report of one or more drives."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.evaluation.comparison import Drive, Entry, compare_entries
from drivewm.report.page import write_page
from drivewm.sim.scoring.rules import TOO_SLOW

MOST_VIDEO_BYTES = 200 << 20  # a browser has to hold the whole page


def _events(drive: Drive) -> list[tuple[float, str]]:
    meta = drive.record.meta
    infractions = [(time, kind.replace("_", " ")) for time, kind in meta["timeline"] if kind != TOO_SLOW]
    return sorted([*infractions, *map(tuple, meta.get("faults", ()))])


def _embedded(entries: Sequence[Entry]) -> set[Path]:
    """The videos that fit, worst drives first."""
    drives = sorted((d for entry in entries for d in entry.drives), key=lambda d: d.record.scores.score_composed)
    chosen, room = set(), MOST_VIDEO_BYTES
    for video in filter(None, (drive.video for drive in drives)):
        if (room := room - video.stat().st_size) >= 0:
            chosen.add(video)
    return chosen


def write_drives(path: Path, entries: Sequence[Entry]) -> dict[str, dict[str, Any]]:
    """Returns the figures that it shows."""
    figures, routes = compare_entries(entries), defaultdict[tuple[int, int], dict[str, Drive]](dict)
    for entry in entries:
        for drive in entry.drives:
            routes[drive.record.index, drive.seed][entry.name] = drive
    write_page(
        path,
        "drives.html",
        entries=entries,
        figures=figures,
        routes=sorted(routes.items()),
        unstaged=sorted({kind for drive in entries[0].drives for kind in drive.record.meta.get("unstaged", ())}),
        events_of=_events,
        embedded=_embedded(entries),
    )
    return figures
