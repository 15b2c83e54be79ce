"""Forecast occupancy and the heads, under the recorded actions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from drivewm.core.forecast import MARGIN, Forecast
from drivewm.core.geometry import Array, transform_points, yaw_of
from drivewm.core.grid import BevGrid
from drivewm.core.log import Log
from drivewm.core.raster import paint, rectangles
from drivewm.core.road import RED, own_signal
from drivewm.evaluation.world.subject import Figures, Moment, Subject, Unmeasurable, share
from drivewm.lidar.occupancy import occupancy
from drivewm.training.metrics import best_iou
from drivewm.training.path_labels import true_paths
from drivewm.training.scene_labels import known_objects, road_maps
from drivewm.world.film import stack_tokens
from drivewm.world.state import TokenState
from drivewm.world.tokenizers import MAPS

HORIZONS_S = (1, 2, 3)
MOVING = 0.5  # m/s, on average since the present
GENERATED_EVERY = 8  # moments; sampling costs many forecasts
JITTER = 0.8  # m/s, under which the constant-velocity baseline takes an object to stand
type Pair = tuple[str, Array, Array]  # a figure's name, and some cells' guesses and truths


class TrueObjects(NamedTuple):
    """(rows, columns) bool at one step."""

    moving: Array
    near_moving: Array  # then or now
    near_standing: Array


def measure_forecast(subject: Subject) -> Figures:
    model, grid = subject.model, subject.model.perception.grid
    horizon = model.dynamics.config.horizon
    steps = {f"{s}s": step - 1 for s in HORIZONS_S if 1 <= (step := round(s / model.step_s)) <= horizon}
    if not steps:
        raise Unmeasurable(f"the model forecasts {horizon * model.step_s:g} s, and so not {HORIZONS_S[0]} s")
    pairs, signals, moments = defaultdict(list), [], 0
    for moments, moment in enumerate(subject.moments("forecast", 10, max(steps.values()) + 1), 1):
        state, actions, generated = subject.state(moment), moment.recorded[None], None
        forecast = model.imagine(state, actions)
        if moments % GENERATED_EVERY == 1:
            tokens = stack_tokens(model.sample(state, actions, subject.sampling, subject.seed + moments))
            generated = model.perception.decode(tokens[0]).maps.cpu().numpy()
        for name, guess, truth in _pairs(moment, state, forecast, generated, steps, model.step_s):
            pairs[name].append((guess, truth))
        if (road := moment.log.road(moment.now)) is not None and forecast.signal is not None:
            for name, seen, true in zip(MAPS[1:], state.maps[0, 1:3].cpu().numpy(), road_maps(road, grid)):
                pairs[f"{name}_iou"].append((seen, true > 0.5))
            signals.append((*own_signal(road), forecast.signal.argmax(), forecast.stop_line_m))
    for name in [name for name in pairs if name.removesuffix("_iou") in MAPS]:
        mean = np.mean([truth for _, truth in pairs[name]], axis=0)
        pairs[f"{name}_of_mean_map"] = [(mean, truth) for _, truth in pairs[name]]
    figures: Figures = {"moments": moments, "generated_moments": -(-moments // GENERATED_EVERY)}
    for name, parts in sorted(pairs.items()):
        figures[name] = round(best_iou(*(torch.from_numpy(np.concatenate(side)) for side in zip(*parts))), 3)
    return figures | (_signal_figures(np.array(signals)) if signals else {})


def _pairs(
    moment: Moment,
    state: TokenState,
    forecast: Forecast,
    generated: Array | None,
    steps: dict[str, int],
    step_s: float,
) -> Iterator[Pair]:
    """The static figures ignore the cells of moving objects, and the moving ones those of standing objects."""
    moved = forecast.grid.moved(state.maps[0, 0].cpu().numpy(), forecast.now_from_ego[0])
    outlines = forecast.objects.painted(forecast.grid, forecast.now_from_ego) if forecast.objects else None
    for name, step in steps.items():
        then = int(moment.later[step])
        true, scan = (
            true_objects(moment.log, moment.now, then, forecast.grid),
            occupancy(moment.log.points(then), forecast.grid),
        )
        scenes, objects = {"": forecast.occupancy[0, step], "_of_moved_frame": moved[step]}, {}
        if outlines is not None and moment.log.boxes(then) is not None:
            objects = {"": outlines[0, step], **_extrapolations(state.tracks[0], forecast, step, step_s)}
        if generated is not None:
            scenes["_of_generated_frames"] = generated[step, 0]
            objects |= {"_of_generated_frames": generated[step, 3:].max(0)} if objects else {}
        for suffix, guess in scenes.items():
            yield f"static_iou_{name}{suffix}", guess[~true.near_moving], scan[~true.near_moving]
        for suffix, guess in objects.items():
            yield f"moving_iou_{name}{suffix}", guess[~true.near_standing], true.moving[~true.near_standing]


def true_objects(log: Log, now: int, then: int, grid: BevGrid) -> TrueObjects:
    boxes, _ = known_objects(log.boxes(then))
    (poses, known), elapsed = (
        true_paths(log, then, boxes, np.array([now])),
        log.times[then] - log.times[now],
    )
    moves = ~known[:, 0] | (np.hypot(*(poses[:, 0, :2] - boxes["centre"][:, :2]).T) > MOVING * elapsed)
    exact, wide = (
        paint(rectangles(boxes["centre"], boxes["yaw"], boxes["size"] + margin, ~moves), grid, 2)
        for margin in (0, MARGIN)
    )
    before = paint(rectangles(poses[:, 0], poses[:, 0, 2], boxes["size"] + MARGIN, 0, moves & known[:, 0]), grid)
    return TrueObjects(exact[0] > 0.5, wide[0] + before[0] > 0, wide[1] > 0)


def _extrapolations(tracks: Array, forecast: Forecast, step: int, step_s: float) -> dict[str, Array]:
    """The baselines move the very objects that the model perceived."""
    ego_from_now, guesses = np.linalg.inv(forecast.now_from_ego[0, step]), {}
    velocity = tracks["velocity"] * (np.hypot(*tracks["velocity"].T) > JITTER)[:, None]
    for suffix, elapsed in (("_of_moved_frame", 0), ("_of_constant_velocity", (step + 1) * step_s)):
        centres = transform_points(ego_from_now, tracks["centre"][:, :2] + elapsed * velocity)
        shapes = rectangles(centres, tracks["yaw"] + yaw_of(ego_from_now), tracks["size"], 0, tracks["score"] > 0)
        guesses[suffix] = paint(shapes, forecast.grid)[0]
    return guesses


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
