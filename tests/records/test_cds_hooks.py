import base64
import hashlib
import json
import time
import uuid
from datetime import date, timedelta

import jwt
import pytest
import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from harness.fhir import (
    SNOMED,
    about_patient,
    bound_heart,
    bundle,
    concept,
    example,
    heart_percent,
    observation,
    quantity,
    valid,
)
from harness.service import Service, eventually

from service.schema import to_json
from service.settings import Settings
from service.store.database import Database
from service.store.tables import used_tokens
from service.store.tokens import TokenUse, record_uses

PUBLIC_URL, ORIGIN = "https://risk.example/api", "https://ehr.example"
EC_KEY, STRANGERS_KEY = ec.generate_private_key(ec.SECP384R1()), ec.generate_private_key(ec.SECP384R1())
RSA_KEY = rsa.generate_private_key(65537, 2048)
EC_JWK = jwt.algorithms.ECAlgorithm.to_jwk(EC_KEY.public_key(), as_dict=True) | {"kid": "ec"}
RSA_JWK = jwt.algorithms.RSAAlgorithm.to_jwk(RSA_KEY.public_key(), as_dict=True) | {"kid": "rsa"}
TODAY = date.today()
AGE = TODAY.year - 1964 - ((TODAY.month, TODAY.day) < (7, 19))
TIMELESS = {
    name: own | {"max_age_days": None} if "max_age_days" in own else own
    for name, own in example("heart_binding")["predictors"].items()
}


@pytest.fixture(scope="module")
def ehr(fhir_server, tmp_path_factory):
    """A service that trusts the mock and three clients. `name` is its bound model."""
    clients = [
        {"issuer": ORIGIN, "keys": [EC_JWK]},
        {"issuer": "published", "jku": f"{fhir_server.origin}/keys"},
        {"issuer": "fixed", "keys": [EC_JWK], "audience": "risk"},
    ]
    lists = {"cds_clients": clients, "fhir_servers": [fhir_server.base], "cors_origins": [ORIGIN]}
    settings = {name: json.dumps(value) for name, value in lists.items()}
    settings |= {"public_url": PUBLIC_URL, "fhir_probability": "fraction"}
    running = Service(tmp_path_factory.mktemp("ehr"), max_json_bytes=2**21, **settings).start()
    running.name = bound_heart(running, predictors=TIMELESS)
    yield running
    running.kill()


@pytest.fixture(autouse=True)
def server(fhir_server):
    fhir_server.reset()
    return fhir_server


def token(path, key=EC_KEY, algorithm="ES384", header=None, **claims):
    now = int(time.time())
    usual = {"iss": ORIGIN, "aud": PUBLIC_URL + path, "iat": now, "exp": now + 300, "jti": str(uuid.uuid4())}
    given = {name: value for name, value in (usual | claims).items() if value is not None}
    return jwt.encode(given, key and jwt.Key.load(key, algorithm), algorithm, {"kid": "ec"} | (header or {}))


def digest_of(bearer):
    claims = jwt.decode(bearer, options={"verify_signature": False})
    return hashlib.sha256(to_json([claims["iss"], claims["jti"]])).hexdigest()


def signed(service, path, body=None, bearer=None):
    headers = {"Authorization": f"Bearer {bearer or token(path)}"}
    return service.http.request("POST" if body else "GET", path, json=body, headers=headers)


def hook(server=None, patient="example-2", **fields):
    context = {"userId": "Practitioner/1", "patientId": patient}
    access = server and {"fhirServer": server.base, "fhirAuthorization": {"access_token": server.TOKEN, "scope": "x"}}
    return {"hook": "patient-view", "hookInstance": str(uuid.uuid4()), "context": context} | (access or {}) | fields


def prefetch(service, server):
    """What a client would send: the first page for each template of discovery."""
    (own,) = [own for own in signed(service, "/cds-services").json()["services"] if own["id"] == service.name]
    return {key: server.get(url.replace("{{context.patientId}}", "example-2")) for key, url in own["prefetch"].items()}


def card_for(service, call, name=None):
    response = signed(service, f"/cds-services/{name or service.name}", call)
    assert response.status_code == 200, response.text
    (card,) = response.json()["cards"]
    assert len(card["summary"]) < 140
    return card


def risk_on(card):
    return 100 * valid(card["suggestions"][0]["actions"][0]["resource"])["prediction"][0]["probabilityDecimal"]


