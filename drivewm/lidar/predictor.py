"""AD-L-JEPA's predictor: three blocks of 3x3 convolution, batch norm and ReLU.

Most of its input is two tokens, repeated. The first block therefore has few distinct outputs, and neither it nor
the second multiplies any vector twice. The results are those of the dense layers.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.batch import batch_norm

TOKENS = 2  # the first rows of the input
TAPS = 9


def _around(rows: Tensor, outside: int) -> Tensor:
    """(cells, 9): the entries of a (samples, height, width) map under each 3x3 window."""
    return F.pad(rows, (1, 1, 1, 1), value=outside).unfold(1, 3, 1).unfold(2, 3, 1).reshape(-1, TAPS)


def _convolve(vectors: Tensor, windows: Tensor, convolution: nn.Conv2d) -> Tensor:
    """Multiply each vector by each tap once, then add up each window. Row `len(vectors)` stands for padding."""
    products = F.pad(vectors, (0, 0, 0, 1)) @ convolution.weight.permute(1, 2, 3, 0).flatten(1)
    rows = windows * TAPS + torch.arange(TAPS, device=windows.device)
    return F.embedding_bag(rows, products.view(-1, convolution.out_channels), mode="sum")


class Predictor(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        # The paper's convolutions have biases, which batch norm cancels.
        self.conv1, self.conv2, self.conv3 = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(3))
        self.norm1, self.norm2, self.norm3 = (nn.BatchNorm1d(width) for _ in range(3))

    def forward(self, vectors: Tensor, rows: Tensor, wanted: Tensor) -> Tensor:
        """The input map is `vectors[rows]`. Returns the output at `wanted` places of the flattened map."""
        windows = _around(rows, len(vectors))
        # A window of tokens and padding alone is known by its pattern; any other, by its place.
        kinds = torch.where(windows == len(vectors), TOKENS, torch.where(windows < TOKENS, windows, -1))
        places = torch.arange(len(windows), device=rows.device)
        patterns = (kinds * (TOKENS + 1) ** torch.arange(TAPS, device=rows.device)).sum(1)
        _, distinct, counts = torch.where((kinds < 0).any(1), -1 - places, patterns).unique(
            return_inverse=True, return_counts=True
        )
        examples = torch.empty_like(counts).scatter_(0, distinct, places)

        x = batch_norm(self.norm1, _convolve(vectors, windows[examples], self.conv1), counts).relu()
        x = self.norm2(_convolve(x, _around(distinct.view_as(rows), len(x)), self.conv2)).relu_()
        x = self.conv3(x.unflatten(0, rows.shape).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(0, 2)
        return self.norm3(x).index_select(0, wanted).relu_()
