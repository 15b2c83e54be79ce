"""The embeddings of a corpus's captions, computed once for each run."""

from accelerate import PartialState

from drivewm.training.recipe import Job
from drivewm.world.text import Captions


def cached_captions(job: Job, stage: str) -> Captions:
    captions = Captions(job.config.world, job.run.folder / "cache" / f"{stage}-captions.safetensors")
    captions.embed(sorted({"", *(log.caption(index) for log in job.corpus.logs for index in range(len(log)))}))
    if PartialState().is_main_process:
        captions.save()
    return captions
