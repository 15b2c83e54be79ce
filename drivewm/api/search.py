"""`drivewm scenarios search` and `drivewm scenarios gallery`."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.api.agents import AgentFactory, choose_agent
from drivewm.api.config import check_at_least, load_config
from drivewm.api.scenarios import template_from
from drivewm.core.errors import InputError
from drivewm.core.files import digest, exclusive
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.core.scenario import Scenario
from drivewm.core.scenario_file import write_scenarios
from drivewm.evaluation.runner import Trial
from drivewm.evaluation.suites import load_routes
from drivewm.report.gallery import write_gallery
from drivewm.report.scenario_clips import film_scenarios
from drivewm.scenarios.docket import Docket
from drivewm.scenarios.resuming import begin_gallery, begin_search, end_search
from drivewm.scenarios.search import METHODS, distinct, search
from drivewm.scenarios.shrinking import shrunk
from drivewm.scenarios.space import Space, every_hazard
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import REVISION, EmbeddedSimulator

MOST_EPISODES = 5000
RISK = "Risk is 1 for an infraction, and less the further the drive stayed from a crash or from being stuck."


def _trial(
    agent: str | AgentFactory,
    model: str | Path | None,
    maps: Path | None,
    towns: set[str],
    config: str | Path,
    overrides: Sequence[str],
    device: str,
) -> tuple[Trial, dict[str, Any], bool]:
    """With all that decides its verdicts, and whether it needs a GPU."""
    chosen = choose_agent(agent, model, load_config(config, overrides).planner, device)
    own_maps = digest(*(load_town(town, maps).opendrive for town in sorted(towns)))
    about = {
        "agent": chosen.name,
        "agent_identity": chosen.identity,
        "simulator_revision": REVISION,
        "maps": own_maps,
    }
    return Trial(partial(EmbeddedSimulator, maps), chosen.make, RULES["bench2drive"], maps), about, chosen.gpu


def search_scenarios(
    source: str | Path | None = None,
    *,
    agent: str | AgentFactory = "planner",
    out: str | Path | None = None,
    episodes: int = 96,
    method: str = "cross-entropy",
    shrink: bool = True,
    video: bool = True,
    model: str | Path | None = None,
    towns: Sequence[str] = (),
    maps: str | Path | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    ray: str | None = None,
    isolate: bool = False,
    restart: bool = False,
) -> dict[str, Any]:
    """Find scenarios that an agent fails and the expert passes, among those of a sentence or a YAML file.

    By default it tries every hazard. A rerun carries on if the search was interrupted or `episodes` has grown,
    unless `restart` is set.
    """
    check_at_least(1, episodes=episodes, workers=workers)
    check_at_least(0, seed=seed)
    if episodes > MOST_EPISODES:
        raise InputError(f"--episodes {episodes}: the limit is {MOST_EPISODES}; search with several seeds")
    if method.lower() not in METHODS:
        raise InputError(f"--method {method}: choose from {', '.join(METHODS)}")
    folder = Path(maps) if maps else None
    templates = [each.in_towns(towns) for each in (every_hazard() if source is None else [template_from(source)])]
    trial, about, gpu = _trial(agent, model, folder, set(templates[0].towns), config, overrides, device)
    about |= {"space": digest(repr([each.values for each in templates])), "method": method.lower(), "seed": seed}
    out, space = Path(out or Path("out") / f"search-{digest(json.dumps(about))[:8]}"), Space(templates, folder)

    with exclusive(out, "cases", "clips"), Workers(workers, isolate, ray, gpu) as pool:
        docket = Docket(trial, out / "cases")
        reused = begin_search(docket, about, episodes, restart)
        try_out = partial(docket.cases, workers=pool)
        sampler = METHODS[method.lower()](space, np.random.default_rng([seed, 6]))
        cases = list(track(search(sampler, episodes, try_out), "searching", episodes))
        found = distinct(cases, space)
        kept = distinct(shrunk(found, try_out), space) if shrink else found
        suite = [_named(case.scenario, number, case.failure) for number, case in enumerate(kept)]
        result = {
            "agent": about["agent"],
            "episodes": episodes,
            "reused": reused,
            "unavoidable": sum(case.agent is None for case in cases),
            "failures": sum(bool(case.failure) for case in cases),
            "distinct_failures": len(found),
            "scenarios": len(suite),
            "infractions": dict(Counter(case.failure for case in kept)),
        }
        if suite:
            result["out"] = str(write_scenarios(out / "failures.json", suite))
        if suite and video:
            verdicts, clips = film_scenarios(trial, suite, out / "clips", pool)
            result["replayed_exactly"] = sum(verdict == case.agent for verdict, case in zip(verdicts, kept))
            text = f"The expert passes each of these in the embedded simulator. {RISK}"
            result["gallery"] = str(write_gallery(out, f"Where {about['agent']} fails", text, clips))
        end_search(out, episodes)
    return result


def _named(scenario: Scenario, number: int, failure: str) -> Scenario:
    words = [str(number), *(hazard.kind for hazard in scenario.hazards[:2]), failure.replace(" ", "_")]
    return scenario.model_copy(update={"name": "-".join(words)})


def scenario_gallery(
    routes: str | Path,
    *,
    agent: str | AgentFactory = "expert",
    out: str | Path | None = None,
    model: str | Path | None = None,
    maps: str | Path | None = None,
    limit: int | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    device: str = "auto",
    workers: int = 1,
    isolate: bool = False,
    restart: bool = False,
) -> dict[str, Any]:
    """Film an agent in each scenario, up to its first infraction, for a page that filters the clips.

    A rerun carries on from an interrupted run, unless `restart` is set.
    """
    check_at_least(1, limit=limit, workers=workers)
    scenarios, folder = load_routes(routes, maps=maps, limit=limit), Path(maps) if maps else None
    towns = {scenario.town for scenario in scenarios if folder}
    trial, about, _ = _trial(agent, model, folder, towns, config, overrides, device)
    about["suite"] = Path(routes).name
    out = Path(out or Path("out") / f"gallery-{digest(json.dumps(about))[:8]}")
    with exclusive(out, "cases", "clips"), Workers(workers, isolate) as pool:
        reused = begin_gallery(out, about, scenarios, restart)
        verdicts, clips = film_scenarios(trial, scenarios, out / "clips", pool)
        page = write_gallery(
            out, about["suite"], f"Driven by {about['agent']} in the embedded simulator. {RISK}", clips
        )
    failures = sum(bool(each.infraction) for each in verdicts)
    return {"clips": len(clips), "reused": reused, "failures": failures, "gallery": str(page)}
