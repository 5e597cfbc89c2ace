"""The OpenAPI page."""

from playwright.sync_api import expect


def test_a_browser_with_no_internet_makes_the_four_calls(browser, start_service):
    service, page, hosts, faults = start_service(), browser.new_page(), set(), []
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(service.url)
    page.click(".auth-wrapper .authorize")
    page.locator(".auth-container input").first.fill(service.key)
    page.locator(".auth-btn-wrapper .authorize").first.click()
    page.locator(".btn-done").first.click()

    shown = {"upload_dataset": '"n_rows": 60', "train_model": "5.99605", "predict": "0.67522", "evaluate": "0.71666"}
    for operation, text in shown.items():
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        block.locator(".execute").click()
        expect(block.locator(".live-responses-table")).to_contain_text(text, timeout=60_000)

    assert hosts == {f"127.0.0.1:{service.port}"}
    assert not faults


def test_every_example_succeeds_from_the_top_of_the_page_down(start_service):
    service, sent = start_service(), set()
    document = service.get("/openapi.json")
    sections = [tag["name"] for tag in document["tags"]]
    calls = [(path, *call) for path, methods in document["paths"].items() for call in methods.items()]

    for path, method, operation in sorted(calls, key=lambda call: sections.index(call[2]["tags"][0])):
        given = {"path": {}, "query": {}, "header": {}}
        for parameter in operation.get("parameters", []):
            if values := examples(parameter) or examples(parameter["schema"]):
                given[parameter["in"]][parameter["name"]] = values[0]
        if path.count("{") > len(given["path"]):
            continue  # It needs an id from an earlier answer.
        media_type, body = next(iter(operation.get("requestBody", {}).get("content", {"": {}}).items()))
        for example in examples(body) or [None]:
            content = {"content" if isinstance(example, str) else "json": example}
            headers = given["header"] | ({"Content-Type": media_type} if media_type else {})
            url = path.format(**given["path"])
            response = service.http.request(method, url, params=given["query"], headers=headers, **content)
            assert response.is_success, f"{method} {url}: {response.text[:500]}"
        sent.add(operation["operationId"])

    assert {"upload_dataset", "train_model", "predict", "evaluate", "delete_dataset"} <= sent


def examples(described):
    named = described.get("examples")
    if isinstance(named, dict):
        return [example["value"] for example in named.values()]
    return [described["example"]] if "example" in described else []
