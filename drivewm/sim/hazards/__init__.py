"""Staging hazards along a route."""
