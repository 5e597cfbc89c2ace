"""How often a coefficient's 95% interval holds its true value, under weights, censoring and multiple imputation.

python -m benchmarks.intervals [data sets per setting] [rows]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from service.modeling.fit.training import train
from service.modeling.spec.recipe import Recipe
from service.modeling.work import Work
from service.settings import Limits
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit
from service.tables.table import Numbers, Table

Study = tuple[dict[str, Floats], dict[str, object]]
"""A data set's columns, and the options that it needs."""

TRUTH = {"(Intercept)": -1.0, "a": 1.0, "b": 0.5, "c": 0.7, "a:b": 0.5}


def patients(n: int, rng: np.random.Generator, interaction: bool = False, visits: int = 1) -> dict[str, Floats]:
    """`a` and `b` are normal and correlate by 0.4, and `c` is 0 or 1. A patient's visits share most of their chance."""
    patient = np.arange(n) // visits
    a, noise = 0.6 * rng.normal(size=(2, n)) + 0.8 * rng.normal(size=(2, n))[:, patient]
    b = 0.4 * a + 0.84**0.5 * noise
    c = (rng.random(n) < expit(0.5 * b - 0.5)).astype(float)
    logit = TRUTH["(Intercept)"] + TRUTH["a"] * a + TRUTH["b"] * b + TRUTH["c"] * c + interaction * TRUTH["a:b"] * a * b
    chance = np.where(rng.random(n) < 0.8, rng.random(n)[patient], rng.random(n))
    return {"a": a, "b": b, "c": c, "y": (chance < expit(logit)).astype(float), "patient": patient.astype(float)}


def weighted(n: int, rng: np.random.Generator) -> Study:
    """The chance of being sampled depends on the outcome and on `a`, and varies about sixfold."""
    columns = patients(round(n / 0.27), rng)
    chance = 0.1 + 0.3 * columns["y"] + 0.2 * expit(columns["a"] - 1)
    sampled = rng.random(len(chance)) < chance
    return {name: own[sampled] for name, own in (columns | {"w": 1 / chance}).items()}, {"weights": "w"}


def censored(n: int, rng: np.random.Generator) -> Study:
    """The event comes by time 1 with the model's risk. About 30% are censored before that, at random."""
    columns = patients(n, rng)
    event_time, censoring_time = rng.random(n) + 1 - columns["y"], rng.exponential(2.2, n)
    columns |= {"time": np.minimum(event_time, censoring_time), "y": (event_time <= censoring_time).astype(float)}
    return columns, {"follow_up": {"time": "time", "horizon": 1}}


def with_gaps(study: Study, rng: np.random.Generator) -> Study:
    """About 40% of `a` is missing, more often with the event and with a high `b`, and 20% of `c`."""
    columns, options = study
    columns["a"][rng.random(len(columns["a"])) < expit(columns["y"] + 0.5 * columns["b"] - 0.8)] = np.nan
    columns["c"][rng.random(len(columns["c"])) < 0.2] = np.nan
    return columns, options | {"missing": "multiple"}


def imputed(n: int, rng: np.random.Generator, interaction: bool = False, visits: int = 1) -> Study:
    options = {"interactions": [("a", "b")] if interaction else [], "patient_id": "patient" if visits > 1 else None}
    return with_gaps((patients(n, rng, interaction, visits), options), rng)


SETTINGS: dict[str, Callable[[int, np.random.Generator], Study]] = {
    "Sampling weights": weighted,
    "Censoring": censored,
    "Multiple imputation": imputed,
    "The same, with an interaction": partial(imputed, interaction=True),
    "The same, with 4 rows per patient": partial(imputed, visits=4),
    "The same, with weights": lambda n, rng: with_gaps(weighted(n, rng), rng),
    "The same, with censoring": lambda n, rng: with_gaps(censored(n, rng), rng),
}


def covered(columns: dict[str, Floats], options: dict[str, object]) -> dict[str, bool]:
    if not options.get("patient_id"):
        del columns["patient"]
    table = Table([Numbers(name, values) for name, values in columns.items()])
    recipe = Recipe.model_validate({"outcome": "y", "predictors": ["a", "b", "c"], "as_is": True} | options)
    coefficients = train(table, recipe, Work(Limits())).summary.coefficients
    return {own.term: own.lower <= TRUTH[own.term] <= own.upper for own in coefficients}


def main(data_sets: int = 1000, rows: int = 500) -> None:
    print("| Setting | " + " | ".join(TRUTH) + " |")
    print("|---" * (1 + len(TRUTH)) + "|")
    for place, (name, draw) in enumerate(SETTINGS.items()):
        rng = np.random.default_rng([place, rows])
        results = [covered(*draw(rows, rng)) for _ in range(data_sets)]
        shares = [f"{np.mean([own[term] for own in results]):.1%}" if term in results[0] else "" for term in TRUTH]
        print(f"| {name} | " + " | ".join(shares) + " |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
