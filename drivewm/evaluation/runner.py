"""Driving a list of routes. Each is saved as it ends, so a rerun carries on."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from drivewm.core.driving import Agent, Simulator
from drivewm.core.errors import reading
from drivewm.core.files import claim, exclusive, read_json, write_json
from drivewm.core.parallel import run_jobs
from drivewm.core.progress import track
from drivewm.core.scenario import Scenario
from drivewm.sim.episode import USUAL, Conditions, Episode, Watcher, run_episode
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


Job = tuple[Trial, Scenario, Path]


def video_path(out: Path, index: int) -> Path:
    return out / "routes" / f"{index:04d}.mp4"


def _drive(job: Job) -> None:
    trial, scenario, path = job
    town = load_town(scenario.town, trial.maps)
    with trial.film(path.with_suffix(".mp4")) if trial.film else nullcontext() as watch:
        episode = run_episode(
            trial.make_simulator(), trial.make_agent, scenario, town, trial.rules, watch, trial.conditions
        )
    write_json(path, {"record": episode.record.model_dump(), "decision_ms": episode.decision_ms})


def _dead_agent() -> Agent:
    raise RuntimeError("the agent's process died")


def _fail(job: Job) -> None:
    trial, scenario, path = job
    _drive((replace(trial, make_agent=_dead_agent), scenario, path))


def run_routes(
    trial: Trial, scenarios: Sequence[Scenario], about: dict[str, Any], out: Path, workers: int, isolate: bool
) -> list[Episode]:
    """`about` identifies the run. It goes into the results, and a folder that holds another run is refused."""
    with exclusive(out):
        claim(out, "drive.json", about, owned=("routes", "results.json", "report.html"))
        paths = [video_path(out, index).with_suffix(".json") for index in range(len(scenarios))]
        jobs = [(trial, scenario, path) for scenario, path in zip(scenarios, paths) if not path.exists()]
        finished = run_jobs(_drive, jobs, workers, isolate=isolate, on_death=_fail)
        for _ in track(finished, "driving", len(paths), done=len(paths) - len(jobs)):
            pass

        episodes = []
        for index, path in enumerate(paths):
            with reading(path, KeyError, TypeError):
                saved = read_json(path)
                episodes.append(
                    Episode(RouteRecord.model_validate(saved["record"] | {"index": index}), saved["decision_ms"])
                )
        records = [episode.record for episode in episodes]
        write_json(out / "results.json", leaderboard_results(records, len(records), trial.rules, about))
    return episodes
