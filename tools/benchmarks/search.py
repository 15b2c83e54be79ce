"""Distinct avoidable failures of `scenarios search`, over those of random sampling from the same scenarios.

Every scenario tried is an episode, also one that the expert fails. Failures are counted before shrinking.
It takes most of an hour on two cores, so it keeps its verdicts in out/bench-search and resumes.
"""

from pathlib import Path
from typing import Any

import drivewm
from drivewm.cli.options import cores

AGENTS, SEEDS, EPISODES = ("policy", "planner"), (1, 2, 3), 96  # the search was tuned on seed 0


def _found(agent: str, method: str, seed: int) -> int:
    out = Path("out/bench-search") / f"{agent}-{method}-{seed}"
    options: dict[str, Any] = {"episodes": EPISODES, "shrink": False, "video": False, "workers": cores(None)}
    return drivewm.search_scenarios(agent=agent, method=method, seed=seed, out=out, **options)["distinct_failures"]


def run() -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for agent in AGENTS:
        ours, random = ([_found(agent, method, seed) for seed in SEEDS] for method in ("cross-entropy", "random"))
        figures[agent] = {"ratio": sum(ours) / max(sum(random), 1), "search": ours, "random": random}
    ratio = min(each["ratio"] for each in figures.values())
    return {"ratio": ratio, "peer": "random sampling", "episodes": EPISODES, **figures}
