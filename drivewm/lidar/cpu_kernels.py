"""Sparse convolution on the CPU. Rows are multiplied where they lie, so nothing is gathered or scattered.

Output rows go in tiles that stay in the cache while each tap's weights pass over them. No sum depends on the
number of threads.
"""

import numpy as np
from numba import prange

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.lidar.simd import add_scaled, load, store

TILE = 256
ROWS = 6  # multiplied together, to reuse each vector of weights
PARTS = 4  # that the weights' gradient is summed in


@kernel(inline=True)
def _pairs(neighbours: Array, tap: int, start: int, stop: int, sources: Array, targets: Array) -> int:
    count = np.uint64(0)
    for row in range(np.uint64(start), np.uint64(stop)):
        sources[count], targets[count] = neighbours[tap, row], row
        count += np.uint64(neighbours[tap, row] >= 0)
    return int(count)


@kernel(inline=True)
def _multiply(
    features: Array, weights: Array, output: Array, sources: Array, targets: Array, at: int, tap: int
) -> None:
    s0, s1, s2, s3, s4, s5 = (
        sources[at],
        sources[at + 1],
        sources[at + 2],
        sources[at + 3],
        sources[at + 4],
        sources[at + 5],
    )
    t0, t1, t2, t3, t4, t5 = (
        targets[at],
        targets[at + 1],
        targets[at + 2],
        targets[at + 3],
        targets[at + 4],
        targets[at + 5],
    )
    inputs, blocks = features.shape[1], output.shape[1]
    for block in range(blocks):
        a0, a1, a2 = load(output, t0, block), load(output, t1, block), load(output, t2, block)
        a3, a4, a5 = load(output, t3, block), load(output, t4, block), load(output, t5, block)
        for channel in range(np.uint64(inputs)):
            w = load(weights, tap * blocks + block, channel)
            a0, a1 = add_scaled(a0, features[s0, channel], w), add_scaled(a1, features[s1, channel], w)
            a2, a3 = add_scaled(a2, features[s2, channel], w), add_scaled(a3, features[s3, channel], w)
            a4, a5 = add_scaled(a4, features[s4, channel], w), add_scaled(a5, features[s5, channel], w)
        store(output, t0, block, a0), store(output, t1, block, a1), store(output, t2, block, a2)
        store(output, t3, block, a3), store(output, t4, block, a4), store(output, t5, block, a5)


@kernel()
def _convolve_tile(
    features: Array,
    weights: Array,
    neighbours: Array,
    bias: Array,
    relu: bool,
    values: Array,
    output: Array,
    start: int,
) -> None:
    stop = min(start + TILE, len(output))
    sources, targets = np.empty(TILE + ROWS, np.uint32), np.empty(TILE + ROWS, np.uint32)
    for row in range(start, stop):
        for block in range(output.shape[1]):
            store(output, row, block, load(bias, 0, block))
    for tap in range(len(neighbours)):
        count = _pairs(neighbours, tap, start, stop, sources, targets)
        for spare in range(count, count + ROWS):  # repeats of the last pair store the same sum again
            sources[spare], targets[spare] = sources[count - 1], targets[count - 1]
        for at in range(0, count, ROWS):
            _multiply(features, weights, output, sources, targets, at, tap)
    if relu:
        tile = values[start:stop].ravel()
        for index in range(len(tile)):
            tile[index] = 0 if tile[index] < 0 else tile[index]


@kernel(parallel=True)
def convolve(
    features: Array,
    weights: Array,
    neighbours: Array,
    bias: Array,
    relu: bool,
    values: Array,
    output: Array,
    threads: int,
) -> None:
    """`output` is `values` as vectors, and `weights` is (taps * blocks, inputs) vectors."""
    for thread in prange(threads):
        for start in range(thread * TILE, len(values), threads * TILE):
            _convolve_tile(features, weights, neighbours, bias, relu, values, output, start)


@kernel()
def _correlate_tile(features: Array, gradient: Array, neighbours: Array, sums: Array, start: int) -> None:
    sources, targets = np.empty(TILE + 1, np.uint32), np.empty(TILE + 1, np.uint32)
    inputs, last = features.shape[1], features.shape[1] - 1
    for tap in range(len(neighbours)):
        count = _pairs(neighbours, tap, start, min(start + TILE, len(gradient)), sources, targets)
        for block in range(gradient.shape[1] if count else 0):
            for first in range(0, inputs, 4):
                c0, c1 = np.uint32(first), np.uint32(min(first + 1, last))
                c2, c3 = np.uint32(min(first + 2, last)), np.uint32(min(first + 3, last))
                r0, r1, r2, r3 = tap * inputs + c0, tap * inputs + c1, tap * inputs + c2, tap * inputs + c3
                a0, a1, a2, a3 = (
                    load(sums, r0, block),
                    load(sums, r1, block),
                    load(sums, r2, block),
                    load(sums, r3, block),
                )
                for pair in range(np.uint64(count)):
                    row, g = sources[pair], load(gradient, targets[pair], block)
                    a0, a1 = add_scaled(a0, features[row, c0], g), add_scaled(a1, features[row, c1], g)
                    a2, a3 = add_scaled(a2, features[row, c2], g), add_scaled(a3, features[row, c3], g)
                (
                    store(sums, r0, block, a0),
                    store(sums, r1, block, a1),
                    store(sums, r2, block, a2),
                    store(sums, r3, block, a3),
                )


@kernel(parallel=True)
def correlate(features: Array, gradient: Array, neighbours: Array, sums: Array) -> None:
    """Add the weights' gradient to (PARTS, taps * inputs, blocks) vectors."""
    for part in prange(PARTS):
        for start in range(part * TILE, len(gradient), PARTS * TILE):
            _correlate_tile(features, gradient, neighbours, sums[part], start)
