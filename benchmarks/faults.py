"""The long proofs under faults. Each prints what it did, and fails on the first thing lost, half stored or doubled.

    python benchmarks/faults.py kills sqlite        # or postgresql; 100 SIGKILLs under mixed writes
    python benchmarks/faults.py cluster             # two replicas and two workers, a death and a database crash
    python benchmarks/faults.py frozen              # PostgreSQL stands still
    python benchmarks/faults.py full-disk FOLDER    # FOLDER is an empty file system of some 20 MB

They need the `test` extra, and PostgreSQL's programs for PostgreSQL. With `--pooled`, `cluster` and `frozen` go
through PgBouncer in transaction mode.
"""

import argparse
import contextlib
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import sqlalchemy as sa

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from harness.data import PATIENT, THERAPY, as_csv, clinic, unique
from harness.postgres import Postgres
from harness.service import Service, eventually

from service.jobs.engine import MOST_RECOVERIES
from service.settings import Settings
from service.store.database import Database

LARGE = as_csv(clinic(20_000))
AS_JOB = {"Prefer": "respond-async"}
# Each finds what a write cut in two would leave.
HALF_STORED = {
    "a dataset without all its columns": """SELECT id FROM datasets d WHERE CASE n_rows WHEN 60 THEN 3 ELSE 6 END
        <> (SELECT count(*) FROM dataset_columns WHERE dataset = d.id AND length(cells) >= n_rows)""",
    "a version number without its model": """SELECT name FROM model_names n
        WHERE last_version <> (SELECT count(*) FROM models WHERE name = n.name)""",
    "an evaluation without its rows": """SELECT id FROM evaluations
        WHERE dataset IN (SELECT id FROM datasets) AND id NOT IN (SELECT evaluation FROM evaluation_row_pieces)""",
    "rows without their dataset": """SELECT dataset FROM evaluation_row_pieces
        WHERE dataset NOT IN (SELECT id FROM datasets)
        UNION SELECT dataset FROM job_contents WHERE dataset NOT IN (SELECT id FROM datasets)""",
    "an ended job without its answer": """SELECT job FROM job_contents JOIN jobs ON id = job
        WHERE status IN ('succeeded', 'failed') AND job NOT IN (SELECT job FROM job_answer_pieces)""",
    "a write without its audit entry": """SELECT id FROM datasets UNION SELECT id FROM models UNION SELECT id FROM jobs
        UNION SELECT id FROM evaluations UNION SELECT name FROM api_keys EXCEPT SELECT resource FROM audit""",
    "an audit entry without its write": """SELECT resource FROM audit WHERE action = 'upload_dataset'
        EXCEPT SELECT id FROM datasets EXCEPT SELECT resource FROM audit WHERE action = 'delete_dataset'""",
}


class Ledger:
    """Makes mixed writes, and remembers those that were acknowledged."""

    def __init__(self, service):
        self.service, self.counts = service, Counter()
        self.dataset = service.upload(THERAPY)
        for _ in range(2):
            service.post("/models", 201, dataset=self.dataset, outcome="RES", name="served")
        self.present, self.absent, self.keys, self.jobs = {}, [], [], {}
        self.possibly_live = {1}

    def heavy(self):
        service, is_large = self.service, random.random() < 0.3
        content, outcome = (LARGE, "y") if is_large else (THERAPY, "RES")
        dataset = self.kept("datasets", service.call("POST", "/datasets", 201, content=content), "columns")
        trained = service.post("/models", 201, dataset=dataset, outcome=outcome, name=f"large-{is_large}")
        model = self.kept("models", trained, "coefficients")
        self.kept("evaluations", service.post("/evaluate", model=model, rows=True), "metrics")
        if is_large or random.random() < 0.5:
            del self.present[f"/datasets/{dataset}"]
            service.delete(f"/datasets/{dataset}")
            self.absent.append(f"/datasets/{dataset}")
            self.counts["deletions"] += 1

    def light(self):
        service, version = self.service, random.choice([1, 2])
        self.possibly_live.add(version)
        service.call("PUT", "/models/served/live", json={"version": version})
        self.possibly_live = {version}
        self.counts["promotions"] += 1
        self.kept("predictions", service.predict("served", [PATIENT], subjects=["s"])[0], "probability")
        self.keys.append(service.post("/keys", 201, name=unique("key"), scopes=["metrics"])["name"])
        self.counts["keys"] += 1
        if random.random() < 0.15:
            self.queue_job()
        time.sleep(0.05)

    def queue_job(self):
        name = unique("job")
        self.jobs[name] = self.service.submit("/models", dataset=self.dataset, outcome="RES", name=name)
        self.counts["jobs"] += 1

    def kept(self, kind, answer, field):
        self.present[f"/{kind}/{answer['id']}"] = field, answer[field]
        self.counts[kind] += 1
        return answer["id"]

    def check(self):
        service = self.service
        for name, job in self.jobs.items():
            ended = service.ended(job, 300)
            assert service.get("/models", name=name)["total"] == (ended["status"] == "succeeded"), ended
            if ended["status"] != "succeeded":
                # The one fair reason is that the kills hit this very job more often than recovery allows.
                assert ended["error"]["code"] == "job_interrupted", ended
                assert times_taken(service, ended["id"]) > MOST_RECOVERIES + 1, ended
                self.counts["jobs given up at the cap"] += 1
        for path, (field, value) in self.present.items():
            assert service.get(path)[field] == value, path
        for path in self.absent:
            service.get(path, 404)
        with connected(service) as connection:
            assert set(self.keys) <= set(connection.scalars(sa.text("SELECT name FROM api_keys")))


