"""FHIR resources for tests, and a small FHIR server on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

from fhir.resources.R4B import get_fhir_model_class

from harness.data import logistic, unique
from harness.service import ROOT

LOINC, SNOMED, UCUM = "http://loinc.org", "http://snomed.info/sct", "http://unitsofmeasure.org"
NUMBERS = count(1)


def example(name):
    return json.loads((ROOT / "examples" / f"{name}.json").read_text())


def bound_heart(service, **binding):
    name = unique("heart")
    service.post("/models/import", 201, **example("heart_model") | {"name": name})
    service.call("PUT", f"/models/{name}/fhir", json=example("heart_binding") | binding)
    return name


def heart_percent(age=61, male=1, sbp=148, ldl=155 / 38.67, smoker=0, diabetes=1):
    """The example's equation by hand, by default for the example's patient in 2026."""
    return 100 * logistic(-8.2 + 0.05 * age + 0.5 * male + 0.012 * sbp + 0.25 * ldl + 0.6 * smoker + 0.55 * diabetes)


def valid(resource):
    """The resource, if fhir.resources accepts it. That misses nulls and empty lists, so they are sought here."""
    get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    waiting = [resource]
    while waiting:
        node = waiting.pop()
        assert node not in (None, "", [], {}), resource
        waiting += node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    return resource


def concept(system, *codes):
    return {"coding": [{"system": system, "code": code} for code in codes]}


def quantity(value, unit, **more):
    return {"value": value, "system": UCUM, "code": unit, **more}


def about_patient(kind, **elements):
    """An element given as None is left out."""
    resource = {"resourceType": kind, "id": f"r{next(NUMBERS)}", "subject": {"reference": "Patient/example-2"}}
    return {name: value for name, value in (resource | elements).items() if value is not None}


def observation(code, /, when="2026-04-01", **elements):
    usual = {"status": "final", "code": concept(LOINC, code), "effectiveDateTime": when}
    return about_patient("Observation", **usual | elements)


def bundle(*resources, **elements):
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "searchset", "entry": entries, **elements}


def heart_record(*without):
    """The resources of the example's Bundle, less those with these ids."""
    return [entry["resource"] for entry in example("heart_bundle")["entry"] if entry["resource"]["id"] not in without]


class FhirServer:
    """Reads and searches of `resources`, two to a page, and never sorted.

    `canned` maps a path to a status, headers and a body.
    """

    TOKEN = "fhir-access-token"

    def __init__(self):
        self.reset()
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                mock.requests.append(self.path)
                status, headers, body = mock.answer(self.path, self.headers.get("Authorization"))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                with suppress(ConnectionError):  # The service stops reading once another of its searches fails.
                    self.end_headers()
                    self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.base = f"{self.origin}/r4"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def reset(self):
        self.reads_dates = True
        self.resources, self.canned, self.requests = heart_record(), {}, []

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, url, authorization):
        if (path := urlsplit(url).path) in self.canned:
            return self.canned[path]
        if authorization != f"Bearer {self.TOKEN}":
            return 401, {}, b""
        found = self.get(url.removeprefix("/r4/"))
        return (200, {}, found) if found else (404, {}, b"")

    def _matches(self, resource, query):
        codes = {f"{own['system']}|{own['code']}" for own in resource.get("code", {}).get("coding", ())}
        is_recent = resource.get("effectiveDateTime", "") >= query.get("date", "").removeprefix("ge")
        is_listed = "code" not in query or not codes.isdisjoint(query["code"].split(","))
        return is_listed and (is_recent or not self.reads_dates)

    def get(self, url):
        kind, _, own_id = urlsplit(url).path.partition("/")
        of_kind = [resource for resource in self.resources if resource["resourceType"] == kind]
        if own_id:
            return next((resource for resource in of_kind if resource["id"] == own_id), None)
        query = dict(parse_qsl(urlsplit(url).query))
        found = [
            resource
            for resource in of_kind
            if resource["subject"]["reference"].endswith(f"Patient/{query['patient']}")
            and self._matches(resource, query)
        ]
        start = int(query.get("start", 0))
        following = {"relation": "next", "url": f"{self.base}/{kind}?{urlencode(query | {'start': start + 2})}"}
        return bundle(*found[start : start + 2], total=len(found), link=[following] * (start + 2 < len(found)))
