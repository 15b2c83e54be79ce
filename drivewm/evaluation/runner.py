"""Driving a list of routes. Each is saved as it ends, so an interrupted run can carry on."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drivewm.core.driving import Agent, Simulator
from drivewm.core.errors import SimulatorLost, reading
from drivewm.core.files import claim, discard, exclusive, read_json, write_json
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.core.scenario import Scenario
from drivewm.evaluation.comparison import video_path
from drivewm.evaluation.resuming import say_reused
from drivewm.sim.episode import (
    AGENT_CRASHED,
    USUAL,
    Conditions,
    Episode,
    Watcher,
    patiently,
    run_episode,
    undriven,
)
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.results import RouteRecord, leaderboard_results
from drivewm.sim.scoring.rules import Rules


@dataclass(frozen=True)
class Trial:
    """What all routes of a run share."""

    make_simulator: Callable[[], Simulator]
    make_agent: Callable[[], Agent]
    rules: Rules
    maps: Path | None
    conditions: Conditions = USUAL
    film: Callable[[Path], AbstractContextManager[Watcher]] | None = None


SIMULATION_CRASHED = "Simulation crashed"  # the Leaderboard's words
SUMMARIES = ("results.json", "report.html")
type Job = tuple[Trial, Scenario, Path]


def _attempt(job: Job) -> Episode:
    trial, scenario, path = job
    town, simulator = load_town(scenario.town, trial.maps), trial.make_simulator()
    with trial.film(path.with_suffix(".mp4")) if trial.film else nullcontext() as watch:
        return run_episode(simulator, trial.make_agent, scenario, town, trial.rules, watch, trial.conditions)


def _save(path: Path, episode: Episode) -> None:
    write_json(path, {"record": episode.record.model_dump(), "decision_ms": episode.decision_ms})


def _fail(job: Job, failure: str = AGENT_CRASHED, error: str = "the route's process died") -> None:
    trial, scenario, path = job
    _save(path, undriven(scenario, load_town(scenario.town, trial.maps), trial.rules, failure, error))


def _drive(job: Job) -> None:
    try:
        _save(job[2], patiently(lambda: _attempt(job)))
    except SimulatorLost as error:
        _fail(job, SIMULATION_CRASHED, str(error))


def _load(path: Path, index: int) -> Episode:
    with reading(path, KeyError, TypeError):
        saved = read_json(path)
        return Episode(RouteRecord.model_validate(saved["record"] | {"index": index}), saved["decision_ms"])


def _ran_to_its_end(out: Path, paths: Sequence[Path]) -> bool:
    """A run that lost its simulator on some route counts as interrupted."""
    return (out / "results.json").exists() and all(
        path.exists() and not _load(path, 0).record.status.endswith(SIMULATION_CRASHED) for path in paths
    )


def _reusable(path: Path, trial: Trial) -> bool:
    """A route is driven again if it ended in a crash, or lacks a video that is now wanted."""
    filmed = not trial.film or path.with_suffix(".mp4").exists()
    return path.exists() and filmed and "error" not in _load(path, 0).record.meta


def run_routes(
    trial: Trial,
    scenarios: Sequence[Scenario],
    about: dict[str, Any],
    out: Path,
    workers: Workers,
    restart: bool = False,
) -> tuple[list[Episode], int]:
    """Return each route's episode, and how many of them an interrupted run had left.

    `about` identifies the run. It goes into the results, and a folder that holds another run is refused.
    A run that had ended is driven again, since the agent may have changed in ways that `about` cannot show.
    """
    with exclusive(out, "routes"), workers:
        claim(out, "drive.json", about, ("routes", *SUMMARIES), restart)
        paths = [video_path(out, index).with_suffix(".json") for index in range(len(scenarios))]
        if _ran_to_its_end(out, paths):
            discard(out, "routes")
        discard(out, *SUMMARIES)
        jobs = [(trial, scenario, path) for scenario, path in zip(scenarios, paths) if not _reusable(path, trial)]
        for _, _, path in jobs:
            discard(path.parent, path.name, path.with_suffix(".mp4").name)
        reused = len(paths) - len(jobs)
        say_reused(reused, f"of {len(paths)} routes", out)
        for _ in track(workers.run(_drive, jobs, on_death=_fail), "driving", len(paths), done=reused):
            pass

        episodes = [_load(path, index) for index, path in enumerate(paths)]
        records = [episode.record for episode in episodes]
        write_json(out / "results.json", leaderboard_results(records, len(records), trial.rules, about))
    return episodes, reused
