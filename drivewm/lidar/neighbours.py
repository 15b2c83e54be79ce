"""Neighbour tables: for each tap of a kernel and each output site, the input site under it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import prange

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

type Triple = tuple[int, int, int]
ABSENT = -1


class Window(NamedTuple):
    """A convolution's shape, in z, y, x order. A submanifold one has outputs only at its input's sites."""

    kernel: Triple = (3, 3, 3)
    stride: Triple = (1, 1, 1)
    padding: Triple = (1, 1, 1)
    submanifold: bool = False

    def output_shape(self, shape: Triple) -> Triple:
        z, y, x = (
            (size + 2 * p - k) // s + 1 for size, k, s, p in zip(shape, self.kernel, self.stride, self.padding)
        )
        return z, y, x


SUBMANIFOLD = Window(submanifold=True)


class Table:
    def __init__(self, neighbours: Array, inputs: int) -> None:
        self.neighbours, self.inputs = neighbours, inputs  # (taps, outputs) int32 rows, or ABSENT

    @cached_property
    def reversed(self) -> Array:
        """(taps, inputs): the output that each input feeds through each tap."""
        return _reverse(self.neighbours, self.inputs)


class Sites:
    """The active cells of a batch of volumes: (N, 4) int64 sample, z, y, x, sorted in that order."""

    def __init__(self, coordinates: Array, shape: Triple) -> None:
        self.coordinates, self.shape = coordinates, shape
        self._submanifold: Table | None = None

    def under(self, window: Window) -> tuple["Sites", Table]:
        """A convolution's output sites, and its table. A regular one is active where any input is under it."""
        if window.submanifold:
            self._submanifold = self._submanifold or self._table(self, window)
            return self, self._submanifold
        shape = window.output_shape(self.shape)
        output = Sites(_distinct_sites(np.sort(_reached(self.coordinates, shape, *window[:3])), shape), shape)
        return output, self._table(output, window)

    def _table(self, output: "Sites", window: Window) -> Table:
        neighbours = np.empty((math.prod(window.kernel), len(output.coordinates)), np.int32)
        # With spare cells round the volume, a step off its edge cannot land on another site.
        padded = Window((1, 1, 1), padding=window.padding).output_shape(self.shape)
        keys = _keys(self.coordinates, padded, (1, 1, 1), window.padding)
        _match(
            keys, _keys(output.coordinates, padded, window.stride, (0, 0, 0)), padded, window.kernel, neighbours
        )
        return Table(neighbours, len(self.coordinates))


@kernel()
def _keys(coordinates: Array, shape: Triple, scale: Triple, shift: Triple) -> Array:
    """Each site's place in a flattened volume, then three keys that end any search."""
    keys = np.full(len(coordinates) + 3, np.iinfo(np.int64).max)
    for row in range(len(coordinates)):
        key = coordinates[row, 0]
        for axis in range(3):
            key = key * shape[axis] + coordinates[row, axis + 1] * scale[axis] + shift[axis]
        keys[row] = key
    return keys


@kernel(parallel=True)
def _match(keys: Array, corners: Array, shape: Triple, size: Triple, neighbours: Array) -> None:
    """Both lists are sorted, so one pass along them serves a whole row of taps."""
    for line in prange(size[0] * size[1]):
        offset, place = (line // size[1] * shape[1] + line % size[1]) * shape[2], np.uint64(0)
        for row in range(np.uint64(neighbours.shape[1])):
            wanted = corners[row] + offset
            for _ in range(2):  # most moves are this short, and need no branch to predict
                place += np.uint64(keys[place] < wanted)
            while keys[place] < wanted:
                place += np.uint64(1)
            near = place
            for dx in range(size[2]):
                found = keys[near] == wanted + dx
                neighbours[np.uint64(line * size[2] + dx), row] = np.int32(near) if found else ABSENT
                near += np.uint64(found)


@kernel()
def _reached(coordinates: Array, shape: Triple, size: Triple, stride: Triple, padding: Triple) -> Array:
    """Keys of the output cells that each input reaches, with repeats."""
    most = 1
    for axis in range(3):
        most *= (size[axis] + stride[axis] - 1) // stride[axis]
    keys, count = np.empty(most * len(coordinates), np.int64), 0
    first, last = np.empty(3, np.int64), np.empty(3, np.int64)
    for row in range(len(coordinates)):
        for axis in range(3):
            shifted, step = np.uint32(coordinates[row, axis + 1] + padding[axis]), np.uint32(stride[axis])
            first[axis] = np.uint32(max(int(shifted) - size[axis] + stride[axis], 0)) // step
            last[axis] = min(int(shifted // step), shape[axis] - 1)
        for z in range(first[0], last[0] + 1):
            for y in range(first[1], last[1] + 1):
                for x in range(first[2], last[2] + 1):
                    keys[count] = ((coordinates[row, 0] * shape[0] + z) * shape[1] + y) * shape[2] + x
                    count += 1
    return keys[:count]


@kernel()
def _distinct_sites(keys: Array, shape: Triple) -> Array:
    count = 0
    for index in range(len(keys)):
        keys[count] = keys[index]
        count += index == len(keys) - 1 or keys[index] != keys[index + 1]
    coordinates = np.empty((count, 4), np.int64)
    for row in range(count):
        rest = np.uint64(keys[row])
        for axis in range(2, -1, -1):
            rest, coordinates[row, axis + 1] = divmod(rest, np.uint64(shape[axis]))
        coordinates[row, 0] = rest
    return coordinates


@kernel(parallel=True)
def _reverse(neighbours: Array, inputs: int) -> Array:
    reverse = np.empty((len(neighbours), inputs), np.int32)
    for tap in prange(len(neighbours)):
        padded = np.full(inputs + 1, ABSENT, np.int32)  # the spare last entry takes the absent ones
        for row in range(neighbours.shape[1]):
            padded[neighbours[tap, row]] = row
        reverse[tap] = padded[:inputs]
    return reverse
