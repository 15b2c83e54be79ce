"""Following perceived objects from frame to frame."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from drivewm.core.forecast import KINDS, PEDESTRIAN
from drivewm.core.geometry import Array, transform_points, wrap_angle, yaw_of
from drivewm.world.objects import is_person

# All float32, so that an array of them is also a tensor. A place with no score is empty.
TRACK = np.dtype(
    [
        ("centre", "f4", 3),
        ("size", "f4", 3),
        ("yaw", "f4"),
        ("kind", "f4"),
        ("score", "f4"),
        ("age", "f4"),  # steps since it was first seen
        ("missed", "f4"),  # steps since it was last seen
        ("listed", "f4"),  # whether the frame's layout shows it
        ("velocity", "f4", 2),  # over the ground, in the last step
        ("earlier_velocity", "f4", 2),
        ("identity", "f4"),  # a number that stays with it, where somebody has given it one
        ("turn", "f4"),  # radians in the last step
        ("held", "f4"),  # whether it keeps the speed that an edit gave it
    ]
)
TRACK_VALUES = TRACK.itemsize // 4
SIZES = ((4.5, 1.85, 1.5), (1.8, 0.6, 1.75), (0.5, 0.6, 1.75), (0.7, 2.4, 1.1))
TOP_SPEEDS = np.array([13.0, 5.0, 1.5, 0.0])  # of each kind, for an object whose velocity is not yet known
SLACK = np.array([2.0, 1.5, 1.2, 1.2])  # metres that each kind may be from where it was expected
REMEMBERED = 2  # steps that a hidden object is kept
MOVING = 1.5  # m/s, above which its motion tells an object's front from its back
WALKING = 0.7  # m/s
SAME_PLACE = 0.8  # of the two objects' mean length


def as_values(tracks: Array) -> Array:
    return tracks[..., None].view(np.float32)


def as_tracks(values: Array) -> Array:
    return np.ascontiguousarray(values).view(TRACK)[..., 0]


def padded(tracks: Array, places: int) -> Array:
    """Exactly `places` tracks. Those that matter most to the ego are kept: the nearest to its way ahead."""
    tracks = tracks[tracks["score"] > 0]
    if len(tracks) > places:
        x, y, _ = tracks["centre"].T
        tracks = tracks[np.argsort(np.hypot(np.minimum(x, x / 2), 1.5 * y), kind="stable")[:places]]
    filled = np.zeros(places, TRACK)
    filled[: len(tracks)] = tracks
    return filled


def new_tracks(boxes: Array) -> Array:
    tracks = np.zeros(len(boxes), TRACK)
    for name in ("centre", "size", "yaw", "score"):
        tracks[name] = boxes[name]
    tracks["kind"] = (boxes["label"][:, None] == np.array(KINDS, "S")).argmax(1)
    return tracks


def invented_tracks(kind: int, place: tuple[float, float], yaw: float, velocity: tuple[float, float]) -> Array:
    """One object of its kind's usual size, as if it had long been followed."""
    tracks = np.zeros(1, TRACK)
    tracks["centre"], tracks["size"], tracks["yaw"] = (*place, SIZES[kind][2] / 2), SIZES[kind], yaw
    tracks["kind"], tracks["score"], tracks["age"], tracks["listed"] = kind, 0.9, 3, 1
    tracks["velocity"] = tracks["earlier_velocity"] = velocity
    return tracks


def seen_from(tracks: Array, before_from_now: Array) -> Array:
    """(..., N) tracks in the frame that the ego has moved to."""
    now_from_before, moved = np.linalg.inv(before_from_now), tracks.copy()
    moved["centre"][..., :2] = transform_points(now_from_before, tracks["centre"][..., :2])
    moved["yaw"] = wrap_angle(tracks["yaw"] + yaw_of(now_from_before)[..., None])
    for name in ("velocity", "earlier_velocity"):
        moved[name] = tracks[name] @ before_from_now[..., :2, :2]
    return moved


