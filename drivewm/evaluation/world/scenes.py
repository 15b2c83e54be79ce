"""Whether a scene lasts: edits over 2 s, and the road over 20 s."""

from collections import defaultdict

import numpy as np
from scipy.ndimage import gaussian_filter

from drivewm.core.action import integrate
from drivewm.core.forecast import VEHICLE
from drivewm.core.geometry import Array, transform_points
from drivewm.core.grid import BevGrid
from drivewm.evaluation.world.subject import Figures, Need, Subject, Unmeasurable, share
from drivewm.world.edits import add_object, remove_object
from drivewm.world.film import stack_tokens
from drivewm.world.state import TokenState
from drivewm.world.tracks import new_tracks

FUTURES = 4
EDIT_S, LONG_S = 2.0, 20.0
INSERTED_AT, INSERTED_SPEED = 18.0, 5.0
FASTEST = 9.0  # m/s that the inserted vehicle could plausibly average
LONG_SPEED, CURVATURES = 6.0, np.arange(-0.14, 0.141, 0.01)
MOST_DRIVABLE = 0.6  # of the grid; more is a blank, and no road


STRAIGHT_ON = Need(
    "the ego going straight on at over 3 m/s",
    lambda moment: bool(moment.speed > 3 and abs(moment.recorded[:, 1]).max() < 0.005),
)


def _vehicles_at_end(subject: Subject, state: TokenState, actions: Array, seed: int) -> list[Array]:
    """For each future, the vehicles that its last tokens decode to, as (N, 2) places in the first frame."""
    model = subject.model
    tokens = stack_tokens(model.sample(state, np.tile(actions, (FUTURES, 1, 1)), subject.sampling, seed))
    ends, start_from_end = (
        map(new_tracks, model.perception.decode(tokens[:, -1]).objects),
        integrate(actions, model.step_s)[-1],
    )
    return [
        transform_points(start_from_end, objects["centre"][objects["kind"] == VEHICLE, :2]) for objects in ends
    ]


def _drove_on(places: Array) -> bool:
    travelled = places[:, 0] - INSERTED_AT
    return bool(((travelled > 1) & (travelled < FASTEST * EDIT_S) & (abs(places[:, 1]) < 2)).any())


def measure_edits(subject: Subject) -> Figures:
    """Insert a moving vehicle in an empty lane, and remove one that stands."""
    hits: dict[str, list[bool]] = defaultdict(list)
    steps = round(EDIT_S / subject.model.step_s)
    # Not every moment has room for an edit, so more are drawn, and it stops when it has enough.
    wanted = subject.count(0.6)
    for seed, moment in enumerate(
        subject.moments("edits", 0.6 + 10 / subject.samples, steps, STRAIGHT_ON), subject.seed
    ):
        state = edited = subject.state(moment)
        tracks = state.tracks[0][state.tracks[0]["score"] > 0]
        x, y, _ = tracks["centre"].T
        empty = not ((x > 0) & (x < 2 * INSERTED_AT) & (abs(y) < 2.5)).any()
        standing = (tracks["kind"] == VEHICLE) & (tracks["age"] > 1) & (np.hypot(*tracks["velocity"].T) < 0.7)
        removed = tracks["centre"][standing & (x > 15) & (x < 40), :2][:1]
        if empty:
            edited = add_object(edited, "vehicle", INSERTED_AT, 0.0, speed=INSERTED_SPEED, hold=False)
        for place in removed:
            edited = remove_object(edited, *place)
        for suffix, start in (("", edited), ("_unedited", state)) if edited is not state else ():
            for places in _vehicles_at_end(subject, start, moment.recorded, seed):
                hits[f"inserted_vehicle_drives_on{suffix}"] += [_drove_on(places)] * empty
                hits[f"removed_vehicle_is_gone{suffix}"] += [
                    (np.hypot(*(places - at).T) > 2).all() for at in removed
                ]
        if not (wanted := wanted - (edited is not state)):
            break
    figures: Figures = {name: share(values) for name, values in sorted(hits.items()) if values}
    counts = {
        "insertions": len(hits["inserted_vehicle_drives_on"]),
        "removals": len(hits["removed_vehicle_is_gone"]),
    }
    if not figures:
        raise Unmeasurable("no clip that was drawn has an empty lane, or a standing vehicle 15 to 40 m ahead")
    return counts | figures


def _best_arc(drivable: Array, grid: BevGrid) -> tuple[float, float]:
    """The curvature that keeps best to the road for the next 15 m, and the share of that arc which is drivable."""
    actions = np.stack([np.ones_like(CURVATURES), CURVATURES], axis=1)[:, None].repeat(15, axis=1)
    row, column, _ = grid.locate(integrate(actions, 1.0)[..., :2, 2])
    best = (gaussian_filter(drivable, 1.5 / grid.cell_x)[row, column].mean(1) - abs(CURVATURES)).argmax()
    return CURVATURES[best], (drivable[row, column][best] > 0.5).mean()


def _is_road(drivable: Array, grid: BevGrid) -> bool:
    return bool(_best_arc(drivable, grid)[1] > 0.9 and (drivable > 0.5).mean() < MOST_DRIVABLE)


def measure_long_run(subject: Subject) -> Figures:
    """Along the imagined road for 20 s, far beyond anything that the context showed."""
    hits: dict[str, list[bool]] = defaultdict(list)
    model, grid = subject.model, subject.model.perception.grid
    for seed, moment in enumerate(subject.moments("long runs", 0.15, 2, STRAIGHT_ON), subject.seed):
        rollout, verdicts = model.rollout(subject.state(moment), FUTURES, subject.sampling, seed), []
        for _ in range(round(LONG_S / model.step_s)):
            curvatures = [_best_arc(drivable, grid)[0] for drivable in rollout.state.maps[:, 1].cpu().numpy()]
            rollout.step(np.array([[(LONG_SPEED, curvature)] for curvature in curvatures]))
            verdicts.append([_is_road(drivable, grid) for drivable in rollout.state.maps[:, 1].cpu().numpy()])
        hits["road_after_one_frame"] += verdicts[0]
        hits["road_after_20s"] += verdicts[-1]
    return {"futures": len(hits["road_after_20s"])} | {name: share(v) for name, v in hits.items()}
