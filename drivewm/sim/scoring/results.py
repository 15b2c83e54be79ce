"""Results in the Leaderboard's JSON format."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from drivewm.core.errors import InputError, reading
from drivewm.core.files import check_version, read_json
from drivewm.sim.scoring.rules import KINDS, OFF_LANES, RULES, SINCE_LB2, TOO_SLOW, Rules, rules_named

FORMAT, VERSION = "drivewm-results", 1
BENCH2DRIVE_ROUTES = 220
ROUNDING = 0.1  # of a route's score, since files round their scores and the percentages in their messages
LABELS = {
    "score_composed": "Avg. driving score",
    "score_route": "Avg. route completion",
    "score_penalty": "Avg. infraction penalty",
    "collisions_pedestrian": "Collisions with pedestrians",
    "collisions_vehicle": "Collisions with vehicles",
    "collisions_layout": "Collisions with layout",
    "red_light": "Red lights infractions",
    "stop_infraction": "Stop sign infractions",
    "outside_route_lanes": "Off-road infractions",
    "route_dev": "Route deviations",
    "route_timeout": "Route timeouts",
    "vehicle_blocked": "Agent blocked",
    "yield_emergency_vehicle_infractions": "Yield emergency vehicles infractions",
    "scenario_timeouts": "Scenario timeouts",
    "min_speed_infractions": "Min speed infractions",
}


class Scores(BaseModel):
    score_route: float = Field(ge=0, le=100)
    score_penalty: float = 1.0
    score_composed: float = 0.0

    def agree_with(self, score: float) -> bool:
        return abs(self.score_composed - score) <= ROUNDING

    @property
    def add_up(self) -> bool:
        """Whether they are as an evaluator leaves them. Blank or edited scores tell nothing of its rules."""
        return self.score_composed > 0 and self.agree_with(self.score_route * self.score_penalty)


class RouteRecord(BaseModel):
    index: int = 0
    route_id: str
    status: str
    num_infractions: int = 0
    infractions: dict[str, list[str]]
    scores: Scores
    meta: dict[str, Any] = {}

    @property
    def succeeded(self) -> bool:
        """Bench2Drive's success: finished, with no infraction other than slowness."""
        clean = not any(messages for kind, messages in self.infractions.items() if kind != TOO_SLOW)
        return clean and self.status in ("Completed", "Perfect")

    def scored(self, rules: Rules) -> "RouteRecord":
        completion, penalty = self.scores.score_route, rules.penalty(self.infractions)
        scores = Scores(
            score_route=completion, score_penalty=round(penalty, 6), score_composed=round(completion * penalty, 6)
        )
        return self.model_copy(
            update={"scores": scores, "num_infractions": sum(map(len, self.infractions.values()))}
        )


class _Checkpoint(BaseModel):
    records: list[RouteRecord]
    progress: list[int] = []


def _read(path: Path) -> tuple[dict[str, Any], _Checkpoint]:
    results = read_json(path)
    if not isinstance(results, dict) or "_checkpoint" not in results:
        raise InputError(f"{path}: not a Leaderboard results file (it has no _checkpoint)")
    if "drivewm" in results:
        check_version(path, results["drivewm"], FORMAT, VERSION)
    with reading(path):
        checkpoint = _Checkpoint.model_validate(results["_checkpoint"])
    if not checkpoint.records:
        raise InputError(f"{path}: no route has a record")
    return results, checkpoint


def _scored(record: RouteRecord, rules: Rules, path: Path) -> RouteRecord:
    with reading(f"{path}: {record.route_id}"):
        if unknown := [kind for kind, messages in record.infractions.items() if messages and kind not in KINDS]:
            raise ValueError(f"unknown kind of infraction {unknown[0]!r}")
        return record.scored(rules)


def rules_of(path: Path) -> Rules:
    """The rules that a file was made under: those that it names, or else those that give the scores in it."""
    results, checkpoint = _read(path)
    if "drivewm" in results:
        return rules_named(str(results["drivewm"].get("rules")))
    if "eval num" in results or "scenario_name" in results["_checkpoint"]["records"][0]:
        names = ["bench2drive"]
    elif any(kind in record.infractions for record in checkpoint.records for kind in SINCE_LB2):
        names = ["lb2", "lb2.1", "bench2drive"]
    else:
        names = ["lb1", "longest6"]
    stated = [record for record in checkpoint.records if record.scores.add_up]
    if not stated and "lb2" in names:
        raise InputError(f"{path}: does not say which rules it is for; pass --rules lb2, lb2.1 or bench2drive")
    objections = []
    for name in names:
        pairs = ((record, _scored(record, RULES[name], path).scores.score_composed) for record in stated)
        odd = next(((record, ours) for record, ours in pairs if not record.scores.agree_with(ours)), None)
        if odd is None:
            return RULES[name]
        objections.append(f"{odd[0].route_id} has {odd[0].scores.score_composed:g} where {name} gives {odd[1]:g}")
    raise InputError(
        f"{path}: was scored under no rules that are known, as {objections[0]}; choose some with --rules"
    )


