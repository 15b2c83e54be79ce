import shutil

import pytest
import torch

import drivewm
from drivewm import InputError
from drivewm.api.config import load_config
from drivewm.core.checkpoint import Run, read_tensors
from drivewm.data.fingerprints import fingerprints
from drivewm.data.readers import open_corpus
from drivewm.training import loop
from drivewm.training.config import STAGES, Schedule
from drivewm.training.metrics import auc
from drivewm.training.recipe import Job
from drivewm.training.stages import recipe_for


@pytest.fixture
def copy(run, tmp_path):
    return Run(shutil.copytree(run, tmp_path / "run"))


@pytest.fixture
def train(copy, logs, offline):
    def train(stage, *overrides, **options):
        options = {"data": logs, "out": copy.folder, "config": "smoke", "device": "cpu"} | options
        return drivewm.train(stage, overrides=[*offline, *overrides], **options)["stages"][stage]

    return train


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage != "paths"])
def test_every_trainable_tensor_moves(stage, train, copy, logs, offline):
    train(stage, f"train.{stage}.weight_decay=0", restart=True)  # decay would move even a tensor with no gradient
    torch.manual_seed(0)
    corpus = open_corpus(logs)
    job = Job(load_config("smoke", offline), corpus, copy, 0, torch.device("cpu"), fingerprints(corpus.logs))
    initial, trained = dict(recipe_for(stage)(job).trained().named_parameters()), read_tensors(copy.path(stage))
    change = {name: (tensor - trained[name]).abs().max().item() for name, tensor in initial.items()}
    assert max(change.values()) < 0.03, "training did not start from these weights"
    # A smoke tokenizer finds no objects. Fine-tuning the shipped weights tests these.
    assert [
        name
        for name in change
        if not change[name] and not name.startswith(("paths.", "no_action", "objects.", "judge."))
    ] == []


@pytest.mark.parametrize("stage", STAGES)
def test_a_resumed_run_ends_with_the_same_weights(stage, train, copy, run, monkeypatch):
    def interrupt(step, schedule, real=loop.one_cycle):
        if step == 2:
            raise KeyboardInterrupt
        return real(step, schedule)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "one_cycle", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(stage, f"train.{stage}.save_every_s=0", restart=True)
    draws = []
    monkeypatch.setattr(
        loop, "one_cycle", lambda step, schedule, real=loop.one_cycle: draws.append(step) or real(step, schedule)
    )
    assert train(stage)["identity"] == Run(run).header(stage).identity
    assert draws[0] == 2


def test_loader_workers_change_nothing(train, run):
    assert train("jepa", restart=True, workers=2)["identity"] == Run(run).header("jepa").identity


def test_a_missing_stage_names_the_command(train, copy):
    copy.path("tokenizer").unlink()
    with pytest.raises(InputError, match="run `drivewm train tokenizer --data"):
        train("world")


def test_a_retrained_stage_outdates_those_built_on_it(train, copy, tmp_path):
    train("jepa", restart=True, seed=1)
    with pytest.raises(InputError, match=r"different jepa stage; run `drivewm train tokenizer .* --restart"):
        drivewm.generate(tmp_path, model=copy.folder)


@pytest.mark.parametrize(("change", "named"), [({"steps": 7}, r"config\.train\.steps \(6, now 7\)"), ({}, "data")])
def test_other_settings_never_reuse_or_replace_a_stage(train, copy, logs, change, named):
    change = change or {"data": logs / "episode-00001"}
    before = copy.path("jepa").read_bytes()
    with pytest.raises(InputError, match=f"other {named}"):
        train("jepa", **change)
    assert copy.path("jepa").read_bytes() == before


def test_divergence_stops_before_it_is_saved(train, copy):
    before = copy.path("world").read_bytes()
    with pytest.raises(InputError, match="diverged"):
        train("world", "train.world.learning_rate=1e30", restart=True)
    assert copy.path("world").read_bytes() == before


def test_a_run_records_losses_and_baselines(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    tags = EventAccumulator(str(run / "tensorboard/world")).Reload().Tags()["scalars"]
    assert {"loss", "learning_rate", "held_out/occupancy_iou_of_moved_frame"} <= set(tags)


def test_the_schedule_is_the_papers():
    schedule = Schedule(steps=100, batch=1, learning_rate=3e-4, warm_up=0.4)
    values = [value for step in (0, 40, 100) for value in loop.one_cycle(step, schedule)]
    assert values == pytest.approx([3e-5, 0.95, 3e-4, 0.85, 3e-9, 0.95])


def test_auc_counts_ties_as_half():
    assert auc(torch.tensor([0.0, 1, 1, 2]), torch.tensor([False, False, True, True])) == 3.5 / 4
