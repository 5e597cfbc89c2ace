"""Simulated patients. A cohort is a frame with the predictors x0, x1, ... and the outcome y."""

import io

import numpy as np
import polars as pl

from service.stats.fit.likelihood import expit


def cohort(n_rows: int, n_predictors: int, seed: int = 0, intercept: float = -0.7) -> pl.DataFrame:
    """Standard normal predictors that correlate by 0.3, to six decimals. The slopes are the same for every seed."""
    rng, slopes = np.random.default_rng([seed, n_rows]), 2 * np.cos(np.arange(n_predictors) * 2.4) / n_predictors**0.5
    x = (0.7**0.5 * rng.normal(size=(n_predictors, n_rows)) + 0.3**0.5 * rng.normal(size=n_rows)).round(6)
    y = rng.random(n_rows) < expit(intercept + slopes @ x)
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | {"y": y.astype(int)})


def as_csv(frame: pl.DataFrame) -> io.BytesIO:
    """As a file, which HTTPX sends in pieces. Given bytes, it copies all that is left after each write."""
    frame.write_csv(content := io.BytesIO())
    content.seek(0)
    return content


def study(replicates: int, seed: int) -> dict[str, object]:
    """The request for the simulation study that peers/study.R runs."""
    features = [{"distribution": "uniform", "low": 0, "high": 5}]
    sizes = [50, 100, 500, 1000]
    return {"coefficients": [-2, 1], "features": features, "sizes": sizes, "replicates": replicates, "seed": seed}
