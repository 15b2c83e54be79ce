"""Causal attention."""

import torch
from torch import Tensor
from torch.nn import functional as F

QUERY_BLOCK = 168


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    """(B, heads, slots, head width). The queries are the last of the keys' slots. `mask` may forbid more."""
    queries, keys = query.shape[2], key.shape[2]
    if queries == 1 and mask is None and not query.is_cuda:
        return (key @ (query * query.shape[-1] ** -0.5).mT).mT.softmax(-1) @ value
    if queries == 1:
        return F.scaled_dot_product_attention(query, key, value, mask)
    if query.is_cuda and mask is None and queries == keys:
        return F.scaled_dot_product_attention(query, key, value, is_causal=True)
    bias = query.new_full((queries, keys), -torch.inf).triu(keys - queries + 1)
    bias = bias if mask is None else bias.masked_fill(~mask, -torch.inf)
    if query.is_cuda:
        return F.scaled_dot_product_attention(query, key, value, bias)
    # On a CPU, plain products that skip the forbidden blocks run up to twice as fast as the fused kernel.
    scaled, key, value = (heads.flatten(0, 1) for heads in (query * query.shape[-1] ** -0.5, key, value))
    blocks = []
    for start in range(0, queries, QUERY_BLOCK):
        rows, seen = slice(start, start + QUERY_BLOCK), keys - queries + start + QUERY_BLOCK
        scores = torch.baddbmm(bias[rows, :seen], scaled[:, rows], key[:, :seen].mT)
        blocks.append(scores.softmax(-1) @ value[:, :seen])
    return torch.cat(blocks, dim=1).view(query.shape)
