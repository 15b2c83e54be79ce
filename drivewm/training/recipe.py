"""What a stage gives the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.utils.data import default_collate

from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.core.log import Log
from drivewm.core.progress import skipping_bad_input
from drivewm.data.clips import Clips, Span
from drivewm.data.readers import Corpus
from drivewm.training.config import TrainingConfig

ATTEMPTS = 20


@dataclass(frozen=True)
class Job:
    config: TrainingConfig
    corpus: Corpus
    run: Run
    seed: int
    device: torch.device
    fingerprints: Mapping[Log, str]
    workers: int = 1  # that tokenise
    ray: str | None = None
    start: Run | None = None  # that is fine-tuned
    simulated: frozenset[Log] = frozenset()  # the logs that were mixed in, so that it forgets nothing


class Recipe(ABC):
    """Calling `model` on a batch returns named scalars, of which "loss" is minimised.

    All chance goes through the `rng` of `sample`. The loop seeds it by step and sample, so a resumed run
    sees exactly the batches of an unbroken one.
    """

    model: nn.Module
    needs_actions = True  # between the frames of a clip

    def __init__(self, job: Job, length: int = 1, step_s: float = 1.0) -> None:
        self.device = job.device
        cut = Span.clips if self.needs_actions else Span.clips_without_actions
        self.training, self.held_out = (
            Clips((span.log, cut(span, length, step_s)) for span in spans)
            for spans in (job.corpus.training, job.corpus.held_out)
        )
        if not len(self.training):
            raise InputError(
                f"{job.corpus.logs[0].name}: no training log has {length} frames that are {step_s:g} s apart"
            )

    def __getstate__(self) -> dict[str, Any]:
        """A worker process only draws training samples, so it is sent no network and no held-out clip."""
        kept = {name: value for name, value in vars(self).items() if not isinstance(value, nn.Module)}
        return kept | {"held_out": Clips(())}

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        """Parts of the model, each with its share of the learning rate."""
        return [(self.model, 1.0)]

    def trained(self) -> nn.Module:
        """The part of `model` that the stage's checkpoint holds."""
        return self.model

    def resolved(self) -> dict[str, Any]:
        """What loading the model needs besides its config."""
        return {}

    @abstractmethod
    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Any:
        """One training sample, on the CPU. It may run in a worker process, where the recipe has no networks."""

    def collate(self, samples: list[Any]) -> Any:
        return default_collate(samples)

    def arguments(self, batch: Any) -> Sequence[Any]:
        """The model's arguments, for a batch that is on the device. Frozen networks run here."""
        return batch

    def alongside(self, resumed: bool) -> AbstractContextManager:
        """Work that goes on for as long as the steps do."""
        return nullcontext()

    def before_step(self, progress: float) -> None:  # noqa: B027
        """Called with the share of training that is done."""

    def after_step(self, progress: float, scalars: dict[str, Tensor]) -> None:  # noqa: B027
        """Called after each optimiser step, with the share of training that is done."""

    def finish(self) -> None:  # noqa: B027
        """Training that takes no gradients. It runs in one process, after the last step."""

    @abstractmethod
    def measure(self, count: int) -> dict[str, float]:
        """Figures on up to `count` held-out samples, each beside a trivial baseline."""

    def batches(self, clips: Clips, count: int, size: int = 4) -> Iterator[Any]:
        """Up to `count` evenly spread samples, the same ones every time, in batches on the device."""
        numbers = clips.spread(count)
        for start in range(0, len(numbers), size):
            samples = [self.draw(clips, n, np.random.default_rng(n)) for n in numbers[start : start + size]]
            yield send_to_device(self.collate(samples), self.device)

    def draw(self, clips: Clips, number: int, rng: np.random.Generator) -> Any:
        """If the clip cannot be read, the next one that can stands in for it."""
        for attempt in range(ATTEMPTS):
            log, frames = clips[(number + attempt) % len(clips)]
            with skipping_bad_input():
                return self.sample(log, frames.tolist(), rng)
        raise InputError(f"{log.name}: {ATTEMPTS} samples in a row cannot be read")
