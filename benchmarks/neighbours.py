"""The 99th percentile of `/predict` beside one awkward caller at a time, against its idle value."""

import io
import json
import os
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from statistics import median

from benchmarks.cohorts import as_csv, cohort
from benchmarks.measuring import Cost, fresh_service, megabytes
from benchmarks.serving import ONE_PATIENT, PATIENTS, TRAINING, load
from benchmarks.tables import Race
from tests.harness.service import Service

Neighbour = Callable[[Service], AbstractContextManager[object]]

MOST_TIMES_IDLE = 5
TURNS = 3
FIRST = TRAINING.columns[0]


def neighbours() -> Iterator[Race]:
    """Each on a fresh server, so that the peak memory is that caller's. Idle and loaded runs take turns."""
    for name, neighbour in NEIGHBOURS.items():
        with fresh_service() as service:
            service.train(as_csv(TRAINING), name="risk", units={FIRST: "mmol/L"})
            service.train(as_csv(cohort(462, 2)), name="small")
            if neighbour is _scoring_a_file:
                service.upload(as_csv(cohort(5_000_000, 2).drop("y")), name="millions")
            service.kill()
            service.start()  # Without the process that trained.
            idle, beside = [], []
            for _ in range(TURNS):
                idle.append(Cost(_p99(service), megabytes(service.process.pid), "clinlogit, idle"))
                with neighbour(service):
                    beside.append(_p99(service))
            loaded = Cost(median(beside), megabytes(service.process.pid))
            baseline = Cost(median(cost.seconds for cost in idle), idle[0].megabytes, idle[0].who)
            yield Race(f"`/predict` p99 beside {name}", loaded, baseline, 1 / MOST_TIMES_IDLE)


def _p99(service: Service) -> float:
    return load(service, "/predict", ONE_PATIENT)[1]


@contextmanager
def _repeating(
    service: Service, path: str, body: object, status: int, at_once: int = 1, **headers: str
) -> Iterator[None]:
    """Callers that send this body again and again, until the block ends."""
    content, finished = json.dumps(body, separators=(",", ":")).encode(), threading.Event()

    def repeat() -> None:
        os.nice(19)  # On Linux, this thread alone. A real client would not share the server's cores.
        with service.client(service.key) as client:
            while not finished.is_set():
                with client.stream("POST", path, content=io.BytesIO(content), headers=headers) as response:
                    assert response.status_code == status, response.read()[:300]
                    for _ in response.iter_raw():
                        pass

    with ThreadPoolExecutor(at_once) as threads:
        callers = [threads.submit(repeat) for _ in range(at_once)]
        try:
            yield
        finally:
            finished.set()
    for caller in callers:
        caller.result()


def _wrong_units(units: list[str]) -> Neighbour:
    patients = [PATIENTS[1] | {FIRST: {"value": 1, "unit": unit}} for unit in units]
    small = [{name: patient[name] for name in TRAINING.columns[:2]} for patient in patients]
    return lambda service: _repeating(service, "/predict", {"model": "risk", "patients": small}, 422)


def _unknown_fields(path: str) -> Neighbour:
    return lambda service: _repeating(service, path, {f"field{i}": i for i in range(1_000_000)}, 422)


def _long_string(service: Service) -> AbstractContextManager[None]:
    return _repeating(
        service, "/predict", {"model": "risk", "patients": [PATIENTS[1] | {FIRST: "x" * 30_000_000}]}, 422
    )


def _storing(at_once: int) -> Neighbour:
    def neighbour(service: Service) -> AbstractContextManager[None]:
        patients = [{name: patient[name] for name in TRAINING.columns[:2]} for patient in PATIENTS] * 100
        body = {"model": "small", "patients": patients, "subjects": [f"s{i}" for i in range(len(patients))]}
        return _repeating(service, "/predict", body | {"extrapolate": True}, 200, at_once)

    return neighbour


def _scoring_a_file(service: Service) -> AbstractContextManager[None]:
    return _repeating(service, "/predict", {"model": "small", "dataset": "millions"}, 200, accept="text/csv")


@contextmanager
def _waiting_writers(service: Service) -> Iterator[None]:
    feedback = {"card": "00000001-9a41-4c57-8e2b-6d0c1f3a5b78", "outcome": "accepted"}
    body = {"feedback": [feedback | {"outcomeTimestamp": "2026-03-02T10:00:00Z"}]}
    with closing(sqlite3.connect(service.folder / "clinlogit.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        with _repeating(service, "/cds-services/risk/feedback", body, 200, at_once=8):
            try:
                yield
            finally:
                database.rollback()


@contextmanager
def _stalled(service: Service) -> Iterator[None]:
    head = f"POST /predict HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.key}\r\nContent-Length: 99\r\n\r\n{{"
    with ExitStack() as connections:
        for _ in range(500):
            connections.enter_context(socket.create_connection(("127.0.0.1", service.port))).sendall(head.encode())
        yield


NEIGHBOURS: dict[str, Neighbour] = {
    "2,000 patients with a wrong unit": _wrong_units(["kg"] * 2000),
    "2,000 different wrong units": _wrong_units([f"{i}.kg" for i in range(1, 2001)]),
    "a million unknown fields": _unknown_fields("/predict"),
    "a million unknown fields in `/models`": _unknown_fields("/models"),
    "a 30 MB string": _long_string,
    "100,000 patients with `subjects`": _storing(1),
    "four of those at once": _storing(4),
    "5,000,000 rows scored as CSV": _scoring_a_file,
    "eight writers that wait for a lock": _waiting_writers,
    "500 stalled connections": _stalled,
}
