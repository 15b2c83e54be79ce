"""Frozen models from the checkpoints of a run."""

from typing import TYPE_CHECKING

from drivewm.core.checkpoint import Run
from drivewm.core.rig import Rig
from drivewm.lidar.loading import load_jepa
from drivewm.world.config import DecoderConfig, TokenizerConfig, WorldConfig
from drivewm.world.dynamics import Dynamics
from drivewm.world.model import TokenWorldModel
from drivewm.world.perception import Perception
from drivewm.world.tokenizers import Tokenizers

if TYPE_CHECKING:
    from drivewm.world.decoder import VideoDecoder


def load_perception(run: Run) -> Perception:
    config = TokenizerConfig.model_validate(run.config("tokenizer")["model"])
    jepa = load_jepa(run)
    tokenizers = Tokenizers(config, jepa.config.voxels, jepa.encoder.bev_channels)
    run.load("tokenizer", tokenizers)
    return Perception(jepa, tokenizers)


def load_world_model(run: Run, device: str = "cpu") -> TokenWorldModel:
    config = run.config("world")
    perception = load_perception(run)
    dynamics = Dynamics(WorldConfig.model_validate(config["model"]), perception.tokenizers, config["text_width"])
    run.load("world", dynamics)
    return TokenWorldModel(perception.to(device), dynamics.to(device), Rig.model_validate(config["rig"]))


def load_decoder(run: Run, device: str = "cpu") -> "VideoDecoder":
    from drivewm.world.decoder import (
        VideoDecoder,
    )  # diffusers takes seconds to import, and driving needs none of it

    decoder = VideoDecoder(DecoderConfig.model_validate(run.config("decoder")["model"]))
    run.load("decoder", decoder)
    return decoder.to(device)
