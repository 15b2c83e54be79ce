"""Recipe: DreamerV3, on logged drives, and with `acting` also on its own."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.joint_embedding import trail
from drivewm.core.log import Log
from drivewm.training.families.acting import Acting
from drivewm.training.families.on_views import ViewRecipe
from drivewm.training.recipe import Job
from drivewm.world.families.dreamer import START_EVERY, Dreamer

CRITIC_MOMENTUM, RANGE_MOMENTUM = 0.98, 0.99
ENOUGH_EPISODES = 100  # of its own, to take their whole share of a batch


class DreamerRecipe(ViewRecipe):
    model: Dreamer

    def __init__(self, job: Job) -> None:
        self.config = job.config.dreamer
        super().__init__(job, self.config.length)
        self.model = self.network = Dreamer(self.config)
        self._acting, self._measuring = Acting(job) if self.config.acting else None, False

    def alongside(self, resumed: bool) -> AbstractContextManager:
        return self._acting.running(self.model, resumed) if self._acting else nullcontext()

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Array, ...]:
        config, steps = self.config, self.steps(log, frames)
        episodes = self._acting.episodes() if self._acting and not self._measuring else []
        if rng.random() < config.own_share * min(len(episodes) / ENOUGH_EPISODES, 1):
            own = episodes[rng.integers(len(episodes))]
            if len(own) >= self.length:
                steps = own[rng.integers(len(own) - self.length + 1) :][: self.length]
        dreams = (self.length // START_EVERY, config.horizon, config.groups + 1)
        return steps, rng.random((self.length, config.groups), np.float32), rng.random(dreams, np.float32)

    def after_step(self, progress: float, scalars: dict[str, Tensor]) -> None:
        trail(self.model.slow_critic, self.model.critic, CRITIC_MOMENTUM)
        self.model.return_range.lerp_(scalars["return_range"], 1 - RANGE_MOMENTUM)
        if self._acting:
            self._acting.offer(self.model)

    def measure(self, count: int) -> dict[str, float]:
        self._measuring = True
        return super().measure(count) | (self._acting.figures() if self._acting else {})