def why_not(service, call):
    response = signed(service, f"/cds-services/{service.name}", call)
    assert response.status_code == 412, response.text
    return valid(response.json())["issue"][0]["diagnostics"]


def add_pages(server):
    """The latest LDL comes on the third page, and the only current diabetes on the second."""
    values = [(5, "2020-01-01")] * 3 + [(2, "2026-03-01")]
    server.resources += [observation("2089-1", when, valueQuantity=quantity(own, "mmol/L")) for own, when in values]
    server.resources[-1]["subject"] = {"reference": f"{server.base}/Patient/example-2"}
    over = about_patient("Condition", code=concept(SNOMED, "44054006"), abatementDateTime="2001")
    server.resources[:0] = [over, over]


def test_prefetched_data_give_a_card_without_any_call(ehr, server):
    card = card_for(ehr, hook(server, prefetch=prefetch(ehr, server)))

    assert card["summary"] == f"Coronary heart disease within 10 years: {heart_percent(AGE):.1f}%"
    assert "| sbp | 148 mm\\[Hg\\] | 2026-03-02 |" in card["detail"]
    assert "| smoker | 0 (recorded as 'Former smoker') | 2026-03-02 |" in card["detail"]
    assert (card["indicator"], risk_on(card)) == ("warning", pytest.approx(heart_percent(AGE)))
    assert server.requests == []


def test_the_examples_call_holds_what_discovery_asks_for(ehr):
    assert risk_on(card_for(ehr, example("heart_hook"))) == pytest.approx(heart_percent(AGE))


@pytest.mark.parametrize("prefetched", [False, True])
def test_every_page_is_fetched(ehr, server, prefetched):
    add_pages(server)
    card = card_for(ehr, hook(server, prefetch=prefetch(ehr, server) if prefetched else None))
    assert risk_on(card) == pytest.approx(heart_percent(AGE, ldl=2))
    assert len(server.requests) == (2 if prefetched else 7)
    assert not any(secret in ehr.log.read_text() for secret in (server.TOKEN, "example-2"))


def test_searches_are_escaped_and_ask_for_the_dates_that_they_need_newest_first(ehr, server):
    name = bound_heart(ehr)
    card_for(ehr, hook(server), name)
    (listed,) = [own for own in signed(ehr, "/cds-services").json()["services"] if own["id"] == name]

    for urls in (server.requests, listed["prefetch"].values()):
        observations = [url for url in urls if "Observation?" in url]
        assert len(observations) == 3
        assert all("_sort=-date" in url and "loinc.org%7C" in url and "|" not in url for url in observations)
        assert sum(f"&date=ge{TODAY - timedelta(3653)}" in url for url in observations) == 2
        assert [url for url in urls if "Condition?" in url and "code=" not in url]


@pytest.mark.parametrize(("reads_dates", "n_pages"), [(True, 2), (False, 15)])
def test_old_history_is_not_paged_through_and_the_servers_order_is_not_trusted(ehr, server, reads_dates, n_pages):
    history = [
        observation("2089-1", f"{year}-01-01", valueQuantity=quantity(5, "mmol/L")) for year in range(2000, 2025)
    ]
    server.resources += [*history, observation("2089-1", "2026-03-01", valueQuantity=quantity(2, "mmol/L"))]
    server.reads_dates = reads_dates

    assert risk_on(card_for(ehr, hook(server))) == pytest.approx(heart_percent(AGE, ldl=2))
    assert sum("2089-1" in url for url in server.requests) == n_pages


def test_withheld_conditions_give_no_risk_unless_a_match_is_among_the_rest(ehr, server):
    found = prefetch(ehr, server)
    withheld = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "suppressed"}]}
    for key in found.keys() - {"patient"}:
        found[key]["entry"].append({"resource": withheld, "search": {"mode": "outcome"}})
    card = card_for(ehr, hook(prefetch=found))
    assert (card["indicator"], risk_on(card)) == ("warning", pytest.approx(heart_percent(AGE)))
    assert card["summary"].endswith("see notes")

    found[next(key for key in found if key.startswith("condition"))] = bundle(withheld)
    card = card_for(ehr, hook(prefetch=found))
    assert "not estimated, as 1 of 6" in card["summary"]
    assert "withheld" in card["detail"]


