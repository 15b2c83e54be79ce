"""What survives tokenising, beside what the average training frame would score."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from drivewm.core.road import RED, SIGNALS
from drivewm.training.metrics import best_iou, psnr
from drivewm.training.tokenizer_losses import code_use
from drivewm.world.perception import Perception, Readings
from drivewm.world.tokenizers import MAPS, BevTokenizer, ImageTokenizer

type Batches = Sequence[tuple[Readings, dict[str, Any]]]


def _gather(batches: Batches, pick: Callable[[Readings, dict[str, Any]], Tensor]) -> Tensor:
    return torch.cat([pick(*batch) for batch in batches])


def measure_tokenizers(perception: Perception, training: Batches, held_out: Batches) -> dict[str, float]:
    percepts = [perception.perceive(readings) for readings, _ in held_out]
    image_tokens, bev_tokens = perception.split(torch.cat([percept.tokens for percept in percepts]))
    figures: dict[str, float] = {"frames": len(image_tokens)}
    if image := perception.tokenizers.image:
        figures |= _image_figures(
            image, image_tokens.unflatten(1, (-1, image.autoencoder.tokens)), training, held_out
        )
        figures["image_code_perplexity"] = float(code_use(image_tokens, image.autoencoder.quantiser.vocabulary))
    if bev := perception.tokenizers.bev:
        figures |= _bev_figures(bev, bev_tokens, training, held_out)
        figures["bev_code_perplexity"] = float(code_use(bev_tokens, bev.autoencoder.quantiser.vocabulary))
    return figures


def _image_figures(
    tokenizer: ImageTokenizer, tokens: Tensor, training: Batches, held_out: Batches
) -> dict[str, float]:
    seen, images = (
        _gather(batches, lambda readings, _: readings.images[:, 0]) for batches in (training, held_out)
    )
    figures = {
        "image_psnr": psnr(torch.cat([tokenizer.decode(part) for part in tokens[:, 0].split(16)]), images),
        "image_psnr_of_mean_image": psnr(seen.mean(0), images),
    }
    signals = _gather(held_out, lambda _, labels: labels["image"].signal[:, 0, 0]).long()
    if (lit := signals >= RED).any():
        read = RED + tokenizer.read_signal(tokens[lit, 0])[:, RED : len(SIGNALS)].argmax(1)
        figures["light_colour_accuracy"] = float((read == signals[lit]).float().mean())
        figures["light_colour_accuracy_of_commonest"] = float(signals[lit].bincount().max() / lit.sum())
    return figures


def _true_maps(readings: Readings, labels: dict[str, Any]) -> Tensor:
    return torch.cat([readings.relief[:, :1], labels["bev"].maps], dim=1)


def _bev_figures(
    tokenizer: BevTokenizer, tokens: Tensor, training: Batches, held_out: Batches
) -> dict[str, float]:
    mean, truth = _gather(training, _true_maps).mean(0), _gather(held_out, _true_maps) > 0.5
    maps = torch.cat([tokenizer.decode(part).maps.sigmoid() for part in tokens.split(16)])
    figures = {}
    for layer, name in enumerate(MAPS):
        if truth[:, layer].any():
            figures[f"{name}_iou"] = best_iou(maps[:, layer], truth[:, layer])
            figures[f"{name}_iou_of_mean_grid"] = best_iou(mean[layer], truth[:, layer])
    return figures
