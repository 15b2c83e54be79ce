"""MuZero's Monte Carlo tree search, for a batch of roots at once."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

EXPLORATION = 1.25
UNSEEN = -1
# The reward and the discount are of the step into the node.
NODE = np.dtype([("parent", "i8"), *((name, "f8") for name in ("reward", "discount", "visits", "total"))])


class Expansion(NamedTuple):
    """B states, as a model sees them."""

    state: Tensor
    reward: Tensor
    discount: Tensor
    prior: Tensor  # (B, actions) chances
    value: Tensor


class Verdict(NamedTuple):
    action: Array  # (B,)
    policy: Array  # (B, actions): the shares of the visits that were not forced
    value: Array  # (B,) of that action


@kernel(inline=True)
def _quality(node: Array) -> float:
    return node["reward"] + node["discount"] * node["total"] / node["visits"]


@kernel()
def _descend(nodes: Array, children: Array, priors: Array, size: int) -> tuple[Array, Array]:
    """In each tree, the node and the action to expand. The root tries each action first, whatever its prior."""
    parents, actions = np.zeros(len(nodes), np.int64), np.full(len(nodes), size - 1)
    for tree in range(len(nodes) if size > children.shape[2] else 0):
        lowest, highest, at = math.inf, -math.inf, 0
        for number in range(1, size):
            lowest, highest = (
                min(lowest, _quality(nodes[tree, number])),
                max(highest, _quality(nodes[tree, number])),
            )
        while at != UNSEEN:
            node, best = nodes[tree, at], -math.inf
            for action in range(children.shape[2]):
                quality, visits, child = node["total"] / node["visits"], 0.0, children[tree, at, action]
                if child != UNSEEN:
                    quality, visits = _quality(nodes[tree, child]), nodes[tree, child]["visits"]
                score = (quality - lowest) / max(highest - lowest, 1e-6)
                score += EXPLORATION * priors[tree, at, action] * math.sqrt(node["visits"]) / (1 + visits)
                if score > best:
                    best, actions[tree] = score, action
            parents[tree], at = at, children[tree, at, actions[tree]]
    return parents, actions


@kernel()
def _back_up(nodes: Array, leaf: int, values: Array) -> None:
    for tree in range(len(nodes)):
        at, value = leaf, values[tree]
        while at != UNSEEN:
            node = nodes[tree, at]
            node["visits"] += 1
            node["total"] += value
            at, value = node["parent"], node["reward"] + node["discount"] * value


def search(root: Expansion, expand: Callable[[Tensor, Tensor], Expansion], simulations: int) -> Verdict:
    """`expand` takes B states and B actions. There must be more `simulations` than actions."""
    (count, choices), trees = root.prior.shape, np.arange(len(root.prior))
    nodes, states = (
        np.zeros((count, 1 + simulations), NODE),
        root.state.new_empty(1 + simulations, *root.state.shape),
    )
    children, priors = np.full((*nodes.shape, choices), UNSEEN), np.zeros((*nodes.shape, choices))
    nodes["parent"], found = UNSEEN, root
    for leaf in range(1 + simulations):
        if leaf:
            parents, actions = _descend(nodes, children, priors, leaf)
            nodes["parent"][:, leaf], children[trees, parents, actions] = parents, leaf
            found = expand(states[parents, trees], torch.from_numpy(actions).to(states.device))
        reward, discount, priors[:, leaf], value = (part.double().cpu().numpy() for part in found[1:])
        states[leaf], nodes["reward"][:, leaf], nodes["discount"][:, leaf] = found.state, reward, discount
        _back_up(nodes, leaf, value)

    first = nodes[:, 1 : 1 + choices]
    qualities, chosen = first["reward"] + first["discount"] * first["total"] / first["visits"], first["visits"] - 1
    action = np.where(chosen == chosen.max(1, keepdims=True), qualities, -np.inf).argmax(1)
    return Verdict(action, chosen / (simulations - choices), qualities[trees, action])
