"""The awkward kinds of resampling: whole patients left out, many levels or terms, and selection in a small sample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from benchmarks.cohorts import as_csv, cohort
from benchmarks.computing import through_http
from benchmarks.estimators import in_r
from benchmarks.measuring import Cost, timed
from benchmarks.tables import Race
from tests.harness.service import Service


def patients() -> Iterator[Race]:
    by_patient = evaluation(with_visits, "loocv", patient_id="patient")
    by_row = evaluation(lambda seed: with_visits(seed).drop("patient"), "loocv")
    work = "Leave-one-patient-out, 60,000 × 12 from 20,000 patients"
    yield Race(work, by_patient, replace(by_row, who="clinlogit, by row"), 1 / 4)


def awkward() -> Iterator[Race]:
    yield Race("Leave-one-out, 2,000 × 6 and 60 levels, some separated", evaluation(with_sites, "loocv"))
    yield Race("Leave-one-out, 20,000 × 200", evaluation(partial(cohort, 20_000, 200), "loocv"))


def selection() -> Iterator[Race]:
    for work, frame in [
        ("20 × 10-fold with selection, 140 × 14", partial(cohort, 140, 14)),
        ("The same, mostly binary and with one separating predictor", with_rare_finding),
    ]:
        # The time depends on how many predictors go, so both sides get the same cohort.
        ours = evaluation(lambda _, frame=frame: frame(0), "kfold", select="backward")
        yield Race(work, ours, in_r("R, `step`", "step.R", frame(0)), 50)


def with_visits(seed: int) -> pl.DataFrame:
    """Each patient has at least one row and three on average, anywhere in the table, and they share six predictors."""
    frame, rng = cohort(60_000, 12, seed), np.random.default_rng(seed)
    patient = rng.permutation(np.r_[np.arange(20_000), rng.integers(20_000, size=40_000)])
    return frame.with_columns(patient=patient).with_columns(pl.nth(range(6)).first().over("patient"))


def with_sites(seed: int) -> pl.DataFrame:
    """The smaller sites have about ten patients, so some have no event."""
    shares = 1 / np.arange(1, 61) ** 0.8
    sites = np.random.default_rng(seed).choice([f"site {number}" for number in range(60)], 2000, p=shares / sum(shares))
    return cohort(2000, 6, seed, intercept=-2).with_columns(site=sites)


def with_rare_finding(seed: int) -> pl.DataFrame:
    """Nine predictors are findings, and only patients without the event have the first."""
    frame = cohort(140, 14, seed, intercept=-1.5).with_columns((pl.nth(range(9)) > 0.7).cast(int))
    return frame.with_columns(x0=pl.col("x0") * (1 - pl.col("y")))


def evaluation(frame: Callable[[int], pl.DataFrame], method: str, **recipe: object) -> Cost:
    def seconds(service: Service, seed: int) -> float:
        model = service.train(as_csv(frame(seed)), name=f"m{seed}", as_is=True, **recipe)
        return timed(service.post, "/evaluate", model=model["id"], method=method, seed=seed)

    return through_http(seconds)
