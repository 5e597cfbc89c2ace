"""Faster ways to a refit's answer. Without them every result is the same, and only takes longer."""
