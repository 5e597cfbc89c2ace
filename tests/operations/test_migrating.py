"""The migrations, and a database that an earlier build stored.

`PYTHONPATH=.:tests python tests/operations/test_migrating.py` rewrites that database.
Once a release has shipped, add a migration instead.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from harness.data import as_csv, clinic
from harness.service import ROOT, Service

from service.settings import Settings
from service.store.database import Database
from service.store.migrating import migrate
from service.store.tables import metadata

STORED = ROOT / "tests" / "data" / "stored"
RECIPES = {
    "plain": {},
    "rich": {
        "splines": {"age": 3},
        "interactions": [["ldl", "smoker"]],
        "missing": "impute",
        "units": {"ldl": "mmol/L"},
    },
    "firth": {"estimator": "firth"},
    "ridge": {"estimator": "ridge"},
}
PATIENTS = [
    {"age": 45, "ldl": 2.8, "smoker": 0, "ward": "north", "noise": 0.3},
    {"age": 71, "ldl": 3.6, "smoker": 1, "ward": "south", "noise": -1},
]


def numbers(service):
    """From the stored models, and from the stored rows."""
    found = {}
    for name in RECIPES:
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


def test_a_stored_database_opens_and_predicts_the_same_numbers(start_service, tmp_path):
    with closing(sqlite3.connect(tmp_path / "stored.db")) as database:
        database.executescript((STORED / "database.sql").read_text())
    service = start_service(database_url=f"sqlite:///{tmp_path / 'stored.db'}")

    found = numbers(service)
    for name, expected in json.loads((STORED / "numbers.json").read_text()).items():
        assert found[name] == pytest.approx(expected, rel=1e-12), name
    (job,) = service.get("/jobs")["items"]
    result = service.get(f"/jobs/{job['id']}")["result"]
    assert service.get(f"/evaluations/{result['id']}") == result
    assert service.post("/evaluate", model="plain")["confusion"] == result["confusion"]
    assert service.post("/models", 201, dataset="study", outcome="y", name="plain")["version"] == 2


def rewrite(folder):
    service = Service(folder).start()
    try:
        service.upload(as_csv(clinic(100)), name="study")
        for name, recipe in RECIPES.items():
            service.post("/models", 201, dataset="study", outcome="y", name=name, **recipe)
        service.ended(service.submit("/evaluate", model="plain"))
        STORED.mkdir(exist_ok=True)
        (STORED / "numbers.json").write_text(json.dumps(numbers(service), indent=1) + "\n")
    finally:
        service.kill()
    with closing(sqlite3.connect(folder / "clinlogit.db")) as database:
        (STORED / "database.sql").write_text("\n".join(database.iterdump()) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rewrite(Path(scratch))
