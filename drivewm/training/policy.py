"""Recipe: imitating the expert, from what the world model's frozen encoders perceive."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import recursively_apply
from torch import Tensor

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.core.rig import Rig
from drivewm.data.clips import TIME_TOLERANCE, Clips, Span, motions
from drivewm.data.resampling import resampled_images
from drivewm.data.sensors import nearest
from drivewm.planning.goal import open_road
from drivewm.planning.policy_inputs import PolicyInputs, Scene, policy_inputs
from drivewm.planning.policy_network import PolicyNetwork, chosen_speed
from drivewm.sim.controller import RouteFollower
from drivewm.sim.expert import TOP_SPEED
from drivewm.training.recipe import Job, Recipe
from drivewm.training.token_cache import TokenCache
from drivewm.world.config import WorldConfig
from drivewm.world.loading import load_perception
from drivewm.world.signal_reader import load_signal_reader
from drivewm.world.tokenizers import from_pixels
from drivewm.world.tracks import TRACK, follow

BATCH = 8  # frames that are perceived at once
MAPLESS = 0.25  # of the examples, whose gate is of unknown kind
SURPRISE = 1.5  # m/s between the ego's speed and the wanted one


class Example(NamedTuple):
    inputs: PolicyInputs
    speed: Tensor
    offsets: Tensor
    own_speed: Tensor


class PolicyRecipe(Recipe):
    model: PolicyNetwork

    def __init__(self, job: Job) -> None:
        self.config, self.device = job.config.policy, job.device
        for log in job.corpus.logs:
            if log.advice() is None:
                raise InputError(
                    f"{log.name}: has no route and no expert to imitate; `drivewm collect` records both"
                )
        self.shape = WorldConfig.model_validate(job.run.config("world")["model"])
        self.perception = load_perception(job.run).to(job.device)
        self.reader = load_signal_reader(job.run).to(job.device)
        self.cache = TokenCache(job.run, self.perception, job.corpus.logs)
        self.model = PolicyNetwork(self.config)
        self._examples: dict[tuple[Log, int], Example] = {}
        rng = np.random.default_rng([job.seed, 4])
        self.training, self.held_out = (
            Clips(self._prepared(span, rng) for span in track(spans, "perceiving", len(spans)))
            for spans in (job.corpus.training, job.corpus.held_out)
        )

    def _prepared(self, span: Span, rng: np.random.Generator) -> tuple[Log, Array]:
        """The span's frames at the model's rate, whose examples are then at hand. Starts and brakes come twice."""
        log, times, step_s = span.log, span.log.times[span.start : span.stop], self.shape.step_s
        frames = nearest(times, np.arange(times[0], times[-1] + step_s / 2, step_s), TIME_TOLERANCE * step_s)
        frames, copies = span.start + frames[frames >= 0], []
        route, records = log.advice() or ()
        follower = RouteFollower(route, TOP_SPEED)
        for frame, scene in zip(frames.tolist(), self._scenes(log, frames)):
            *facts, kind, speed, offsets = records[frame].item()
            follower.progress, kind = facts[1], -1 if rng.random() < MAPLESS else kind
            road = open_road(follower, log.world_from_ego[frame])
            inputs = policy_inputs(scene, self.perception.grid, road, follower.route, (*facts, kind))
            inputs = inputs._replace(corridor=inputs.corridor.half())
            self._examples[log, frame] = Example(inputs, *map(torch.tensor, (speed, offsets, facts[0])))
            copies.append(2 if abs(speed - facts[0]) > SURPRISE or offsets.any() else 1)
        return log, frames.repeat(copies)[:, None]

    @torch.no_grad()
    def _scenes(self, log: Log, frames: Array) -> Iterator[Scene]:
        tracks, moves = np.zeros(self.shape.tracks, TRACK), motions(log.world_from_ego[[frames[0], *frames]])
        camera = Rig(cameras=self.perception.rig.cameras[:1])
        for start in range(0, len(frames), BATCH):
            some = frames[start : start + BATCH].tolist()
            tokens, occupancy, objects = self.cache.read(log, some)
            pixels = np.stack([image for frame in some for image in resampled_images(log, frame, camera).values()])
            signals = self.reader.read(from_pixels(torch.from_numpy(pixels).to(self.device))).cpu().numpy()
            drawn = self.perception.decode(torch.from_numpy(tokens).to(self.device), objects=False).maps
            maps = np.stack([occupancy, drawn[:, 1].cpu().numpy()], axis=1)
            for boxes, motion, layers, signal in zip(objects, moves[start:], maps, signals):
                tracks = follow(tracks, boxes, motion, self.shape.step_s)
                yield Scene(tracks, layers, signal)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Example:
        """Some objects are dropped, or it would know each example by the parked cars."""
        example = self._examples[log, frames[0]]
        objects = example.inputs.objects
        aside = objects[:, 4].abs().numpy() > self.config.aside / 15
        kept = torch.from_numpy(~aside | (rng.random(len(objects)) >= self.config.object_dropout))
        return example._replace(inputs=example.inputs._replace(objects=objects * kept[:, None]))

    def arguments(self, batch: Example) -> tuple[PolicyInputs, Tensor, Tensor]:
        return recursively_apply(Tensor.float, batch.inputs), batch.speed, batch.offsets

    def measure(self, count: int) -> dict[str, float]:
        """How far from the expert's, beside keeping the present speed and the route's line."""
        errors = []
        for batch in self.batches(self.held_out, count, size=64):
            logits, offsets = self.model.decide(self.arguments(batch)[0])
            speeds = (abs(guess - batch.speed) for guess in (chosen_speed(logits, 0.5), batch.own_speed))
            errors.append(torch.stack([*speeds, *(abs(guess - batch.offsets).mean(1) for guess in (offsets, 0))]))
        names = ("speed_error", "speed_error_of_keeping_it", "offset_error_m", "offset_error_m_of_the_route")
        return dict(zip(names, torch.cat(errors, dim=1).mean(1).tolist()))
