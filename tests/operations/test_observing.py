import json

from harness.data import THERAPY
from harness.service import eventually
from prometheus_client.parser import text_string_to_metric_families


def counted(service, route):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    wanted = ("clinlogit_request_seconds_count", {"route": route, "status": "200"})
    return sum(sample.value for sample in samples if (sample.name, sample.labels) == wanted)


def test_the_log_is_json_that_ties_a_request_to_its_id_and_holds_no_value_or_key(lite):
    model = lite.train(THERAPY, "RES")["id"]
    lite.get("/models/Mrs-Example", 404, subject="Mrs-Example")
    body = {"model": model, "patients": [{"BDI": "Mrs-Example", "GLU": 1}]}
    refused = lite.http.post("/predict", json=body, headers={"X-Request-ID": "from-the-proxy"})
    assert refused.headers["x-request-id"] == "from-the-proxy"
    assert len(lite.http.get("/absent", headers={"X-Request-ID": 'a "b"'}).headers["x-request-id"]) == 16

    log = eventually(lambda: "from-the-proxy" in (text := lite.log.read_text()) and text)
    (entry,) = [entry for entry in map(json.loads, log.splitlines()) if entry.get("request_id") == "from-the-proxy"]
    expected = {"route": "/predict", "status": 422, "key": "admin", "code": refused.json()["code"]}
    assert expected.items() <= entry.items()
    assert "Mrs-Example" not in log + lite.http.get("/metrics").text
    assert lite.key not in log


def test_metrics_count_the_requests_of_every_server_process(start_service):
    service = start_service(arguments=["--workers", "2"])
    eventually(lambda: service.log.read_text().count("startup complete") == 2)
    for _ in range(30):
        service.call("GET", "/models", headers={"Connection": "close"})
    eventually(lambda: counted(service, "list_models") == 30, 2)
    service.process.terminate()
    service.process.wait(20)
