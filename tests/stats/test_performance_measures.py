"""Metrics and their intervals, against R, scikit-learn, statsmodels, repeated rows and simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from statsmodels.stats.proportion import proportion_confint

from service.stats.fit.likelihood import expit
from service.stats.metrics.auc import auc, delong_interval, resampled_interval, within_fold_auc
from service.stats.metrics.calibration import CalibrationCurve, calibration_intervals
from service.stats.metrics.measures import confusion, measure, wilson_intervals
from service.stats.metrics.paired import PairedDifference, paired_variances
from service.stats.metrics.pooling import pool
from service.stats.metrics.scored import ScoredRows
from service.stats.splits import stratified_folds


@pytest.fixture
def scored(samples):
    """Log-odds with many ties, some of them at a risk of one half."""
    sample = samples.read("quasi_separation")
    return ScoredRows(sample.x[:, 1] / 40 - 1, sample.y)


def all_intervals(scored):
    metrics = measure(scored, 0.6)
    areas = {"delong": delong_interval(metrics["auc"], scored), "resampled": resampled_interval(0.6, scored)}
    return wilson_intervals(metrics, scored, 0.6) | calibration_intervals(scored) | areas


def test_measures_match_r_and_scikit_learn(scored):
    # R: rms::val.prob(logit = eta, y = y); glm(y ~ offset(eta), binomial)
    by_r = {"auc": 0.64453125, "brier": 0.272329461, "calibration_slope": 2.157423893}
    y, called = scored.y, scored.risk > 0.6
    assert measure(scored, 0.6) == pytest.approx(
        by_r
        | {
            "calibration_intercept": -0.8283535166,
            "log_loss": reference.log_loss(y, scored.risk),
            "accuracy": reference.accuracy_score(y, called),
            "sensitivity": reference.recall_score(y, called),
            "specificity": reference.recall_score(y, called, pos_label=0),
            "ppv": reference.precision_score(y, called),
            "npv": reference.precision_score(y, called, pos_label=0),
            "observed_expected": y.mean() / scored.risk.mean(),
        },
        rel=1e-7,
    )


def test_whole_weights_equal_repeated_rows(scored):
    counts = np.random.default_rng(0).integers(1, 6, 150)
    weighted, repeated = ScoredRows(scored.eta, scored.y, 1.0 * counts), scored.take(np.arange(150).repeat(counts))

    assert measure(weighted, 0.6) == pytest.approx(measure(repeated, 0.6), rel=1e-7)
    assert confusion(weighted, 0.6) == confusion(repeated, 0.6)


def test_a_tie_at_the_threshold_is_not_the_event():
    scored = ScoredRows(np.array([0, 1e-15, 1e-6]), np.array([1, 0, 1.0]))
    assert confusion(scored, 0.5) == {"tp": 1, "fp": 0, "tn": 1, "fn": 1}


def test_what_is_undefined_is_nan():
    eta = np.array([-2, -1, 1.0])
    no_events = ScoredRows(eta, np.zeros(3), patients=np.arange(3))
    undefined = {name for name, value in measure(no_events, 0.5).items() if np.isnan(value)}
    assert undefined == {"sensitivity", "auc", "calibration_slope", "calibration_intercept"}
    assert np.isnan([all_intervals(no_events)[name] for name in ("sensitivity", "delong", "observed_expected")]).all()
    assert np.isnan(measure(ScoredRows(eta, np.array([0, 0, 1.0])), 0.5)["calibration_slope"])


def test_intervals_match_r_and_statsmodels(scored):
    found, y = all_intervals(scored), scored.y
    # R: pROC::ci.auc(y, eta)
    assert_allclose(found["delong"], [0.5532238181, 0.7358386819], 1e-8)
    assert_allclose(found["sensitivity"], proportion_confint(y @ (scored.risk > 0.6), y.sum(), method="wilson"))
    assert_allclose(
        found["calibration_slope"], sm.Logit(y, sm.add_constant(scored.eta)).fit(disp=0).conf_int()[1], 1e-4
    )
    ratio = sm.GLM(y, np.ones(150), sm.families.Poisson(), exposure=scored.risk).fit(cov_type="HC0")
    assert_allclose(found["observed_expected"], np.exp(ratio.conf_int()[0]), 1e-6)


def test_copies_of_a_row_do_not_narrow_an_interval(scored):
    once = ScoredRows(scored.eta, scored.y, patients=np.arange(150))
    found, expected = (list(all_intervals(rows).values()) for rows in (once.take(np.arange(150).repeat(4)), once))
    assert_allclose(found, expected, atol=2e-3)


def test_intervals_under_weights_hold_the_truth_of_the_population():
    rng = np.random.default_rng(0)
    eta = rng.normal(-0.5, 1.2, 200_000)
    population = ScoredRows(eta, 1.0 * (rng.random(len(eta)) < expit(0.2 + 0.8 * eta)))
    truth = measure(population, 0.6)
    truth["delong"] = truth["auc"]
    chance = 0.002 * np.where(population.is_event, 3, 1) * rng.choice([0.3, 1.7], len(eta))
    held = []
    for _ in range(200):
        rows = np.flatnonzero(rng.random(len(eta)) < chance)
        weights = 1 / chance[rows]
        found = all_intervals(ScoredRows(eta[rows], population.y[rows], weights / weights.mean()))
        held.append([low <= truth[name] <= high for name, (low, high) in found.items() if name in truth])
    coverage = np.mean(held, axis=0)
    assert coverage.min() > 0.9, coverage
    assert 0.93 < coverage.mean() < 0.97


def test_the_resampled_interval_allows_for_refitting():
    """With no signal the truth is one half. An interval for a fixed model holds it only about 85 times in 100."""
    rng, y = np.random.default_rng(0), np.arange(200) % 2.0
    held = []
    for _ in range(400):
        x, folds = rng.normal(size=(200, 3)), stratified_folds(y, np.arange(200), 10, 1, rng)
        parts = x * (y - 0.5)[:, None]
        in_fold = np.array([parts[folds[0] == fold].sum(axis=0) for fold in range(10)])
        eta = np.vecdot(x, parts.sum(axis=0) - in_fold[folds[0]]) / 50
        low, high = resampled_interval(within_fold_auc(eta[None], y, folds), ScoredRows(eta, y))
        held.append(low <= 0.5 <= high)
    assert 0.93 <= np.mean(held) <= 0.985


@pytest.mark.parametrize("area", [0, 0.5, 0.8, 1, 1.001])
def test_resampled_interval_is_wider_than_a_point_and_within_bounds(scored, area):
    low, high = resampled_interval(area, scored)
    assert 0 <= low <= min(area, 1) <= high <= 1
    assert high - low > 0.01


def test_large_optimism_lowers_the_interval_which_still_holds_the_estimate(scored):
    low, high = resampled_interval(0.65, scored, optimism=0.3)
    assert low < 0.5 < resampled_interval(0.65, scored)[0] < 0.65 <= high


@pytest.mark.parametrize("is_weighted", [False, True])
def test_within_fold_auc_averages_the_folds_that_hold_both_classes(is_weighted):
    rng = np.random.default_rng(0)
    eta, y, folds = rng.integers(-3, 3, (3, 60)) * 200.0, 1.0 * (rng.random(60) < 0.15), rng.integers(10, size=(3, 60))
    weights = rng.lognormal(size=60) ** is_weighted
    areas, pair_weights = [], []
    for scores, rows in ((scores, fold == k) for scores, fold in zip(eta, folds, strict=True) for k in range(10)):
        if len(set(y[rows])) == 2:
            areas.append(reference.roc_auc_score(y[rows], scores[rows], sample_weight=weights[rows]))
            pair_weights.append(weights[rows & (y == 1)].mean() * weights[rows & (y == 0)].mean())
    found = within_fold_auc(eta, y, folds, weights if is_weighted else None)
    assert found == pytest.approx(np.average(areas, weights=pair_weights))


def test_ici_and_e90_measure_the_distance_from_the_true_risk():
    rng = np.random.default_rng(0)
    eta = rng.normal(-1, 1.2, 200_000)
    true_risk = expit(0.3 + 0.7 * eta + 0.05 * eta**2)
    y, weights = 1.0 * (rng.random(len(eta)) < true_risk), np.where(eta > 0, 2.5, 0.6)
    distance = np.abs(true_risk - expit(eta))

    found = CalibrationCurve(ScoredRows(eta, y, weights)).errors()

    e90 = float(np.quantile(distance, 0.9, weights=weights, method="inverted_cdf"))
    assert found == pytest.approx({"ici": np.average(distance, weights=weights), "e90": e90}, abs=0.004)


def test_the_smooth_curve_matches_a_natural_spline_in_r():
    eta = np.sin(np.arange(1, 401)) * 2
    y = 1.0 * (np.arange(1, 401) * 0.618 % 1 < expit(0.6 * eta + 0.2 * eta**2 - 0.5))
    # R: eta <- 2 * sin(1:400); y <- (1:400 * 0.618) %% 1 < plogis(0.6 * eta + 0.2 * eta^2 - 0.5)
    # k <- quantile(eta, c(.05, .275, .5, .725, .95))
    # m <- glm(y ~ splines::ns(eta, knots = k[2:4], Boundary.knots = k[-(2:4)]), binomial)
    # d <- abs(fitted(m) - plogis(eta)); mean(d); quantile(d, 0.9, type = 1); predict(m, list(eta = 1), se.fit = TRUE)
    curve = CalibrationCurve(ScoredRows(eta, y))

    assert curve.errors() == pytest.approx({"ici": 0.12831557, "e90": 0.20111301}, abs=2e-4)
    point = curve.at(expit(np.ones(1)))
    limits = expit(0.14965413 + 1.959964 * 0.24189273 * np.array([0, -1, 1]))
    assert_allclose([point[name][0] for name in ("observed", "lower", "upper")], limits, atol=2e-4)


def test_paired_differences_match_r():
    rows = np.arange(1, 121)
    y = 1.0 * (rows * 0.618 % 1 < expit(np.sin(rows) + np.cos(2.0 * rows)))
    first, second = ScoredRows(np.sin(rows).round(1), y), ScoredRows(np.sin(rows) + np.cos(2.0 * rows), y)
    # R: i <- 1:120; a <- round(sin(i), 1); b <- sin(i) + cos(2 * i); y <- as.numeric((i * 0.618) %% 1 < plogis(b))
    # pROC::roc.test(roc(y, b), roc(y, a))$p.value; t.test((plogis(b) - y)^2, (plogis(a) - y)^2, paired = TRUE)$stderr
    variances = paired_variances([first], [second])

    difference = PairedDifference(auc(second.eta, y) - auc(first.eta, y), variances["auc"])
    assert (difference.p_value, variances["brier"] ** 0.5) == pytest.approx((0.23487221, 0.012788189))


@pytest.mark.parametrize(
    ("estimates", "by_r"),
    [
        ([0.9, 1.4, 0.6, 1.1, 1.9], [1.141818, 0.55243308, 1.731203, 0.17196578, 2.6244035]),
        ([1.0, 1.1, 0.9, 1.05, 1.0], [1.0169884, 0.93675039, 1.0972264, 0, 1.1089597]),
    ],
)
def test_pooling_matches_metafor(estimates, by_r):
    # R: m <- metafor::rma(estimates, c(0.02, 0.05, 0.03, 0.01, 0.08), test = "knha", control = list(threshold = 1e-12))
    # c(m$b, m$ci.lb, m$ci.ub, m$tau2, predict(m, pi.type = "riley")$pi.ub)
    found = pool(np.array(estimates), np.array([0.02, 0.05, 0.03, 0.01, 0.08]))

    assert_allclose([found.estimate, *found.interval, found.tau_squared, found.prediction_interval[1]], by_r, atol=1e-6)
