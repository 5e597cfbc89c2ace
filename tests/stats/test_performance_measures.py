import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from statsmodels.stats.proportion import proportion_confint

from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import expit
from service.stats.metrics import curves
from service.stats.metrics.auc import auc, delong_interval, resampled_interval, within_fold_auc
from service.stats.metrics.measures import calibration_intervals, confusion, measure, wilson_intervals


@pytest.fixture
def scored(samples):
    """Log-odds with many ties, some of them at a risk of one half."""
    sample = samples.read("quasi_separation")
    return sample.x[:, 1] / 40 - 1, sample.y


def test_measures_match_r_and_scikit_learn(scored):
    eta, y = scored
    found = measure(eta, y, 0.6)
    # R: rms::val.prob(logit = eta, y = y); glm(y ~ offset(eta), binomial)
    by_r = {"auc": 0.64453125, "brier": 0.272329461, "calibration_slope": 2.157423893}
    called = expit(eta) > 0.6
    assert found == pytest.approx(
        by_r
        | {
            "calibration_intercept": -0.8283535166,
            "log_loss": reference.log_loss(y, expit(eta)),
            "accuracy": reference.accuracy_score(y, called),
            "sensitivity": reference.recall_score(y, called),
            "specificity": reference.recall_score(y, called, pos_label=0),
            "ppv": reference.precision_score(y, called),
            "npv": reference.precision_score(y, called, pos_label=0),
            "observed_expected": y.mean() / expit(eta).mean(),
        },
        rel=1e-7,
    )


def test_a_tie_at_the_threshold_is_not_the_event():
    assert confusion(np.array([0, 1e-15, 1e-6]), np.array([1, 0, 1.0]), 0.5) == {"tp": 1, "fp": 0, "tn": 1, "fn": 1}


def test_what_is_undefined_is_nan():
    eta, y = np.array([-2, -1, 1.0]), np.zeros(3)
    found = measure(eta, y, 0.5)
    undefined = {name for name, value in found.items() if np.isnan(value)}
    assert undefined == {"sensitivity", "auc", "calibration_slope", "calibration_intercept"}
    assert np.isnan(wilson_intervals(found, eta, y, 0.5, np.arange(3))["sensitivity"]).all()
    assert np.isnan([*delong_interval(eta, y, None), *curves.roc_curve(eta, y)["sensitivity"]]).all()
    assert np.isnan(measure(eta, np.array([0, 0, 1.0]), 0.5)["calibration_slope"])


def test_intervals_match_r_and_statsmodels(scored):
    eta, y = scored
    # R: pROC::ci.auc(y, eta)
    assert_allclose(delong_interval(eta, y, None), [0.5532238181, 0.7358386819], 1e-8)
    wilson = wilson_intervals(measure(eta, y, 0.6), eta, y, 0.6, None)
    assert_allclose(wilson["sensitivity"], proportion_confint(y @ (expit(eta) > 0.6), y.sum(), method="wilson"))
    slope = sm.Logit(y, sm.add_constant(eta)).fit(disp=0).conf_int()[1]
    assert_allclose(calibration_intervals(eta, y, None)["calibration_slope"], slope, 1e-4)


def test_copies_of_a_row_do_not_narrow_an_interval(scored):
    def intervals(eta, y, patients):
        wilson = wilson_intervals(measure(eta, y, 0.6), eta, y, 0.6, patients)
        calibration = calibration_intervals(eta, y, patients)
        areas = delong_interval(eta, y, patients), resampled_interval(0.6, eta, y, patients)
        return [*wilson.values(), *calibration.values(), *areas]

    once = *scored, np.arange(150)
    assert_allclose(intervals(*(values.repeat(4) for values in once)), intervals(*once), atol=2e-3)


@pytest.mark.parametrize("area", [0, 0.5, 0.8, 1, 1.001])
def test_resampled_interval_is_wider_than_a_point_and_within_bounds(scored, area):
    low, high = resampled_interval(area, *scored, None)
    assert 0 <= low <= min(area, 1) <= high <= 1
    assert high - low > 0.01


def test_large_optimism_lowers_the_interval_which_still_holds_the_estimate(scored):
    low, high = resampled_interval(0.65, *scored, None, optimism=0.3)
    assert low < 0.5 < resampled_interval(0.65, *scored, None)[0] < 0.65 <= high


def test_within_fold_auc_averages_the_folds_that_hold_both_classes():
    rng = np.random.default_rng(0)
    eta, y, folds = rng.integers(-3, 3, (3, 60)) * 200.0, 1.0 * (rng.random(60) < 0.15), rng.integers(10, size=(3, 60))
    parts = [(y[fold == k], scores[fold == k]) for scores, fold in zip(eta, folds, strict=True) for k in range(10)]
    expected = np.mean([reference.roc_auc_score(*part) for part in parts if len(set(part[0])) == 2])
    assert within_fold_auc(eta, y, folds) == pytest.approx(expected)


def test_curves_match_counting_at_each_threshold(scored):
    eta, y = scored
    roc, table, decision = (f(eta, y) for f in (curves.roc_curve, curves.threshold_table, curves.decision_curve))
    assert np.trapezoid(roc["sensitivity"], roc["specificity"]) == pytest.approx(auc(eta, y))
    called = expit(eta) > table["threshold"][:, None]
    assert_allclose(table["sensitivity"], called[:, y == 1].mean(axis=1))
    assert_allclose(table["specificity"], 1 - called[:, y == 0].mean(axis=1))
    cut = decision["threshold"][:, None]
    assert_allclose(decision["net_benefit"], ((expit(eta) > cut) * (y - cut) / (1 - cut)).mean(axis=1), atol=1e-12)


def test_curves_of_a_large_sample_are_thin_and_find_the_true_risk(samples):
    sample = samples.draw(20_000, [1], intercept=0)
    eta = 2 * sample.x[:, 1]
    roc, curve = curves.roc_curve(eta, sample.y), curves.calibration_curve(eta, sample)
    assert len(roc["threshold"]) <= 200
    assert np.trapezoid(roc["sensitivity"], roc["specificity"]) == pytest.approx(auc(eta, sample.y), abs=1e-3)
    assert_allclose(curve["observed"], 1 / (1 + np.sqrt(1 / curve["predicted"] - 1)), atol=0.02)
    assert_allclose(curves.calibration_bins(eta, sample.y)["observed"], sample.y[eta.argsort()].reshape(10, -1).mean(1))


def test_calibration_of_hard_samples_is_bounded_and_shows_no_single_patient(samples, kind):
    for seed in range(8):
        sample = samples.hard(kind, seed)
        for eta in (sample.logits(estimate(sample).beta), np.full(len(sample.y), 0.1)):
            curve, bins = curves.calibration_curve(eta, sample), curves.calibration_bins(eta, sample.y)
            assert ((curve["lower"] <= curve["observed"]) & (curve["observed"] <= curve["upper"])).all()
            assert bins["n"].sum() == len(eta)
            assert bins["n"].min() >= min(10, len(eta))
