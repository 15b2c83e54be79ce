"""One measure of forecasts that needs only the `WorldModel` protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from drivewm.core.forecast import WorldModel
from drivewm.core.grid import BevGrid
from drivewm.data.clips import Span, frames_at_rate
from drivewm.data.resampling import resampled_frame
from drivewm.evaluation.world.forecast import true_objects
from drivewm.training.families.on_video import actions_between
from drivewm.training.metrics import best_iou
from drivewm.training.scene_labels import road_maps

AHEAD = BevGrid(0, -8, 0.5, 0.5, 32, 64)
HORIZON_S, EVERY = 1.0, 4  # frames between forecasts


def moving_iou(model: WorldModel[Any], spans: Sequence[Span]) -> float:
    """Of moving road users after a second of the recorded actions, on the lanes up to 32 m ahead and 8 m aside."""
    steps, centres, pairs = round(HORIZON_S / model.step_s), np.stack(np.meshgrid(*AHEAD.cell_centres()), -1), []
    for span in spans:
        log, state = span.log, None
        frames = span.start + frames_at_rate(log.times[span.start : span.stop], model.step_s)
        for number, index in enumerate(frames[:-steps].tolist()):
            state = model.observe(resampled_frame(log, index, model.rig), state)
            later = frames[number : number + steps + 1]
            if number % EVERY == EVERY - 1 and (road := log.road(later[-1])) is not None:
                forecast = model.imagine(state, actions_between(log, later)[None].astype(float))
                true = true_objects(log, index, later[-1], AHEAD)
                judged = (road_maps(road, AHEAD)[0] > 0.5) & ~true.near_standing
                pairs.append(
                    (forecast.grid.sample(forecast.occupancy[0, -1], centres)[judged], true.moving[judged])
                )
    return round(best_iou(*(torch.from_numpy(np.concatenate(side)) for side in zip(*pairs))), 3)
