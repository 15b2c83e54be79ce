"""Captions from metadata. They describe the past and the present only, so they leak no future."""

from collections import Counter

import numpy as np

from drivewm.core.action import STANDSTILL, Action
from drivewm.core.geometry import Array
from drivewm.core.log import Log

NEARBY = 30.0


def manoeuvre(actions: Array, times: Array, index: int) -> str:
    """What the ego did on its way into frame `index`, given the actions between frames."""
    if not len(actions):
        return ""
    last = max(index - 1, 0)
    earlier = min(int(np.searchsorted(times, times[last] - 1.0)), last)
    action = Action(*actions[last])
    acceleration = (action.speed - actions[earlier, 0]) / max(times[last] - times[earlier], 0.5)
    if abs(action.speed) < STANDSTILL:
        return "stopped"
    if abs(action.curvature) > 0.025:
        return "turning left" if action.curvature > 0 else "turning right"
    if abs(acceleration) > 1.0:
        return "speeding up" if acceleration > 0 else "slowing down"
    return "driving straight"


def describe_objects(boxes: Array | None) -> str:
    """The two commonest kinds of labelled object nearby, such as "several cars and a van nearby"."""
    if boxes is None:
        return ""
    labels = boxes["label"][np.linalg.norm(boxes["centre"], axis=1) < NEARBY]
    counts = Counter(label.decode(errors="ignore").replace("_", " ") for label in sorted(labels))
    phrases = [f"a {label}" if count == 1 else f"several {label}s" for label, count in counts.most_common(2)]
    return " and ".join(phrases) + " nearby" if phrases else ""


def describe(log: Log, actions: Array, index: int, *first: str) -> str:
    """A caption from the given phrases, the ego's manoeuvre and the labelled objects."""
    motion = manoeuvre(actions, log.times, index) if log.has_poses else ""
    return ", ".join(filter(None, [*first, motion, describe_objects(log.boxes(index))]))
