"""The pictures in the docs: python tools/figures.py [--lidar RUN DATA]"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from drivewm import Agent, Control, Planner, load_model
from drivewm.core.checkpoint import Run
from drivewm.core.driving import Tick
from drivewm.core.rig import Camera, Rig
from drivewm.core.weather import WEATHERS
from drivewm.data.readers import open_corpus
from drivewm.evaluation.suites import load_routes
from drivewm.lidar.loading import load_jepa
from drivewm.report.lidar import lidar_panels
from drivewm.report.replay import picture
from drivewm.sim.episode import run_episode
from drivewm.sim.expert import Expert
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.sensors.camera import CameraSensor
from drivewm.sim.simulator import EmbeddedSimulator

IMAGES = Path(__file__).parents[1] / "docs" / "images"
# A route of `dev`, its weather here, and how long after the first hazard begins.
SHOTS = ((5, "ClearNoon", 4.2), (3, "ClearSunset", 1.6), (0, "MidRainyNoon", 1.5), (2, "ClearNight", 2.0))
CLIP_ROUTE, CLIP_S = 2, (2.0, 14.0)


def simulator_figure() -> None:
    scenarios, camera, pictures = load_routes("dev"), CameraSensor(Camera(width=800, height=400)), []
    for route, weather, delay in SHOTS:
        simulator, expert = EmbeddedSimulator(), Expert()
        tick = simulator.reset(scenarios[route], Rig(), privileged=True)
        while (started := simulator.scripts[0].started) is None or simulator.world.time < started + delay:
            tick = simulator.step(expert.act(tick.observation))
        pictures.append(camera.colour(simulator.view(), WEATHERS[weather], np.random.default_rng(0)))
    Image.fromarray(np.vstack([np.hstack(pictures[:2]), np.hstack(pictures[2:])])).save(
        IMAGES / "simulator.jpg", quality=88
    )


def planner_clip() -> None:
    scenario, model, pictures = load_routes("dev")[CLIP_ROUTE], load_model(), []

    def watch(agent: Agent, tick: Tick, control: Control) -> None:
        if (frame := tick.observation.frame) and CLIP_S[0] <= frame.time < CLIP_S[1]:
            pictures.append(Image.fromarray(picture(agent, tick.observation, frame)))

    run_episode(
        EmbeddedSimulator(),
        lambda: Planner(model),
        scenario,
        load_town(scenario.town),
        RULES["bench2drive"],
        watch,
    )
    pictures[0].save(
        IMAGES / "planner.webp", save_all=True, append_images=pictures[1:], duration=300, loop=0, quality=55
    )


def lidar_figure(run: Path, data: Path) -> None:
    panels = list(lidar_panels(load_jepa(Run(run)), open_corpus(data).held_out[0].log, 10).values())
    shown = [
        np.pad(np.array(panel.resize((288, 384), Image.Resampling.NEAREST)), ((0, 0), (2, 2), (0, 0)))
        for panel in (panels[0], *panels[-3:])
    ]
    Image.fromarray(np.hstack(shown)).save(IMAGES / "lidar.png", optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--lidar", nargs=2, type=Path, metavar=("RUN", "DATA"), help="a jepa run, and simulator logs"
    )
    arguments = parser.parse_args()
    if arguments.lidar:
        lidar_figure(*arguments.lidar)
    else:
        simulator_figure()
        planner_clip()
