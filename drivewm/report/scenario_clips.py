"""Scenarios as an agent drives them, for a gallery."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drivewm.core.errors import reading
from drivewm.core.files import digest, read_json, write_json
from drivewm.core.hazards import Hazard
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.core.scenario import Scenario
from drivewm.evaluation.runner import Trial
from drivewm.report.gallery import Clip
from drivewm.report.replay import ONLOOKER, filming
from drivewm.scenarios.verdict import CRASHED, Verdict, judge

type Job = tuple[Trial, Scenario, Path]


def _film(job: Job) -> None:
    trial, scenario, video = job
    write_json(video.with_suffix(".json"), judge(trial, scenario, video).model_dump())


def _died(job: Job) -> None:
    write_json(job[2].with_suffix(".json"), CRASHED.model_dump())


def _numbers(hazard: Hazard) -> str:
    values = hazard.model_dump(exclude={"kind", "at", "actors"}, exclude_none=True)
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _clip(scenario: Scenario, verdict: Verdict, video: Path) -> Clip:
    weather, ending = scenario.weather_at(0), verdict.infraction.replace("_", " ") or "arrived"
    notes = [f"{ending} at {verdict.time:g} s and {verdict.speed:.1f} m/s", *map(_numbers, scenario.hazards)]
    kinds, sky = [hazard.kind for hazard in scenario.hazards], f"{weather.condition} {weather.time_of_day}"
    return Clip(video, scenario.name, "; ".join(filter(None, notes)), kinds, sky, verdict.risk)


def film_scenarios(
    trial: Trial, scenarios: Sequence[Scenario], folder: Path, workers: Workers
) -> tuple[list[Verdict], list[Clip]]:
    trial = replace(trial, film=filming, conditions=replace(trial.conditions, onlooker=ONLOOKER))
    jobs = [(trial, each, folder / f"{digest(each.model_dump_json())}.mp4") for each in scenarios]
    new = [job for job in jobs if not job[2].with_suffix(".json").exists()]
    for _ in track(workers.run(_film, new, _died), "filming", len(jobs), done=len(jobs) - len(new)):
        pass
    with reading(folder):
        verdicts = [Verdict.model_validate(read_json(video.with_suffix(".json"))) for _, _, video in jobs]
    return verdicts, [_clip(scenario, verdict, video) for (_, scenario, video), verdict in zip(jobs, verdicts)]
