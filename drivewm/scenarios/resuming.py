"""What a search or a gallery keeps of an earlier run in its folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.core.errors import reading
from drivewm.core.files import claim, digest, discard, read_json, write_json
from drivewm.core.scenario import Scenario
from drivewm.evaluation.resuming import say_reused
from drivewm.scenarios.docket import Docket
from drivewm.scenarios.verdict import Verdict

FINISHED = "finished.json"
FINDINGS = ("clips", "failures.json", "gallery.html", FINISHED)


def begin_search(docket: Docket, about: dict[str, Any], episodes: int, restart: bool) -> int:
    """Keep the cases of a search that was interrupted, or had fewer episodes, and return their number."""
    out = docket.folder.parent
    claim(out, "search.json", about, (docket.folder.name, *FINDINGS), restart)
    with reading(out / FINISHED, KeyError, TypeError):
        if (out / FINISHED).exists() and read_json(out / FINISHED)["episodes"] >= episodes:
            discard(out, docket.folder.name)
    discard(out, *FINDINGS)
    reused = docket.resume()
    say_reused(reused, "scenarios", out)
    return reused


def end_search(out: Path, episodes: int) -> None:
    write_json(out / FINISHED, {"episodes": episodes})


def begin_gallery(out: Path, about: dict[str, Any], scenarios: Sequence[Scenario], restart: bool) -> int:
    """Keep the clips of a gallery that was interrupted, but for crashes, and return their number."""
    claim(out, "gallery.json", about, ("clips", "gallery.html"), restart)
    if (out / "gallery.html").exists():
        discard(out, "clips", "gallery.html")
    paths = [out / "clips" / f"{digest(scenario.model_dump_json())}.json" for scenario in scenarios]
    with reading(out / "clips"):
        saved = {path: Verdict.model_validate(read_json(path)) for path in paths if path.exists()}
    crashed = [path.name for path, verdict in saved.items() if verdict.crashed]
    discard(out / "clips", *crashed)
    reused = len(saved) - len(crashed)
    say_reused(reused, f"of {len(scenarios)} clips", out)
    return reused
