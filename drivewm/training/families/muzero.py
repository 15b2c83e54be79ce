"""Recipe: MuZero, on logged drives."""

from drivewm.training.families.on_views import ViewRecipe
from drivewm.training.recipe import Job
from drivewm.world.families.muzero import MuZero


class MuzeroRecipe(ViewRecipe):
    def __init__(self, job: Job) -> None:
        super().__init__(job, job.config.muzero.unroll + 1)
        self.model = self.network = MuZero(job.config.muzero)
