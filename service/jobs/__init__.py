"""Run an operation in the one process pool, at once or from the durable queue."""
