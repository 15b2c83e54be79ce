"""DayDreamer's mode (arXiv 2206.14176): another process drives with the newest weights while they are trained.

Neither waits for the other. Weights and episodes pass between them as files, which a resumed run finds again.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState
from safetensors.torch import save
from torch import Tensor

from drivewm.core.checkpoint import Run, read_tensors
from drivewm.core.driving import Agent, Control, Tick
from drivewm.core.errors import InputError
from drivewm.core.files import digest, replacing
from drivewm.core.geometry import Array
from drivewm.core.parallel import in_background
from drivewm.planning.manoeuvring import Manoeuvring
from drivewm.sim.collection import BLOCKED_S
from drivewm.sim.episode import run_episode
from drivewm.sim.maps.town import load_town
from drivewm.sim.sampling import training_scenario
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.sim.tutor import Tutor
from drivewm.training.families.experience import REVISION, sight_records, steps_of
from drivewm.training.recipe import Job
from drivewm.training.resume import gathered
from drivewm.world.families.config import DreamerConfig
from drivewm.world.families.dreamer import Dreamer
from drivewm.world.families.rssm import chances_of, drawn
from drivewm.world.families.view_model import ViewWorldModel
from drivewm.world.loading import load_perception
from drivewm.world.signal_reader import load_signal_reader

WEIGHTS, OFFER_EVERY = "weights.safetensors", 20  # steps
ROUTE_LENGTH, HAZARD_SPACING = 220.0, 60.0
PRACTICE = replace(RULES["bench2drive"], blocked_s=BLOCKED_S, longest_s=40.0, speed_checkpoints=0)
OWN_TOWNS = 1  # a part of the seed, which keeps them apart from those of `collect`


def _episode_path(folder: Path, number: int) -> Path:
    return folder / f"{number:06d}.npz"


def _drive_once(model: ViewWorldModel, network: Dreamer, rng: np.random.Generator) -> tuple[Array, Array]:
    def explore(latent: Tensor) -> Tensor:
        return network.manoeuvres[drawn(chances_of(network.actor(latent)), torch.tensor(rng.random(1)))]

    agent, times, sights = Manoeuvring(model, explore), [], []
    tutor = Tutor(agent.rig, agent)  # whose wishes shape the reward

    def watch(_: Agent, tick: Tick, control: Control) -> None:
        if tick.observation.frame and agent.state:
            times.append(tick.observation.time)
            sights.append(agent.state.sight)

    scenario = training_scenario("practice", ROUTE_LENGTH, HAZARD_SPACING, rng)
    episode = run_episode(EmbeddedSimulator(), lambda: tutor, scenario, load_town(scenario.town), PRACTICE, watch)
    if error := episode.record.meta.get("error"):
        raise RuntimeError(error)
    steps = steps_of(sight_records(sights, np.array(times)), tutor.advice(), episode.record.meta["timeline"], rng)
    return steps, np.array(episode.decision_ms)


def _keep_driving(run: Run, folder: Path, config: DreamerConfig, seed: int) -> None:
    network = Dreamer(config).eval()
    model = ViewWorldModel(load_perception(run), load_signal_reader(run), network)
    for number in count():
        if not (path := _episode_path(folder, number)).exists():
            network.load_state_dict(read_tensors(folder / WEIGHTS))
            steps, decision_ms = _drive_once(model, network, np.random.default_rng([seed, number, OWN_TOWNS]))
            with replacing(path) as scratch:
                np.savez(scratch, steps=steps, decision_ms=decision_ms)


class Acting:
    def __init__(self, job: Job) -> None:
        about = json.dumps(
            [job.config.of_stage("dreamer"), job.seed, job.run.header("signals").identity, REVISION]
        )
        self._job, self._folder = job, job.run.folder / "cache" / digest(about)
        self._episodes: list[Array] = []
        self._offers, self._alive = 0, lambda: True

    def __getstate__(self) -> dict[str, object]:
        """A worker that loads data only reads the episodes."""
        return {"_folder": self._folder, "_episodes": []}

    @contextmanager
    def running(self, network: Dreamer, resumed: bool) -> Iterator[None]:
        job, threads, processes = self._job, torch.get_num_threads(), PartialState()
        if processes.is_main_process and not resumed:
            shutil.rmtree(self._folder, ignore_errors=True)  # an earlier run's episodes
        processes.wait_for_everyone()
        self.offer(network)
        arguments = job.run, self._folder, job.config.dreamer, job.seed
        driver = in_background(_keep_driving, *arguments) if processes.is_main_process else None
        torch.set_num_threads(max(threads - 1, 1))  # a core for the driver
        try:
            with driver or nullcontext(self._alive) as self._alive:
                yield
        finally:
            torch.set_num_threads(threads)

    def offer(self, network: Dreamer) -> None:
        """Every process calls it, after each step."""
        if not self._alive():
            raise InputError("the process that drives for dreamer.acting has died; the same command carries on")
        if self._offers % OFFER_EVERY == 0 and (weights := gathered(network.state_dict().items())):
            # Windows refuses while the driver reads the file. The next offer then takes this one's place.
            with suppress(PermissionError), replacing(self._folder / WEIGHTS) as scratch:
                scratch.write_bytes(save({name: tensor.contiguous() for name, tensor in weights.items()}))
        self._offers += 1

    def _read(self, number: int, name: str) -> Array:
        with np.load(_episode_path(self._folder, number)) as episode:
            return episode[name]

    def episodes(self) -> list[Array]:
        """The STEP records of each that has ended by now."""
        while _episode_path(self._folder, len(self._episodes)).exists():
            self._episodes.append(self._read(len(self._episodes), "steps"))
        return self._episodes

    def figures(self) -> dict[str, float]:
        times = [self._read(number, "decision_ms") for number in range(len(self.episodes()))]
        slowest = {"own_decision_ms_p99": float(np.percentile(np.concatenate(times), 99))} if times else {}
        return {"own_episodes": len(times)} | slowest
