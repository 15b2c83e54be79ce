"""A recipe for each of the other kinds of world model."""
