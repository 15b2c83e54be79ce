"""Recipe: the path head alone, on the frozen transformer's states.

It costs little beside the transformer, so here it gets the many more steps that learning reactions takes.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import concatenate, recursively_apply, send_to_device
from torch import Tensor, nn

from drivewm.core.errors import InputError
from drivewm.core.forecast import VEHICLE
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import Clips
from drivewm.training.recipe import Job, Recipe
from drivewm.training.scene_labels import known_objects
from drivewm.training.world import WorldRecipe
from drivewm.training.world_samples import PLAN_TOLD, Sample
from drivewm.world.config import WorldConfig
from drivewm.world.paths import PathLabels, Plan, field, path_loss
from drivewm.world.reactions import ReactivePathHead

BATCH = 8  # clips that the transformer takes at once
BETA = 0.75
ALONE_KEPT = 0.35  # of the clips with no vehicle close in the ego's lane, which show no reaction


class Example(NamedTuple):
    """Of a clip's window of frames."""

    tracks: Tensor
    road: Tensor
    context: Tensor
    text: Tensor
    plan: Plan
    labels: PathLabels


class PathLoss(nn.Module):
    def __init__(self, head: ReactivePathHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, example: Example) -> dict[str, Tensor]:
        return {"loss": path_loss(self.head(*example[:-1]), example.labels, BETA)}


def _in_company(log: Log, index: int) -> bool:
    boxes, kinds = known_objects(log.boxes(index))
    x, y, _ = boxes["centre"][kinds == VEHICLE].T
    return bool(((x > -12) & (x < 20) & (abs(y) < 2.5)).any())


class PathsRecipe(Recipe):
    model: PathLoss

    def __init__(self, job: Job) -> None:
        stored, self.config, self.device = job.run.config("world"), job.config.paths, job.device
        # The transformer's own omissions stay, but for its rollouts, which leave the tracks as they are.
        shape = WorldConfig.model_validate(stored["model"] | {"own_rollout_share": 0})
        world = WorldRecipe(replace(job, config=job.config.model_copy(update={"world": shape})))
        world.plan_told = 1.0  # it is withheld anew each time that an example is drawn
        job.run.load("world", world.model.to(job.device))
        if not (world.model.paths and stored["knows_objects"] and world.knows_objects):
            raise InputError(
                f"{job.corpus.logs[0].name}: the paths stage needs LiDAR and labelled boxes, as did its world"
            )
        head = ReactivePathHead(shape, world.perception.grid, stored["text_width"])
        head.load_state_dict(head.state_dict() | world.model.paths.state_dict())
        self.model = PathLoss(head)
        self._bf16 = job.config.train.paths.precision == "bf16"

        self.step_s, rng = shape.step_s, np.random.default_rng([job.seed, 3])
        self._rows: dict[tuple[Log, int], int] = {}
        self.training, examples = self._prepared(world, world.training, self.config.clips, rng)
        self.held_out, unseen = self._prepared(world, world.held_out, job.config.train.paths.held_out, rng)
        self._examples: Example = concatenate([*examples, *unseen])  # a few large tensors, which workers share

    def _prepared(
        self, world: WorldRecipe, clips: Clips, count: int, rng: np.random.Generator
    ) -> tuple[Clips, list[Example]]:
        """Up to `count` different clips, and batches of their examples in the order of their rows."""
        numbers: dict[tuple[Log, int], int] = {}
        for number in rng.permutation(len(clips)).tolist():
            log, frames = clips[number]
            if _in_company(log, int(frames[-1])) or rng.random() < ALONE_KEPT or not numbers:
                numbers.setdefault((log, int(frames[0])), number)
            if len(numbers) == count:
                break
        self._rows |= {key: row for row, key in enumerate(numbers, len(self._rows))}
        chosen, examples = list(numbers.values()), []
        for start in track(range(0, len(chosen), BATCH), "running the transformer", -(-len(chosen) // BATCH)):
            batch = world.collate([world.draw(clips, number, rng) for number in chosen[start : start + BATCH]])
            examples.append(
                send_to_device(self._through_transformer(world, send_to_device(batch, self.device)), "cpu")
            )
        return clips.subset(np.sort(np.array(chosen, dtype=int))), examples

    @torch.no_grad()
    def _through_transformer(self, world: WorldRecipe, batch: Sample) -> Example:
        model = world.model
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16):
            clip, hints, one_pass, labels = world.arguments(batch)
            future = clip.frames(model.config.history)
            hidden = model.hidden(model.context(clip, hints), future.tokens, one_pass)
            seen = model.surroundings(hidden.flatten(0, 1), hints, future.tracks.flatten(0, 1))
        road, context = (part.unflatten(0, hidden.shape[:2]).half() for part in seen)
        text = future.text.half()
        return Example(future.tracks.clone(), road, context, text, labels.plan, labels.paths)

    def trained(self) -> nn.Module:
        return self.model.head

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Example:
        """The context is sometimes withheld, or the head would know each example by it."""
        example = recursively_apply(itemgetter(self._rows[log, frames[0]]), self._examples)
        told, informed = torch.from_numpy(rng.random((2, len(example.tracks))))
        return example._replace(
            plan=example.plan._replace(known=example.plan.known & (told < PLAN_TOLD)),
            context=example.context * (informed >= self.config.context_dropout)[:, None, None],
        )

    def arguments(self, batch: Example) -> tuple[Example]:
        tracks, *seen, plan, labels = recursively_apply(lambda part: part.flatten(0, 1), batch)
        road, context, text = (part.float() for part in seen)
        return (Example(tracks, road, context, text, plan, labels),)

    def measure(self, count: int) -> dict[str, float]:
        """Metres from the likeliest path's end to the true one."""
        errors, step_s = [], self.step_s
        for (example,) in map(self.arguments, self.batches(self.held_out, count)):
            paths, (poses, known, _) = self.model.head(*example[:-1]), example.labels
            likeliest = paths.poses[..., -1, :2].take_along_dim(paths.modes.argmax(-1)[..., None, None], 2)[
                :, :, 0
            ]
            now, velocity = field(example.tracks, "centre")[..., :2], field(example.tracks, "velocity")
            guesses = torch.stack([likeliest, now + step_s * poses.shape[2] * velocity, now])
            errors.append((guesses - poses[..., -1, :2]).norm(dim=-1)[:, known[..., -1]])
        names = ("end_error_m", "end_error_m_of_constant_velocity", "end_error_m_of_standing_still")
        every = torch.cat(errors, dim=1)
        return dict(zip(names, every.mean(1).tolist())) if every.numel() else {}
