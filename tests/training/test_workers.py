"""Loading data in other processes, and the files that it skips."""

import io
import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import drivewm
from drivewm.api.config import load_config
from drivewm.core.checkpoint import Run
from drivewm.data.fingerprints import fingerprints
from drivewm.data.readers import open_corpus
from drivewm.training import batches, loop
from drivewm.training.config import STAGES
from drivewm.training.recipe import Job
from drivewm.training.stages import recipe_for


class Customs(pickle.Pickler):
    """Notes the type of everything that is sent."""

    def __init__(self, file):
        super().__init__(file)
        self.sent = []

    def reducer_override(self, value):
        self.sent.append(type(value))
        return NotImplemented


@pytest.fixture(scope="module")
def job(run, logs, offline, tmp_path_factory):
    corpus, copy = open_corpus(logs), shutil.copytree(run, tmp_path_factory.mktemp("workers") / "run")
    config = load_config("smoke", [*offline, "dreamer.acting=true"])
    return Job(config, corpus, Run(copy), 0, torch.device("cpu"), fingerprints(corpus.logs))


def assert_same(first, second):
    first, second = tree_leaves(list(first)), tree_leaves(list(second))
    assert len(first) == len(second) > 0
    for own, other in zip(first, second):
        assert torch.equal(own, other) if isinstance(own, torch.Tensor) else own == other


@pytest.mark.parametrize("stage", STAGES)
def test_a_worker_is_sent_no_network_and_draws_the_same(stage, job):
    drawn = batches.Batches(recipe_for(stage)(job), seed=0, batch=2)
    customs = Customs(file := io.BytesIO())
    customs.dump(drawn)
    assert [kind for kind in customs.sent if issubclass(kind, nn.Module | Job | np.memmap)] == []
    assert customs.sent.count(torch.Tensor) <= 10, "each takes a file descriptor"
    assert_same(drawn[0], pickle.loads(file.getvalue())[0])


# Both methods send the same pickle. Each spawned worker takes seconds, so those are tried where it holds most.
STARTS = [*(("forkserver", stage) for stage in STAGES), ("spawn", "paths"), ("spawn", "jepa-ac")]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "stage"), STARTS)
def test_a_worker_process_draws_the_same(method, stage, job, monkeypatch):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this platform has no {method}")
    multiprocessing.set_forkserver_preload([recipe_for(name).__module__ for name in STAGES])
    monkeypatch.setattr(batches, "START_METHOD", method)
    drawn = batches.Batches(recipe_for(stage)(job), seed=0, batch=2)
    assert_same(drawn.load(range(2), workers=0), drawn.load(range(2), workers=1))


def test_jepa_ac_can_be_sent_to_a_process(run):
    model, pictures = drivewm.load_family("jepa-ac", run, "cpu"), torch.ones(1, 3, 32, 64)
    assert torch.equal(pickle.loads(pickle.dumps(model)).encoder(pictures), model.encoder(pictures))


@pytest.mark.parametrize(
    ("name", "workers"), [("000000.bin", 0), pytest.param("000001.bin", 1, marks=pytest.mark.slow)]
)
def test_a_skipped_file_is_in_the_result(name, workers, real_data, tmp_path, monkeypatch):
    def interrupt(step, schedule, real=loop.one_cycle):
        if step == 5:  # the last, which may well not meet the file again
            raise KeyboardInterrupt
        return real(step, schedule)

    def train():
        overrides = ["train.jepa={save_every_s: 0, batch: 1}"]
        return drivewm.train(
            "jepa", data=data, out=tmp_path / "run", config="smoke", overrides=overrides, workers=workers
        )

    data = shutil.copytree(real_data / "kitti_object", tmp_path / "kitti", copy_function=shutil.copyfile)
    scan = data / "training" / "velodyne" / name
    scan.write_bytes(scan.read_bytes()[:1001])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "one_cycle", interrupt)
        train()
    (cause,) = train()["skipped_files"]
    assert cause.startswith(f"{scan}: ") and train()["skipped_files"] == [cause]
