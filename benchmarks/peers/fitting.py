"""Time one library at one job, with its fastest settings whose answer is within 1e-6 of the converged one.

python fitting.py fit|loop|read-c|read-pyarrow LIBRARY FOLDER
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

TOLERANCES = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10]


def clinlogit():
    from service.stats.fit.estimators import estimate
    from service.stats.fit.likelihood import Sample

    return [lambda x, y, start, tolerance: estimate(Sample(x=x, y=y), start=start).beta]


def glum():
    from glum import GeneralizedLinearRegressor

    def fit(x, y, start, tolerance):
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tolerance, start_params=start)
        model.fit(x[:, 1:], y)
        return np.r_[model.intercept_, model.coef_]

    return [fit]


def scikit_learn():
    import sklearn
    from sklearn.linear_model import LogisticRegression

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)

    def fit(x, y, start, tolerance, solver):
        model = LogisticRegression(C=np.inf, solver=solver, tol=tolerance, fit_intercept=False, warm_start=True)
        if start is not None:
            model.coef_ = start[None].copy()
        return model.fit(x, y).coef_[0]

    return [partial(fit, solver=solver) for solver in ("newton-cholesky", "lbfgs")]


def statsmodels():
    from statsmodels.discrete.discrete_model import Logit

    return [lambda x, y, start, tolerance: Logit(y, x, check_rank=False).fit(start, tol=tolerance, disp=0).params]


def fit_job(solve, folder):
    """A job gives the work to time, the converged answer, and the factor from the work's time to the whole job's."""
    x, y = np.load(folder / "x.npy"), np.load(folder / "y.npy")
    return partial(solve, x, y, None), np.load(folder / "beta.npy"), 1


def loop_job(solve, folder):
    """The first few folds of leave-one-out, each started from the full fit."""
    x, y, beta, expected = (np.load(folder / f"{name}.npy") for name in ("x", "y", "beta", "held_out"))

    def risks(tolerance):
        folds = range(len(expected))
        logits = [x[i] @ solve(np.delete(x, i, axis=0), np.delete(y, i), beta, tolerance) for i in folds]
        return 1 / (1 + np.exp(-np.array(logits)))

    return risks, expected, len(y) / len(expected)


def read_job(engine, solve, folder):
    import pandas as pd

    def read_and_fit(tolerance):
        frame = pd.read_csv(folder / "cohort.csv", engine=engine)
        frame.insert(0, "one", 1.0)
        y = frame.pop("y").to_numpy(float)
        return solve(frame.to_numpy(), y, None, tolerance)

    return read_and_fit, np.load(folder / "beta.npy"), 1


def seconds(work, expected, factor):
    """At the loosest tolerance that is accurate enough: the best of several runs on all cores, and on one."""
    tolerance = next((t for t in TOLERANCES if np.abs(work(t) - expected).max() < 1e-6), None)
    best = np.inf
    for threads in (None, 1) if tolerance else ():
        with threadpool_limits(threads):
            times = []
            while len(times) < 2 or sum(times) < 0.5:
                start = time.perf_counter()
                work(tolerance)
                times.append(time.perf_counter() - start)
        best = min(best, *times)
    return best * factor


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    readers = {f"read-{engine}": partial(read_job, engine) for engine in ("c", "pyarrow")}
    job = {"fit": fit_job, "loop": loop_job, **readers}[sys.argv[1]]
    library = {"clinlogit": clinlogit, "glum": glum, "scikit-learn": scikit_learn, "statsmodels": statsmodels}
    print(min(seconds(*job(solve, Path(sys.argv[3]))) for solve in library[sys.argv[2]]()), flush=True)
    sys.stdin.read()
