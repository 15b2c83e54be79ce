"""The measures that recipes report on held-out data."""

import torch
from torch import Tensor


def auc(scores: Tensor, positive: Tensor) -> float:
    """The chance that a positive outranks a negative; ties count half."""
    negatives = scores[~positive].sort().values
    if not len(negatives) or not positive.any():
        return 0.5
    below, not_above = (torch.searchsorted(negatives, scores[positive], right=side) for side in (False, True))
    return float((below + not_above).sum()) / (2 * len(negatives) * int(positive.sum()))


def aucs(scores: dict[str, Tensor], positive: Tensor) -> dict[str, float]:
    """The AUC of each of the scores. There is none unless both outcomes occur."""
    if positive.all() or not positive.any():
        return {}
    return {name: auc(values, positive) for name, values in scores.items()}


def best_iou(probability: Tensor, occupied: Tensor) -> float:
    """IoU at the threshold that suits `probability` best, so that models and baselines are treated alike."""
    guesses = (probability > threshold / 20 for threshold in range(1, 20))
    return max(float((guess & occupied).sum() / (guess | occupied).sum().clamp(min=1)) for guess in guesses)


def psnr(guess: Tensor, images: Tensor) -> float:
    """In decibels, for images in [-1, 1]."""
    return float(10 * (4 / (guess - images).square().mean().clamp(min=1e-10)).log10())
