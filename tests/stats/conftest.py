from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from service.stats.fit.likelihood import Sample, expit

ROOT = Path(__file__).parents[2]
HARD = ["plain", "tiny", "wide", "outlier", "rare_events", "rare_levels", "strong", "heavy_tails"]


class Samples:
    """Ways to make a sample. One that is read keeps the file's units, so that R's figures apply as they stand."""

    def of(self, x, y, patients=None, scaled=True):
        x = np.array(x, float).reshape(len(y), -1)
        x = (x - x.mean(axis=0)) / x.std(axis=0) if scaled else x
        return Sample(x=np.asfortranarray(np.c_[np.ones(len(y)), x]), y=np.array(y, float), patients=patients)

    def read(self, case):
        path = ROOT / ("examples" if case == "bdi_glu" else "tests/data/cases") / f"{case}.csv"
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        return self.of(table[:, :-1], table[:, -1], scaled=False)

    def draw(self, n, slopes, intercept=-0.5, visits=1, seed=0):
        rng, patients = np.random.default_rng(seed), np.arange(n) // visits
        x = rng.normal(size=(n, len(slopes))) + rng.normal(size=(n, len(slopes)))[patients]
        y = rng.random(n)[patients] < expit(intercept + x @ slopes / 2**0.5)
        return self.of(x, y, patients if visits > 1 else None)

    def hard(self, kind, seed):
        rng = np.random.default_rng(seed)
        n = rng.integers(*{"tiny": (4, 12), "wide": (8, 20), "rare_events": (200, 400)}.get(kind, (20, 200)))
        p = n - rng.integers(1, 5) if kind == "wide" else rng.integers(1, 4)
        x = rng.standard_cauchy((n, p)) ** 2 if kind == "heavy_tails" else rng.normal(size=(n, p))
        eta = x @ rng.normal(size=p) * (8 if kind == "strong" else 1) - (5.5 if kind == "rare_events" else 0)
        y = rng.random(n) < expit(eta)
        y[0] ^= y.min() == y.max()
        if kind == "outlier":
            x[0, 0] = 10.0 ** rng.integers(2, 9)
        if kind == "rare_levels":
            x = np.c_[x, np.arange(n) < rng.integers(1, 5), np.arange(n) > n - rng.integers(2, 7)]
        return self.of(x, y)


@pytest.fixture(scope="session")
def samples():
    return Samples()


@pytest.fixture(scope="session", params=HARD)
def kind(request):
    return request.param


@pytest.fixture(autouse=True, scope="module")
def strict_arithmetic():
    with threadpool_limits(1), np.errstate(over="raise", divide="raise", invalid="raise"):
        yield