def test_a_match_on_the_first_page_counts_without_the_rest(ehr, server):
    server.resources += [about_patient("Condition", code=concept(SNOMED, "38341003"))] * 2
    assert risk_on(card_for(ehr, hook(prefetch=prefetch(ehr, server)))) == pytest.approx(heart_percent(AGE))


def test_conditions_in_another_code_system_give_no_risk(ehr, server):
    (diabetes,) = [own for own in server.resources if own["resourceType"] == "Condition"]
    diabetes["code"] = concept("http://hl7.org/fhir/sid/icd-10-cm", "E11.9")
    assert "icd-10-cm" in card_for(ehr, hook(server))["detail"]


def test_a_medication_is_fetched_with_what_it_refers_to(ehr, server):
    source = {"source": "medication", "codes": ["rx|metformin"], "present": 1, "absent": 0}
    name = bound_heart(ehr, predictors=TIMELESS | {"diabetes": source})
    assert risk_on(card_for(ehr, hook(server), name)) == pytest.approx(heart_percent(AGE, diabetes=0))
    assert any("_include=MedicationStatement:medication" in url for url in server.requests)

    order = about_patient("MedicationRequest", status="active", medicationReference={"reference": "Medication/m"})
    drug = {"resourceType": "Medication", "id": "m", "code": concept("rx", "metformin")}
    server.canned["/r4/MedicationRequest"] = 200, {}, bundle(order, drug, total=1)
    assert risk_on(card_for(ehr, hook(server), name)) == pytest.approx(heart_percent(AGE))


def test_a_large_answer_of_the_server_gives_the_same_card_and_is_stored_once(ehr, server):
    name = bound_heart(ehr, predictors=TIMELESS, store=True)
    server.resources[0]["photo"] = [{"data": "AAAA" * 300_000}]
    assert risk_on(card_for(ehr, hook(server), name)) == pytest.approx(heart_percent(AGE))
    (kept,) = ehr.get("/predictions", model=name)["items"]
    assert (kept["subject"], 100 * kept["probability"]) == ("example-2", pytest.approx(heart_percent(AGE)))


def test_a_signed_hook_needs_no_write_and_its_token_still_works_once(ehr, server):
    path, call = f"/cds-services/{ehr.name}", hook(server)
    bearer, database = token(path), Database(Settings(data_dir=ehr.folder))
    with database.bookkeeping():  # It holds SQLite's lock.
        assert [signed(ehr, path, call, bearer).status_code for _ in range(2)] == [200, 401]

    def is_shared():
        with database.reading() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(used_tokens.c.digest == digest_of(bearer)))

    eventually(is_shared)
    database.engine.dispose()


def test_a_token_that_another_server_has_seen_is_refused(ehr):
    database = Database(Settings(data_dir=ehr.folder))

    def is_refused():
        """Each try has a new token, so only the database can know it. A server waits just 0.1 seconds for that."""
        bearer = token("/cds-services")
        record_uses(database, [TokenUse(time.time() + 60, digest_of(bearer))])
        return signed(ehr, "/cds-services", bearer=bearer).status_code == 401

    eventually(is_refused)
    database.engine.dispose()


def test_a_failed_or_cut_prefetch_is_fetched_again(ehr, server):
    add_pages(server)
    cut = {key: own | {"link": []} for key, own in prefetch(ehr, server).items()}
    cut["patient"] = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
    assert risk_on(card_for(ehr, hook(server, prefetch=cut))) == pytest.approx(heart_percent(AGE, ldl=2))


def test_the_summary_points_to_a_newer_value_that_was_passed_over(ehr, server):
    server.resources.append(observation("2089-1", valueQuantity=quantity(10, "mmol/L"), status="preliminary"))
    card = card_for(ehr, hook(server))
    assert card["summary"].endswith(f"{heart_percent(AGE):.1f}%, see notes")
    assert "not final" in card["detail"]


def test_a_first_page_proves_nothing(ehr, server):
    add_pages(server)
    assert "names no `fhirServer`" in why_not(ehr, hook(prefetch=prefetch(ehr, server)))


@pytest.mark.parametrize("nothing", [None, bundle()])
def test_values_that_do_not_exist_give_a_card_without_a_risk(ehr, server, nothing):
    found = prefetch(ehr, server)
    card = card_for(ehr, hook(server, prefetch=dict.fromkeys(found, nothing) | {"patient": found["patient"]}))
    assert "not estimated, as 3 of 6" in card["summary"]
    assert all(name in card["detail"] for name in ("sbp", "ldl", "smoker"))
    assert server.requests == []


