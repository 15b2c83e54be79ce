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

REVISION = "1"  # raise it whenever the same log would give other records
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


def steps_of(
    times: Array, sights: Sequence[Sight], events: Iterable[tuple[float, str]], rng: np.random.Generator
) -> Array:
    """A STEP record for each sight."""
    steps, places = np.zeros(len(times), STEP), Place(*np.array([sight.place for sight in sights]).T)
    along = np.asarray(places.along)
    before = np.insert(along[:-1], 0, along[0])
    steps["view"], steps["action"][1:] = [sight.view for sight in sights], manoeuvres_between(places, rng)
    steps["gain"] = (along - before) / (TOP_SPEED * STEP_S) - STRAYING * (np.abs(places.offset) - LANE_SLACK).clip(
        0
    )
    steps["counts"] = 1
    for time, kind in events:
        if kind in COLLISIONS.values():
            steps["failed"][(times >= time) & (times - STEP_S < time)] = 1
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
        return np.array(self._percepts.cached(log, self._made))

    def _made(self, log: Log, rng: np.random.Generator) -> Array:
        frames = frames_at_rate(log.times, STEP_S)
        seen = (pair for some in self._percepts.of(log, frames, TRACKS, STEP_S) for pair in zip(*some[2:]))
        sights = []
        for frame, (tracks, signal) in zip(frames.tolist(), seen):
            course = log.course(frame)
            assert course
            sights.append(sight_of(course, log.world_from_ego[frame], tracks, signal))
        steps = steps_of(log.times[frames], sights, log.events(), rng)
        steps["frame"] = frames
        return steps
