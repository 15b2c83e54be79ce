"""`drivewm compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.core.errors import InputError
from drivewm.core.files import claim
from drivewm.evaluation.comparison import read_entries
from drivewm.report.drives import write_drives


def compare(drives: Sequence[str | Path], *, out: str | Path = "out/compare") -> dict[str, Any]:
    """One report of several folders from `drive`, with each one's paired difference from the first."""
    if not drives:
        raise InputError("name at least one folder that `drivewm drive` wrote")
    report, entries = Path(out) / "comparison.html", read_entries(list(map(Path, drives)))
    claim(Path(out), "compare.json", {"format": "drivewm-comparison"}, owned=(report.name,))
    figures = write_drives(report, entries)
    totals = {
        name: {key: own[key] for key in own if own[key] and "by_" not in key} for name, own in figures.items()
    }
    return {"agents": totals, "report": str(report)}
