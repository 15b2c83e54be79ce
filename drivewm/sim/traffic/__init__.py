"""Vehicles, cyclists, pedestrians and lights, as numba kernels over one array of actors."""
