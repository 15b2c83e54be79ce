"""The embedded simulator, the expert and the scorer."""
