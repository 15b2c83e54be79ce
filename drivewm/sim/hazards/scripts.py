"""Finding room for hazards on a route."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drivewm.core.hazards import HAZARDS, CutIn, Hazard, JunctionHazard, Obstacle, Replay
from drivewm.sim.hazards.junction import JunctionScript, find_meeting
from drivewm.sim.hazards.replay import ReplayScript
from drivewm.sim.hazards.road import CrossingScript, CutInScript, LeadBrakeScript, ObstacleScript
from drivewm.sim.hazards.stage import Script, open_road
from drivewm.sim.maps.routing import LaneRoute
from drivewm.sim.maps.town import Town

ROAD_SCRIPTS: dict[str, Any] = {
    "lead_brake": LeadBrakeScript,
    "cut_in": CutInScript,
    "hidden_pedestrian": CrossingScript,
    "crossing_cyclist": CrossingScript,
    "obstacle": ObstacleScript,
}
SLIDE = 60  # a hazard may move this far down the route to find open road
RUN_UP = 35.0  # from the start, for the ego to get up to speed
APART = 60.0


def script_for(hazard: Hazard, town: Town, way: LaneRoute) -> Script | None:
    """None where the route has no place for it."""
    if isinstance(hazard, Replay):
        return ReplayScript(hazard) if hazard.at < way.route.length else None
    if isinstance(hazard, JunctionHazard):
        meeting = find_meeting(hazard, town.network, way)
        return JunctionScript(hazard, meeting) if meeting else None
    kind = ROAD_SCRIPTS[hazard.kind]
    before, after = kind.NEEDS
    for at in (hazard.at + slide for slide in range(SLIDE)):
        if open_road(town, way, at - before, at + after):
            return kind(hazard, at)
    return None


def place_hazard(
    kind: str, near: float, taken: Sequence[Hazard], town: Town, way: LaneRoute, rng: np.random.Generator
) -> Hazard | None:
    """A hazard of this kind at the first spot from `near` on that suits it and is clear of the others."""
    hazard = HAZARDS[kind](kind=kind, at=round(max(near, RUN_UP)))
    script = script_for(hazard, town, way)
    others = (script_for(other, town, way) for other in taken)
    if script is None or any(other and abs(other.at - script.at) < APART for other in others):
        return None
    looks: dict[str, Any] = {}
    if isinstance(hazard, CutIn):
        looks["vehicle"] = str(rng.choice(["car", "car", "truck"]))
    elif isinstance(hazard, Obstacle):
        looks["object"] = str(rng.choice(["car", "truck", "barrier"]))
    at = script.meeting.mouth if isinstance(script, JunctionScript) else script.at
    return hazard.model_copy(update=looks | {"at": float(round(at))})


def scatter_hazards(town: Town, way: LaneRoute, spacing: float, rng: np.random.Generator) -> tuple[Hazard, ...]:
    """One hazard for every `spacing` metres, of a random kind among those that fit there."""
    hazards: list[Hazard] = []
    for start in np.arange(0, way.route.length - spacing / 2, spacing):
        spots = (start + spacing * share for share in (0.25, 0.5, 0.75, 0.0))
        tries = ((kind, spot) for spot in spots for kind in rng.permutation(list(HAZARDS)).tolist())
        if hazard := next(
            filter(None, (place_hazard(kind, spot, hazards[-2:], town, way, rng) for kind, spot in tries)), None
        ):
            hazards.append(hazard)
    return tuple(hazards)
