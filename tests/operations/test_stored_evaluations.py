"""Evaluations that the first release stored: they open whole, and what describes few patients goes with the dataset."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from harness.service import ROOT

from service.settings import Settings
from service.store.database import Database

STORED = ROOT / "tests" / "data" / "stored"
ANSWERS = json.loads((STORED / "evaluations.json").read_text())
COPIED = (
    "datasets",
    "dataset_columns",
    "model_names",
    "models",
    "evaluations",
    "evaluation_rows",
    "jobs",
    "job_contents",
)
MANY_ROWS = ANSWERS["rows"]["rows"] * 2500
"""About 10 MB, which is more than one piece."""


def restore(url, scratch):
    """The stored database, at its own revision, on either kind of database."""
    with closing(sqlite3.connect(scratch)) as dump:
        dump.executescript((STORED / "evaluations.sql").read_text())
        with dump:
            dump.execute("UPDATE evaluation_rows SET content = ?", [json.dumps(MANY_ROWS).encode()])
    source, target, tables = (
        sa.create_engine(f"sqlite:///{scratch}"),
        Database(Settings(database_url=url)),
        sa.MetaData(),
    )
    tables.reflect(source)
    with source.connect() as reader, target.bookkeeping() as writer:
        config = Config(attributes={"connection": writer})
        config.set_main_option("script_location", str(ROOT / "migrations"))
        command.upgrade(config, "0001")
        for table in tables.sorted_tables:
            rows = [dict(row) for row in reader.execute(table.select()).mappings()]
            if rows and table.name in COPIED:
                writer.execute(table.insert(), rows)
    source.dispose()
    target.engine.dispose()


def reads(service):
    return service.get("/audit", kind="read")["total"]


def describes_only_groups(evaluation):
    roc, n_events, n_rows = evaluation["roc"], evaluation["n_events"], evaluation["n_rows"]
    called = np.multiply(roc["sensitivity"], n_events) + np.subtract(1, roc["specificity"]) * (n_rows - n_events)
    steps = -np.diff(called).round()
    levels = [group["level"] for group in evaluation["subgroups"]["diagnosis"]]
    return set(roc["threshold"]) == {None} and steps[steps > 0].min() >= 10 and levels == ["flu"]


def test_small_groups_are_audited_until_their_dataset_goes_and_can_be_drawn_after(
    new_database, start_service, tmp_path
):
    restore(url := new_database(), tmp_path / "stored.db")
    service = start_service(database_url=url)

    def stored(name):
        return service.get(f"/evaluations/{ANSWERS[name]['id']}")

    assert (stored("own"), stored("few")) == (ANSWERS["own"], ANSWERS["few"])
    assert stored("rows") == ANSWERS["rows"] | {"rows": MANY_ROWS}
    (job,) = service.get("/jobs")["items"]
    assert service.get(f"/jobs/{job['id']}")["result"] == ANSWERS["own"]
    assert reads(service) == 4
    assert describes_only_groups(stored("deleted"))
    assert stored("deleted")["metrics"] == ANSWERS["deleted"]["metrics"]

    service.delete("/datasets/study")
    service.delete("/datasets/few")

    assert describes_only_groups(stored("own"))
    assert ("rows" in stored("rows"), set(stored("few")["metrics"].values())) == (False, {None})
    for plot in ("roc", "calibration", "decision"):
        answer = service.http.get(f"/models/plain/plots/{plot}.svg", params={"evaluation": ANSWERS["own"]["id"]})
        assert answer.status_code == 200, answer.text
    report = service.http.get("/models/plain/report")
    assert (report.status_code, "Huntington" in report.text, reads(service)) == (200, False, 4)
