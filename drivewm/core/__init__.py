"""Geometry, shared types, protocols, checkpoints and errors."""
