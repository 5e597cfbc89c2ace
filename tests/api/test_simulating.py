"""Simulated datasets and the simulation study, against R's figures and exact distributions."""

import numpy as np
import pytest
from harness.data import estimates, logistic
from scipy.stats import binom

UNIFORM = {"distribution": "uniform", "low": 0, "high": 5}
GRID = {"distribution": "grid", "low": -1, "high": 1}
FEATURES = [
    GRID,
    UNIFORM,
    {"distribution": "normal", "mean": 50, "sd": 10},
    {"distribution": "bernoulli", "p": 0.3},
    GRID,
]
PLAIN = {"coefficients": [-2, 1], "features": [UNIFORM]}


def test_a_dataset_follows_and_remembers_its_coefficients(service):
    truth = [-3, 1, 0.4, 0.03, -0.7, 0]
    drawn = service.post("/datasets/simulate", 201, coefficients=truth, features=FEATURES, n=20_001)
    dataset, model = (
        service.get(f"/datasets/{drawn['id']}"),
        service.post("/models", 201, dataset=drawn["id"], outcome="y"),
    )
    grid, uniform, normal, *_ = (column["quartiles"] for column in dataset["columns"])

    assert dataset["true_coefficients"] == dict(zip(estimates(model), truth, strict=True))
    assert grid == pytest.approx([-0.5, 0, 0.5])
    assert uniform + normal == pytest.approx([1.25, 2.5, 3.75, 43.26, 50, 56.74], rel=0.03)
    for coefficient, true in zip(model["coefficients"], truth, strict=True):
        assert abs(coefficient["estimate"] - true) < 3 * coefficient["std_error"]


def test_the_seed_alone_decides_the_draw(lite):
    def columns(**seed):
        return lite.post("/datasets/simulate", 201, **PLAIN, n=30, **seed)["columns"]

    def at_fifty(sizes):
        return lite.post("/simulations", **PLAIN, sizes=sizes, replicates=20)["results"][-1]

    assert columns() == columns(seed=1) != columns(seed=2)
    assert at_fifty([50]) == at_fifty([20, 50])


def test_the_study_agrees_with_r(lite):
    """R 4.2, 10,000 times: glm.fit(cbind(1, x), rbinom(n, 1, plogis(x - 2)), family=binomial()), x = runif(n, 0, 5)."""
    r = {100: [(-2.091, 0.551, 0.955), (1.045, 0.223, 0.956)], 500: [(-2.014, 0.236, 0.949), (1.007, 0.094, 0.946)]}

    for result in lite.post("/simulations", **PLAIN, sizes=list(r), replicates=10_000)["results"]:
        for found, (mean, see, coverage) in zip(result["coefficients"], r[result["n"]], strict=True):
            assert found["mean"] == pytest.approx(mean, abs=0.05 * see)
            assert found["see"] == pytest.approx(see, rel=0.04)
            assert found["mean_std_error"] == pytest.approx(see, rel=0.07)
            assert found["coverage"] == pytest.approx(coverage, abs=0.012)


def test_an_intercept_alone_follows_the_binomial_distribution(lite):
    (result,) = lite.post("/simulations", coefficients=[-1], features=[], sizes=[6], replicates=100_000)["results"]
    events = np.arange(1, 6)
    chance, estimate, error = (
        binom.pmf(events, 6, logistic(-1)),
        np.log(events / (6 - events)),
        np.sqrt(6 / events / (6 - events)),
    )
    mean, square, mean_error, coverage = np.average(
        [estimate, estimate**2, error, abs(estimate + 1) < 1.96 * error], 1, chance
    )

    assert result["n_separated"] / 100_000 == pytest.approx(1 - chance.sum(), abs=0.004)
    want = {"mean": mean, "see": np.sqrt(square - mean**2), "mean_std_error": mean_error, "coverage": coverage}
    assert result["coefficients"] == [pytest.approx({"term": "(Intercept)", "true": -1, **want}, abs=0.007)]


def test_a_study_with_no_estimates_has_no_summaries(lite):
    (result,) = lite.post("/simulations", coefficients=[900, 1], features=[UNIFORM], sizes=[20], replicates=5)[
        "results"
    ]

    assert result["n_separated"] == 5
    assert {result["coefficients"][1][field] for field in ("mean", "see", "mean_std_error", "coverage")} == {None}


@pytest.mark.parametrize(
    ("path", "change", "code"),
    [
        ("/datasets/simulate", {"n": 10_000_001}, "too_many_rows"),
        ("/datasets/simulate", {"n": 10**7, "coefficients": [0] * 31, "features": [GRID] * 30}, "too_many_cells"),
        ("/datasets/simulate", {"n": 10, "coefficients": [0] * 501, "features": [GRID] * 500}, "too_many_terms"),
        ("/datasets/simulate", {"n": 10, "coefficients": [1]}, "invalid_request"),
        ("/datasets/simulate", {"n": 10, "features": [UNIFORM | {"high": 0}]}, "invalid_request"),
        ("/simulations", {"sizes": [10**12], "replicates": 2}, "too_many_rows"),
        ("/simulations", {"sizes": [10], "replicates": 1_000_001}, "invalid_request"),
        ("/simulations", {"sizes": [100_000], "replicates": 1_000_000}, "too_much_work"),
    ],
)
def test_what_is_past_a_limit_or_unclear_is_refused(lite, path, change, code):
    lite.refusal(path, code, **PLAIN | change)
