"""Wrote `evaluations.sql` and `evaluations.json`. They stand for what users stored, so they are never written again.

It ran in a checkout of the first release (commit a49c4b3), with that release's service and test harness:

    PYTHONPATH=.:tests python write_evaluations.py FOLDER
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from harness.data import as_csv, clinic
from harness.service import Service

EVERYTHING = {"include": ["roc", "calibration", "decision_curve"], "subgroups": ["diagnosis"]}


def patients(n, seed):
    return as_csv(clinic(n, seed) | {"diagnosis": (["Huntington", "cold"] + ["flu", "flu", "cold"] * n)[:n]})


def write(scratch, folder):
    service = Service(scratch).start()
    try:
        for name, n in {"study": 60, "deleted": 50, "few": 6}.items():
            service.upload(patients(n, seed=n), name=name)
        service.post("/models", 201, dataset="study", outcome="y", name="plain", predictors=["age", "ldl"])
        external = {"model": "plain", "method": "external", "extrapolate": True}
        answers = {
            "own": service.ended(service.submit("/evaluate", model="plain", method="kfold", **EVERYTHING))["result"],
            "rows": service.post("/evaluate", model="plain", rows=True),
            "deleted": service.post("/evaluate", dataset="deleted", **external, **EVERYTHING),
            "few": service.post("/evaluate", dataset="few", **external),
        }
        service.delete("/datasets/deleted")
    finally:
        service.kill()
    with closing(sqlite3.connect(scratch / "clinlogit.db")) as database:
        (folder / "evaluations.sql").write_text("\n".join(database.iterdump()) + "\n")
    (folder / "evaluations.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary), Path(sys.argv[1]))
