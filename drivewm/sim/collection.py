"""Recording episodes as logs, and returning to any moment of one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from drivewm.core.action import action_of
from drivewm.core.driving import TICK, Agent, Control, Tick
from drivewm.core.errors import InputError, SimulatorLost, reading
from drivewm.core.log import Situation
from drivewm.core.rig import Rig
from drivewm.core.scenario import Scenario
from drivewm.data.captions import manoeuvre
from drivewm.data.clips import motions
from drivewm.data.recording import Recorder, Recording
from drivewm.sim.config import CollectConfig
from drivewm.sim.episode import patiently, run_episode
from drivewm.sim.lidars import random_lidar
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.sim.mistakes import Fallible, draw_mistakes
from drivewm.sim.narration import Narrator
from drivewm.sim.sampling import training_scenario
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import REVISION, EmbeddedSimulator
from drivewm.sim.tutor import Tutor

BLOCKED_S = 25.0  # longer than a red light; more of standing still teaches nothing
EVENT_S = 4.0  # how long a caption mentions an event


@dataclass(frozen=True)
class Take:
    """One episode to record. It depends on `seed` and `number` alone, not on who records it or when."""

    folder: Path
    number: int
    seed: int
    rig: Rig
    config: CollectConfig
    scenario: Scenario | None = None  # default: a random one in a training town
    maps: Path | None = None
    make_simulator: Callable[[], EmbeddedSimulator] | None = None  # default: the embedded one
    make_agent: Callable[[], Agent] | None = None  # default: the expert, who makes mistakes on purpose


def record(take: Take) -> None:
    try:
        patiently(lambda: _record(take))
    except SimulatorLost as error:
        raise InputError(f"{take.folder}: {error}; running the command again carries on") from error


def _record(take: Take) -> None:
    config, rng = take.config, np.random.default_rng([take.seed, take.number])
    variety, rig = np.random.default_rng([take.seed, take.number, 1]), take.rig
    hilly, other_lidar = variety.random(2) < (config.hilly_share, config.lidar_variety)
    if other_lidar and rig.lidar:
        rig = rig.model_copy(update={"lidar": random_lidar(variety)})
    scenario = take.scenario or training_scenario(
        str(take.number), config.route_length, config.hazard_spacing, rng, config.weather_changes, hilly
    )
    mistakes = (
        draw_mistakes(config.longest_s, rng) if not take.make_agent and rng.random() < config.mistake_share else []
    )
    town, pupil = load_town(scenario.town, take.maps), take.make_agent() if take.make_agent else None
    if pupil and hasattr(pupil, "start"):
        pupil.start(plan_route(town, scenario.waypoints, f"route {scenario.name}").route, town.opendrive)
    tutor = Tutor(rig, pupil)
    simulator = take.make_simulator() if take.make_simulator else EmbeddedSimulator(take.maps)
    recorder = Recorder(take.folder, rig)
    controls, moments = [], []

    def watch(agent: Agent, tick: Tick, control: Control) -> None:
        controls.append(control)
        if frame := tick.observation.frame:
            recorder.add(replace(frame, boxes=simulator.labels(), road=simulator.road_labels()))
            moments.append((frame.time, frame.world_from_ego, simulator.weather))

    rules = replace(RULES["bench2drive"], blocked_s=BLOCKED_S, longest_s=config.longest_s, speed_checkpoints=0)
    result = run_episode(simulator, lambda: Fallible(tutor, mistakes), scenario, town, rules, watch).record
    if pupil and hasattr(pupil, "close"):
        pupil.close()
    if "error" in result.meta:
        raise RuntimeError(result.meta["error"])

    onsets = [
        (s.started, hazard.kind)
        for s, hazard in zip(simulator.scripts, simulator.hazards)
        if s.started is not None
    ]
    told = sorted(
        [*onsets, *((time, "collision") for time, kind in result.meta["timeline"] if "collisions" in kind)]
    )
    times, poses, weathers = zip(*moments)
    clock, narrator = np.array(times), Narrator(rng)
    actions = action_of(motions(np.stack(poses)), np.diff(clock))
    captions, situations = [], []
    for index, (time, weather) in enumerate(zip(times, weathers)):
        event = next((kind for start, kind in reversed(told) if start <= time < start + EVENT_S), "")
        captions.append(narrator.caption(weather, manoeuvre(actions, clock, index), event))
        situations.append(Situation(weather.condition, weather.time_of_day, event))

    events = [*onsets, *result.meta["timeline"], *((m.start, m.kind) for m in mistakes if m.start <= times[-1])]
    episode = {
        "simulator": simulator.name,
        "simulator_revision": REVISION,
        "scenario": scenario.model_dump(mode="json", exclude_none=True),
        "status": result.status,
        "infractions": [time for time, _ in result.meta["timeline"]],
        "events": [{"time": round(time, 2), "kind": kind} for time, kind in sorted(events)],
    }
    recorder.add_advice(simulator.world.way.route, tutor.advice())
    recorder.finish(captions, situations, np.array(controls), episode)


def branch(
    log: Recording, index: int, maps: Path | None = None, privileged: bool = False, rig: Rig | None = None
) -> tuple[EmbeddedSimulator, Tick]:
    """A simulator at frame `index` of a recording, ready for other controls. By default it has the log's rig."""
    with reading(log.folder):
        scenario = Scenario.model_validate(log.header.episode.get("scenario"))
    simulator = EmbeddedSimulator(maps)
    simulator.reset(scenario, Rig())
    for control in log.controls[: round(log.times[index] / TICK)].tolist():
        simulator.step(Control(*control))
    snapshot = simulator.save()
    simulator.reset(scenario, rig or log.rig, privileged)
    tick = simulator.restore(snapshot)
    if not np.allclose(tick.observation.world_from_ego, log.world_from_ego[index], atol=1e-3):
        raise InputError(
            f"{log.folder}: does not replay here; it was recorded with another map or simulator version"
        )
    return simulator, tick
