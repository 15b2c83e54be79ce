"""Measures that suit every kind of world model, or need a simulator."""
