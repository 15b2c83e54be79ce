"""Recipe: imitating the expert, from what the world model's frozen encoders perceive."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import recursively_apply
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import Clips, Span
from drivewm.planning.policy_inputs import PolicyInputs, far_aside
from drivewm.planning.policy_network import PolicyNetwork, chosen_speed
from drivewm.training.policy_examples import PolicyExamples
from drivewm.training.recipe import Job, Recipe

SURPRISE = 1.5  # m/s between the ego's speed and the wanted one


class Example(NamedTuple):
    inputs: PolicyInputs
    speed: Tensor
    offsets: Tensor
    own_speed: Tensor


@lru_cache(maxsize=128)  # each holds a file descriptor
def _mapped(path: Path) -> Array:
    """Workers map the file for themselves, since a mapped array would be sent to each as a copy."""
    return np.load(path, mmap_mode="r")


class PolicyRecipe(Recipe):
    model: PolicyNetwork

    def __init__(self, job: Job) -> None:
        self.config, self.device = job.config.policy, job.device
        job.corpus.require(advice=True)
        self.model, source = PolicyNetwork(self.config), PolicyExamples(job)
        logs = job.corpus.logs
        self._files = {log: source.of(log) for log in track(logs, "perceiving", len(logs))}
        self.training, self.held_out = (
            Clips(map(self._prepared, spans)) for spans in (job.corpus.training, job.corpus.held_out)
        )

    def _prepared(self, span: Span) -> tuple[Log, Array]:
        """Starts, brakes and swerves come twice."""
        records = _mapped(self._files[span.log])
        rare = (abs(records["speed"] - records["own_speed"]) > SURPRISE) | records["offsets"].any(1)
        inside = (records["frame"] >= span.start) & (records["frame"] < span.stop)
        return span.log, records["frame"].repeat(inside * (1 + rare))[:, None]

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Array:
        """Some objects are dropped, or it would know each example by the parked cars."""
        records = _mapped(self._files[log])
        example = records[[records["frame"].searchsorted(frames[0])]]
        objects = example["objects"][0]
        objects[far_aside(objects) & (rng.random(len(objects)) < self.config.object_dropout)] = 0
        return example

    def collate(self, samples: list[Array]) -> Example:
        records = np.frombuffer(b"".join(map(np.ndarray.tobytes, samples)), samples[0].dtype)
        *inputs, speed, offsets, own_speed, _ = (
            torch.from_numpy(records[name].copy()) for name in records.dtype.names or ()
        )
        return Example(PolicyInputs(*inputs), speed, offsets, own_speed)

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
