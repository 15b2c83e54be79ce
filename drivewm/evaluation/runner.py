"""Driving a list of routes. Each is saved as it ends, so a rerun carries on."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drivewm.core.driving import Agent, Simulator
from drivewm.core.errors import SimulatorLost, reading
from drivewm.core.files import claim, exclusive, read_json, write_json
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.core.scenario import Scenario
from drivewm.evaluation.comparison import video_path
from drivewm.sim.episode import USUAL, Conditions, Episode, Watcher, patiently, run_episode, undriven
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
type Job = tuple[Trial, Scenario, Path]


def _attempt(job: Job) -> Episode:
    trial, scenario, path = job
    town, simulator = load_town(scenario.town, trial.maps), trial.make_simulator()
    with trial.film(path.with_suffix(".mp4")) if trial.film else nullcontext() as watch:
        return run_episode(simulator, trial.make_agent, scenario, town, trial.rules, watch, trial.conditions)


def _save(path: Path, episode: Episode) -> None:
    write_json(path, {"record": episode.record.model_dump(), "decision_ms": episode.decision_ms})


def _fail(job: Job, failure: str = "Agent crashed", error: str = "the route's process died") -> None:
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


def _finished(path: Path) -> bool:
    """A route that the simulator lost is driven again by the next run."""
    return path.exists() and not _load(path, 0).record.status.endswith(SIMULATION_CRASHED)


def run_routes(
    trial: Trial, scenarios: Sequence[Scenario], about: dict[str, Any], out: Path, workers: Workers
) -> list[Episode]:
    """`about` identifies the run. It goes into the results, and a folder that holds another run is refused."""
    with exclusive(out, "routes"), workers:
        claim(out, "drive.json", about, owned=("routes", "results.json", "report.html"))
        paths = [video_path(out, index).with_suffix(".json") for index in range(len(scenarios))]
        jobs = [(trial, scenario, path) for scenario, path in zip(scenarios, paths) if not _finished(path)]
        finished = workers.run(_drive, jobs, on_death=_fail)
        for _ in track(finished, "driving", len(paths), done=len(paths) - len(jobs)):
            pass

        episodes = [_load(path, index) for index, path in enumerate(paths)]
        records = [episode.record for episode in episodes]
        write_json(out / "results.json", leaderboard_results(records, len(records), trial.rules, about))
    return episodes
