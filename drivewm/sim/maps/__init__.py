"""OpenDRIVE maps, generated towns, lane networks and routing."""
