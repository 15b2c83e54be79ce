"""Balanced sampling, as in GAIA-1: rare speeds, turns, weathers and events are drawn more often."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.clips import Clips, log_actions

SPEED_BINS, CURVATURE_BINS = (0.2, 3.0, 7.0, 15.0), (-0.02, 0.02)
HEAVIEST = 6.0  # times the mean weight, or a few clips would be learned by heart
COPIES = 4  # of an average clip, so that the lightest still appear


def _features(log: Log, clips: Array) -> Iterator[tuple[Hashable, ...]]:
    """Of each clip's last step."""
    speed, curvature = np.concatenate([np.zeros((1, 2)), log_actions(log)])[clips[:, -1]].T
    paces, turns = np.digitize(speed, SPEED_BINS).tolist(), np.digitize(curvature, CURVATURE_BINS).tolist()
    for pace, turn, frames in zip(paces, turns, clips[:, -2:].tolist()):
        before, after = log.situation(frames[0]), log.situation(frames[-1])
        yield pace, turn, after.weather, after.event, before.weather != after.weather


def balanced(clips: Clips, exponent: float) -> Clips:
    """Repeat each clip by the inverse frequency of each of its features, to the power `exponent`."""
    rows = [row for log, indices in clips.parts for row in _features(log, indices)]
    weights = np.ones(len(rows))
    for feature in zip(*rows):
        counts = Counter(feature)
        weights *= np.array([counts[value] for value in feature], dtype=float) ** -exponent
    weights = (weights / weights.mean()).clip(max=HEAVIEST)
    copies = np.diff(np.rint(COPIES * weights.cumsum()), prepend=0).astype(int)
    return clips.subset(np.repeat(np.arange(len(clips)), copies))


def with_share(clips: Clips, logs: Collection[Log], share: float) -> Clips:
    """Repeat the clips of `logs`, or else those of the others, until theirs are about `share` of all."""
    own = sum(len(indices) for log, indices in clips.parts if log in logs)
    if not 0 < own < len(clips):
        return clips
    ratio = share * (len(clips) - own) / ((1 - share) * own)
    copies = {True: max(round(ratio), 1), False: max(round(1 / ratio), 1)}
    return Clips((log, indices.repeat(copies[log in logs], axis=0)) for log, indices in clips.parts)


def with_failures_repeated(clips: Clips, times: int) -> Clips:
    if times == 1:
        return clips
    return Clips(
        (log, indices.repeat(np.where(log.failures()[indices[:, -1]], times, 1), axis=0))
        for log, indices in clips.parts
    )
