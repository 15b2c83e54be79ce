"""Captions as T5 embeddings."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.checkpoint import read_tensors
from drivewm.core.errors import InputError
from drivewm.core.files import digest, replacing
from drivewm.core.progress import track
from drivewm.world.config import WorldConfig
from drivewm.world.pretrained import frozen_pretrained, loading_pretrained

MAX_TOKENS = 64
BATCH = 64


@cache
def _load_t5(name: str) -> tuple[Any, Any]:
    from transformers import AutoTokenizer, T5EncoderModel  # seconds, which driving need not pay

    with loading_pretrained(name, "world.text_model"):
        return AutoTokenizer.from_pretrained(name), frozen_pretrained(T5EncoderModel, name, "world.text_model")


def _pooled(words: Tensor, states: Tensor, slots: int) -> Tensor:
    """(slots, width). The first is the bag of words, which carries over to new wordings better than states do."""
    stretches = F.adaptive_avg_pool1d(states.T, slots - 1).T
    pooled = torch.cat([words.mean(0, keepdim=True), stretches])
    return F.layer_norm(pooled, pooled.shape[1:])


@torch.no_grad()
def embed_captions(captions: Sequence[str], model: str, slots: int) -> Tensor:
    """(captions, slots, width). No caption gives zeros."""
    tokenizer, encoder = _load_t5(model)
    ids = tokenizer(list(captions), verbose=False)["input_ids"]
    order = sorted(
        range(len(captions)), key=lambda number: len(ids[number])
    )  # so that batches need little padding
    if len(ids[order[-1]]) > MAX_TOKENS:
        longest, count = captions[order[-1]], len(ids[order[-1]])
        raise InputError(f"text {longest[:30]!r}...: {count} tokens, and the limit is {MAX_TOKENS}")
    embeddings = torch.zeros(len(captions), slots, encoder.config.d_model)
    order = [number for number in order if captions[number]]
    starts = range(0, len(order), BATCH)
    for start in track(starts, "embedding captions", len(starts), show=len(starts) > 10):
        numbers = order[start : start + BATCH]
        inputs = tokenizer([captions[number] for number in numbers], padding=True, return_tensors="pt")
        words = encoder.get_input_embeddings()(inputs["input_ids"])
        states = encoder(inputs_embeds=words, attention_mask=inputs["attention_mask"]).last_hidden_state
        for row, number in enumerate(numbers):
            embeddings[number] = _pooled(words[row, : len(ids[number])], states[row, : len(ids[number])], slots)
    return embeddings


def _plain(caption: str) -> str:
    return " ".join(caption.lower().split()).rstrip(".!")


class Captions:
    """Embeds captions. Those in the file at `path` need no T5, and so no download."""

    def __init__(self, config: WorldConfig, path: Path) -> None:
        self.config, self.path = config, path
        # Arrays, since each tensor sent to a worker takes a file descriptor. Copies, since Windows cannot
        # replace a file that is mapped.
        stored = read_tensors(path) if path.exists() else {}
        self._known = {key: row.half().numpy().copy() for key, row in stored.items()}

    def _key(self, caption: str) -> str:
        return digest(self.config.text_model, str(self.config.text_tokens), caption)

    def embed(self, captions: Sequence[str]) -> Tensor:
        """(captions, slots, width)."""
        keys = {caption: self._key(caption) for caption in map(_plain, captions)}
        if missing := [caption for caption, key in keys.items() if key not in self._known]:
            embeddings = embed_captions(missing, self.config.text_model, self.config.text_tokens).half()
            self._known |= {keys[caption]: row for caption, row in zip(missing, embeddings.numpy())}
        return torch.from_numpy(np.stack([self._known[keys[_plain(caption)]] for caption in captions])).float()

    @property
    def width(self) -> int:
        return self.embed([""]).shape[-1]

    def save(self) -> None:
        with replacing(self.path) as scratch:
            scratch.write_bytes(save(self._known))
