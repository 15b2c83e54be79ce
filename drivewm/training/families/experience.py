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
from drivewm.world.families.view import LANE_WIDTH, STEP_S, TRACKS, VIEW_VALUES, Place, Sight, sight_of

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
CRUISING, LANE_SLACK = 7.0, 0.7  # m/s, and metres
# What a step loses for each m/s and each metre by which it departs from the expert's wish, and for the other lane.
SPEEDING, STRAYING, WRONG_SIDE = 0.6, 0.15, 0.7


def sight_records(sights: Sequence[Sight], times: Array) -> Array:
    records = np.zeros(len(sights), SIGHT)
    records["view"], records["place"] = [sight.view for sight in sights], [sight.place for sight in sights]
    records["time"] = times
    return records


def _gains(places: Place, actions: Array, advice: Array) -> Array:
    """Of each step. Infractions alone are too rare for a small model, which then dreams its way through cars."""
    speed, offset, wanted = np.asarray(places.speed), np.asarray(places.offset), advice["wanted_offsets"]
    # The expert knows what is coming, and brakes at the last moment. Who has to look must be earlier, and slower.
    calm = np.minimum(advice["wanted_speed"][:-1], advice["wanted_speed"][1:]).clip(max=CRUISING)
    return (
        np.diff(places.along) / (TOP_SPEED * STEP_S)
        - SPEEDING * (speed[1:] - calm).clip(0)
        - STRAYING * (abs(offset - wanted[:, 0])[1:] - LANE_SLACK).clip(0)
        - WRONG_SIDE * abs(actions[:, 1].clip(0) - (wanted[:-1, 3] / LANE_WIDTH).clip(0, 1))
    )


def steps_of(sights: Array, advice: Array, events: Iterable[tuple[float, str]], rng: np.random.Generator) -> Array:
    """A STEP record for each SIGHT record, given as many ADVICE records."""
    steps, places, times = np.zeros(len(sights), STEP), Place(*sights["place"].T), sights["time"]
    along = np.asarray(places.along)
    before = np.insert(along[:-1], 0, along[0])
    steps["view"], steps["frame"] = sights["view"], sights["frame"]
    steps["action"][1:] = manoeuvres_between(places, rng)
    steps["gain"][1:] = _gains(places, steps["action"][1:], advice)
    steps["counts"] = 1
    for time, kind in events:
        if kind in COLLISIONS.values():
            (hit,) = np.nonzero((times >= time) & (times - STEP_S < time))
            # The crash itself slows the ego. Taken for braking, it would teach that only who brakes crashes.
            steps["failed"][hit], steps["action"][hit] = 1, steps["action"][(hit - 1).clip(0)]
            steps["counts"][(times - STEP_S >= time) & (times < time + SAME_COLLISION_S)] = 0
        elif kind in LINES:
            # Blame the steps that take the bonnet over the line, while the signal is still in view.
            line = np.interp(time, times, along) + TAIL
            steps["failed"][(along + EGO_FRONT > line) & (before + EGO_CENTRE < line) & (along > before + 0.1)] = 1
    steps["counts"] = np.maximum(steps["counts"], steps["failed"])
    return steps


class Experience:
    """Of logs. It is computed once, for all the families."""

    def __init__(self, job: Job) -> None:
        stages = job.run.identity("objects", "tokenizer", "signals")
        self._percepts = Percepts(job, digest("views", REVISION, stages))

    def of(self, log: Log) -> Array:
        sights, advised = np.load(self._percepts.cached(log, self._made)), log.advice()
        assert advised
        return steps_of(sights, advised[1][sights["frame"]], log.events(), np.random.default_rng(len(log)))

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
