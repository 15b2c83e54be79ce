"""Our simulator behind the wire protocol of CARLA 0.9.15 or 0.9.16. It needs no `carla` package."""
