"""16 futures of 4 frames from the shipped weights, against `transformers.generate` on a model of the same shape.

Both sides take in one frame and draw the same number of tokens, by top-k, in float32. Ours also moves the past
into each frame, follows the objects and decodes the maps. The peer is the faster of two architectures, each with
its cache: GPT-2, which has the leanest blocks, and Mistral, which has our sliding window.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, GPT2Config, MistralConfig

from benchmarks.memory import peak_megabytes
from benchmarks.timing import best_times
from drivewm import load_model, load_routes
from drivewm.core.frame import Frame
from drivewm.sim.expert import Expert
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.world.commands import MANOEUVRES, actions_for
from drivewm.world.config import SamplingConfig
from drivewm.world.model import TokenWorldModel

FUTURES, FRAMES = 16, 4
CONTEXT_S = 4.0


def _ours(model: TokenWorldModel, passes: int, frames: int) -> Callable[[], object]:
    simulator, expert = EmbeddedSimulator(), Expert()
    seen: list[Frame] = []
    tick = simulator.reset(load_routes("dev")[0], model.rig.model_copy(update={"rate_hz": 1 / model.step_s}), True)
    while tick.observation.time < CONTEXT_S:
        tick = simulator.step(expert.act(tick.observation))
        seen += filter(None, [tick.observation.frame])
    before, config = model.observe_all(seen[:-1]), SamplingConfig(passes=passes)
    names = (MANOEUVRES[future % len(MANOEUVRES)] for future in range(FUTURES))
    actions = np.stack([actions_for(name, tick.observation.speed, frames, model.step_s) for name in names])
    return lambda: deque(model.sample(model.observe(seen[-1], before), actions, config, seed=0), maxlen=0)


def _peer(model: TokenWorldModel, architecture: str) -> Callable[[], object]:
    shape, slots, sampling = model.dynamics.config, model.dynamics.transformer.slots, SamplingConfig()
    vocabulary, count = (
        max(s.vocabulary for s in model.dynamics.streams.values()),
        FRAMES * model.dynamics.token_slots,
    )
    shared = {
        "vocab_size": vocabulary,
        "hidden_size": shape.width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "max_position_embeddings": slots + count,
        "bos_token_id": None,
        "eos_token_id": None,
    }
    if architecture == "gpt2":
        config = GPT2Config(activation_function="relu", **shared)
    else:  # its MLP has three matrices, so two thirds of the width give the same size
        config = MistralConfig(
            intermediate_size=8 * shape.width // 3,
            num_key_value_heads=shape.heads,
            sliding_window=shape.window * slots,
            **shared,
        )
    device = model.perception.device
    peer, prompt = (
        AutoModelForCausalLM.from_config(config).eval().to(device),
        torch.randint(vocabulary, (1, slots)),
    )

    @torch.inference_mode()
    def generate() -> None:
        tokens = peer.generate(
            prompt.to(device),
            do_sample=True,
            top_k=sampling.top_k,
            temperature=sampling.temperature,
            num_return_sequences=FUTURES,
            max_new_tokens=count,
            use_cache=True,
            pad_token_id=vocabulary,
        ).cpu()
        assert tokens.shape == (FUTURES, slots + count)

    return generate


def run() -> dict[str, Any]:
    model, peaks = load_model(), []
    for frames in (FRAMES, 10 * FRAMES):  # first, since a peak never comes down again
        _ours(model, 0, frames)()
        peaks.append(round(peak_megabytes()))
    contenders = (_ours(model, 0, FRAMES), _ours(model, 1, FRAMES), _peer(model, "gpt2"), _peer(model, "mistral"))
    by_token, one_pass, *peers = best_times(*contenders, rounds=3)
    return {
        "ratio": min(peers) / by_token,
        "ratio_in_one_pass": min(peers) / one_pass,
        "peer": "transformers.generate",
        "token_by_token_s": by_token,
        "one_pass_s": one_pass,
        "gpt2_s": peers[0],
        "mistral_s": peers[1],
        "peak_memory_mb": peaks[0],
        "peak_memory_mb_at_ten_times_the_length": peaks[1],
    }
