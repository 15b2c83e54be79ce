"""`drivewm score`."""

from pathlib import Path
from typing import Any

from drivewm.core.progress import say
from drivewm.evaluation.summary import summarise
from drivewm.sim.scoring.results import read_results, rules_of, stated_scores
from drivewm.sim.scoring.rules import rules_named


def score(path: str | Path, *, rules: str | None = None) -> dict[str, Any]:
    """Score a Leaderboard results file anew from its infractions. `rules` defaults to the file's own."""
    chosen = rules_named(rules) if rules else rules_of(Path(path))
    records, planned = read_results(Path(path), chosen)
    stated = stated_scores(Path(path))
    changed = sum(not own.agree_with(record.scores.score_composed) for own, record in zip(stated, records))
    if changed:
        say(f"{path}: under the {chosen.name} rules, {changed} of its routes score otherwise than it says")
    route_scores = [{"route_id": record.route_id, **record.scores.model_dump()} for record in records]
    return {
        "rules": chosen.name,
        **summarise(records, planned),
        "routes_scored_otherwise": changed,
        "route_scores": route_scores,
    }
