"""Curves against counting, and the rule that none of them describes fewer than ten patients."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import expit
from service.stats.metrics import curves
from service.stats.metrics.auc import auc, within_fold_auc
from service.stats.metrics.calibration import CalibrationCurve
from service.stats.metrics.disclosure import hidden_groups
from service.stats.metrics.scored import ScoredRows
from service.stats.metrics.thresholds import choose_thresholds
from service.stats.splits import stratified_folds


def draw(n, mean=-0.5, spread=1.0, seed=0, weighted=False):
    rng = np.random.default_rng(seed)
    eta = rng.normal(mean, spread, n)
    return ScoredRows(eta, 1.0 * (rng.random(n) < expit(eta)), rng.lognormal(0, 0.7, n) if weighted else None)


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_match_counting_at_each_threshold(weighted):
    scored = draw(3000, weighted=weighted)
    thresholds, y, weights = choose_thresholds(scored), scored.y, scored.weighted(np.ones(3000))

    for curve in (curves.roc_curve(scored, thresholds), curves.threshold_table(scored, thresholds)):
        called = scored.risk > curve["threshold"][:, None]
        assert_allclose(curve["sensitivity"], np.average(called, axis=1, weights=weights * y))
        assert_allclose(curve["specificity"], np.average(~called, axis=1, weights=weights * (1 - y)), atol=1e-12)
    decision = curves.decision_curve(scored, thresholds)
    cut = decision["threshold"][:, None]
    benefit = np.average((scored.risk > cut) * (y - cut) / (1 - cut), axis=1, weights=weights)
    assert_allclose(decision["net_benefit"], benefit, atol=1e-12)
    histogram = curves.risk_histogram(scored, thresholds)
    edges = [*histogram["lower"], histogram["upper"][-1]]
    assert_allclose(histogram["n"], np.histogram(scored.risk, edges)[0])
    assert_allclose(histogram["events"], np.histogram(scored.risk, edges, weights=weights * y)[0] / weights.sum())
    bins = curves.calibration_bins(scored, thresholds)
    groups = np.split(scored.eta.argsort(), bins["n"].cumsum()[:-1])
    assert_allclose(bins["observed"], [np.average(y[rows], weights=weights[rows]) for rows in groups])
    assert_allclose(bins["n"], 300, atol=20)


def test_curves_of_a_large_sample_are_thin_and_find_the_true_risk(samples):
    sample = samples.draw(20_000, [1], intercept=0)
    scored = ScoredRows(2 * sample.x[:, 1], sample.y)
    thresholds = choose_thresholds(scored)

    roc, curve = (
        curves.roc_curve(scored, thresholds),
        CalibrationCurve(scored).at(curves.curve_risks(scored, thresholds)),
    )

    assert len(roc["threshold"]) <= 200
    assert np.trapezoid(roc["sensitivity"], roc["specificity"]) == pytest.approx(auc(scored.eta, scored.y), abs=1e-3)
    assert_allclose(curve["observed"], 1 / (1 + np.sqrt(1 / curve["predicted"] - 1)), atol=0.02)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_mean_roc_curve_has_the_area_of_the_folds(weighted):
    """Each fold's log-odds are moved as a whole, which spoils their pooled ranks and none within a fold."""
    scored, rng = draw(4000, weighted=weighted), np.random.default_rng(1)
    folds = stratified_folds(scored.y, np.arange(4000), 10, 2, rng)
    eta = scored.eta.round() + rng.normal(size=10)[folds]
    first = ScoredRows(eta[0], scored.y, scored.weights)

    roc = curves.mean_roc_curve(first, choose_thresholds(first), eta, folds)

    area = np.trapezoid(roc["sensitivity"], roc["specificity"])
    assert area == pytest.approx(within_fold_auc(eta, scored.y, folds, scored.weights), abs=5e-4)
    assert area > auc(first.eta, first.y, first.weights) + 0.03


def test_the_thresholds_of_a_rare_outcome_lie_among_its_risks():
    scored = draw(20_000, mean=-4.2, spread=0.7)

    thresholds = choose_thresholds(scored, wanted=0.5)

    assert (thresholds.grid.max(), len(thresholds.grid) > 70) == (0.1, True)
    assert {0.005, 0.01, 0.02, 0.05} <= set(thresholds.table)


@given(st.integers(10, 400), st.floats(-6, 6), st.floats(0, 8), st.integers(1, 3), st.integers(0, 99))
def test_no_two_thresholds_have_only_a_few_patients_between_them(n_patients, mean, spread, visits, seed):
    rows = draw(n_patients * visits, mean, spread, seed)
    scored = ScoredRows(rows.eta, rows.y, patients=np.arange(len(rows.y)) // visits)

    thresholds = choose_thresholds(scored, wanted=0.333)

    cell = np.searchsorted(thresholds.fine * (1 + 1e-12), scored.risk)
    assert min(len(set(scored.patients[cell == own])) for own in set(cell)) >= 10
    assert set(thresholds.table) <= set(thresholds.grid) <= set(thresholds.fine)
    assert set(curves.calibration_bins(scored, thresholds)["n"].cumsum()) <= set(np.bincount(cell).cumsum())


@pytest.mark.parametrize(
    ("sizes", "hidden"),
    [
        ([100, 99, 1], [False, True, True]),
        ([100, 5, 0, 6], [False, True, False, True]),
        ([10, 12], [False, False]),
        ([4, 3], [True, True]),
    ],
)
def test_a_small_group_cannot_be_had_by_subtraction(sizes, hidden):
    assert hidden_groups(np.repeat(np.arange(len(sizes)), sizes), len(sizes), None).tolist() == hidden


def test_a_group_is_small_by_its_patients_and_not_its_rows():
    groups, patients = np.repeat([0, 1, 2], [30, 20, 40]), np.r_[np.arange(50), 50 + np.arange(40) // 20]
    assert hidden_groups(groups, 3, patients).tolist() == [False, True, True]


def test_calibration_of_hard_samples_is_bounded(samples, kind):
    for seed in range(8):
        sample = samples.hard(kind, seed)
        for eta in (sample.logits(estimate(sample).beta), np.full(len(sample.y), 0.1)):
            scored = ScoredRows(eta, sample.y)
            curve = CalibrationCurve(scored).at(curves.curve_risks(scored, choose_thresholds(scored)))
            assert ((curve["lower"] <= curve["observed"]) & (curve["observed"] <= curve["upper"])).all()
