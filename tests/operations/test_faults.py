"""The quick proofs. `benchmarks/faults.py` has the long ones."""

import os
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from harness.data import PATIENT, THERAPY, as_csv, clinic
from harness.postgres import Postgres
from harness.service import Service, eventually


def predicting(client, model):
    return client.post("/predict", json={"model": model, "patients": [PATIENT]})


def test_a_full_pool_refuses_and_a_dead_process_or_departed_client_frees_it(start_service, long_evaluation):
    service = start_service(processes=1, max_waiting=0)
    body, therapy = long_evaluation(service, 20), service.train(THERAPY, "RES")

    def is_busy():
        return "clinlogit_heavy_calls 1.0" in service.http.get("/metrics").text

    with ThreadPoolExecutor() as background:
        doomed = background.submit(service.post, "/evaluate", 503, **body)
        eventually(is_busy)
        refused = service.http.post("/evaluate", json=body)
        assert (refused.status_code, refused.json()["code"], refused.headers["retry-after"]) == (503, "busy", "2")
        assert predicting(service.http, therapy["id"]).status_code == 200
        os.kill(*service.pool_processes(), signal.SIGKILL)
        assert doomed.result()["code"] == "process_died"

    with pytest.raises(httpx.ReadTimeout):
        service.http.post("/evaluate", json=body, timeout=0.5)
    eventually(lambda: not is_busy() and not service.pool_processes(), 5)
    service.post("/evaluate", model=therapy["id"])
    assert service.get("/evaluations")["total"] == 1


def test_a_write_with_no_room_is_a_clear_error_and_the_database_stays_whole(start_service):
    service = start_service(processes=1)
    therapy, (process,) = service.train(THERAPY, "RES"), service.pool_processes()
    table, room = as_csv(clinic(1000)), (service.folder / "clinlogit.db-wal").stat().st_size
    for pid in (process, service.process.pid):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))

    for content, place in [(table, "database"), (bytes(2 * room), "upload")]:
        problem = service.call("POST", "/datasets", 503, content=content)
        assert (problem["code"], place in problem["detail"]) == ("disk_full", True)
    assert predicting(service.http, therapy["id"]).status_code == 200
    with closing(sqlite3.connect(service.folder / "clinlogit.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM datasets").fetchone() == (1,)
    resource.prlimit(process, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    service.upload(table)


def test_a_stopping_server_finishes_its_calls_and_a_new_one_clears_stale_uploads(tmp_path, monkeypatch):
    stale, fresh = (tmp_path / f"clinlogit-upload-{name}" for name in ("stale", "fresh"))
    for folder in (stale, fresh):
        folder.mkdir()
        (folder / "upload").write_bytes(THERAPY)
    os.utime(stale, (0, 0))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    service = Service(tmp_path / "service", shutdown_seconds=60).start()
    try:
        with ThreadPoolExecutor() as background:
            uploading = background.submit(service.upload, as_csv(clinic()))
            eventually(service.pool_processes)
            service.process.terminate()
            assert uploading.result()
        service.process.wait(20)
    finally:
        service.kill()
    assert list(tmp_path.glob("clinlogit-upload-*")) == [fresh]


class TestReplicas:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, postgres):
        """Their own, as it gets stopped."""
        own = Postgres().start()
        yield own
        own.remove()

    @pytest.fixture(scope="class")
    @classmethod
    def replicas(cls, server, tmp_path_factory):
        """They start and migrate at the same moment. Only the first runs jobs."""
        settings = {"database_url": server.new_database(), "admin_key": "k" * 32, "max_stale_seconds": 4}
        both = [Service(tmp_path_factory.mktemp("replica"), run_jobs=runs, **settings).launch() for runs in (1, 0)]
        try:
            yield [replica.wait() for replica in both]
        finally:
            for replica in both:
                replica.kill()

    def test_a_change_reaches_the_other_within_two_seconds(self, replicas):
        one, other = replicas
        for _ in range(2):
            one.train(THERAPY, "RES", name="m")
        with other.client(one.post("/keys", 201, name="ward", scopes=["predict"])["key"]) as ward:
            assert [predicting(ward, model).json()["model"] for model in ("m", "m@1")] == ["m@1", "m@1"]
            one.call("PUT", "/models/m/live", json={"version": 2})
            eventually(lambda: predicting(ward, "m").json()["model"] == "m@2", 2)
            assert predicting(ward, "m@1").status_code == 200
            one.delete("/models/m@1")
            eventually(lambda: predicting(ward, "m@1").status_code == 404, 2)
            one.delete("/keys/ward")
            eventually(lambda: predicting(ward, "m").status_code == 401, 2)

    def test_predictions_outlast_the_database_for_the_stated_time_and_all_recovers(self, server, replicas):
        one, other = replicas
        model = one.train(THERAPY, "RES")["id"]
        with other.client(other.post("/keys", 201, name="clinic", scopes=["predict"])["key"]) as client:
            expected = predicting(client, model).json()
            server.stop()
            try:
                assert predicting(client, model).json() == expected
                assert other.post("/keys", 503, name="late", scopes=["read"])["code"] == "database_unavailable"
                assert (other.get("/health"), other.get("/ready", 503)["status"]) == ({"status": "ok"}, 503)
                assert "clinlogit_database_up 0.0" in other.http.get("/metrics").text
                one.call("POST", "/evaluate", 503, json={"model": model}, headers={"Prefer": "respond-async"})
                one.post("/evaluate", 503, model=model)
                eventually(lambda: predicting(client, model).status_code == 503, 6)
            finally:
                server.start()
            assert predicting(client, model).json() == expected
        assert other.ended(other.submit("/evaluate", model=model))["status"] == "succeeded"

    def test_a_worker_takes_over_the_job_of_a_killed_server(self, replicas, long_evaluation, under_way, tmp_path):
        one, other = replicas
        body = long_evaluation(one, 2)
        job = other.submit("/evaluate", **body)
        under_way(other, job)
        one.kill()
        worker = Service(tmp_path, **other.settings).launch_worker()
        try:
            eventually(worker.pool_processes, 30)
            result = other.ended(job)["result"]
            worker.process.terminate()
            assert worker.process.wait(20) == 0
        finally:
            worker.kill()
        assert [each["id"] for each in other.get("/evaluations", model=body["model"])["items"]] == [result["id"]]
