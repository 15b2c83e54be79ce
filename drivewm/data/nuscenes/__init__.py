"""nuScenes: its index, its logs, and writing its format."""
