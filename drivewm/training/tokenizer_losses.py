"""The tokenizers' losses, with the networks that only training needs."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from drivewm.lidar.centres import centre_losses
from drivewm.training.scene_labels import BevLabels
from drivewm.world.config import BevTokenizerConfig, ImageTokenizerConfig
from drivewm.world.dino import Dino
from drivewm.world.signal import signal_loss
from drivewm.world.tokenizers import BevTokenizer, ImageTokenizer, Scene, channels_last

MAP_WEIGHTS = (12.0, 2.0, 30.0, 10.0, 60.0)  # the rarer a class, the more its map counts
CERTAINLY_NOT = -20.0  # a logit with no loss, for cells without labels
SIGNAL_WEIGHT = 0.02


def code_use(tokens: Tensor, vocabulary: int) -> Tensor:
    """Perplexity: how many equally used codes would be as varied."""
    counts = torch.zeros(vocabulary, device=tokens.device).index_add(
        0, tokens.flatten(), torch.ones(tokens.numel(), device=tokens.device)
    )
    return torch.special.entr(counts / tokens.numel()).sum().exp()


def _patch_critic(width: int = 32) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(3, width, 4, stride=4),
        nn.LeakyReLU(0.2),
        nn.Conv2d(width, 2 * width, 4, stride=2, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(2 * width, 2 * width, 3, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(2 * width, 1, 1),
    )


class ImageLosses(nn.Module):
    """GAIA-1's: L1, L2, perceptual, adversarial, and distillation of DINOv2 into the quantised codes."""

    def __init__(self, tokenizer: ImageTokenizer, config: ImageTokenizerConfig) -> None:
        super().__init__()
        self.tokenizer, self.config, self.adversarial = tokenizer, config, False
        self.critic = _patch_critic()
        self.teacher = Dino(config.teacher, tokenizer.autoencoder.token_shape) if config.teacher else None
        self.to_teacher = nn.Linear(config.channels[-1], self.teacher.width) if self.teacher else None

    def forward(self, images: Tensor, emphasis: Tensor, signals: Tensor) -> dict[str, Tensor]:
        """`images` is (B, cameras, 3, H, W). The first camera's tokens have to tell the signal."""
        config, tokenizer, cameras = self.config, self.tokenizer, images.shape[1]
        images, weights = images.flatten(0, 1), emphasis.flatten(0, 1)[:, None]
        codes, tokens = tokenizer.autoencoder.quantise(tokenizer.features(images))
        interpreted = tokenizer.autoencoder.interpret(codes)
        drawn, meanings = tokenizer.draw(interpreted), interpreted.flatten(2).mT
        error = drawn - images
        terms = {
            "reconstruction": (weights * (0.2 * error.abs() + 2.0 * error.square())).mean(),
            "signal": SIGNAL_WEIGHT * signal_loss(tokenizer.signal(meanings[::cameras]), signals),
        }
        if self.teacher and self.to_teacher:
            taught = max(round(config.teacher_share * len(images)), 1)
            early = self.teacher.early(images[:taught])
            perceptual = _cosine_distance(self.teacher.early(drawn[:taught])[:, 1:], early[:, 1:])
            distilled = _cosine_distance(self.to_teacher(meanings[:taught]), self.teacher.late(early)[:, 1:])
            terms |= {"perceptual": config.perceptual_weight * perceptual, "dino": config.dino_weight * distilled}
        if self.adversarial:
            terms |= self._adversarial(channels_last(images), channels_last(drawn))
        perplexity = code_use(tokens, tokenizer.autoencoder.quantiser.vocabulary)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms, "perplexity": perplexity}

    def _adversarial(self, images: Tensor, drawn: Tensor) -> dict[str, Tensor]:
        """Each side's loss reaches only its own weights, so one optimiser serves both."""
        frozen = {name: weight.detach() for name, weight in self.critic.named_parameters()}
        fooled = functional_call(self.critic, frozen, drawn).float()
        real, fake = self.critic(torch.cat([images, drawn.detach()])).float().chunk(2)
        return {
            "adversarial": self.config.adversarial_weight * F.softplus(-fooled).mean(),
            "critic": 0.1 * (F.softplus(-real) + F.softplus(fake)).mean(),
        }


def _cosine_distance(first: Tensor, second: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(first.float(), second.float(), dim=-1).mean()


class BevLosses(nn.Module):
    def __init__(self, tokenizer: BevTokenizer, config: BevTokenizerConfig) -> None:
        super().__init__()
        self.tokenizer, self.config = tokenizer, config

    def forward(self, features: Tensor, relief: Tensor, labels: BevLabels) -> dict[str, Tensor]:
        tokenizer = self.tokenizer
        codes, tokens, seen = tokenizer.encode(features, relief)
        expanded = tokenizer.expand(codes)
        restored = _cosine_distance(tokenizer.to_features(expanded).movedim(1, -1), features.movedim(1, -1))
        maps, objects = _scene_losses(tokenizer.to_scene.read(expanded), relief[:, :1], labels)
        seen_maps, seen_objects = _scene_losses(seen, relief[:, :1], labels)
        terms = {
            "maps": maps,
            "objects": 0.3 * objects,
            "seen_maps": 0.5 * seen_maps,
            "seen_objects": seen_objects,
            "features": self.config.feature_weight * restored,
        }
        perplexity = code_use(tokens, tokenizer.autoencoder.quantiser.vocabulary)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms, "perplexity": perplexity}


def _scene_losses(scene: Scene, occupancy: Tensor, labels: BevLabels) -> tuple[Tensor, Tensor]:
    known = F.pad(labels.known, (0, 0, 0, 0, 1, 0), value=True)
    logits, truth = scene.maps.masked_fill(~known, CERTAINLY_NOT), torch.cat([occupancy, labels.maps], dim=1)
    maps = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((0, 2, 3))
    labelled = F.interpolate(labels.known[:, -1:].float(), scene.heat.shape[-2:]) > 0
    centres = centre_losses(scene.heat.masked_fill(~labelled, CERTAINLY_NOT), scene.boxes, labels.centres)
    return (maps * maps.new_tensor(MAP_WEIGHTS)).sum(), centres["heat"] + centres["box"]


class TokenizerLosses(nn.ModuleDict):
    """The two tokenizers share no weights, and train side by side."""

    def forward(self, arguments: dict[str, tuple]) -> dict[str, Tensor]:
        results = {part: losses(*arguments[part]) for part, losses in self.items()}
        scalars = {f"{part}/{name}": value for part, terms in results.items() for name, value in terms.items()}
        return {"loss": torch.stack([terms["loss"] for terms in results.values()]).sum(), **scalars}
