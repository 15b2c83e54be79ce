"""Traffic lights. Their state follows from the time, unless a hazard holds them."""

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

RED, AMBER, GREEN = range(3)
CYCLING = -1
GREEN_S, AMBER_S, ALL_RED_S = 10.0, 3.0, 2.0
PHASE_S = GREEN_S + AMBER_S + ALL_RED_S


@kernel()
def update_lights(lights: Array, head_starts: Array, held: Array, time: float, colours: Array) -> None:
    for number in range(len(lights)):
        light = lights[number]
        into = (time + head_starts[light.group] - light.phase * PHASE_S) % (light.phases * PHASE_S)
        colour = GREEN if into < GREEN_S else AMBER if into < GREEN_S + AMBER_S else RED
        colours[number] = colour if held[number] == CYCLING else held[number]