def test_another_patients_prefetch_is_not_used(ehr, server):
    assert "no Patient 'other'" in why_not(ehr, hook(patient="other", prefetch=prefetch(ehr, server)))


def test_a_server_behind_a_proxy_may_call_itself_by_another_name(ehr, server):
    found = prefetch(ehr, server)
    for entry in (entry for own in found.values() for entry in own.get("entry", ())):
        entry["fullUrl"] = "http://inner.example/fhir/{resourceType}/{id}".format(**entry["resource"])
    assert risk_on(card_for(ehr, hook(server, prefetch=found))) == pytest.approx(heart_percent(AGE))


def test_a_large_prefetch_gives_the_same_card(ehr, server):
    found = prefetch(ehr, server)
    found["patient"]["photo"] = [{"data": "AAAA" * 150_000}]
    del found[next(key for key in found if key.startswith("condition"))]
    assert risk_on(card_for(ehr, hook(server, prefetch=found))) == pytest.approx(heart_percent(AGE))


@pytest.mark.parametrize("path", ["", "/r4x", "/r4/../private", "/r4/Patient"])
def test_a_server_that_is_not_listed_is_not_called(ehr, server, path):
    assert "CLINLOGIT_FHIR_SERVERS" in why_not(ehr, hook(server, fhirServer=server.origin + path))
    assert server.requests == []


