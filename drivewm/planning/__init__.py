"""Agents that drive on a world model's forecast."""
