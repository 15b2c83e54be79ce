"""Batches that depend only on the seed, the step and each sample's place in the batch."""

from functools import lru_cache
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.training.recipe import Recipe


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, size: int) -> Array:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


class Batches(Dataset):
    """Item `step` is this process's share of that step's batch, in a part for each pass."""

    def __init__(
        self, recipe: Recipe, seed: int, batch: int, passes: int = 1, rank: int = 0, processes: int = 1
    ) -> None:
        if batch % (processes * passes):
            raise InputError(
                f"a batch of {batch} cannot be shared equally among {processes} processes and {passes} passes"
            )
        self.recipe, self.seed, self.batch = recipe, seed, batch
        self.parts = np.arange(batch).reshape(passes, processes, -1)[:, rank].tolist()

    def _sample(self, step: int, place: int) -> Any:
        clips = self.recipe.training
        epoch, position = divmod(step * self.batch + place, len(clips))
        number = int(_epoch_order(self.seed, epoch, len(clips))[position])
        return self.recipe.draw(clips, number, np.random.default_rng([self.seed, 1, step, place]))

    def __getitem__(self, step: int) -> Any:
        try:
            return [self.recipe.collate([self._sample(step, place) for place in part]) for part in self.parts]
        except InputError as error:  # raised in a worker, it would come back wrapped in a traceback
            return error
