"""How well a world model finds the labelled objects of a data set."""

from collections.abc import Sequence
from typing import Any

from drivewm.core.frame import Frame
from drivewm.core.progress import skipping_bad_input, track
from drivewm.data.clips import Clips, Span
from drivewm.world.detection import count_detections, summarised
from drivewm.world.perception import Perception

MOST_FRAMES = 1000


def measure_perception(perception: Perception, spans: Sequence[Span]) -> dict[str, Any]:
    """Recall and precision for each kind of object, over evenly spread labelled frames. Empty with no labels."""
    clips, counts = Clips((span.log, span.labelled()) for span in spans), []
    numbers = clips.spread(MOST_FRAMES)
    for log, (index,) in track(map(clips.__getitem__, numbers), "detecting", len(numbers), show=bool(numbers)):
        with skipping_bad_input():
            scan = Frame(float(log.times[index]), log.world_from_ego[index], log.points(index))
            counts.append(count_detections(log, index, perception.detect(scan)))
    return {"frames": len(counts), **summarised(counts)} if counts else {}
