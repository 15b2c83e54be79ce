"""Neighbour tables: which input site feeds which output site, for each tap of a kernel."""

from typing import NamedTuple

import torch
from torch import Tensor

Triple = tuple[int, int, int]


class Sites(NamedTuple):
    """The active cells of a batch of volumes."""

    coordinates: Tensor  # (N, 4) int64 sample, z, y, x
    shape: Triple


class Table(NamedTuple):
    """Rows to read and rows to add to, for each tap in z, y, x order. No row repeats within a tap."""

    sources: list[Tensor]
    targets: list[Tensor]
    output: Sites
    identity_tap: int | None  # a tap that maps each row to itself; its lists are empty


def _keys(sample: Tensor, z: Tensor, y: Tensor, x: Tensor, shape: Triple) -> Tensor:
    return ((sample * shape[0] + z) * shape[1] + y) * shape[2] + x


def output_shape(shape: Triple, kernel: Triple, stride: Triple, padding: Triple) -> Triple:
    z, y, x = ((size + 2 * p - k) // s + 1 for size, k, s, p in zip(shape, kernel, stride, padding))
    return z, y, x


def submanifold_table(sites: Sites) -> Table:
    """For a centred 3x3x3 kernel whose outputs are the input sites."""
    # With a spare cell on each axis, a step off the edge cannot land on another site.
    depth, rows, columns = (size + 1 for size in sites.shape)
    sample, z, y, x = sites.coordinates.unbind(1)
    keys, order = _keys(sample, z, y, x, (depth, rows, columns)).sort()
    ended = torch.cat([keys, keys.new_full((1,), torch.iinfo(torch.int64).max)])
    sources, targets = [], []
    for dz, dy in ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 0)):
        wanted = keys + (dz * rows + dy) * columns - 1
        place = torch.searchsorted(keys, wanted)
        # Neighbours along x are next to each other in key order, so one search serves three taps.
        for dx in range(1 if (dz, dy) == (0, 0) else 3):
            found = ended[place] == wanted + dx
            hits = found.nonzero()[:, 0]
            sources.append(order[place[hits]])
            targets.append(order[hits])
            place = place + found
    # The opposite tap joins the same pairs the other way round.
    none = keys.new_empty(0)
    return Table([*sources, none, *targets[::-1]], [*targets, none, *sources[::-1]], sites, len(sources))


def strided_table(sites: Sites, kernel: Triple, stride: Triple, padding: Triple) -> Table:
    """For a regular convolution: an output is active when any input lies under its kernel."""
    shape = output_shape(sites.shape, kernel, stride, padding)
    sample, *axes = sites.coordinates.unbind(1)
    cells, fits = [], []
    for axis, taps, step, pad, size in zip(axes, kernel, stride, padding, shape):
        shifted = axis + pad - torch.arange(taps, device=axis.device)[:, None]
        cells.append(shifted // step)
        fits.append((cells[-1] * step == shifted) & (shifted >= 0) & (cells[-1] < size))
    used = fits[0][:, None, None] & fits[1][None, :, None] & fits[2][None, None, :]
    kz, ky, kx, source = used.nonzero().unbind(1)
    keys = _keys(sample[source], cells[0][kz, source], cells[1][ky, source], cells[2][kx, source], shape)
    keys, target = keys.unique(return_inverse=True)
    plane = shape[1] * shape[2]
    coordinates = [
        keys // (shape[0] * plane),
        keys // plane % shape[0],
        keys // shape[2] % shape[1],
        keys % shape[2],
    ]
    counts = used.sum(-1).flatten().tolist()
    output = Sites(torch.stack(coordinates, dim=1), shape)
    return Table(list(source.split(counts)), list(target.split(counts)), output, None)
