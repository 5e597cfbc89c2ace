"""Benchmarks. Run each command from the top of the checkout, as `python -m benchmarks.<name>`."""