@pytest.mark.parametrize("path", ["/private", "/r4x/private", "/r4/../private", "/r4/%2e%2e/private"])
def test_a_next_link_cannot_leave_the_server(ehr, server, path):
    server.canned["/r4/Condition"] = 200, {}, bundle(link=[{"relation": "next", "url": server.origin + path}])
    assert "not on the FHIR server" in why_not(ehr, hook(server))
    assert "private" not in str(server.requests)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, {"Location": "/private"}, b""), "answered 302"),
        ((500, {}, b""), "answered 500"),
        ((200, {}, b"<html>"), "not JSON"),
        ((200, {}, b" " * 2**22), "larger than"),
        ((200, {}, []), "not a Bundle"),
        ((200, {"Content-Length": "99"}, b"{"), "could not be read"),
        ((200, {}, bundle({"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]})), "broke off"),
        ((200, {}, bundle(link=[{"relation": "next", "url": "Condition?code=http://again"}])), "more than 50 pages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failing_server_is_never_read_as_an_empty_record(ehr, server, answer, cause):
    server.canned["/r4/Condition"] = answer
    assert cause in why_not(ehr, hook(server))
    assert "/private" not in server.requests


@pytest.mark.parametrize("fields", [{"hook": "order-sign"}, {"patient": ".."}, {"patient": "1&_id=2"}, {"prefetch": 1}])
def test_an_unusable_call_is_refused_before_any_fetch(ehr, server, fields):
    response = signed(ehr, f"/cds-services/{ehr.name}", hook(server, **fields))
    assert (response.status_code, valid(response.json())["resourceType"]) == (422, "OperationOutcome")
    assert server.requests == []


def test_text_stays_text_on_a_card(ehr, server):
    name = bound_heart(ehr, predictors=TIMELESS, outcome_text="<b>[a](https://x.example)", warn_above=None)
    card = card_for(ehr, hook(server), name)
    assert card["detail"].startswith(r"\<b\>\[a\](https\://x.example): ")
    assert card["indicator"] == "info"


def test_feedback_counts_once_for_the_version_that_made_the_card(service):
    name = bound_heart(service, predictors=TIMELESS)
    first, second = (service.post(f"/cds-services/{name}", **example("heart_hook"))["cards"][0] for _ in range(2))
    service.post("/models/import", 201, **example("heart_model") | {"name": name})
    service.call("PUT", f"/models/{name}@2/fhir", json=example("heart_binding"))
    service.call("PUT", f"/models/{name}/live", json={"version": 2})
    reason = {"reason": first["overrideReasons"][0], "userComment": "Seen last week"}
    feedback = [
        {
            "card": first["uuid"],
            "outcome": "overridden",
            "outcomeTimestamp": "2026-05-02T10:00:00Z",
            "overrideReason": reason,
        },
        {"card": first["uuid"], "outcome": "accepted", "outcomeTimestamp": "2026-05-01T10:00:00Z"},
        {"card": second["uuid"], "outcome": "accepted", "outcomeTimestamp": "2026-05-01T10:00:00Z"},
        {"card": str(uuid.uuid4()), "outcome": "accepted", "outcomeTimestamp": "2026-05-01T10:00:00Z"},
    ]

    for _ in range(2):
        service.post(f"/cds-services/{name}/feedback", feedback=feedback)

    counts = {"accepted": 1, "overridden": 1, "override_reasons": {"wrong-values": 1}}
    assert service.get(f"/models/{name}@1/monitoring")["cards"] == counts
    assert service.get(f"/models/{name}@2/monitoring")["cards"]["accepted"] == 0


def test_a_signed_call_is_audited_under_its_issuer(ehr):
    assert signed(ehr, f"/cds-services/{ehr.name}/feedback", {"feedback": []}).status_code == 200
    assert ORIGIN in ehr.get("/audit", action="take_feedback")["items"][0]["key"]


def test_a_used_token_is_known_until_it_expires(service):
    database, own = Database(Settings(**service.settings)), str(uuid.uuid4())
    uses = [bool(record_uses(database, [TokenUse(time.time() + left, own + str(left))])) for left in (60, 60, -1, -1)]
    database.engine.dispose()
    assert uses == [True, False, True, True]


def unsigned(header, claims):
    return (
        ".".join(base64.urlsafe_b64encode(json.dumps(own).encode()).decode().rstrip("=") for own in (header, claims))
        + ".AAAA"
    )


def test_a_token_that_is_wrong_in_any_way_gets_a_bare_401(ehr, server):
    path, used = "/cds-services", token("/cds-services")
    assert signed(ehr, path, bearer=used).status_code == 200
    wrong = {
        "reused": used,
        "other key": token(path, STRANGERS_KEY),
        "unknown kid": token(path, header={"kid": "other"}),
        "other kind of key": token(path, RSA_KEY, "RS384"),
        "unsigned": token(path, None, "none"),
        "symmetric": token(path, EC_JWK["x"], "HS384"),
        "unknown issuer": token(path, iss="other"),
        "other path": token("/cds-services/other"),
        "expired": token(path, exp=time.time() - 120),
        "not yet issued": token(path, iat=time.time() + 120),
        "endless": token(path, exp=10**400),
        "own jku": token(path, STRANGERS_KEY, iss="published", header={"jku": f"{server.origin}/private"}),
        "odd header": unsigned({"alg": [], "kid": "ec"}, {"iss": ORIGIN}),
        "garbage": "eyJ.a.b",
        **{f"no {claim}": token(path, **{claim: None}) for claim in ("iss", "aud", "exp", "iat", "jti")},
    }
    answers = {fault: signed(ehr, path, bearer=bearer) for fault, bearer in wrong.items()}
    assert {fault: (own.status_code, own.text) for fault, own in answers.items()} == dict.fromkeys(wrong, (401, ""))
    assert server.requests == []


def test_keys_can_be_published_and_an_audience_fixed(ehr, server):
    server.canned["/keys"] = 200, {}, {"keys": [RSA_JWK]}
    header = {"kid": "rsa", "jku": f"{server.origin}/keys"}
    for bearer in (
        token("/cds-services", RSA_KEY, "RS384", header, iss="published"),
        token("", iss="fixed", aud=["risk"]),
    ):
        assert signed(ehr, "/cds-services", bearer=bearer).status_code == 200


def test_a_token_opens_nothing_but_cds_hooks(ehr):
    assert [signed(ehr, path).status_code for path in ("/models", "/fhir/metadata", "/v2")] == [401] * 3


def allowed_origin(service, origin):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    with service.client() as browser:
        response = browser.options("/cds-services/any", headers=asking | {"Origin": origin})
    return response.is_success and response.headers.get("access-control-allow-origin")


def test_only_listed_origins_may_call_from_a_browser(ehr):
    assert (allowed_origin(ehr, ORIGIN), allowed_origin(ehr, "https://other.example")) == (ORIGIN, False)


def test_by_default_no_server_origin_or_token_is_trusted(lite, heart, server):
    lite.call("POST", f"/cds-services/{heart}", 412, json=hook(server))
    assert server.requests == []
    assert not allowed_origin(lite, ORIGIN)
    assert signed(lite, "/cds-services").status_code == 401
