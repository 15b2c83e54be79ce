"""Model-labelled tracks for logs that have no labels, so that the stages that need objects can train on them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.boxes import BOX, make_boxes
from drivewm.core.checkpoint import Run
from drivewm.core.files import digest, replacing
from drivewm.core.forecast import KINDS
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import skipping_bad_input, track
from drivewm.data.clips import motions
from drivewm.data.fingerprints import fingerprint
from drivewm.data.readers import Corpus
from drivewm.lidar.detector import Detector
from drivewm.lidar.loading import load_detector
from drivewm.world.detection import detect_objects
from drivewm.world.tracks import TRACK, follow

MOST_TRACKS = 128
LEAST_SIGHTINGS = 3  # what is seen less often is taken for a mistake
LABEL = np.dtype([("frame", "i8"), ("box", BOX)])


def label_tracks(detector: Detector, log: Log) -> Array:
    """LABEL records, in order of their frames: what the detector finds, with a number for each object."""
    tracks, named, labels = np.zeros(MOST_TRACKS, TRACK), 0, []
    moves = motions(log.world_from_ego[[0, *range(len(log))]])
    for index, (move, step_s) in enumerate(zip(moves, np.diff(log.times, prepend=log.times[0] - 1))):
        found = np.zeros(0, BOX)
        with skipping_bad_input():
            found = detect_objects(detector, log.points(index))
        tracks = follow(tracks, found, move, max(step_s, 1e-3))
        new = np.flatnonzero((tracks["score"] > 0) & (tracks["identity"] == 0))
        tracks["identity"][new], named = named + 1 + np.arange(len(new)), named + len(new)
        seen = tracks[(tracks["score"] > 0) & (tracks["missed"] == 0)]
        fields = {name: seen[name] for name in ("centre", "size", "yaw", "score")}
        boxes = make_boxes(**fields, label=np.array(KINDS, "S")[seen["kind"].astype(int)], track=seen["identity"])
        labels.append(np.zeros(len(boxes), LABEL))
        labels[-1]["frame"], labels[-1]["box"] = index, boxes
    every = np.concatenate(labels)
    sightings = np.bincount(every["box"]["track"])[every["box"]["track"]]
    return every[sightings >= min(LEAST_SIGHTINGS, len(log))]


@lru_cache(maxsize=256)
def _labels_in(path: Path) -> Array:
    return np.load(path)


class ModelLabelledLog:
    """A log whose boxes come from a file of LABEL records. All else is the log's own."""

    def __init__(self, log: Log, labels: Path) -> None:
        self._log, self._labels = log, labels

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # unpickling asks before there is a log
            raise AttributeError(name)
        return getattr(self._log, name)

    def __len__(self) -> int:
        return len(self._log)

    def __getitem__(self, index: int) -> Frame:
        return replace(self._log[index], boxes=self.boxes(index))

    def boxes(self, index: int) -> Array:
        labels = _labels_in(self._labels)
        return labels["box"][slice(*labels["frame"].searchsorted([index, index + 1]))].copy()

    def labelled(self) -> Array:
        return np.arange(len(self))

    def label_camera(self, index: int) -> None:
        """The detector sees all round."""


def can_be_labelled(log: Log) -> bool:
    return bool(log.rig.lidar) and log.has_poses and not len(log.labelled())


def with_model_labels(corpus: Corpus, labeller: Run, folder: Path, device: str) -> Corpus:
    """The corpus with its unlabelled logs labelled by the `objects` stage of `labeller`, cached in `folder`."""
    logs, identity = list(filter(can_be_labelled, corpus.logs)), labeller.header("objects").identity
    detector, labelled = load_detector(labeller, "objects").to(device), dict[Log, Any]()
    for log in track(logs, "labelling objects", len(logs)):
        path = folder / f"{digest(identity, fingerprint(log))}.npy"
        if not path.exists():
            with replacing(path) as scratch:
                np.save(scratch, label_tracks(detector, log))
        labelled[log] = ModelLabelledLog(log, path)
    spans = (corpus.training, corpus.held_out)
    return Corpus(*([replace(span, log=labelled.get(span.log, span.log)) for span in part] for part in spans))
