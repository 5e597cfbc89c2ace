"""Predictions under load, beside MLServer and BentoML."""

import itertools
import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.cohorts import as_csv, cohort
from benchmarks.measuring import Cost, fresh_service, megabytes, timed
from benchmarks.servers import Peer
from benchmarks.tables import Race
from tests.harness.service import Service

CORES = sorted(os.sched_getaffinity(0))
SECONDS = 3
TURNS = 4
SERIAL = 0.7777777
"""load.lua turns these digits into another number in each request."""

TRAINING = cohort(462, 9)
ROWS = cohort(1000, 9, seed=1).drop("y").to_numpy().round(3)
ROWS[0, 0] = SERIAL
PATIENTS = [dict(zip(TRAINING.columns, row, strict=False)) for row in ROWS.tolist()]
ONE_PATIENT = {"model": "risk", "patients": PATIENTS[:1]}
INFER = "/v2/models/risk/infer"

first_serials = itertools.count(1_000_000, 100_000)


def predict() -> Iterator[Race]:
    with pinned(0), fresh_service() as service:
        model = service.train(as_csv(TRAINING), name="risk")
        risks = [prediction["probability"] for prediction in service.predict("risk", PATIENTS)]
        beta = [str(coefficient["estimate"]) for coefficient in model["coefficients"]]
        service.kill()
        service.start()  # Without the process that trained, which serving does not need.

        with Peer("MLServer", service.folder, beta) as mlserver, Peer("BentoML", service.folder, beta) as bentoml:
            one, many = ((mlserver, INFER, tensor(rows, "predict_proba")) for rows in (ROWS[:1], ROWS))
            matrix = bentoml, "/predict", {"rows": ROWS.tolist()}
            np.testing.assert_allclose(mlserver.post(*many[1:])["outputs"][0]["data"][1::2], risks, atol=1e-9)
            np.testing.assert_allclose(bentoml.post(*matrix[1:]), risks, atol=1e-9)
            for work, path, body, peer, target in [
                ("`/predict`, one patient", "/predict", ONE_PATIENT, one, 6),
                ("`/predict`, 1,000 patients", "/predict", {"model": "risk", "patients": PATIENTS}, matrix, 2.5),
                ("`/v2` infer, 1,000 rows", INFER, tensor(ROWS, "probability"), many, 2.5),
                ("`/predict` with a subject, stored", "/predict", ONE_PATIENT | {"subjects": [f"p{SERIAL}"]}, one, 2.5),
            ]:
                # In turns, so that a machine whose speed wanders favours neither.
                ours, theirs = zip(*((cost(service, path, body), cost(*peer)) for _ in range(TURNS)), strict=True)
                yield Race(work, min(ours), min(theirs), target, as_rate=True)


def cost(server: Service | Peer, path: str, body: object) -> Cost:
    seconds, _ = load(server, path, body)
    return Cost(seconds, megabytes(server.process.pid), getattr(server, "name", "clinlogit"))


def busy() -> Iterator[Race]:
    with fresh_service() as service:
        service.train(as_csv(TRAINING), name="risk")
        dataset, finished = service.upload(as_csv(cohort(1_000_000, 20))), threading.Event()

        def p99() -> Cost:
            return Cost(load(service, "/predict", ONE_PATIENT)[1], megabytes(service.process.pid), "clinlogit, idle")

        def keep_training() -> None:
            while not finished.is_set():
                service.post("/models", 201, dataset=dataset, outcome="y")

        idle, trainer = p99(), threading.Thread(target=keep_training)
        trainer.start()
        try:
            loaded = p99()
        finally:
            finished.set()
            trainer.join()
        yield Race("`/predict` p99 while 1,000,000 × 20 trains", loaded, idle, 1 / 3)


def start() -> Iterator[Race]:
    with fresh_service() as service:
        service.train(as_csv(TRAINING), name="risk")
        times = []
        for patient in PATIENTS[:3]:
            service.kill()
            times.append(timed(service.start) + timed(service.predict, "risk", [patient]))
        yield Race("Start to first prediction", Cost(median(times), megabytes(service.process.pid)))


def tensor(rows: np.ndarray, output: str) -> dict[str, object]:
    matrix = {"name": "rows", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel().tolist()}
    return {"inputs": [matrix], "outputs": [{"name": output}]}


def load(server: Service | Peer, path: str, body: object) -> tuple[float, float]:
    """Seconds per call and the 99th percentile of latency, over 16 connections, after a second to warm up."""
    file = server.folder / "body.json"
    file.write_text(json.dumps(body, separators=(",", ":")))
    script, key = Path(__file__).with_name("load.lua"), f"Authorization: Bearer {server.key}"
    for seconds in (1, SECONDS):
        command = ["wrk", "-t1", "-c16", f"-d{seconds}", "-H", key, "-s", script, server.url + path]
        with pinned(-1):
            report = subprocess.check_output([*command, "--", file, str(next(first_serials))])
    each, p99, failed = map(float, report.splitlines()[-1].split())
    assert not failed, f"{failed:.0f} calls to {path} failed"
    return each, p99


@contextmanager
def pinned(core: int) -> Iterator[None]:
    """Processes started within run on this one core."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {CORES[core]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
