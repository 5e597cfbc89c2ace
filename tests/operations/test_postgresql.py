"""PostgreSQL when it is frozen, slow, or behind a pooler."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from harness.data import PATIENT, THERAPY
from harness.postgres import PGBOUNCER

from service.errors import Unavailable
from service.settings import Settings
from service.store import postgresql
from service.store.database import POSTGRESQL_OPTIONS, Database


@pytest.fixture
def pooled(postgres):
    if not (PGBOUNCER or os.environ.get("CI")):
        pytest.skip("PgBouncer is not installed")
    with postgres.pooled(postgres.new_database()) as url:
        yield url


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_slow_statement_is_awaited_and_a_frozen_server_is_not(is_pooled, postgres, request, monkeypatch):
    monkeypatch.setattr(postgresql, "SILENT_SECONDS", 0.1)
    monkeypatch.setattr(postgresql, "ANSWER_SECONDS", 1)
    monkeypatch.setattr(postgresql, "FROZEN_SECONDS", 0)
    monkeypatch.setitem(POSTGRESQL_OPTIONS, "connect_timeout", 2)
    url = request.getfixturevalue("pooled") if is_pooled else postgres.new_database()
    database = Database(Settings(database_url=url))

    def ask(statement, meanwhile=nullcontext):
        with database.reading() as connection, meanwhile():
            return connection.exec_driver_sql(statement).scalar_one()

    assert ask("SELECT 1 FROM pg_sleep(1.3)") == 1
    with pytest.raises(Unavailable):
        ask("SELECT 2", postgres.frozen)
    assert ask("SELECT 3") == 3
    database.engine.dispose()


def test_writes_and_jobs_work_behind_a_pooler_in_transaction_mode(pooled, start_service):
    service = start_service(database_url=pooled)
    model = service.train(THERAPY, "RES")["id"]

    def write(number):
        (prediction,) = service.predict(model, [PATIENT], subjects=[f"subject-{number}"])
        service.call("PUT", f"/predictions/{prediction['id']}/outcome", json={"value": 1})

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(write, range(60)))
    assert service.get("/predictions")["total"] == 60
    assert service.ended(service.submit("/evaluate", model=model))["status"] == "succeeded"