@contextlib.contextmanager
def connected(service):
    database = Database(Settings(**service.settings))
    with database.reading() as connection:
        yield connection
    database.engine.dispose()


def times_taken(service, job):
    with connected(service) as connection:
        table = "workflow_status" if connection.dialect.name == "sqlite" else "dbos.workflow_status"
        query = sa.text(f"SELECT recovery_attempts FROM {table} WHERE workflow_uuid = :job")
        return connection.scalar(query, {"job": job})


def check_whole(service):
    with connected(service) as connection:
        for fault, query in HALF_STORED.items():
            assert not connection.execute(sa.text(query)).all(), fault
        if connection.dialect.name == "sqlite":
            assert connection.exec_driver_sql("PRAGMA quick_check").all() == [("ok",)]


def until_cut_off(write):
    with contextlib.suppress(httpx.TransportError):
        while True:
            write()


def kills(arguments, folder, cleanup):
    postgres = start_postgres(cleanup) if arguments.database == "postgresql" else None
    service = Service(folder, database_url=postgres and postgres.new_database(), processes=1).start()
    cleanup.callback(service.kill)
    ledger, crashes = Ledger(service), 0
    for number in range(1, arguments.count + 1):
        models = ledger.counts["models"]
        with ThreadPoolExecutor() as threads:
            writers = [threads.submit(until_cut_off, write) for write in (ledger.heavy, ledger.heavy)]
            # The clock starts once the pool is warm, so that the kill finds writes of every kind under way.
            eventually(lambda: ledger.counts["models"] > models, 120)  # noqa: B023
            ledger.queue_job()  # The first one starts the queue, which may take longer than the kill waits.
            writers.append(threads.submit(until_cut_off, ledger.light))
            time.sleep(random.uniform(0, 1))
            os.killpg(service.process.pid, signal.SIGKILL)
        for writer in writers:
            writer.result()
        service.kill()
        if postgres and number % 10 == 0:
            postgres.stop()
            postgres.start()
            crashes += 1
        service.start()
        assert service.get("/models/served")["version"] in ledger.possibly_live
        check_whole(service)
        print(f"kill {number}", file=sys.stderr)
    ledger.check()
    check_whole(service)
    print(f"{arguments.count} kills and {crashes} database crashes on {arguments.database}.")
    print(f"Acknowledged and found: {dict(ledger.counts)}. Nothing was half stored.")


def cluster(arguments, folder, cleanup):
    postgres = start_postgres(cleanup)
    settings = {
        "database_url": new_database(postgres, arguments, cleanup),
        "admin_key": unique("k" * 16),
        "processes": 1,
    }
    replicas = [Service(folder / f"replica-{n}", run_jobs=False, **settings).launch() for n in range(2)]
    workers = [Service(folder / f"worker-{n}", **settings).launch_worker() for n in range(2)]
    for each in replicas + workers:
        cleanup.callback(each.kill)
    api = [replica.wait() for replica in replicas][-1]
    model = api.train(as_csv(clinic(5000)))["id"]
    body = {"model": model, "method": "bootstrap", "replicates": 1500}
    jobs = [replicas[n % 2].submit("/evaluate", **body, seed=n) for n in range(2)]

    eventually(lambda: all(0 < api.get(job)["progress"] < 1 for job in jobs), 120)
    workers[0].kill()
    killed_at, seen = time.monotonic(), {job: api.get(job)["progress"] for job in jobs}
    eventually(lambda: any(api.get(job)["progress"] < seen[job] for job in jobs), 120)
    print(f"The killed worker's job started again after {time.monotonic() - killed_at:.1f} s.")

    jobs += [replicas[n % 2].submit("/evaluate", **body | {"replicates": 200}, seed=n) for n in range(2, 30)]
    eventually(lambda: api.call("GET", "/jobs?status=succeeded")["total"] >= 5, 300)
    postgres.stop()
    time.sleep(5)
    postgres.start()
    for replica in replicas:
        replica.wait()  # PgBouncer pauses before it tries the database again.
    jobs += [replicas[n % 2].submit("/evaluate", **body | {"replicates": 200}, seed=n) for n in range(30, 40)]

    ended = [api.ended(job, 300) for job in jobs]
    assert {job["status"] for job in ended} == {"succeeded"}, ended
    stored = [evaluation["id"] for evaluation in api.get("/evaluations")["items"]]
    assert sorted(stored) == sorted(job["result"]["id"] for job in ended)
    print(f"With the database down for 5 s as well, {len(jobs)} jobs succeeded and stored {len(stored)} results.")


