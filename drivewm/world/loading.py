"""Frozen models from the checkpoints of a run."""

from typing import TYPE_CHECKING

from drivewm.core.checkpoint import CAPTIONS, Run
from drivewm.core.rig import Rig
from drivewm.lidar.loading import load_detector, load_jepa
from drivewm.world.casting import Casting
from drivewm.world.config import DecoderConfig, TokenizerConfig, WorldConfig
from drivewm.world.dynamics import Dynamics
from drivewm.world.model import TokenWorldModel
from drivewm.world.perception import Perception
from drivewm.world.reactions import ReactivePathHead
from drivewm.world.signal_reader import load_signal_reader
from drivewm.world.text import Captions

if TYPE_CHECKING:
    from drivewm.world.decoder import VideoDecoder

FAR_TRACKS = 48


def load_perception(run: Run) -> Perception:
    stored = run.config("tokenizer")
    config, rig = TokenizerConfig.model_validate(stored["model"]), Rig.model_validate(stored["rig"])
    perception = Perception(config, rig, load_jepa(run) if config.lidar else None)
    run.load("tokenizer", perception.tokenizers)
    if config.lidar and run.has("objects"):
        perception.detector = load_detector(run, "objects")
    return perception


def load_world_model(run: Run, device: str = "cpu") -> TokenWorldModel:
    stored, perception = run.config("world"), load_perception(run)
    config = WorldConfig.model_validate(stored["model"])
    if perception.detector:  # it sees further than the tokenizer, and no weight depends on the number of tracks
        config = config.model_copy(update={"tracks": max(config.tracks, FAR_TRACKS)})
    dynamics = Dynamics(config, perception, stored["text_width"])
    run.load("world", dynamics)
    if run.has("paths"):
        dynamics.paths = ReactivePathHead(config, perception.grid, stored["text_width"])
        run.load("paths", dynamics.paths)
    if run.has("casting"):
        dynamics.casting = Casting(stored["text_width"])
        run.load("casting", dynamics.casting)
    captions = Captions(config, run.folder / CAPTIONS)
    model = TokenWorldModel(perception.to(device), dynamics.to(device), captions, stored["knows_objects"])
    model.signal_reader = load_signal_reader(run).to(device) if run.has("signals") else None
    return model


def load_decoder(run: Run, device: str = "cpu") -> "VideoDecoder":
    # diffusers takes seconds to import, and driving needs none of it.
    from drivewm.world.decoder import VideoDecoder

    stored = run.config("decoder")
    decoder = VideoDecoder(
        DecoderConfig.model_validate(stored["model"]), stored["text_model"], stored["text_width"]
    )
    run.load("decoder", decoder)
    return decoder.to(device)
