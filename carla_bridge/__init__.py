"""All that imports `carla` or speaks its protocol."""
