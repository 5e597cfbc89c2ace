"""Fitting, evaluation and simulation, beside glum, scikit-learn, statsmodels and R."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.cohorts import as_csv, cohort, study
from benchmarks.measuring import PEERS, Cost, environment, fresh_service, megabytes, script_cost, timed
from benchmarks.tables import Race
from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample, expit
from tests.harness.service import ROOT, Service, free_port

REPEATS = 4
LOOCV_TARGETS = {(462, 9): 10, (1000, 20): None, (10_000, 20): 500, (100_000, 20): 5000, (1_000_000, 20): None}


def fit() -> Iterator[Race]:
    for n_rows, n_predictors, target in [(10_000, 20, 2), (100_000, 50, 2), (1_000_000, 20, 3)]:
        with saved(n_rows, n_predictors) as folder:
            command = ["env", f"PYTHONPATH={ROOT}", sys.executable, PEERS / "fitting.py", "fit", "clinlogit", folder]
            ours, peer = script_cost("clinlogit", *command), fastest("fit", folder, "glum", "scikit-learn")
        yield Race(f"The fit alone, {n_rows:,} × {n_predictors}", ours, peer, target)


def train() -> Iterator[Race]:
    ours = through_http(lambda service, seed: timed(service.train, as_csv(cohort(1_000_000, 20, seed))))
    with saved(1_000_000, 20) as folder:
        cohort(1_000_000, 20).write_csv(folder / "cohort.csv")
        for job, work, who in [
            ("read-pyarrow", "Upload and train, 1,000,000 × 20", "pandas with pyarrow, statsmodels"),
            ("read-c", "The same, beside `read_csv`'s defaults", "pandas, statsmodels"),
        ]:
            yield Race(work, ours, replace(fastest(job, folder, "statsmodels"), who=who), 2)

    ours = through_http(lambda service, seed: timed(service.train, as_csv(cohort(600_000, 22, seed))))
    with saved(600_000, 22) as folder:
        cohort(600_000, 22).write_csv(folder / "cohort.csv")
        peer = script_cost("H2O", environment("h2o") / "python", PEERS / "h2o_training.py", folder, free_port())
    yield Race("Upload and train, 600,000 × 22, both over REST", ours, peer, 5)


def loocv() -> Iterator[Race]:
    for (n_rows, n_predictors), target in LOOCV_TARGETS.items():
        ours = evaluation(n_rows, n_predictors)
        with saved(n_rows, n_predictors, n_folds=min(max(1_000_000 // n_rows, 2), 20)) as folder:
            peer = fastest("loop", folder, "scikit-learn", "statsmodels")
        yield Race(f"`/evaluate`, {n_rows:,} × {n_predictors}", ours, peer, target)


def bootstrap() -> Iterator[Race]:
    ours = evaluation(10_000, 20, method="bootstrap", replicates=200)
    with tempfile.NamedTemporaryFile() as file:
        cohort(10_000, 20).write_csv(file.name)
        peer = script_cost("R, `rms::validate`", "Rscript", PEERS / "validate.R", file.name, 200)
    yield Race("200 bootstrap replicates, 10,000 × 20", ours, peer, 8)


def simulation() -> Iterator[Race]:
    ours = through_http(lambda service, seed: timed(service.post, "/simulations", **study(10_000, seed)))
    peer = script_cost("R, `glm.fit`", "Rscript", PEERS / "study.R", 10_000)
    yield Race("`/simulations`, 4 sizes × 10,000", ours, peer, 20)


def evaluation(n_rows: int, n_predictors: int, **plan: object) -> Cost:
    def seconds(service: Service, seed: int) -> float:
        model = service.train(as_csv(cohort(n_rows, n_predictors, seed)))
        return timed(service.post, "/evaluate", model=model["id"], **plan)

    return through_http(seconds)


def through_http(seconds: Callable[[Service, int], float]) -> Cost:
    """The best over seeds, so that no request repeats. The memory includes that of uploading and training."""
    with fresh_service() as service:
        return Cost(min(seconds(service, seed) for seed in range(REPEATS)), megabytes(service.process.pid))


def fastest(job: str, folder: Path, *libraries: str) -> Cost:
    python = environment("fitting") / "python"
    return min(script_cost(library, python, PEERS / "fitting.py", job, library, folder) for library in libraries)


@contextmanager
def saved(n_rows: int, n_predictors: int, n_folds: int = 0) -> Iterator[Path]:
    """A cohort as arrays, with its converged coefficients and first held-out risks, which a peer must match."""
    cells = cohort(n_rows, n_predictors).to_numpy()
    sample, rows = Sample(x=np.vstack([np.ones(n_rows), cells.T[:-1]]).T, y=cells[:, -1].copy()), np.arange(n_rows)
    held_out = [expit(sample.x[i] @ estimate(sample.take(np.delete(rows, i))).beta) for i in range(n_folds)]
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"x": sample.x, "y": sample.y, "beta": estimate(sample).beta, "held_out": held_out}.items():
            np.save(Path(folder) / name, array)
        yield Path(folder)
