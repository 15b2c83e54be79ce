"""V-JEPA (arXiv 2404.08471), and with one frame I-JEPA: predict the embeddings of hidden blocks of a clip."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.checkpoint import Run
from drivewm.core.geometry import Array
from drivewm.core.joint_embedding import cosine_loss, health, variance_hinge
from drivewm.world.families.config import VideoJepaConfig

HEAD_WIDTH, BLOCKS = 32, 3


def _layers(width: int, count: int) -> nn.Sequential:
    options = {"dropout": 0.0, "batch_first": True, "norm_first": True}
    layers = (nn.TransformerEncoderLayer(width, width // HEAD_WIDTH, 2 * width, **options) for _ in range(count))  # type: ignore[arg-type]
    return nn.Sequential(*layers, nn.LayerNorm(width, elementwise_affine=False))


def _picked(tokens: Tensor, places: Tensor) -> Tensor:
    """The (B, K) places of each frame of (B, T, N, width) tokens, as one sequence."""
    return tokens.take_along_dim(places[:, None, :, None], 2).flatten(1, 2)


def masking_order(config: VideoJepaConfig, rng: np.random.Generator) -> Array:
    """A frame's patches, those to hide first. Blocks grow from a few places, the same in each frame."""
    places = np.indices((config.height // config.patch, config.width // config.patch)).reshape(2, -1).T
    centres, stretch = rng.random((BLOCKS, 1, 2)) * places[-1], rng.uniform(0.7, 1.4, (BLOCKS, 1, 2))
    return (abs(places - centres) * stretch).max(-1).min(0).argsort(kind="stable")


class ClipEncoder(nn.Module):
    def __init__(self, config: VideoJepaConfig) -> None:
        super().__init__()
        self.patch, self.width = config.patch, config.channels
        self.shape = (config.height // config.patch, config.width // config.patch)
        self.embed = nn.Sequential(nn.Linear(3 * config.patch**2, self.width), nn.LayerNorm(self.width))
        self.places = nn.Parameter(0.1 * torch.randn(self.shape[0] * self.shape[1], self.width))
        self.moments = nn.Parameter(0.1 * torch.randn(config.frames, 1, self.width))
        self.layers = _layers(self.width, config.layers)

    def forward(self, clips: Tensor, shown: Tensor | None = None) -> Tensor:
        """(B, T, 3, H, W) in [-1, 1] to (B, T * K, width), for the K patches of each frame that are `shown`."""
        patches = F.pixel_unshuffle(clips, self.patch).flatten(3).mT
        tokens = self.embed(patches) + self.places + self.moments[: clips.shape[1]]
        return self.layers(tokens.flatten(1, 2) if shown is None else _picked(tokens, shown)).float()


class VideoJepa(nn.Module):
    def __init__(self, config: VideoJepaConfig) -> None:
        super().__init__()
        self.config, width = config, config.channels
        self.encoder = ClipEncoder(config)
        self.target_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        self.queries = nn.Parameter(0.3 * torch.randn(1, config.frames, len(self.encoder.places), width))
        self.predictor = nn.Sequential(_layers(width, max(config.layers // 2, 1)), nn.Linear(width, width))

    def forward(self, clips: Tensor, order: Tensor) -> dict[str, Tensor]:
        count = min(max(round(self.config.mask_ratio * order.shape[1]), 1), order.shape[1] - 1)
        hidden, shown = order[:, :count], order[:, count:]
        with torch.no_grad():
            target = _picked(self.target_encoder(clips).unflatten(1, (clips.shape[1], -1)), hidden)
        context = self.encoder(clips, shown)
        inputs = torch.cat([context + _picked(self.queries, shown), _picked(self.queries, hidden)], dim=1)
        predicted = self.predictor(inputs)[:, context.shape[1] :].float()
        context, predicted, target = (F.normalize(part, dim=-1) for part in (context, predicted, target))
        error = cosine_loss(predicted.flatten(0, 1), target.flatten(0, 1))
        hinge = variance_hinge(context.flatten(0, 1), torch.ones_like(context[..., 0], dtype=torch.bool))
        loss = error + self.config.variance_weight * hinge
        return {"loss": loss, "error": error, "variance_hinge": hinge, **health(context.flatten(0, 1))}


def load_clip_encoder(run: Run) -> ClipEncoder:
    model = VideoJepa(VideoJepaConfig.model_validate(run.config("video-jepa")["model"]))
    run.load("video-jepa", model)
    return model.target_encoder
