"""Batches that depend only on the seed, the step and each sample's place in the batch."""

from collections.abc import Generator
from functools import lru_cache
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.interrupts import ignore_endings
from drivewm.core.progress import note_skipped, noting_skipped
from drivewm.training.recipe import Recipe

# Workers watch their parent. A fork server would die of a scheduler's SIGTERM and take them along before the
# save, and would keep them alive after the trainer is killed.
START_METHOD = "spawn"


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, size: int) -> Array:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


class Batches:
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
        return [self.recipe.collate([self._sample(step, place) for place in part]) for part in self.parts]

    def _fetch(self, step: int) -> tuple[Any, set[str]]:
        with noting_skipped() as skipped:
            try:
                return self[step], skipped
            except InputError as error:  # raised in a worker, it would come back wrapped in a traceback
                return error, skipped

    def load(self, steps: range, workers: int) -> Generator[Any, None, None]:
        """The items of these steps, drawn ahead in so many processes. With none, they are drawn in this one."""
        loader: DataLoader = DataLoader(
            steps,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=self._fetch,  # type: ignore[arg-type]
            num_workers=workers,
            worker_init_fn=ignore_endings,
            multiprocessing_context=START_METHOD if workers else None,
        )
        for parts, skipped in loader:
            note_skipped(sorted(skipped))
            if isinstance(parts, InputError):
                raise parts
            yield parts
