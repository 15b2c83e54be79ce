"""Data set readers, the log format and clips."""
