"""The likelihood, Newton's method, and one file for each estimator."""