def frozen(arguments, folder, cleanup):
    postgres = start_postgres(cleanup)
    service = Service(folder, database_url=new_database(postgres, arguments, cleanup), processes=1).start()
    cleanup.callback(service.kill)
    model = service.train(THERAPY, "RES")["id"]
    plain = {"model": model, "patients": [PATIENT]}
    service.post("/predict", **plain)
    service.ended(service.submit("/evaluate", model=model))
    calls = {
        "a plain prediction": lambda: service.post("/predict", **plain),
        "a stored prediction": lambda: service.post("/predict", 503, **plain, subjects=["s"]),
        "an evaluation": lambda: service.post("/evaluate", 503, model=model),
        "a job": lambda: service.call("POST", "/evaluate", 503, json={"model": model}, headers=AS_JOB),
        "/ready": lambda: service.get("/ready", 503),
        "/metrics": lambda: service.http.get("/metrics").raise_for_status(),
    }
    with ThreadPoolExecutor(10 * len(calls)) as callers, postgres.frozen():
        answers = {name: [callers.submit(seconds_of, call) for _ in range(10)] for name, call in calls.items()}
        for name, own in answers.items():
            print(f"Frozen, 10 at once: {name} was answered within {max(each.result(60) for each in own):.1f} s.")
    eventually(lambda: service.http.post("/predict", json=plain | {"subjects": ["s"]}).is_success)
    assert service.ended(service.submit("/evaluate", model=model))["status"] == "succeeded"
    with postgres.frozen():
        service.process.terminate()
        seconds = seconds_of(lambda: service.process.wait(60))
    print(f"It recovered. Frozen again, it stopped {seconds:.1f} s after SIGTERM.")


def seconds_of(call):
    started = time.monotonic()
    call()
    return time.monotonic() - started


def full_disk(arguments, folder, cleanup):
    service = Service(folder, database_url=f"sqlite:///{arguments.folder.resolve()}/clinlogit.db").start()
    cleanup.callback(service.kill)
    model, stored = service.train(THERAPY, "RES")["id"], 1
    ballast = arguments.folder / "ballast"
    ballast.write_bytes(bytes(5_000_000))
    while (response := service.http.post("/datasets", content=LARGE)).is_success:
        stored += 1
    assert (response.status_code, response.json()["code"]) == (503, "disk_full"), response.text
    service.kill()
    service.start()
    check_whole(service)
    assert service.get("/datasets")["total"] == stored
    assert service.predict(model, [PATIENT])
    ballast.unlink()
    service.upload(LARGE)
    print(f"Upload {stored + 1} was refused: {response.json()['detail']} The database reopened whole.")


def start_postgres(cleanup):
    postgres = Postgres().start()
    cleanup.callback(postgres.remove)
    return postgres


def new_database(postgres, arguments, cleanup):
    url = postgres.new_database()
    return cleanup.enter_context(postgres.pooled(url)) if arguments.pooled else url


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    proofs = parser.add_subparsers(required=True)
    killing = proofs.add_parser("kills")
    killing.add_argument("database", choices=["sqlite", "postgresql"])
    killing.add_argument("--count", type=int, default=100)
    killing.set_defaults(prove=kills)
    clustering = proofs.add_parser("cluster")
    clustering.add_argument("--pooled", action="store_true")
    clustering.set_defaults(prove=cluster)
    freezing = proofs.add_parser("frozen")
    freezing.add_argument("--pooled", action="store_true")
    freezing.set_defaults(prove=frozen)
    filling = proofs.add_parser("full-disk")
    filling.add_argument("folder", type=Path)
    filling.set_defaults(prove=full_disk)
    arguments = parser.parse_args()
    with contextlib.ExitStack() as cleanup:
        arguments.prove(arguments, Path(cleanup.enter_context(tempfile.TemporaryDirectory())), cleanup)


if __name__ == "__main__":
    main()
