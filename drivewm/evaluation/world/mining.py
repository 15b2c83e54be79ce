"""Whether surprise marks the onsets of hazards, and whether scans with like embeddings show like scenes."""

from collections import defaultdict

import numpy as np
import torch

from drivewm.core.forecast import VEHICLE
from drivewm.core.geometry import Array
from drivewm.core.hazards import HAZARDS
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import frames_at_rate, log_actions
from drivewm.data.recording import Recording
from drivewm.evaluation.world.subject import Figures, Subject, Unmeasurable, share
from drivewm.lidar.embedding import likeness, scan_embedding
from drivewm.planning.surprise import surprises
from drivewm.sim.scoring.rules import TOO_SLOW
from drivewm.training.metrics import auc
from drivewm.training.scene_labels import known_objects

WINDOW_S, CALM_AFTER_S = 4.0, 10.0
EMBEDDED_EVERY_S = 2.0


def _windows(log: Recording) -> list[tuple[float, bool]]:
    """Their starts: each onset of a hazard, and stretches with no event in them or shortly before."""
    events = [event for event in log.header.episode.get("events", ()) if event["kind"] != TOO_SLOW]
    calm = (
        start
        for start in np.arange(1.0, log.times[-1], WINDOW_S).tolist()
        if not any(start - CALM_AFTER_S <= event["time"] <= start + WINDOW_S for event in events)
    )
    starts = [
        *((event["time"], True) for event in events if event["kind"] in HAZARDS),
        *((s, False) for s in calm),
    ]
    return [(start, onset) for start, onset in starts if start + WINDOW_S <= log.times[-1]]


def _surprise(subject: Subject, logs: list[Recording]) -> Figures:
    peaks, onsets = defaultdict[str, list[float]](list), []
    for log in track(logs, "surprise", len(logs)):
        frames, surprise = map(np.array, zip(*surprises(subject.model, log)))
        speeds = log_actions(log)[(frames - 1).clip(0), 0]
        for start, onset in _windows(log):
            inside = (log.times[frames] > start) & (log.times[frames] <= start + WINDOW_S)
            onsets.append(onset)
            peaks["surprise_auc"].append(surprise[inside].max())
            peaks["surprise_auc_of_hard_braking"].append(-np.diff(speeds, prepend=0)[inside].min())
    areas = {name: round(auc(torch.tensor(values), torch.tensor(onsets)), 3) for name, values in peaks.items()}
    return {"onsets": sum(onsets), "ordinary": len(onsets) - sum(onsets), **areas} if len(set(onsets)) == 2 else {}


def _traits(log: Log, index: int, curvatures: Array) -> tuple[bool, bool]:
    boxes, kinds = known_objects(log.boxes(index))
    x, y, _ = boxes["centre"][kinds == VEHICLE].T
    return bool(((x > 0) & (x < 20) & (abs(y) < 2)).any()), abs(curvatures[max(index - 1, 0)]) > 0.025


def _neighbours(subject: Subject, logs: list[Recording]) -> Figures:
    """Of the moments with a trait, the share whose nearest moment in another log has it too."""
    jepa, rows = subject.model.perception.jepa, []
    assert jepa
    for number, log in enumerate(logs):
        curvatures = log_actions(log)[:, 1]
        for index in frames_at_rate(log.times, EMBEDDED_EVERY_S).tolist():
            rows.append((number, scan_embedding(jepa, log, index), _traits(log, index, curvatures)))
    owners, embeddings, traits = map(np.array, zip(*rows))
    usual, figures = embeddings.mean(0, np.float32), {}
    for name, has in zip(("a_vehicle_ahead", "a_turn"), traits.T):
        if has.any():
            alike = (
                likeness(embeddings, embeddings[n], usual) - 2 * (owners == owners[n]) for n in has.nonzero()[0]
            )
            figures[f"neighbour_shares_{name}"] = share([has[scores.argmax()] for scores in alike])
            figures[f"neighbour_shares_{name}_by_chance"] = share(has)
    return figures


def measure_mining(subject: Subject) -> Figures:
    logs = [span.log for span in subject.recordings() if isinstance(span.log, Recording) and len(span.log) > 1]
    if len(logs) < 2:
        raise Unmeasurable(f"needs two held-out logs to compare, and there is {len(logs)}")
    if figures := _surprise(subject, logs) | _neighbours(subject, logs):
        return figures
    raise Unmeasurable("the held-out logs have no hazard beside calm driving, no vehicle close ahead and no turn")
