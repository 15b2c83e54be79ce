"""Suites of routes and their scores."""
