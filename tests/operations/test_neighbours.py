"""One caller must not hold up the rest. `benchmarks/neighbours.py` has the timings."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from harness.data import PATIENT, THERAPY, as_csv, clinic, unique
from harness.postgres import Postgres
from harness.service import eventually

from service.store.pieces import PIECE_BYTES

PADDING = " " * 300_000
"""Makes a body too large for the event loop."""


def padded(**body):
    return json.dumps(body) + PADDING


def head(service, path="/predict", length=100):
    return f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.key}\r\nContent-Length: {length}\r\n\r\n"


def connect(service, sent=""):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=20)
    connection.sendall(sent.encode())
    return connection


def until_closed(connection):
    with connection, connection.makefile("rb") as answers:
        return answers.read()


@pytest.fixture(scope="module")
def model(lite):
    return lite.train(THERAPY, "RES", units={"GLU": "mmol/L"})["id"]


@pytest.mark.parametrize(
    "request_",
    [
        {"patients": [PATIENT, {"BDI": 3.9, "GLU": "1"}], "explain": True, "threshold": 0.7, "extrapolate": True},
        {"patients": [PATIENT, {"bdi": 1, "GLU": None}]},
        {"patients": [PATIENT], "treshold": 0.7},
        {"patients": [PATIENT], "model": "absent"},
    ],
)
def test_a_large_body_gets_the_answer_of_a_small_one(lite, model, request_):
    small = lite.http.post("/predict", json={"model": model} | request_)

    large = lite.http.post("/predict", content=padded(**{"model": model} | request_))

    assert (large.status_code, large.json()) == (small.status_code, small.json())


def test_patients_that_are_slow_to_read_get_the_same_answer_from_a_process(lite, model):
    patients = [{"BDI": 1.2, "GLU": {"value": 1.4 / n, "unit": f"{n}.mmol/L"}} for n in range(1, 60)]

    risks = [prediction["probability"] for prediction in lite.predict(model, patients)]

    assert risks == pytest.approx([lite.predict(model, [PATIENT])[0]["probability"]] * len(patients))


def test_countless_units_are_refused_before_they_are_parsed(lite, model):
    patients = [{"BDI": 1.2, "GLU": {"value": 1.4, "unit": f"{n}.mmol/L"}} for n in range(1, 202)]

    assert "200 different units" in lite.refusal("/predict", "too_many_units", model=model, patients=patients)


def test_a_large_body_that_names_a_dataset_is_scored(lite, model):
    body = {"model": model, "dataset": lite.upload(THERAPY)}

    assert lite.call("POST", "/predict", content=padded(**body)) == lite.post("/predict", **body)


def test_requests_that_arrive_together_get_the_very_answers_that_they_get_alone(lite):
    columns = clinic(1000)
    model = lite.train(as_csv(columns), splines={"age": 5, "ldl": 4}, interactions=[["age", "ward"]], missing="impute")[
        "id"
    ]
    rows = [{name: own[i].item() for name, own in columns.items()} for i in range(100)]
    patients = [rows[i : i + 1 + i % 3] for i in range(len(rows))]
    odd = [{"age": "x"}, {"age": None}, {"ldl": 1e300}, {"ldl": [1]}, {"ward": "east"}, {"noise": 4}, {"smoker": True}]
    patients[1:16:2] = [*([rows[0] | change] for change in odd), [{}]]
    patients.append([])
    options = [{}, {"threshold": 0.9}, {"explain": True}, {}, {"extrapolate": True}]
    bodies = [json.dumps({"model": model, "patients": own} | options[i % 5]) for i, own in enumerate(patients)]
    alone = [lite.http.post("/predict", content=body).content for body in bodies]

    closing_head = [head(lite, length=len(body)).replace("Host", "Connection: close\r\nHost") for body in bodies]
    connections = [connect(lite, own) for own in closing_head]
    with lite.frozen():  # So that it finds all the bodies in one turn of its event loop.
        for connection, body in zip(connections, bodies, strict=True):
            connection.sendall(body.encode())

    assert [until_closed(connection).partition(b"\r\n\r\n")[2] for connection in connections] == alone


def test_a_large_call_is_stored_once_and_replayed(service, therapy):
    subjects = [unique("many") for _ in range(2500)]
    body = {"model": therapy["id"], "patients": [PATIENT] * len(subjects), "subjects": subjects}
    headers = {"Idempotency-Key": unique("key")}

    first, again = (service.call("POST", "/predict", json=body, headers=headers) for _ in range(2))

    assert again == first
    (last,) = service.get("/predictions", subject=subjects[-1])["items"]
    assert (last["id"], last["inputs"]) == (first["predictions"][-1]["id"], PATIENT)
    other = service.call("POST", "/predict", 422, json=body | {"explain": True}, headers=headers)
    assert other["code"] == "idempotency_key_reused"


@pytest.mark.parametrize("path", ["/predict", "/models", "/keys", "/v2/models/{}/infer"])
@pytest.mark.parametrize("n_fields", [2000, 40_000])
def test_countless_unknown_fields_are_counted_and_not_listed(lite, model, path, n_fields):
    refused = lite.http.post(path.format(model.partition("@")[0]), json={f"f{i}": i for i in range(n_fields)})

    assert (refused.is_client_error, refused.json()["code"]) == (True, "invalid_request")
    assert "unknown fields" in refused.text
    assert len(refused.content) < 1000


def test_a_long_stored_result_is_read_whole_and_audited(lite):
    model = lite.train(as_csv(clinic(160_000)), predictors=["age", "ldl"], as_is=True)
    job = lite.submit("/evaluate", model=model["id"], rows=True)
    result = lite.ended(job)["result"]

    stored = lite.http.get(f"/evaluations/{result['id']}")

    assert (len(stored.content) > PIECE_BYTES, len(result["rows"])) == (True, 160_000)
    assert stored.json() == result
    actions = {entry["action"] for entry in lite.get("/audit", resource=model["dataset"])["items"]}
    assert {"read_job", "read_evaluation"} <= actions


def test_a_body_without_patients_may_be_long_but_has_a_limit(lite):
    assert lite.call("POST", "/keys", 201, content=padded(name=unique("long"), scopes=["read"]))
    assert "dataset" in lite.refusal("/keys", "too_many_values", name="x", scopes=["read"] * 400_000)


def test_options_may_not_have_as_many_values_as_a_binding(lite):
    recode = {"BDI": dict.fromkeys(map(str, range(26_000)), 0)}
    equation = {"name": "long", "outcome": "y", "coefficients": {"(Intercept)": 0}, "levels": {"x": [0] * 26_000}}

    assert "25000" in lite.refusal("/models", "too_many_values", dataset="any", outcome="RES", recode=recode)
    assert "25000" in lite.refusal("/models/import", "too_many_values", **equation)


def test_large_calls_past_the_memory_budget_are_refused_while_small_ones_go_on(start_service):
    service = start_service(max_bytes_in_flight=20_000, stall_seconds=600)
    body = {"model": service.train(THERAPY, "RES")["id"], "patients": [PATIENT]}

    def large():
        return service.http.post("/predict", content=padded(**body))

    # Of two bodies that arrive at once either may be refused, so the first must be held before the second starts.
    with connect(service, head(service, length=10**6).replace("Host", "Expect: 100-continue\r\nHost")) as holder:
        assert holder.recv(1000).startswith(b"HTTP/1.1 100")  # The server waits for its body.
        holder.sendall(b" " * 30_000)  # One packet, which it has read by the time that it answers another call.
        service.get("/health")

        refused = large()

        assert (refused.status_code, refused.json()["code"], refused.headers["retry-after"]) == (503, "busy", "2")
        assert service.post("/predict", **body)
    eventually(lambda: large().is_success)
    assert service.call("POST", "/predict", content=padded(**body) + PADDING), "A call that is alone always fits."


def test_stalled_connections_are_closed_and_a_slow_answer_is_awaited(start_service):
    service = start_service(stall_seconds=0.6)
    silent, half_head, half_body = (connect(service, sent) for sent in ("", "POST /pre", head(service) + "{"))
    refused = connect(service, head(service, "/absent"))
    assert refused.recv(1000).startswith(b"HTTP/1.1 404")
    refused.sendall(b"{")

    model = service.train(THERAPY, "RES")["id"]  # Starting the pool takes longer than the timeout.

    assert until_closed(silent) == until_closed(refused) == b""
    for connection in (half_head, half_body):
        answer = until_closed(connection)
        assert answer.startswith(b"HTTP/1.1 408")
        assert json.loads(answer.partition(b"\r\n\r\n")[2])["code"] == "timed_out"

    body = json.dumps({"model": model, "patients": [PATIENT] * 60_000, "explain": True})
    with connect(service, head(service, length=len(body)) + body) as deaf:
        eventually(lambda: '"route":"/predict","status":200' in service.log.read_text())
        assert until_closed(deaf).count(b"probability") < 60_000


def test_headers_without_end_are_refused(lite):
    with connect(lite, "GET /health HTTP/1.1\r\nHost: x\r\nLong: ") as connection:
        lite.get("/health")  # By now it has read the start.
        with lite.frozen():
            connection.sendall(b"x" * 70_000)
        assert connection.recv(1000).startswith(b"HTTP/1.1 431")


def test_predictions_go_on_while_writers_wait_for_a_lock(start_service):
    service = start_service()
    model, key = service.train(THERAPY, "RES")["id"], service.post("/keys", 201, name="ward", scopes=["predict"])["key"]
    (prediction,) = service.predict(service.train(THERAPY, "RES")["id"], [PATIENT], subjects=["a"])
    stored = padded(model=model, patients=[PATIENT], subjects=["b"])

    with ThreadPoolExecutor(60) as threads, ExitStack() as until_answered:
        lock = until_answered.enter_context(closing(sqlite3.connect(service.folder / "clinlogit.db")))
        lock.execute("BEGIN IMMEDIATE")
        outcome = f"/predictions/{prediction['id']}/outcome"
        writers = [threads.submit(service.call, "PUT", outcome, json={"value": 1}) for _ in range(40)]
        writers += [threads.submit(service.call, "POST", "/predict", content=stored) for _ in range(3)]
        ward = until_answered.enter_context(service.client(key))  # Its key is not yet in memory.
        for padding in (PADDING, "") * 2:
            body = json.dumps({"model": model, "patients": [PATIENT]}) + padding
            assert ward.post("/predict", content=body, timeout=20).is_success
        assert not any(writer.done() for writer in writers)
    assert all(writer.result() for writer in writers)


def test_an_outage_just_after_a_change_stops_no_prediction_of_any_size_and_revives_no_key(postgres, start_service):
    own = Postgres().start()
    try:
        service = start_service(database_url=own.new_database())
        replica = start_service(database_url=service.settings["database_url"])
        service.train(THERAPY, "RES", name="risk")
        kept, revoked = (service.post("/keys", 201, name=name, scopes=["predict"])["key"] for name in ("kept", "gone"))
        body = json.dumps({"model": "risk", "patients": [PATIENT]})
        tensor = json.dumps({"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [1.2, 1.4]}]})

        def status(server, key, path="/predict", content=body):
            return server.http.post(path, content=content, headers={"Authorization": f"Bearer {key}"}).status_code

        assert {status(server, key) for server in (service, replica) for key in (kept, revoked)} == {200}
        service.delete("/keys/gone")
        eventually(lambda: status(replica, revoked) == 401)
        own.stop()
        try:
            for server in (service, replica):
                assert (status(server, kept), status(server, revoked)) == (200, 503)
            assert status(service, kept, content=body + PADDING) == 200
            assert status(service, kept, "/v2/models/risk/infer", tensor + PADDING) == 200
        finally:
            own.start()
    finally:
        own.remove()
