"""clinlogit: train, validate and serve clinical logistic regression models."""
