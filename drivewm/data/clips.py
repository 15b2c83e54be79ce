"""Cutting logs into evenly timed clips, and into training and held-out parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from drivewm.core.action import action_of
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, flatten
from drivewm.core.log import Log
from drivewm.data.sensors import nearest

HELD_OUT_SHARE = 0.15
SPLIT_GAP_S = 0.3
# How far from its slot a frame may be, as a share of the step.
TIME_TOLERANCE = 0.2


def about_lacking_poses(log: Log) -> str:
    """Why a log has no poses, or how it can get some."""
    if log.rig.lidar:
        return str(log.guesses().get("poses", "")).removeprefix("none: ")
    return "`train world` and `generate` infer those of a video, in a run with the latent-actions stage"


def motions(world_from_ego: Array) -> Array:
    """(N - 1, 3, 3) `before_from_after` between successive poses."""
    return flatten(np.linalg.inv(world_from_ego[:-1]) @ world_from_ego[1:])


def log_actions(log: Log) -> Array:
    """(N - 1, 2) speed and curvature between successive frames."""
    return action_of(motions(log.world_from_ego), np.diff(log.times))


def clip_indices(times: Array, length: int, step_s: float) -> Array:
    """(clips, length) indices of every run of frames that are `step_s` apart. No clip spans a gap."""
    indices = nearest(times, times[:, None] + step_s * np.arange(length), TIME_TOLERANCE * step_s)
    return indices[(indices >= 0).all(axis=1)]


def frames_at_rate(times: Array, step_s: float) -> Array:
    """The frames that are whole steps after the first. After a long gap, the steps start afresh."""
    runs = np.split(np.arange(len(times)), 1 + np.flatnonzero(np.diff(times) > 2 * step_s))
    slots = np.concatenate([np.arange(times[run[0]], times[run[-1]] + step_s / 2, step_s) for run in runs])
    frames = nearest(times, slots, TIME_TOLERANCE * step_s)
    return frames[frames >= 0]


@dataclass(frozen=True)
class Span:
    """Frames `start` up to `stop` of a log."""

    log: Log
    start: int
    stop: int

    def clips(self, length: int, step_s: float) -> Array:
        if length > 1 and not self.log.has_poses:
            raise InputError(
                f"{self.log.name}: has no poses, so the actions between its frames are unknown; "
                f"{about_lacking_poses(self.log)}"
            )
        return self.clips_without_actions(length, step_s)

    def clips_without_actions(self, length: int, step_s: float) -> Array:
        return self.start + clip_indices(self.log.times[self.start : self.stop], length, step_s)

    def labelled(self) -> Array:
        """Its labelled frames, as clips of one."""
        frames = self.log.labelled()
        return frames[(frames >= self.start) & (frames < self.stop), None]


class Clips:
    """Clips of several logs, by number. Clips of length one are single frames."""

    def __init__(self, parts: Iterable[tuple[Log, Array]]) -> None:
        """Each part is a log, and (clips, length) indices of its frames."""
        self.parts = list(parts)
        self._starts = np.cumsum([0, *(len(indices) for _, indices in self.parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, number: int) -> tuple[Log, Array]:
        part = int(np.searchsorted(self._starts, number, side="right")) - 1
        log, indices = self.parts[part]
        return log, indices[number - self._starts[part]]

    def subset(self, numbers: Array) -> "Clips":
        bounds = zip(self.parts, self._starts, self._starts[1:])
        return Clips(
            (log, indices[numbers[(numbers >= a) & (numbers < b)] - a]) for (log, indices), a, b in bounds
        )

    def spread(self, count: int) -> list[int]:
        """Up to `count` clip numbers, evenly spaced."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int).tolist()


def split(logs: Sequence[Log]) -> tuple[list[Span], list[Span]]:
    """One data set's training and held-out spans: its official ones, or else its last logs.

    They share no log, except that a lone log splits by time, with a gap. A test split is used only if that is all.
    """
    spans = [Span(log, 0, len(log)) for log in [log for log in logs if log.split != "test"] or logs]
    official = [span for span in spans if span.log.split == "val"]
    if 0 < len(official) < len(spans):
        return [span for span in spans if span.log.split != "val"], official
    if len(spans) > 1:
        held_out = max(1, round(HELD_OUT_SHARE * len(spans)))
        return spans[:-held_out], spans[-held_out:]
    log = spans[0].log
    start = len(log) - max(int(HELD_OUT_SHARE * len(log)), 1)
    stop = int(np.searchsorted(log.times, log.times[start] - SPLIT_GAP_S))
    return ([Span(log, 0, stop)], [Span(log, start, len(log))]) if stop else (spans, [])
