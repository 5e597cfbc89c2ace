"""Wrote `queued_jobs.sql` and `queued_results.json`. They stand for what users stored, so they are never written again.

It ran in a checkout of the first release (commit a49c4b3), with that release's service and test harness:

    PYTHONPATH=.:tests python write_queued_jobs.py FOLDER
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from harness.data import as_csv, clinic
from harness.service import Service

POPULATION = {"coefficients": [-1, 1], "features": [{"distribution": "bernoulli", "p": 0.5}]}
JOBS = {
    "train": ("/models", {"dataset": "doubtful", "outcome": "y", "name": "queued"}),
    "recalibrate": ("/models/plain/recalibrate", {"dataset": "doubtful", "extrapolate": True}),
    "evaluate": ("/evaluate", {"model": "plain"}),
    "external": ("/evaluate", {"model": "plain", "method": "external", "dataset": "doubtful", "extrapolate": True}),
    "compare": ("/compare", {"model": "plain"}),
    "simulate_dataset": ("/datasets/simulate", POPULATION | {"n": 50}),
    "simulate_study": ("/simulations", POPULATION | {"sizes": [80], "replicates": 20}),
}


def doubtful():
    """Later releases ask about a code for a missing value, and about so many incomplete rows."""
    columns = clinic(150, seed=1)
    columns["age"][:4] = 999
    columns["ldl"][-45:] = float("nan")
    return columns


def write(scratch, folder):
    service = Service(scratch, run_jobs=False).start()
    try:
        service.upload(as_csv(clinic(100)), name="study")
        service.upload(as_csv(doubtful()), name="doubtful")
        service.post("/models", 201, dataset="study", outcome="y", name="plain")
        jobs = {name: service.submit(path, **body) for name, (path, body) in JOBS.items()}
    finally:
        service.kill()
    with closing(sqlite3.connect(scratch / "clinlogit.db")) as database:
        (folder / "queued_jobs.sql").write_text("\n".join(database.iterdump()) + "\n")
    service = Service(scratch).start()
    try:
        results = {name: {"job": job, "result": service.ended(job)["result"]} for name, job in jobs.items()}
    finally:
        service.kill()
    (folder / "queued_results.json").write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary), Path(sys.argv[1]))
