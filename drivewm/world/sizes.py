"""How large a config's models are, without the memory to hold them."""

import torch
from torch import nn

from drivewm.core.rig import Rig
from drivewm.lidar.config import JepaConfig
from drivewm.lidar.jepa import AdLJepa
from drivewm.world.config import DecoderConfig, TokenizerConfig, WorldConfig
from drivewm.world.decoder import VideoDecoder
from drivewm.world.dynamics import Dynamics
from drivewm.world.perception import Perception, model_rig


def _count(model: nn.Module | None) -> int:
    return sum(weights.numel() for weights in model.parameters()) if model else 0


def model_sizes(
    rig: Rig, jepa: JepaConfig, tokenizer: TokenizerConfig, world: WorldConfig, decoder: DecoderConfig
) -> dict[str, int]:
    """T5, and the layers that take in its embeddings, are left out: their width is not in the config."""
    rig = model_rig(rig, tokenizer)
    with torch.device("meta"):
        perception = Perception(tokenizer, rig, AdLJepa(jepa) if rig.lidar else None)
        dynamics = Dynamics(world, perception, text_width=1)
        video = VideoDecoder(decoder, world.text_model, text_width=1) if rig.cameras else None
    return {
        "lidar_encoder_parameters": _count(perception.jepa.encoder if perception.jepa else None),
        "tokenizer_parameters": _count(perception.tokenizers),
        "world_parameters": _count(dynamics),
        "decoder_parameters": _count(video),
        "tokens_per_frame": dynamics.token_slots,
        "tokens_in_window": world.window * (dynamics.prefix_slots + dynamics.token_slots),
    }
