"""What every JEPA is made of: a loss between unit vectors, a guard against collapse, and a slow target."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.batch import divisor

RANK_SAMPLE = 1024


def batch_mean(values: Tensor) -> Tensor:
    return values.sum() / divisor(values.new_tensor(len(values)))


def cosine_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Between rows of unit vectors."""
    return batch_mean(1 - (predicted * target).sum(1))


def variance_hinge(embeddings: Tensor, cells: Tensor) -> Tensor:
    """How far each sample's channels fall short of the spread that unit vectors allow. Rows follow `cells`."""
    counts = cells.flatten(1).sum(1)
    sample, size = torch.repeat_interleave(counts, output_size=len(embeddings)), (len(cells), embeddings.shape[1])
    mean = embeddings.new_zeros(size).index_add(0, sample, embeddings) / counts[:, None].clamp(min=1)
    squares = embeddings.new_zeros(size).index_add(0, sample, (embeddings - mean.index_select(0, sample)).square())
    shortfall = F.relu(size[1] ** -0.5 - (squares / (counts[:, None] - 1).clamp(min=1) + 1e-4).sqrt()).mean(1)
    return (shortfall * (counts > 1)).sum() / divisor((counts > 1).sum())


@torch.no_grad()
def health(embeddings: Tensor) -> dict[str, Tensor]:
    """Total variance, which is at most one, and effective rank. Collapse takes them to zero and to one."""
    sample = embeddings[:: len(embeddings) // RANK_SAMPLE + 1]
    if len(sample) < 2 * embeddings.shape[1] or not sample.isfinite().all():
        return {}  # too few to tell
    with torch.autocast(sample.device.type, enabled=False):
        variances = torch.linalg.eigvalsh(sample.T.cov()).clamp(min=0)
    shares = variances.sqrt() / variances.sqrt().sum().clamp(min=1e-12)
    return {"embedding_variance": variances.sum(), "effective_rank": torch.special.entr(shares).sum().exp()}


@torch.no_grad()
def trail(target: nn.Module, model: nn.Module, momentum: float, progress: float = 0.0) -> None:
    """One step of a moving average. Momentum rises linearly to one as `progress` goes from 0 to 1."""
    torch._foreach_lerp_(list(target.parameters()), list(model.parameters()), (1 - momentum) * (1 - progress))
