import os
import signal

import pytest
import sqlalchemy as sa
from harness.data import THERAPY, as_csv, clinic, unique
from harness.service import eventually

from service.errors import Conflict
from service.jobs.frames import Task
from service.jobs.pool import import_path
from service.jobs.process import answer_task
from service.modeling.work import Work
from service.operations.context import Context
from service.operations.models import train_model
from service.settings import Settings
from service.store.database import Database
from service.store.jobs import start_job
from service.store.pieces import PIECE_BYTES
from service.store.tables import job_answer_pieces

IDENTITY = ("id", "name", "created_at")
STUDY = {
    "coefficients": [-1, 1],
    "features": [{"distribution": "bernoulli", "p": 0.5}],
    "sizes": [80],
    "replicates": 20,
}


def without_identity(result):
    return {name: value for name, value in result.items() if name not in IDENTITY}


def database_of(service):
    return Database(Settings(**service.settings))


def test_a_job_ends_with_what_the_direct_call_answers(service, therapy):
    for path, body in [
        ("/models", {"dataset": therapy["dataset"], "outcome": "RES"}),
        ("/evaluate", {"model": therapy["name"], "rows": True}),
        ("/compare", {"model": therapy["name"]}),
        ("/simulations", STUDY),
    ]:
        job = service.ended(service.submit(path, **body))
        assert (job["status"], job["progress"]) == ("succeeded", 1)
        assert without_identity(job["result"]) == without_identity(service.http.post(path, json=body).json())


def test_a_job_fails_with_the_error_of_the_direct_call(service, therapy):
    body = {"dataset": therapy["dataset"], "outcome": "absent"}
    job = service.ended(service.submit("/models", **body))
    assert (job["status"], job["error"]) == ("failed", service.post("/models", 422, **body))
    service.call("POST", "/evaluate", 404, json={"model": "absent"}, headers={"Prefer": "wait=1, respond-async"})


def test_a_jobs_rows_are_audited_and_go_with_their_dataset(service):
    model = service.train(THERAPY, "RES")
    job = service.submit("/evaluate", model=model["id"], rows=True)
    assert len(service.ended(job)["result"]["rows"]) == 60
    assert service.get("/audit", resource=model["dataset"], action="read_job")["total"] == 1
    service.delete(f"/datasets/{model['dataset']}")

    erased = service.get(job)
    assert (erased["status"], erased["erased"], "result" in erased) == ("succeeded", True, False)
    service.delete(job)
    service.get(job, 404)


def test_a_large_answer_is_stored_in_pieces_which_go_with_the_job(lite):
    model = lite.train(as_csv(clinic(130_000)))
    job = lite.ended(lite.submit("/evaluate", model=model["id"], method="kfold", rows=True))
    assert job["result"] == lite.get(f"/evaluations/{job['result']['id']}")
    assert len(job["result"]["rows"]) == 130_000

    def sizes():
        with database_of(lite).reading() as connection:
            query = sa.select(sa.func.length(job_answer_pieces.c.content)).filter_by(job=job["id"])
            return connection.scalars(query).all()

    assert max(sizes()) == PIECE_BYTES < sum(sizes())
    lite.delete(f"/jobs/{job['id']}")
    assert sizes() == []


def test_a_jobs_copy_goes_with_what_it_made(service, therapy):
    for folder, job in {
        "models": service.submit("/models", dataset=therapy["dataset"], outcome="RES"),
        "evaluations": service.submit("/evaluate", model=therapy["id"], rows=True),
    }.items():
        service.delete(f"/{folder}/{service.ended(job)['result']['id']}")

        assert service.get(job).keys() & {"erased", "result"} == {"erased"}


def test_the_queue_holds_only_ids_as_json(service, therapy):
    job = service.ended(service.submit("/evaluate", model=therapy["id"], rows=True))
    database = database_of(service)
    tables = sa.MetaData()
    tables.reflect(database.engine, schema=None if database.is_sqlite else "dbos")
    with database.reading() as connection:
        ours = [table for table in tables.tables.values() if table.name.startswith(("workflow", "operation"))]
        held = str([connection.execute(table.select()).all() for table in ours])
    assert f'["{job["id"]}"]' in held
    assert not [word for word in ("pickle", "probability", therapy["name"]) if word in held]


def test_a_cancelled_job_stops_and_stores_nothing(service, long_evaluation, under_way):
    body = long_evaluation(service, 8)
    job = service.submit("/evaluate", **body)
    under_way(service, job)
    busy = set(service.pool_processes())

    assert service.post(f"{job}/cancel")["status"] == "cancelled"
    eventually(lambda: busy - set(service.pool_processes()), 5)
    assert service.get(job)["status"] == "cancelled"
    assert service.get("/evaluations", model=body["model"])["total"] == 0


def test_deleting_the_dataset_ends_a_running_job(lite, long_evaluation, under_way):
    body = long_evaluation(lite, 8)
    job = lite.submit("/evaluate", **body)
    under_way(lite, job)
    lite.delete(f"/datasets/{lite.get('/models/' + body['model'])['dataset']}")
    assert lite.ended(job)["error"]["code"] == "inputs_deleted"
    assert lite.post(f"{job}/cancel", 409)["code"] == "job_ended"


def test_a_job_that_is_run_twice_stores_once_and_a_full_queue_refuses(new_database, start_service):
    service = start_service(database_url=new_database(), run_jobs=False, max_queued_jobs=1)
    body = {"dataset": service.upload(THERAPY), "outcome": "RES", "name": unique("once")}
    job = service.submit("/models", **body)
    refused = service.http.post("/models", json=body, headers={"Prefer": "respond-async"})
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")

    settings, database = Settings(**service.settings), database_of(service)
    job_id = job.removeprefix("/jobs/")
    asked = start_job(database, job_id)
    task = Task(import_path(train_model), asked.request, asked.caller, job_id)
    answer_task(task, Context(settings, database, Work(settings)), pytest.fail)
    with pytest.raises(Conflict):
        answer_task(task, Context(settings, database, Work(settings)), pytest.fail)

    assert [model["id"] for model in service.get("/models")["items"]] == [service.get(job)["result"]["id"]]
    assert service.post("/models", 201, **body)["version"] == 2


def test_a_job_outlives_its_process_and_then_its_server(start_service, long_evaluation, under_way):
    service = start_service(shutdown_seconds=0)
    body = long_evaluation(service, 2)
    job = service.submit("/evaluate", **body)
    under_way(service, job)
    (process,) = service.pool_processes()
    os.kill(process, signal.SIGKILL)
    eventually(lambda: service.get(job)["progress"] == 0)
    under_way(service, job)
    service.process.terminate()
    service.process.wait(10)

    result = service.start().ended(job)["result"]
    assert [each["id"] for each in service.get("/evaluations")["items"]] == [result["id"]]
