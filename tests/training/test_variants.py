"""Other sensors, other losses, and fine-tuning."""

import av
import numpy as np
import pytest
import torch

import drivewm
from drivewm import InputError
from drivewm.api.config import SHIPPED
from drivewm.core.checkpoint import Run, read_tensors
from drivewm.training.muon import orthogonalised
from drivewm.training.tokenizer_losses import ImageLosses
from drivewm.world.config import ImageTokenizerConfig
from drivewm.world.tokenizers import ImageTokenizer

TWO_CAMERAS = (
    "rig.cameras=[{name: a, width: 64, height: 32}, {name: b, width: 96, height: 40, mount: {z: 2, yaw: 3}}]"
)


@pytest.mark.parametrize(
    ("sensors", "stages", "width"),
    [
        (["rig.lidar=null"], ["tokenizer", "world", "signals", "decoder"], 640),
        (["rig.cameras=[]"], ["jepa", "tokenizer", "world", "paths", "casting"], 214),
        (
            [TWO_CAMERAS, "tokenizer.cameras=2"],
            ["jepa", "tokenizer", "world", "paths", "casting", "signals", "policy", "decoder"],
            2 * 640 + 214,
        ),
    ],
    ids=["camera only", "lidar only", "two cameras"],
)
def test_any_set_of_sensors_trains_and_generates(tmp_path, offline, sensors, stages, width):
    shared = {"config": "smoke", "overrides": [*offline, *sensors, "rig.rate_hz=2"]}
    drivewm.collect(tmp_path / "logs", **shared)
    assert (
        list(drivewm.train("all", data=tmp_path / "logs", out=tmp_path / "run", steps=2, **shared)["stages"])
        == stages
    )
    made = drivewm.generate(
        tmp_path, model=tmp_path / "run", data=tmp_path / "logs", text="fog", frames=2, **shared
    )
    with av.open(made["videos"][0]) as video:
        assert [frame.width for frame in video.decode(video=0)] == [width] * 5


def test_fine_tuning_starts_from_a_run_and_leaves_it_alone(tmp_path, run, logs):
    before = Run(run).path("world").read_bytes()
    drivewm.train("world", data=logs, out=tmp_path, model=run, steps=1, overrides=["train.world.held_out=2"])
    old, new = (read_tensors(Run(folder).path("world")) for folder in (run, tmp_path))
    assert 0 < max((new[name] - old[name]).abs().max() for name in old) < 1e-3
    assert Run(tmp_path).config("world")["start"] == Run(run).header("world").identity
    assert Run(run).path("world").read_bytes() == before
    with pytest.raises(InputError, match="would overwrite"):
        drivewm.train("world", data=logs, out=run, model=run, restart=True)


def test_fine_tuning_the_shipped_weights_moves_every_tensor(tmp_path, monkeypatch):
    monkeypatch.setattr("drivewm.world.text.embed_captions", lambda texts, *_: torch.ones(len(texts), 2, 512))
    drivewm.collect(tmp_path / "logs", limit=2, overrides=["rig.rate_hz=2", "collect.longest_s=10"])
    for stage in ("world", "paths"):
        overrides = [f"train.{stage}={{steps: 3, weight_decay: 0, held_out: 1}}", "world.conditioning.text=1"]
        drivewm.train(stage, data=tmp_path / "logs", out=tmp_path / "run", model="tiny", overrides=overrides)
        old, new = (read_tensors(run.path(stage)) for run in (SHIPPED, Run(tmp_path / "run")))
        assert [name for name in old if torch.equal(old[name].float(), new[name])] == []


def test_the_shipped_weights_fine_tune_on_real_data_of_another_rig(tmp_path, real_data, monkeypatch):
    monkeypatch.setattr("drivewm.world.text.embed_captions", lambda texts, *_: torch.zeros(len(texts), 2, 512))
    options = {"data": real_data / "kitti_tracking", "out": tmp_path, "model": "tiny", "steps": 2}
    overrides = ["train.world.held_out=1", "fine_tune.episodes=2", "collect.longest_s=3"]
    assert drivewm.train("world", overrides=overrides, **options)["stages"]["world"]["step"] == 2
    assert drivewm.load_model(tmp_path).rig == drivewm.load_model().rig


@pytest.mark.parametrize(
    ("term", "reaches"),
    [
        ("perceptual", {"tokenizer"}),
        ("dino", {"tokenizer", "to_teacher"}),
        ("adversarial", {"tokenizer"}),
        ("critic", {"critic"}),
    ],
)
def test_each_image_loss_trains_only_its_own_side(tmp_path, term, reaches):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=3, num_attention_heads=2)).save_pretrained(tmp_path)
    config = ImageTokenizerConfig(height=16, width=32, channels=(8, 8), teacher=str(tmp_path))
    losses = ImageLosses(ImageTokenizer(config), config)
    losses.adversarial = True
    losses(torch.rand(2, 1, 3, 16, 32), torch.ones(2, 1, 16, 32), torch.zeros(2, 2))[term].backward()
    moved = {
        name for name, weights in losses.named_parameters() if weights.grad is not None and weights.grad.any()
    }
    assert {name.split(".")[0] for name in moved} == reaches
    assert ("tokenizer.autoencoder.enter.0.weight" in moved) == ("tokenizer" in reaches)


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_muon_steps_are_nearly_orthogonal(shape):
    gradient = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    step = orthogonalised(gradient).float()
    assert torch.cosine_similarity(step.flatten(), (left @ right).flatten(), dim=0) > 0.97
    assert np.allclose(torch.linalg.svdvals(step), 0.95, atol=0.3)


@pytest.mark.parametrize(("preset", "parameters", "tokens"), [("base", 1.5e8, 3624), ("gaia1", 6.5e9, 15860)])
def test_large_presets_build_and_tell_their_size(preset, parameters, tokens):
    sizes = drivewm.inspect(preset)
    assert (sizes["world_parameters"], sizes["tokens_in_window"]) == (pytest.approx(parameters, rel=0.05), tokens)
