"""`drivewm collect`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.config import check_at_least, load_config
from drivewm.core.files import claim, exclusive
from drivewm.core.parallel import run_jobs
from drivewm.core.progress import track
from drivewm.data.recording import Recording
from drivewm.evaluation.suites import load_routes, reseeded, suite_hash
from drivewm.sim.collection import Take, record
from drivewm.sim.simulator import ticks_between_frames


def collect(
    out: str | Path,
    *,
    limit: int | None = None,
    routes: str | Path | None = None,
    maps: str | Path | None = None,
    towns: Sequence[str] = (),
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    workers: int = 1,
) -> dict[str, Any]:
    """Record `limit` episodes, in new training towns or on `routes`. A rerun adds what is missing."""
    check_at_least(1, limit=limit, workers=workers)
    check_at_least(0, seed=seed)
    settings, out, folder = load_config(config, overrides), Path(out), Path(maps) if maps else None
    ticks_between_frames(settings.rig)
    listed = load_routes(routes, maps=maps, towns=towns) if routes else []
    about = {
        "rig": settings.rig.model_dump(mode="json"),
        "collect": settings.collect.model_dump(mode="json", exclude={"episodes"}),
        "routes": suite_hash(listed, folder) if listed else None,
        "seed": seed,
    }
    takes = []
    for number in range(limit or len(listed) or settings.collect.episodes):
        # Once the listed routes run out, they are driven again in other traffic.
        lap, place = divmod(number, max(len(listed), 1))
        scenario = reseeded([listed[place]], (seed << 16) + lap)[0] if listed else None
        takes.append(
            Take(out / f"episode-{number:05d}", number, seed, settings.rig, settings.collect, scenario, folder)
        )
    with exclusive(out):
        claim(out, "collect.json", about, owned=(takes[0].folder.name,))
        missing = [take for take in takes if not take.folder.exists()]
        for _ in track(
            run_jobs(record, missing, workers), "collecting", len(takes), done=len(takes) - len(missing)
        ):
            pass
    frames = sum(len(Recording(take.folder)) for take in takes)
    return {"out": str(out), "logs": len(takes), "recorded_now": len(missing), "frames": frames}