def stated_scores(path: Path) -> list[Scores]:
    """Each record's scores as the file has them."""
    return [record.scores for record in _read(path)[1].records]


def _refuse_repeats(records: Sequence[RouteRecord], planned: int, ours: bool, path: Path) -> None:
    """A route with several records would outweigh the others, unless the run planned as many for each.

    Leaderboard 1.0 gives a route's repetitions one id, and our own routes may share a name. Their indexes differ.
    """
    counts = Counter(record.route_id for record in records)
    route_id, most = counts.most_common(1)[0]
    distinct = len({record.index for record in records}) == len(records) <= planned
    even = planned % most == 0 and all(count == most for count in list(counts.values())[:-1])
    if most > 1 and not (distinct and (ours or even)):
        raise InputError(f"{path}: {route_id} has {most} records, and would count that often; keep one")


def read_results(path: Path, rules: Rules) -> tuple[list[RouteRecord], int]:
    """The records, scored anew under `rules`, and the number of routes that were planned."""
    results, checkpoint = _read(path)
    records = [_scored(record, rules, path) for record in checkpoint.records]
    # Bench2Drive's merged files leave out the progress, and always stand for its whole suite.
    planned = checkpoint.progress[-1] if checkpoint.progress else BENCH2DRIVE_ROUTES * ("eval num" in results)
    _refuse_repeats(records, planned or len(records), "drivewm" in results, path)
    return records, max(planned, len(records))


def _amount(record: RouteRecord, kind: str, rules: Rules) -> float:
    messages = record.infractions.get(kind, [])
    if kind != OFF_LANES or rules.first_generation:
        return len(messages)
    return sum(float(metres) for message in messages for metres in re.findall(r"([\d.]+) meters", message)) / 1000


def _infraction_rates(records: Sequence[RouteRecord], rules: Rules) -> dict[str, float]:
    """Leaderboard 1.0 adds up each route's rate. Later ones divide the totals, and give off-lane driving in km."""
    kilometres = [record.meta["route_length"] * record.scores.score_route / 100_000 for record in records]
    rates = {}
    for kind in rules.kinds:
        amounts = [_amount(record, kind, rules) for record in records]
        if rules.first_generation:
            rates[kind] = sum(amount / max(km, 0.001) for amount, km in zip(amounts, kilometres))
        else:
            rates[kind] = sum(amounts) / (1 if kind == OFF_LANES else max(sum(kilometres), 0.001))
    return rates


def leaderboard_results(
    records: Sequence[RouteRecord], planned: int, rules: Rules, about: dict[str, Any]
) -> dict[str, Any]:
    """The whole file. `about` goes under the key "drivewm", which the Leaderboard's tools ignore."""
    columns = {name: [getattr(record.scores, name) for record in records] for name in Scores.model_fields}
    means = {name: sum(column) / planned for name, column in columns.items()}
    rates = _infraction_rates(records, rules)
    failures = [
        [record.route_id, record.index, record.status] for record in records if record.status.startswith("Failed")
    ]
    totals = {
        "total_length": "route_length",
        "duration_game": "duration_game",
        "duration_system": "duration_system",
    }
    meta = {total: sum(record.meta[name] for record in records) for total, name in totals.items()}
    perfect = all(record.status == "Perfect" for record in records)
    overall = {
        "index": -1,
        "route_id": -1,
        "status": "Failed" if failures else "Perfect" if perfect else "Completed",
        "infractions": rates,
        "scores" if rules.first_generation else "scores_mean": means,
        "scores_std_dev": {
            name: statistics.stdev(column) if len(column) > 1 else 0 for name, column in columns.items()
        },
        "meta": meta | {"exceptions": failures},
    }
    figures = {label: (means | rates)[name] for name, label in LABELS.items() if name in means | rates}
    return {
        "_checkpoint": {
            "global_record": overall,
            "progress": [len(records), planned],
            "records": [record.model_dump() for record in records],
        },
        "entry_status": "Finished" if len(records) == planned else "Started",
        "eligible": False,  # only the official evaluator's results are
        "sensors": [],
        "values": [f"{value:.3f}" for value in figures.values()],
        "labels": list(figures),
        "drivewm": {"format": FORMAT, "version": VERSION, **about},
    }
