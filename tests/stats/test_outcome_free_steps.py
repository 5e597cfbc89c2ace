import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.stats.imputation.gaussian import Gaussian
from service.stats.metrics.sample_size import Requirement, required_patients
from service.stats.splines import default_knots, spline_basis


@pytest.mark.parametrize(
    ("case", "knots"),
    [
        # R: rcspline.eval(x, nk = length(knots), knots.only = TRUE)
        ("bdi_glu", [0.3480672459, 0.8834271021, 1.3288033731, 1.7057529338, 2.1843279812]),
        ("quasi_separation", [47, 60, 74.2]),
        ("quasi_separation", [43.45, 55.975, 60, 67, 80.55]),
        ("quasi_separation", [41, 51, 57, 60, 65, 71, 83]),
    ],
)
def test_default_knots_match_rms(samples, case, knots):
    assert_allclose(default_knots(samples.read(case).x[:, 1], len(knots)), knots, 1e-9)


@pytest.mark.parametrize(
    ("values", "count", "knots"),
    [
        # R: rcspline.eval(values, nk = count, knots.only = TRUE)
        (np.r_[[0] * 30, 1:71], 4, [1, 5.4, 36, 66]),
        (np.r_[[0] * 30, 1:171, [200] * 20], 3, [1, 85.5, 170]),
        (np.r_[1:151, [200] * 20], 3, [75, 134.2, 150]),
        (np.repeat(range(11), [120, 20, 15, 10, 9, 8, 6, 5, 3, 2, 2]), 4, [0, 1, 7]),
        (np.repeat(range(11), [120, 20, 15, 10, 9, 8, 6, 5, 3, 2, 2]), 3, [0, 2, 5]),
    ],
)
def test_knots_among_ties_match_rms(values, count, knots):
    assert_allclose(default_knots(values.astype(float), count), knots, 1e-9)


def test_spline_basis_matches_rms():
    # R: rcspline.eval(c(0, 2, 4, 12), knots = c(1, 3, 6, 10), inclx = TRUE)
    expected = [[0, 0, 0], [2, 0.01234567901, 0], [4, 0.33333333333, 0.01234567901], [12, 10.5555555556, 4.40740740741]]
    assert_allclose(spline_basis(np.array([0, 2, 4, 12.0]), [1, 3, 6, 10]), expected, 1e-9)


def test_gaps_in_one_column_are_filled_by_its_regression_on_the_others():
    # With one incomplete column, maximum likelihood has this closed form (Anderson 1957).
    x = np.random.default_rng(0).normal(size=(400, 3)) @ [[1, 0, 50], [0, 1e4, 30], [0, 0, 40]] + [5, 1e6, 100]
    gaps, known = x[:, 0] > 5.5, np.c_[np.ones(400), x[:, :2]]
    x[gaps, 2] = np.nan
    expected = np.where(gaps, known @ np.linalg.lstsq(known[~gaps], x[~gaps, 2])[0], x[:, 2])
    normal = Gaussian.fit(x)
    assert_allclose(normal.expected(x)[:, 2], expected, atol=0.5)
    assert normal.mean[2] == pytest.approx(expected.mean(), abs=0.1)


def test_imputer_copes_with_constant_and_copied_columns_and_empty_rows():
    x = np.c_[np.arange(20.0), np.arange(20.0), np.full(20, 3.0)]
    expected = np.r_[x, [[9.5, 9.5, 3]]]
    x = np.r_[x, np.full((1, 3), np.nan)]
    x[4, 0] = x[7, 2] = x[15, 1:] = np.nan
    assert_allclose(Gaussian.fit(x).expected(x), expected, atol=0.03)


def test_sample_size_matches_pmsampsize():
    # pmsampsize(type = "b", csrsquared = 0.288, parameters = 24, prevalence = 0.174), then 0.05, 10 and 0.4.
    # It rounds the largest R² and the shrinkage, so its second criterion can differ by a few patients.
    assert required_patients(24, 0.288, 0.174) == Requirement(623, pytest.approx(662, rel=0.01), 221)
    assert required_patients(10, 0.05, 0.4) == Requirement(1750, pytest.approx(259, rel=0.01), 369)
