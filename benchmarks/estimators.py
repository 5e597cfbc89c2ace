"""The tuned lasso beside glmnet, and multiple imputation beside mice."""

import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from benchmarks.cohorts import as_csv, cohort
from benchmarks.computing import through_http
from benchmarks.measuring import PEERS, Cost, script_cost, timed
from benchmarks.tables import Race
from tests.harness.service import Service


def lasso() -> Iterator[Race]:
    ours = training(lambda seed: cohort(18_000, 55, seed), estimator="lasso")
    yield Race("Tuned lasso, 18,000 × 55", ours, in_r("R, `cv.glmnet`", "lasso.R", cohort(18_000, 55)), 3)


def imputation() -> Iterator[Race]:
    ours = training(with_gaps, missing="multiple")
    yield Race("20 imputations and their fits, 6,000 × 13", ours, in_r("R, `mice`", "imputation.R", with_gaps(0)), 5)


def with_gaps(seed: int) -> pl.DataFrame:
    """Eight of the thirteen predictors each lack 5% to 30% of their values, at random."""
    frame, rng = cohort(6000, 13, seed), np.random.default_rng(seed)
    gaps = {f"x{j}": rng.random(len(frame)) < share for j, share in enumerate(np.linspace(0.05, 0.3, 8))}
    return frame.with_columns(frame[name].scatter(np.flatnonzero(own), None) for name, own in gaps.items())


def training(frame: Callable[[int], pl.DataFrame], **recipe: object) -> Cost:
    """`POST /models` on a stored dataset."""

    def seconds(service: Service, seed: int) -> float:
        dataset = service.upload(as_csv(frame(seed)))
        return timed(service.post, "/models", 201, name=f"m{seed}", dataset=dataset, outcome="y", **recipe)

    return through_http(seconds)


def in_r(who: str, script: str, frame: pl.DataFrame) -> Cost:
    with tempfile.NamedTemporaryFile() as file:
        frame.write_csv(file.name)
        return script_cost(who, "Rscript", PEERS / script, file.name)