def stepped(tracks: Array, centre: Array, yaw: Array, step_s: float) -> Array:
    """The tracks one step later, at the given (..., 2) places."""
    later = tracks.copy()
    later["earlier_velocity"], later["velocity"] = (
        tracks["velocity"],
        (centre - tracks["centre"][..., :2]) / step_s,
    )
    later["centre"][..., :2], later["yaw"], later["turn"] = centre, yaw, wrap_angle(yaw - tracks["yaw"])
    later["age"], later["listed"] = tracks["age"] + 1, 1
    return later


def follow(tracks: Array, boxes: Array, before_from_now: Array, step_s: float) -> Array:
    """The tracks of the next frame, from its perceived boxes."""
    old, found = seen_from(tracks[tracks["score"] > 0], before_from_now), new_tracks(boxes)
    old["held"] = 0  # what is seen overrules an edit
    expected = old["centre"][:, :2] + step_s * old["velocity"]
    # On a fast road, a vehicle that was just found is nearer to keeping pace with the ego than to standing.
    keeping_pace = np.where(old["age"][:, None] > 0, expected, tracks["centre"][tracks["score"] > 0, :2])
    costs = np.minimum(_costs(old, expected, found, step_s), 0.2 + _costs(old, keeping_pace, found, step_s))
    rows, columns = linear_sum_assignment(costs.clip(max=1))
    rows, columns = (side[costs[rows, columns] < 1] for side in (rows, columns))

    seen = found[columns]
    shift = (seen["centre"] - old["centre"][rows])[:, :2]
    moving = np.hypot(*shift.T) > MOVING * step_s
    front = np.where(moving, np.arctan2(shift[:, 1], shift[:, 0]), old["yaw"][rows])
    yaw = wrap_angle(seen["yaw"] + np.pi * (np.cos(seen["yaw"] - front) < 0))
    # A scan hardly shows which way a person faces, but people walk forwards.
    walking = (seen["kind"] == PEDESTRIAN) & (np.hypot(*shift.T) > WALKING * step_s)
    yaw = np.where(walking, np.arctan2(shift[:, 1], shift[:, 0]), yaw)
    followed = stepped(old[rows], seen["centre"][:, :2], yaw, step_s)
    followed["turn"] = wrap_angle(2 * followed["turn"]) / 2  # a front that swaps ends is no turn
    followed["turn"][walking & (old["age"][rows] == 0)] = 0
    followed["size"] += (seen["size"] - followed["size"]) / 2
    followed["score"], followed["kind"], followed["missed"] = seen["score"], seen["kind"], 0

    hidden = np.delete(stepped(old, expected, old["yaw"], step_s), rows)
    hidden["missed"], hidden["listed"] = hidden["missed"] + 1, 0
    hidden = hidden[(hidden["missed"] <= REMEMBERED) & (hidden["age"] > hidden["missed"])]
    born = np.delete(found, columns)
    return padded(np.concatenate([followed, born, apart_from(hidden, found)]), len(tracks))


def _costs(old: Array, expected: Array, found: Array, step_s: float) -> Array:
    """(old, found): under one where the two may be the same object."""
    dx, dy = np.moveaxis(found["centre"][:, :2] - expected[:, None], -1, 0)
    cos, sin, kind = np.cos(old["yaw"])[:, None], np.sin(old["yaw"])[:, None], old["kind"].astype(int)[:, None]
    reach = SLACK[kind] + step_s * np.where(old["age"][:, None] > 0, 0.15, 1.0) * TOP_SPEEDS[kind]
    unlike = is_person(kind) != is_person(found["kind"])
    return np.hypot((dx * cos + dy * sin) / reach, (dy * cos - dx * sin) / SLACK[kind]) + unlike


def apart_from(tracks: Array, others: Array) -> Array:
    """The tracks that stand where none of the others does."""
    others = others[others["score"] > 0]
    dx, dy = np.moveaxis(tracks["centre"][:, None, :2] - others["centre"][:, :2], -1, 0)
    cos, sin = np.cos(others["yaw"]), np.sin(others["yaw"])
    room = SAME_PLACE * (tracks["size"][:, None, :2] + others["size"][:, :2]).clip(2.5) / 2
    touching = (abs(dx * cos + dy * sin) < room[..., 0]) & (abs(dy * cos - dx * sin) < room[..., 1])
    return tracks[~touching.any(1)]
