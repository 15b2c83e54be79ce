"""A drive as views, manoeuvres and rewards."""

from collections.abc import Iterable, Sequence

import numpy as np

from drivewm.core.driving import EGO_CENTRE, EGO_FRONT, EGO_LENGTH
from drivewm.core.files import digest
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.clips import frames_at_rate
from drivewm.sim.expert import TOP_SPEED
from drivewm.sim.scoring.criteria import COLLISIONS, SAME_COLLISION_S
from drivewm.training.percepts import Percepts
from drivewm.training.recipe import Job
from drivewm.world.families.manoeuvres import manoeuvres_between
from drivewm.world.families.view import STEP_S, TRACKS, VIEW_VALUES, Place, Sight, sight_of

REVISION = "2"  # raise it whenever the same frames would give other views
SIGHT = np.dtype(
    [("view", "f2", VIEW_VALUES), ("place", "f4", len(Place._fields)), ("time", "f8"), ("frame", "i8")]
)
STEP = np.dtype(
    [
        ("view", "f2", VIEW_VALUES),
        ("action", "f4", 2),
        *((name, "f4") for name in ("gain", "failed", "counts")),
        ("frame", "i8"),
    ]
)
LINES = ("red_light", "stop_infraction")
TAIL = EGO_CENTRE - 0.4 * EGO_LENGTH  # ahead of the rear axle: where the referee sees a line crossed
LANE_SLACK, STRAYING = 0.7, 0.15  # metres from the route that cost nothing, and the cost of each further one


def sight_records(sights: Sequence[Sight], times: Array) -> Array:
    records = np.zeros(len(sights), SIGHT)
    records["view"], records["place"] = [sight.view for sight in sights], [sight.place for sight in sights]
    records["time"] = times
    return records


def steps_of(sights: Array, events: Iterable[tuple[float, str]], rng: np.random.Generator) -> Array:
    """A STEP record for each SIGHT record."""
    steps, places, times = np.zeros(len(sights), STEP), Place(*sights["place"].T), sights["time"]
    along = np.asarray(places.along)
    before = np.insert(along[:-1], 0, along[0])
    steps["view"], steps["frame"] = sights["view"], sights["frame"]
    steps["action"][1:] = manoeuvres_between(places, rng)
    steps["gain"] = (along - before) / (TOP_SPEED * STEP_S) - STRAYING * (np.abs(places.offset) - LANE_SLACK).clip(
        0
    )
    steps["counts"] = 1
    for time, kind in events:
        if kind in COLLISIONS.values():
            (hit,) = np.nonzero((times >= time) & (times - STEP_S < time))
            # The crash itself slows the ego. Taken for braking, it would teach that only who brakes crashes.
            steps["failed"][hit], steps["action"][hit] = 1, steps["action"][(hit - 1).clip(0)]
            steps["counts"][(times - STEP_S >= time) & (times < time + SAME_COLLISION_S)] = 0
        elif (
            kind in LINES
        ):  # blame the steps that take the bonnet over the line, while the signal is still in view
            line = np.interp(time, times, along) + TAIL
            steps["failed"][(along + EGO_FRONT > line) & (before + EGO_CENTRE < line) & (along > before + 0.1)] = 1
    steps["counts"] = np.maximum(steps["counts"], steps["failed"])
    return steps


class Experience:
    """Of logs. It is computed once, for all the families."""

    def __init__(self, job: Job) -> None:
        stages = (job.run.header(stage).identity for stage in ("tokenizer", "signals"))
        self._percepts = Percepts(job, digest("views", REVISION, *stages))

    def of(self, log: Log) -> Array:
        return steps_of(self._percepts.cached(log, self._made), log.events(), np.random.default_rng(len(log)))

    def _made(self, log: Log, rng: np.random.Generator) -> Array:
        frames = frames_at_rate(log.times, STEP_S)
        seen = (pair for some in self._percepts.of(log, frames, TRACKS, STEP_S) for pair in zip(*some[2:]))
        sights = []
        for frame, (tracks, signal) in zip(frames.tolist(), seen):
            course = log.course(frame)
            assert course
            sights.append(sight_of(course, log.world_from_ego[frame], tracks, signal))
        records = sight_records(sights, log.times[frames])
        records["frame"] = frames
        return records
