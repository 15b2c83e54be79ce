"""Obeying lights and signs, from readings that are sometimes wrong."""

import math

import numpy as np

from drivewm.core.driving import EGO_CENTRE, EGO_FRONT, Observation
from drivewm.core.forecast import Forecast
from drivewm.core.road import SIGNAL_RANGE
from drivewm.sim.maps.gates import LIGHT, NOTHING, SIGN, Gate

LINE_GAP = 1.2  # from the bumper
FIRM_BRAKING = 5.0
LONGEST_RED_S = 55.0  # after which the reading must be wrong, or the light broken
DOUBT = 0.03  # in even the surest reading
SWITCH = 0.1  # the chance that a light changes between two readings


class Signals:
    """Gathers evidence on the next gate: what it is, where its line is, and whether it is open."""

    def __init__(self, gates: list[Gate]) -> None:
        self._gates = gates
        self._forget()

    def _forget(self) -> None:
        self._votes = np.zeros(3)  # for NOTHING, SIGN and LIGHT
        self._shift, self._shift_weight = 0.0, 0.3  # of the line from the gate, as read
        self._green, self._halted, self._holding = 0.5, False, False
        self._held_since = math.inf

    def note_speed(self, start: float, speed: float) -> None:
        """Call on every tick, with the rear axle's distance along the route."""
        if self._gates and speed < 0.05 and self._gates[0].distance - start < EGO_FRONT + 5.5:
            self._halted = True

    def room(self, start: float, observation: Observation, forecast: Forecast) -> float:
        """How far the ego may go."""
        while self._gates and self._gates[0].distance < start + EGO_CENTRE:
            self._gates = self._gates[1:]
            self._forget()
        if not self._gates or (ahead := self._gates[0].distance - start) > SIGNAL_RANGE:
            return math.inf
        kind = self._read(ahead, forecast)
        room = ahead + min(self._shift, 0) - EGO_FRONT - LINE_GAP
        if kind == LIGHT:
            # The light is judged when the tail crosses, so a stop with the bonnet over the line still counts.
            can_stop = observation.speed**2 < 2 * FIRM_BRAKING * (room + LINE_GAP + 1.5)
            closed = self._green < (0.85 if self._holding else 0.4)
            self._holding = closed and (can_stop or self._holding)
        else:
            self._holding = kind == SIGN and not self._halted
        standing = self._holding and observation.speed < 0.1
        self._held_since = min(self._held_since, observation.time) if standing else math.inf
        if observation.time > self._held_since + LONGEST_RED_S:
            self._gates = [self._gates[0]._replace(kind=NOTHING), *self._gates[1:]]
        return room if self._holding else math.inf

    def _read(self, ahead: float, forecast: Forecast) -> int:
        known = self._gates[0].kind
        if forecast.signal is None or forecast.stop_line_m is None:
            return SIGN if known == SIGN else NOTHING
        none, sign, red, amber, green = forecast.signal
        nearness = math.exp(-abs(ahead - 10) / 10)
        self._votes += nearness * np.array([none, sign, red + amber + green])
        prior = self._green + SWITCH * (1 - 2 * self._green)
        doubt = DOUBT + (none + sign) / 2
        go, stay = prior * (green + doubt), (1 - prior) * (red + amber + doubt)
        self._green = go / (go + stay)
        if known is not None:
            return known
        weight = nearness * (1 - none) * (abs(forecast.stop_line_m - ahead) < 8)
        self._shift_weight += weight
        self._shift += (forecast.stop_line_m - ahead - self._shift) * weight / self._shift_weight
        # A needless stop costs only time.
        shares = self._votes / self._votes.sum()
        return LIGHT if shares[LIGHT] > 0.5 else SIGN if shares[NOTHING] < 0.9 else NOTHING
