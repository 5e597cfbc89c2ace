"""HTTP: keys, error bodies, and a thin router for each resource and protocol."""
