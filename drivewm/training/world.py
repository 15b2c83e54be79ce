"""Recipe: the transformer, on cached tokens, for token-by-token and one-pass prediction together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.action import action_of
from drivewm.core.log import Log
from drivewm.data.clips import motions
from drivewm.training.metrics import best_iou
from drivewm.training.recipe import Job, Recipe
from drivewm.training.token_cache import TokenCache
from drivewm.world.clip import TokenClip
from drivewm.world.dynamics import Dynamics
from drivewm.world.loading import load_perception
from drivewm.world.text import embed_captions

# How often a clip's history is cut short, so that the model can start from little or nothing.
SHORT_HISTORY = 0.15


class WorldRecipe(Recipe):
    model: Dynamics

    def __init__(self, job: Job) -> None:
        self.config = config = job.config.world
        super().__init__(job, config.history + config.window, config.step_s)
        self.rig = job.corpus.logs[0].rig
        captions = sorted({"", *(log.caption(index) for log in job.corpus.logs for index in range(len(log)))})
        self.text = dict(zip(captions, embed_captions(captions, config.text_model, config.text_tokens)))
        self.perception = load_perception(job.run).to(job.device)
        self.cache = TokenCache(job.run, self.perception, job.corpus.logs)
        torch.manual_seed(job.seed)  # T5 draws random numbers only the first time that it loads
        self.model = Dynamics(config, self.perception.tokenizers, self.text[""].shape[-1])

    def resolved(self) -> dict[str, Any]:
        return {"text_width": self.text[""].shape[-1], "rig": self.rig.model_dump(mode="json")}

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[TokenClip, Tensor]:
        config = self.config
        tokens, occupancy = self.cache.read(log, frames)
        motion = motions(log.world_from_ego[[frames[0], *frames]])
        captioned = rng.random() >= config.text_dropout
        first = rng.integers(1, config.history + 1) if rng.random() < SHORT_HISTORY else 0
        clip = TokenClip(
            tokens=torch.from_numpy(tokens),
            occupancy=torch.from_numpy(occupancy),
            action=torch.from_numpy(action_of(motion, config.step_s)).float(),
            motion=torch.from_numpy(motion).float(),
            text=torch.stack([self.text[log.caption(index) if captioned else ""] for index in frames]),
            present=torch.arange(len(frames)) >= int(first),
        )
        return clip, torch.from_numpy(rng.random(config.window) < config.one_pass_share)

    def measure(self, count: int) -> dict[str, float]:
        """On each clip's last frame, with its whole history and no text."""
        seen = torch.cat([clip.tokens.flatten(0, 1) for clip, _ in self.batches(self.training, 4 * count)])
        frequencies = [
            (torch.bincount(tokens.flatten(), minlength=len(stream.codes)) + 0.5).log()
            for tokens, stream in zip(self.perception.split(seen), (self.model.image, self.model.bev))
        ]
        losses, grids = [], []
        for clip, modes in self.batches(self.held_out, count):
            clip = clip._replace(present=torch.ones_like(clip.present), text=torch.zeros_like(clip.text))
            *by_token, _ = self.model.predict(clip, torch.zeros_like(modes))
            *in_one_pass, occupancy = self.model.predict(clip, torch.ones_like(modes))
            by_frequency = [prior.expand_as(logits) for prior, logits in zip(frequencies, by_token)]
            losses.append([self._token_losses(logits, clip) for logits in (by_token, in_one_pass, by_frequency)])
            moved = self.model.context(clip.frames(-self.config.history - 1)).moved_occupancy[:, 0]
            grids.append((occupancy[:, -1].sigmoid(), moved, clip.occupancy[:, -2], clip.occupancy[:, -1] > 0))
        *guesses, truth = map(torch.cat, zip(*grids))
        loss_names = ("token_loss", "token_loss_in_one_pass", "token_loss_of_frequencies")
        iou_names = ("occupancy_iou", "occupancy_iou_of_moved_frame", "occupancy_iou_of_last_frame")
        figures = {name: float(torch.cat(parts).mean()) for name, parts in zip(loss_names, zip(*losses))}
        return figures | {name: best_iou(guess, truth) for name, guess in zip(iou_names, guesses)}

    def _token_losses(self, logits: Sequence[Tensor], clip: TokenClip) -> Tensor:
        streams = zip(logits, self.perception.split(clip.tokens[:, -1]))
        return torch.cat(
            [F.cross_entropy(scores[:, -1].mT, true, reduction="none") for scores, true in streams], 1
        )
