"""Recipe: the transformer and its heads, on cached tokens, for token-by-token and one-pass prediction together."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drivewm.core.batch import anywhere
from drivewm.core.log import Log
from drivewm.data.balance import balanced
from drivewm.training.caption_cache import cached_captions
from drivewm.training.recipe import Job, Recipe
from drivewm.training.token_cache import TokenCache
from drivewm.training.world_metrics import measure_dynamics
from drivewm.training.world_samples import OWN_FRAMES, PLAN_TOLD, Sample, draw_sample
from drivewm.world.alignment import recent
from drivewm.world.clip import TokenClip
from drivewm.world.dynamics import Dynamics, Labels
from drivewm.world.hints import Hints, hints_for
from drivewm.world.loading import load_perception
from drivewm.world.sampling import Draw, draw_frame

OWN_TOP_K, OWN_TEMPERATURE = 20, 0.7


class WorldRecipe(Recipe):
    model: Dynamics

    def __init__(self, job: Job) -> None:
        self.config = config = job.config.world
        super().__init__(job, config.history + config.window, config.step_s)
        self.training = balanced(self.training, config.balance)
        self._training_stops = {span.log: span.stop for span in job.corpus.training}
        self.captions = cached_captions(job, "world")
        self.perception = load_perception(job.run).to(job.device)
        self.cache = TokenCache(job, self.perception)
        self.model = Dynamics(config, self.perception, self.captions.width)
        self.knows_objects = bool(self.perception.rig.lidar) and job.corpus.labelled
        self.plan_told, self._measuring = PLAN_TOLD, False

    def resolved(self) -> dict[str, Any]:
        return {"text_width": self.model.text.in_features, "knows_objects": self.knows_objects}

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Sample:
        stop = self._training_stops.get(log, 0)
        last = stop - 1 if frames[-1] < stop else len(log)
        return draw_sample(
            log,
            frames,
            last,
            self.config,
            self.cache,
            self.captions,
            self.plan_told,
            None if self._measuring else rng,
        )

    @torch.no_grad()
    def arguments(self, batch: Sample) -> tuple[TokenClip, Hints, Tensor, Labels]:
        if anywhere(batch.imagines):  # type: ignore[arg-type]
            self._imagine_history(batch)
        clip, history = batch.clip.frames(OWN_FRAMES), self.config.history
        drawn = self._drawn(clip)
        past = recent(clip.occupancy, history)[0]
        past[batch.decoded] = drawn[:, 0].unflatten(0, past.shape[:2])[batch.decoded]
        return clip, hints_for(self.perception, clip, drawn, history), batch.one_pass, batch.labels

    def _drawn(self, clip: TokenClip) -> Tensor:
        """The maps of the frame before each predicted one."""
        tokens = recent(clip.tokens, self.config.history)[0].flatten(0, 1)
        return self.perception.decode(tokens, objects=False).maps

    def _imagine_history(self, batch: Sample) -> None:
        """Replace the end of some histories by the model's own rollout, so that it learns to mend its errors."""
        model, history = self.model, self.config.history
        # A process with no such clip rolls one out in vain, since sharded weights need all to take part.
        rows = torch.as_tensor(batch.imagines).nonzero()[:, 0]
        taken = rows if len(rows) else rows.new_zeros(1)
        own = TokenClip(*(field[taken] for field in batch.clip))
        for step in range(OWN_FRAMES):
            clip = own.frames(step, step + history + 1)
            drawn = self._drawn(clip)
            if step:
                clip.occupancy[:, -2] = drawn[:, 0]
            context = model.context(clip, hints_for(self.perception, clip, drawn, history))
            hidden = model.hidden(context, clip.tokens[:, -1:], torch.ones_like(clip.present[:, -1:]))
            draw = Draw(OWN_TOP_K, OWN_TEMPERATURE, batch.chances[taken, step])
            clip.tokens[:, -1] = draw_frame(model, hidden[:, 0], context.guess[:, 0], draw)
        batch.clip.tokens[rows], batch.clip.occupancy[rows] = own.tokens[: len(rows)], own.occupancy[: len(rows)]
        batch.decoded[rows, 0] = True

    def measure(self, count: int) -> dict[str, float]:
        """On each clip's last frame, with its whole history and no text."""
        self._measuring = True
        seen = torch.cat([batch.clip.tokens[:, -1] for batch in self.batches(self.training, 4 * count)])
        figures = measure_dynamics(self.model, seen, map(self.arguments, self.batches(self.held_out, count)))
        pairs = zip(self.batches(self.held_out, count), cycle(self.batches(self.training, count)))
        misled = measure_dynamics(self.model, seen, (self.arguments(_with_action_of(*pair)) for pair in pairs))
        return figures | {"token_loss_of_random_actions": misled["token_loss"]}


def _with_action_of(batch: Sample, other: Sample) -> Sample:
    rows = torch.arange(len(batch.clip.action)) % len(other.clip.action)
    batch.clip.action[:, -1], batch.clip.motion[:, -1] = other.clip.action[rows, -1], other.clip.motion[rows, -1]
    return batch
