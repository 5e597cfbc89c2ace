"""Doubts about a dataset that only its user can settle. Each check is a function from a `Review` to questions."""
