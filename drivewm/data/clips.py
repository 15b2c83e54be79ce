"""Cutting logs into evenly timed clips, and into training and held-out parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drivewm.core.action import action_of
from drivewm.core.files import digest
from drivewm.core.geometry import Array, flatten
from drivewm.core.log import Log

HELD_OUT_SHARE = 0.15
SPLIT_GAP_S = 0.3
# How far from its slot a frame may be, as a share of the step.
TIME_TOLERANCE = 0.2


def motions(world_from_ego: Array) -> Array:
    """(N - 1, 3, 3) `before_from_after` between successive poses."""
    return flatten(np.linalg.inv(world_from_ego[:-1]) @ world_from_ego[1:])


def log_actions(log: Log) -> Array:
    """(N - 1, 2) speed and curvature between successive frames."""
    return action_of(motions(log.world_from_ego), np.diff(log.times))


def clip_indices(times: Array, length: int, step_s: float) -> Array:
    """(clips, length) indices of every run of frames that are `step_s` apart. No clip spans a gap."""
    wanted = times[:, None] + step_s * np.arange(length)
    nearest = np.searchsorted((times[:-1] + times[1:]) / 2, wanted)
    return nearest[(abs(times[nearest] - wanted) <= TIME_TOLERANCE * step_s).all(axis=1)]


@dataclass(frozen=True)
class Span:
    """Frames `start` up to `stop` of a log."""

    log: Log
    start: int
    stop: int


class Clips:
    """Every clip of some spans, by number. Clips of length one are single frames."""

    def __init__(self, spans: Sequence[Span], length: int = 1, step_s: float = 1.0) -> None:
        self._logs = [span.log for span in spans]
        self._indices = [
            span.start + clip_indices(span.log.times[span.start : span.stop], length, step_s) for span in spans
        ]
        self._starts = np.cumsum([0, *map(len, self._indices)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, number: int) -> tuple[Log, Array]:
        span = int(np.searchsorted(self._starts, number, side="right")) - 1
        return self._logs[span], self._indices[span][number - self._starts[span]]

    def spread(self, count: int) -> list[int]:
        """Up to `count` clip numbers, evenly spaced."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int).tolist()


def split(logs: Sequence[Log]) -> tuple[list[Span], list[Span]]:
    """Training and held-out spans. They share no log, except that a lone log splits by time, with a gap."""
    if len(logs) > 1:
        spans = [Span(log, 0, len(log)) for log in logs]
        held_out = max(1, round(HELD_OUT_SHARE * len(logs)))
        return spans[:-held_out], spans[-held_out:]
    (log,) = logs
    start = len(log) - int(HELD_OUT_SHARE * len(log))
    if start == len(log):
        return [Span(log, 0, len(log))], []
    stop = int(np.searchsorted(log.times, log.times[start] - SPLIT_GAP_S))
    return [Span(log, 0, max(stop, 1))], [Span(log, start, len(log))]


def fingerprint(log: Log) -> str:
    """Identifies a log by its name, rig, poses and first sensor readings, wherever it is stored."""
    first = log[0]
    readings = [data.tobytes() for data in (first.points, *first.images.values()) if data is not None]
    return digest(
        log.name, log.rig.model_dump_json(), log.times.tobytes(), log.world_from_ego.tobytes(), *readings
    )
