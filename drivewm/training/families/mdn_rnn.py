"""Recipe: the VAE, then the RNN on its frozen codes, then the controller, by CMA-ES in the RNN's dream."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import Clips
from drivewm.training.families.on_views import ViewRecipe
from drivewm.training.recipe import Job
from drivewm.world.families.latent import Steps, view_error
from drivewm.world.families.mdn_rnn import MdnRnn, MixtureRnn

STARTS, FIRST_SPREAD = 8192, 0.1


class Lessons(nn.Module):
    """An RNN with one Gaussian learns beside the mixture, only to be compared with it."""

    def __init__(self, network: MdnRnn) -> None:
        super().__init__()
        self.network, self.rival = network, MixtureRnn(network.config.latent, network.config.width, 1)
        self.seeing = True

    def forward(self, steps: Steps, normal: Tensor) -> dict[str, Tensor]:
        network = self.network
        with torch.set_grad_enabled(self.seeing and self.training):
            mean, log_spread = network.encode(steps.view)
            codes = mean + normal * log_spread.exp()
        if self.seeing:
            terms = {
                "view": network.config.sharpness * view_error(network.view(codes), steps.view),
                "kl": ((mean.square() + (2 * log_spread).expm1()) / 2 - log_spread).sum(-1).mean(),
            }
        else:
            terms = {}
            for name, rnn in (("nats_of_one_gaussian", self.rival), ("nats", network.rnn)):
                memories = rnn.memories(codes[:, :-1], steps.action[:, 1:])
                terms[name] = -rnn.next_code(memories, codes[:, :-1]).log_likelihood(codes[:, 1:]).mean()
            terms |= {name: 2 * loss for name, loss in network.outcome.losses(memories, steps).items()}
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}


class MdnRnnRecipe(ViewRecipe):
    model: Lessons
    network: MdnRnn

    def __init__(self, job: Job) -> None:
        self.config, self._seed = job.config.mdn_rnn, job.seed
        super().__init__(job, self.config.length)
        self.network = MdnRnn(self.config)
        self.model = Lessons(self.network)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Array, ...]:
        return self.steps(log, frames), rng.standard_normal((self.length, self.config.latent), np.float32)

    def before_step(self, progress: float) -> None:
        self.model.seeing = progress < self.config.vae_share

    def _starts(self, clips: Clips, count: int) -> Tensor:
        batches = self.batches(clips, count, size=256)
        return torch.cat([self.network.absorb_all(steps, self.length // 2) for steps, _ in batches])

    def finish(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of having no matplotlib
            import cma

        config, network, starts = self.config, self.network, self._starts(self.training, STARTS)
        rng, generator = np.random.default_rng(self._seed), torch.Generator().manual_seed(self._seed)
        options = {"popsize": config.population, "verbose": -9, "seed": np.nan}
        options["randn"] = lambda *shape: rng.standard_normal(shape)  # type: ignore[assignment]
        strategy = cma.CMAEvolutionStrategy(network.controller.flatten().tolist(), FIRST_SPREAD, options)
        for _ in track(range(config.generations), "evolving the controller", config.generations):
            population = strategy.ask()
            controllers = starts.new_tensor(np.array(population)).unflatten(1, network.controller.shape)
            returns = network.dream(controllers, starts[rng.integers(len(starts), size=config.dreams)], generator)
            strategy.tell(population, (-returns).tolist())
        network.controller.copy_(starts.new_tensor(strategy.result.xfavorite).view_as(network.controller))

    def measure(self, count: int) -> dict[str, float]:
        self.model.seeing = False
        scalars = self.model(*next(self.batches(self.held_out, count, size=count)))
        controllers = torch.stack([self.network.controller, torch.zeros_like(self.network.controller)])
        controllers[1, -1, 0] = 1
        dreamt = self.network.dream(
            controllers, self._starts(self.held_out, count), torch.Generator().manual_seed(0)
        )
        return {
            **{name: float(scalars[name]) for name in ("nats", "nats_of_one_gaussian")},
            **dict(zip(("dreamt_return", "dreamt_return_of_never_braking"), dreamt.tolist())),
            **super().measure(count),
        }
