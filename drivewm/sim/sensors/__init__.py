"""Scenery, and the LiDAR and cameras that see it."""
