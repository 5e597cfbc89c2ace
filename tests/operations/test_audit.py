from harness.data import THERAPY, unique


def trail(service, resource):
    return [(entry["action"], entry["kind"]) for entry in reversed(service.get("/audit", resource=resource)["items"])]


def test_the_trail_tells_what_happened_to_a_dataset_and_outlives_it(service):
    model = service.train(THERAPY, "RES")
    service.post("/predict", model=model["id"], dataset=model["dataset"])
    service.post("/evaluate", model=model["id"])
    evaluation = service.post("/evaluate", model=model["id"], rows=True)
    service.get(f"/evaluations/{evaluation['id']}")
    service.delete(f"/datasets/{model['dataset']}")
    service.get(f"/evaluations/{evaluation['id']}")

    assert trail(service, model["dataset"]) == [
        ("upload_dataset", "write"),
        ("predict", "read"),
        ("evaluate", "read"),
        ("read_evaluation", "read"),
        ("delete_dataset", "write"),
    ]


def test_a_refused_write_leaves_no_entry(service):
    name = unique("audited")
    service.train(THERAPY, "RES", name=name)
    service.train(THERAPY, "RES", name=name)
    service.call("PUT", f"/models/{name}/live", json={"version": 2})
    service.delete(f"/models/{name}@2", 409)
    service.delete(f"/models/{name}@1")

    assert trail(service, f"{name}@1") == [("train_model", "write"), ("delete_model", "write")]
    assert trail(service, f"{name}@2") == [("train_model", "write"), ("make_live", "write")]
