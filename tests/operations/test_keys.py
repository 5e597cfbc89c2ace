import re
from functools import cache

import pytest
from harness.data import PATIENT, THERAPY, unique
from harness.service import eventually

from service.app import create_app

OPEN = {("GET", "/health"), ("GET", "/ready")}
INCLUDES = {
    "predict": {"predict"},
    "metrics": {"metrics"},
    "read": {"read", "metrics"},
    "train": {"train", "read", "metrics"},
}


def holder_of(service, *scopes):
    return service.client(service.post("/keys", 201, name=unique("key"), scopes=scopes)["key"])


@cache
def every_route():
    """From the routers themselves, so that a route hidden from the OpenAPI document is walked too."""
    return [
        (method, re.sub(r"{[^}]*}", "x", route.path), route.needs.scope)
        for route in create_app().routes
        if not route.path.startswith(("/docs", "/openapi.json", "/static-offline-docs", "/app")) and route.path != "/"
        for method in route.methods
    ]


def test_no_route_answers_without_a_key(lite):
    routes = [route for route in every_route() if route[:2] not in OPEN]
    assert len(routes) > 25
    for key in (None, "wrong", "clk_wrong"):
        with lite.client(key) as client:
            assert [route for route in routes if client.request(*route[:2]).status_code != 401] == []


@pytest.mark.parametrize("scope", INCLUDES)
def test_a_key_opens_only_the_routes_of_its_scope(lite, scope):
    with holder_of(lite, scope) as client:
        for method, path, needed in every_route():
            if (method, path) not in OPEN:
                status = client.request(method, path).status_code
                assert (status == 403) == (needed not in INCLUDES[scope]), (method, path, status)


def test_only_predicting_is_open_to_a_predict_key_and_nothing_is_written_with_a_read_key():
    for method, path, needed in every_route():
        if path.startswith(("/datasets", "/evaluat", "/jobs", "/keys", "/audit")):
            assert needed in ("read", "train", "admin"), path
        if method in ("PUT", "DELETE"):
            assert needed != "read", path


def test_a_predict_key_cannot_score_a_dataset(service, therapy):
    with holder_of(service, "predict") as client, holder_of(service, "predict", "read") as reader:
        assert client.post("/predict", json={"model": therapy["id"], "patients": [PATIENT]}).status_code == 200
        scoring = {"model": therapy["id"], "dataset": therapy["dataset"]}
        for accept in ("application/json", "text/csv"):
            assert client.post("/predict", json=scoring, headers={"Accept": accept}).status_code == 403
        assert client.post("/predict", json=scoring | {"dataset": "absent"}).status_code == 403
        assert reader.post("/predict", json=scoring).status_code == 200


def test_a_key_is_named_in_the_audit_trail_and_stops_when_revoked(service):
    made = service.post("/keys", 201, name=unique("nurse"), scopes=["train"])
    with service.client(made["key"]) as client:
        uploaded = client.post("/datasets", content=THERAPY)
        service.delete(f"/keys/{made['name']}")
        assert client.get("/datasets").status_code == 401

    (entry,) = service.get("/audit", key=made["name"])["items"]
    assert (entry["resource"], entry["request_id"]) == (uploaded.json()["id"], uploaded.headers["x-request-id"])
    listed = next(key for key in service.get("/keys")["items"] if key["id"] == made["id"])
    assert listed["revoked_at"]
    assert set(listed) == {"id", "name", "scopes", "created_at", "revoked_at"}
    assert service.post("/keys", 409, name=made["name"], scopes=["read"])["code"] == "name_taken"
    service.post("/keys", 422, name="admin", scopes=["read"])


def test_the_command_makes_lists_and_revokes_keys_that_are_stored_only_as_digests(lite):
    key = lite.command("keys", "create", "ward-7", "--scope", "read").stdout.strip()
    with lite.client(key) as client:
        assert client.get("/models").status_code == 200
        assert lite.command("keys", "revoke", "ward-7").returncode == 0
        eventually(lambda: client.get("/models").status_code == 401, 2)

    assert "ward-7\tread\trevoked" in lite.command("keys", "list").stdout
    assert [entry["action"] for entry in lite.get("/audit", resource="ward-7")["items"]] == ["revoke_key", "create_key"]
    assert not [path for path in lite.folder.iterdir() if path.is_file() and key.encode() in path.read_bytes()]
