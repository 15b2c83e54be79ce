"""One training loop, and a small recipe for each stage."""
