"""Forecast occupancy and the heads, under the recorded actions."""

from collections import defaultdict

import numpy as np
import torch

from drivewm.core.forecast import BevGrid, Forecast
from drivewm.core.geometry import Array, transform_points, yaw_of
from drivewm.core.raster import paint, rectangles
from drivewm.core.road import RED, own_signal
from drivewm.evaluation.world.subject import CONTEXT, Figures, Moment, Subject, share
from drivewm.lidar.occupancy import occupancy
from drivewm.training.metrics import best_iou
from drivewm.training.path_labels import true_paths
from drivewm.training.scene_labels import known_objects, road_maps
from drivewm.world.film import stack_tokens
from drivewm.world.forecasting import MARGIN, moved_copies
from drivewm.world.state import TokenState
from drivewm.world.tokenizers import MAPS

HORIZONS_S = (1, 2, 3)
MOVING = 0.5  # m/s, on average since the present
GENERATED_EVERY = 4  # moments; sampling costs many forecasts
Pairs = dict[str, list[tuple[Array, Array]]]  # for each figure, guesses and truths


def measure_forecast(subject: Subject) -> Figures:
    model = subject.model
    horizon = model.dynamics.config.horizon
    steps = {f"{s}s": step - 1 for s in HORIZONS_S if 1 <= (step := round(s / model.step_s)) <= horizon}
    pairs: Pairs = defaultdict(list)
    signals, moments = [], 0
    for moments, moment in enumerate(subject.moments("forecast", 10, max(steps.values(), default=0) + 1), 1):
        state, grid = subject.state(moment), model.perception.grid
        forecast = model.imagine(state, moment.recorded[None])
        moved = moved_copies(state.maps[0, 0], forecast.now_from_ego, grid)[0]
        generated = None
        if moments % GENERATED_EVERY == 1:
            tokens = stack_tokens(
                model.sample(state, moment.recorded[None], subject.sampling, subject.seed + moments)
            )
            generated = model.perception.decode(tokens[0]).maps.cpu().numpy()
        for name, step in steps.items():
            moving, standing = _true_objects(moment, step, grid)
            guesses = {"": forecast.occupancy[0, step], "_of_moved_frame": moved[step]}
            guesses |= {} if generated is None else {"_of_generated_frames": generated[step, 0]}
            objects = _object_guesses(state, forecast, step, model.step_s, generated)
            # Each figure ignores the cells of the other's objects.
            elsewhere = (
                np.maximum(moving[1], np.max([*objects.values(), moving[1]], axis=0) * (standing == 0)) == 0
            )
            truth = occupancy(moment.log.points(int(moment.later[step])), grid)
            for suffix, guess in guesses.items():
                pairs[f"static_iou_{name}{suffix}"].append((guess[elsewhere], truth[elsewhere]))
            for suffix, guess in objects.items():
                pairs[f"moving_iou_{name}{suffix}"].append((guess[standing == 0], moving[0][standing == 0] > 0.5))
        if (road := moment.log.road(moment.now)) is not None and forecast.signal is not None:
            for name, guess, true in zip(
                MAPS[1:], (forecast.drivable, forecast.stop_lines), road_maps(road, grid)
            ):
                pairs[f"{name}_iou"].append((np.ravel(guess), true.ravel() > 0.5))
            signals.append((*own_signal(road), forecast.signal.argmax(), forecast.stop_line_m))
    if not moments:
        return {}
    figures: Figures = {"moments": moments, "generated_moments": -(-moments // GENERATED_EVERY)}
    for name, parts in sorted(pairs.items()):
        figures[name] = round(best_iou(*(torch.from_numpy(np.concatenate(side)) for side in zip(*parts))), 3)
    return figures | (_signal_figures(np.array(signals)) if signals else {})


def _true_objects(moment: Moment, step: int, grid: BevGrid) -> tuple[Array, Array]:
    """At that step: the moving objects' cover, without and with a margin, and the standing ones' with it."""
    log, then = moment.log, int(moment.later[step])
    boxes, _ = known_objects(log.boxes(then))
    earlier = moment.frames[CONTEXT - 1 : CONTEXT]
    (poses, known), elapsed = true_paths(log, then, boxes, earlier), log.times[then] - log.times[moment.now]
    moves = ~known[:, 0] | (np.hypot(*(poses[:, 0, :2] - boxes["centre"][:, :2]).T) > MOVING * elapsed)
    exact, wide = (
        paint(rectangles(boxes["centre"], boxes["yaw"], boxes["size"] + margin, ~moves), grid, 2)
        for margin in (0, MARGIN)
    )
    return np.stack([exact[0], wide[0]]), wide[1]


def _object_guesses(
    state: TokenState, forecast: Forecast, step: int, step_s: float, generated: Array | None
) -> dict[str, Array]:
    """The baselines move the very objects that the model perceived."""
    if forecast.objects is None:
        return {}
    tracks, ego_from_now = state.tracks[0], np.linalg.inv(forecast.now_from_ego[0, step])
    guesses = {"": forecast.objects[0, step]}
    for suffix, elapsed in (("_of_moved_frame", 0), ("_of_constant_velocity", (step + 1) * step_s)):
        centres = transform_points(ego_from_now, tracks["centre"][:, :2] + elapsed * tracks["velocity"])
        shapes = rectangles(centres, tracks["yaw"] + yaw_of(ego_from_now), tracks["size"], 0, tracks["score"] > 0)
        guesses[suffix] = paint(shapes, forecast.grid)[0]
    return guesses | ({} if generated is None else {"_of_generated_frames": generated[step, 3:].max(0)})


def _signal_figures(rows: Array) -> Figures:
    true, distance, read, read_distance = rows.T
    figures: Figures = {
        "signal_accuracy": share(true == read),
        "signal_accuracy_of_commonest": share(true == np.bincount(true.astype(int)).argmax()),
    }
    if (lit := (true >= RED) & (distance < 25)).any():
        figures |= {
            "lights_within_25m": int(lit.sum()),
            "light_accuracy": share((true == read)[lit]),
            "light_accuracy_of_commonest": share(true[lit] == np.bincount(true[lit].astype(int)).argmax()),
            "stop_line_error_m": share(abs(distance - read_distance)[lit]),
            "stop_line_error_m_of_median": share(abs(distance[lit] - np.median(distance[lit]))),
        }
    return figures
