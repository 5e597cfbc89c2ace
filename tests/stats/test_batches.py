"""Many samples fitted at once, against statsmodels and a linear program for each."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog
from scipy.special import expit

from service.stats.fit.likelihood import Sample
from service.stats.shortcuts.sample_batch import fit_alone, fit_batch


def has_one_maximum(x, y):
    signed = x * (2 * y - 1)[:, None]
    widest = -linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun
    return widest < 1e-7 and np.linalg.matrix_rank(x) == x.shape[1]


@pytest.mark.parametrize(("n", "guess"), [(12, 1), (30, 1), (30, -20), (200, 1)])
def test_each_sample_gets_its_own_fit_or_none(n, guess):
    rng, truth = np.random.default_rng(n), np.array([-0.5, 1.5, 1])
    x = np.stack([np.ones((100, n)), rng.normal(size=(100, n)), rng.random((100, n)) < 0.2], axis=1)
    y = (rng.random((100, n)) < expit(truth @ x)).astype(float)

    fits, rest = fit_batch(x, y, guess * truth)
    for place in rest:
        fit_alone(fits, place, Sample(x=x[place].T, y=y[place]))

    assert len(rest) < 20
    assert fits.exist.tolist() == list(map(has_one_maximum, x.mT, y))
    for place in np.flatnonzero(fits.exist):
        want = sm.Logit(y[place], x[place].T).fit(disp=0)
        assert (np.abs(fits.beta[place] - want.params) < 1e-6 * want.bse).all()
        assert np.sqrt(fits.covariance[place].diagonal()) == pytest.approx(want.bse, rel=1e-3)
