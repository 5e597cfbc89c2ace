"""A thin router for each resource and each protocol."""
