"""OpenDRIVE's five kinds of reference line, and its piecewise cubics."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import fresnel

from drivewm.core.geometry import Array, arc_lengths

# The attributes of each kind of <geometry> child, in the order that `Geometry.parameters` holds them.
PARAMETERS = {
    "line": (),
    "arc": ("curvature",),
    "spiral": ("curvStart", "curvEnd"),
    "poly3": ("a", "b", "c", "d"),
    "paramPoly3": ("aU", "bU", "cU", "dU", "aV", "bV", "cV", "dV"),
}


@dataclass(frozen=True)
class Geometry:
    s: float
    x: float
    y: float
    heading: float
    length: float
    kind: str
    parameters: tuple[float, ...]
    normalised: bool = False  # a paramPoly3's parameter ends at one, not at the length

    def at(self, distance: Array) -> tuple[Array, Array]:
        """Position, as x + iy, and heading at distances from this piece's start."""
        position, turn = self._local(distance)
        return complex(self.x, self.y) + position * np.exp(1j * self.heading), self.heading + turn

    def _local(self, distance: Array) -> tuple[Array, Array]:
        if self.kind == "poly3":
            return _cubic_curve(Polynomial([0, 1]), Polynomial(self.parameters), self.length, distance)
        if self.kind == "paramPoly3":
            u, v = Polynomial(self.parameters[:4]), Polynomial(self.parameters[4:])
            return _cubic_curve(u, v, 1.0 if self.normalised else self.length, distance, self.length)
        start, end = (self.parameters[0], self.parameters[-1]) if self.parameters else (0.0, 0.0)
        rate = (end - start) / self.length
        turn = start * distance + rate * distance**2 / 2
        if abs(end - start) * self.length**2 < 1e-4:  # an arc, to well under a millimetre
            return distance * np.sinc(turn / (2 * np.pi)) * np.exp(0.5j * turn), turn
        scale = np.sqrt(np.pi / abs(rate))
        sines, cosines = fresnel((np.append(distance, 0) + start / rate) / scale)
        points = scale * (cosines + 1j * np.sign(rate) * sines)
        return (points[:-1] - points[-1]) * np.exp(-0.5j * start**2 / rate), turn


def _cubic_curve(
    u: Polynomial, v: Polynomial, last: float, distance: Array, length: float | None = None
) -> tuple[Array, Array]:
    """A cubic's parameter is not its arc length, so the two are matched by table."""
    grid = np.linspace(0, last, 512)
    travelled = arc_lengths(np.stack([u(grid), v(grid)], axis=1))
    p = np.interp(distance * (travelled[-1] / length if length else 1), travelled, grid)
    return u(p) + 1j * v(p), np.arctan2(v.deriv()(p), u.deriv()(p))


def piece_at(starts: Array | list[float], s: Array) -> Array:
    """Which of the pieces that begin at sorted `starts` holds each `s`."""
    return np.maximum(np.searchsorted(starts, s, side="right") - 1, 0)


def cubics_at(pieces: Array, s: Array) -> Array:
    """Evaluate (N, 5) rows of start, a, b, c, d. With no pieces, the value is zero."""
    if not len(pieces):
        return np.zeros_like(s)
    start, a, b, c, d = pieces[piece_at(pieces[:, 0], s)].T
    ds = s - start
    return a + ds * (b + ds * (c + ds * d))
