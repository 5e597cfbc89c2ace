"""The OpenAPI document, its page, and a client that is generated from it."""

import importlib
import inspect
import io
import pkgutil
import subprocess
import sys
from collections import Counter
from functools import reduce
from operator import getitem

import pytest
from harness.data import PATIENT, THERAPY
from playwright.sync_api import expect
from pydantic import BaseModel
from typing_extensions import is_typeddict

import service as package

# It needs an older httpx than we do, so it runs in an environment of its own.
GENERATOR = [sys.executable, "-m", "uv", "tool", "run", "--quiet", "openapi-python-client@0.29.1"]


@pytest.fixture(scope="module")
def document(lite):
    return lite.get("/openapi.json")


def test_every_example_succeeds_from_the_top_of_the_page_down(start_service, document):
    service, linked = start_service(), {}
    kept = service.train(THERAPY, "RES", name="therapy")
    service.upload(THERAPY, name="therapy-study")
    sections = [tag["name"] for tag in document["tags"]]
    calls = [(path, *call) for path, methods in document["paths"].items() for call in methods.items()]

    for path, method, operation in sorted(calls, key=lambda call: sections.index(call[2]["tags"][0])):
        given = {"path": linked.get(operation["operationId"], {}), "query": {}, "header": {}}
        for parameter in operation.get("parameters", []):
            if values := examples(parameter) or examples(parameter["schema"]):
                given[parameter["in"]][parameter["name"]] = values[0]
        if operation["operationId"] == "cancel_job":  # As the page does, since the first job may have ended.
            study = examples(document["paths"]["/simulations"]["post"]["requestBody"]["content"]["application/json"])[0]
            given["path"]["job"] = service.submit("/simulations", **study | {"replicates": 100_000}).split("/")[-1]
        body = next(iter(operation.get("requestBody", {}).get("content", {"": {}}).values()))
        for place, example in enumerate(examples(body) or [None]):
            content = {"content" if isinstance(example, str) else "json": example}
            url = path.format(**given["path"])
            response = service.http.request(method, url, params=given["query"], headers=given["header"], **content)
            assert response.is_success, f"{method} {url}: {response.text[:500]}"
            if place == 0:
                linked |= links_of(operation, response)

    assert service.get("/models/therapy")["id"] == kept["id"]
    made = [item["name"] for path in ("/models", "/datasets", "/keys") for item in service.get(path)["items"]]
    assert {name for name in made if name and not name.startswith("throwaway")} == {"therapy", "therapy-study"}


def links_of(operation, response):
    """The path parameters that the answer gives to other operations."""

    def pointed_at(expression):
        keys = (int(key) if key.isdigit() else key for key in expression.split("#/")[1].split("/"))
        return reduce(getitem, keys, response.json())

    return {
        link["operationId"]: {name: pointed_at(expression) for name, expression in link["parameters"].items()}
        for link in operation["responses"][str(response.status_code)].get("links", {}).values()
    }


def test_a_browser_with_no_internet_makes_the_four_calls_and_fills_in_their_ids(browser, lite):
    page, hosts, faults = browser.new_page(), set(), []
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(f"{lite.url}/docs")
    page.click(".auth-wrapper .authorize")
    page.locator(".auth-container input").first.fill(lite.key)
    page.locator(".auth-btn-wrapper .authorize").first.click()
    page.locator(".btn-done").first.click()

    shown = {
        "upload_dataset": '"n_rows": 60',
        "train_model": "5.99605",
        "predict": "0.67522",
        "evaluate": "0.71666",
        "read_prediction": "0.67522",
        "simulate_study": '"action": "simulate_study"',
        "cancel_job": '"status": "cancelled"',
    }
    for operation, text in shown.items():
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        if operation == "upload_dataset":
            file_button, first_option = block.locator("input[type=file]"), block.locator(".parameters")
            assert file_button.bounding_box()["y"] < first_option.bounding_box()["y"]
        block.locator(".execute").click()
        expect(block.locator(".live-responses-table")).to_contain_text(text, timeout=60_000)
        block.locator(".opblock-summary-control").click()

    assert (hosts, faults) == ({f"127.0.0.1:{lite.port}"}, [])


def examples(described):
    named = described.get("examples")
    if isinstance(named, dict):
        return [example["value"] for example in named.values()]
    return [described["example"]] if "example" in described else []


def test_each_refusal_is_documented_by_its_own_status(document):
    training = document["paths"]["/models"]["post"]["responses"]
    assert {"401", "403", "404", "409", "413", "422", "503"} <= training.keys()
    assert "Authorize" in training["401"]["description"]
    assert "questions" in document["components"]["schemas"]["Problem"]["properties"]
    assert "application/fhir+json" in document["paths"]["/fhir/metadata"]["get"]["responses"]["401"]["content"]


def test_no_two_schemas_share_a_name(document):
    modules = [found.name for found in pkgutil.walk_packages(package.__path__, "service.")]
    classes = {
        member
        for name in modules
        if not name.endswith("__main__")
        for _, member in inspect.getmembers(importlib.import_module(name), inspect.isclass)
        if member.__module__ == name and (is_typeddict(member) or issubclass(member, BaseModel))
    }
    defined, published = Counter(member.__name__ for member in classes), document["components"]["schemas"]
    assert [name for name in published if defined[name] > 1 or not name.isalnum()] == []


def test_a_generated_client_makes_the_four_calls(lite, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(lite.http.get("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')  # They only format the code.
    options = ["--path", "openapi.json", "--config", "config.json", "--meta", "none", "--output-path", "generated"]
    run = subprocess.run([*GENERATOR, "generate", *options, "--fail-on-warning"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, (run.stdout + run.stderr).decode()[:3000]
    monkeypatch.syspath_prepend(tmp_path)
    from generated import AuthenticatedClient, models
    from generated.api.datasets import upload_dataset
    from generated.api.evaluate import evaluate
    from generated.api.models import train_model
    from generated.api.predict import predict
    from generated.types import File

    with AuthenticatedClient(lite.url, lite.key, httpx_args={"trust_env": False}) as client:
        dataset = upload_dataset.sync(client=client, body=File(io.BytesIO(THERAPY)))
        model = train_model.sync(client=client, body=models.TrainingRequest(dataset=dataset.id, outcome="RES"))
        request = models.PredictRequest.from_dict({"model": model.id, "patients": [PATIENT]})
        predicted = predict.sync(client=client, body=request)
        evaluation = evaluate.sync(client=client, body=models.EvaluationRequest(model=model.id))
        refusal = train_model.sync(client=client, body=models.TrainingRequest(dataset=dataset.id, outcome="absent"))

    assert predicted.predictions[0].probability == pytest.approx(0.67522, abs=1e-5)
    assert evaluation.metrics.accuracy == pytest.approx(43 / 60)
    assert refusal.code == "unknown_column"
