"""Captions as T5 embeddings."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.errors import InputError

MAX_TOKENS = 64


@cache
def _load_t5(name: str) -> tuple[Any, Any]:
    from transformers import AutoTokenizer, T5EncoderModel, logging  # seconds, which driving need not pay

    logging.disable_progress_bar()
    try:
        return AutoTokenizer.from_pretrained(name), T5EncoderModel.from_pretrained(
            name, use_safetensors=True
        ).eval()
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"text model {name}: {cause} (world.text_model takes a hub name or a folder)") from error


@torch.no_grad()
def embed_captions(captions: Sequence[str], model: str, slots: int) -> Tensor:
    """(captions, slots, width). T5's states are averaged into `slots` stretches; no caption gives zeros."""
    tokenizer, encoder = _load_t5(model)
    embeddings = []
    for start in range(0, len(captions), 64):
        batch = list(captions[start : start + 64])
        inputs = tokenizer(batch, padding=True, return_tensors="pt", verbose=False)
        lengths = inputs["attention_mask"].sum(1).tolist()
        if max(lengths) > MAX_TOKENS:
            longest = batch[lengths.index(max(lengths))]
            raise InputError(f"text {longest[:30]!r}...: {max(lengths)} tokens, and the limit is {MAX_TOKENS}")
        states = encoder(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"]).last_hidden_state
        for caption, state, length in zip(batch, states, lengths):
            pooled = F.adaptive_avg_pool1d(state[: max(length, 1)].T, slots).T
            embeddings.append(F.layer_norm(pooled, pooled.shape[1:]) * bool(caption.strip()))
    return torch.stack(embeddings)
