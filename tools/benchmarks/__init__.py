"""One module for each benchmark, with a `run` that returns its figures."""
