"""The migrations, and databases that the first release stored. Those are never written again."""

import json
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from harness.data import estimates
from harness.service import ROOT, Service

from service.settings import Settings
from service.store.database import Database
from service.store.migrating import migrate
from service.store.tables import metadata

STORED = ROOT / "tests" / "data" / "stored"
MODELS = ("plain", "rich", "firth", "ridge")
PATIENTS = [
    {"age": 45, "ldl": 2.8, "smoker": 0, "ward": "north", "noise": 0.3},
    {"age": 71, "ldl": 3.6, "smoker": 1, "ward": "south", "noise": -1},
]


def numbers(service):
    """From the stored models, and from the stored rows."""
    found = {}
    for name in MODELS:
        found[name] = [
            each[part] for each in service.predict(name, PATIENTS) for part in ("probability", "lower", "upper")
        ]
    found["imputed"] = [service.predict("rich", [PATIENTS[0] | {"ldl": None}])[0]["probability"]]
    found["rows"] = [
        each["probability"] for each in service.post("/predict", model="plain", dataset="study")["predictions"][:5]
    ]
    return found


def test_the_migrations_make_the_tables(new_database):
    database = Database(Settings(database_url=new_database()))
    for _ in range(2):
        migrate(database)
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    database.engine.dispose()


def restored(dump, folder):
    with closing(sqlite3.connect(folder / "stored.db")) as database:
        database.executescript((STORED / dump).read_text())
    return f"sqlite:///{folder / 'stored.db'}"


def test_a_stored_database_opens_and_predicts_the_same_numbers(start_service, tmp_path):
    service = start_service(database_url=restored("database.sql", tmp_path))

    found = numbers(service)
    for name, expected in json.loads((STORED / "numbers.json").read_text()).items():
        assert found[name] == pytest.approx(expected, rel=1e-12), name
    (job,) = service.get("/jobs")["items"]
    result = service.get(f"/jobs/{job['id']}")["result"]
    assert service.get("/audit", action="read_job", resource=result["dataset"])["total"] == 1
    assert service.get(f"/evaluations/{result['id']}") == result
    assert service.post("/evaluate", model="plain")["confusion"] == result["confusion"]
    assert service.post("/models", 201, dataset="study", outcome="y", name="plain")["version"] == 2


def test_a_worker_finishes_the_jobs_that_the_first_release_queued_as_that_would_have(start_service, tmp_path):
    service = start_service(database_url=restored("queued_jobs.sql", tmp_path), run_jobs=False)
    released = json.loads((STORED / "queued_results.json").read_text())
    worker = Service(tmp_path / "worker", **service.settings).launch_worker()
    try:
        ended = {name: service.ended(job["job"]) for name, job in released.items()}
    finally:
        worker.kill()

    assert {name: job["error"] for name, job in ended.items() if job["status"] != "succeeded"} == {}
    for name, figures in {
        "train": estimates,
        "recalibrate": estimates,
        "evaluate": lambda result: result["confusion"],
        "external": lambda result: result["confusion"],
        "compare": lambda result: estimates(result["methods"]["logistic"]),
        "simulate_dataset": lambda result: result["true_coefficients"],
        "simulate_study": lambda result: [each["mean"] for each in result["results"][0]["coefficients"]],
    }.items():
        assert figures(ended[name]["result"]) == pytest.approx(figures(released[name]["result"]), rel=1e-6), name
