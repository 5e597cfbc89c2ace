import json

import numpy as np
import pytest
import tritonclient.http as triton
from harness.data import as_csv, clinic
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

NEW = {
    "age": np.array([40, 85, 60], np.int32),
    "ldl": np.array([2.5, 3.25, 3.75], np.float32),
    "smoker": np.array([True, False, True]),
    "ward": np.array(["north", "süd", "west"], object),
}


@pytest.fixture(scope="module")
def mixed(lite):
    columns = clinic()
    columns |= {"ward": np.char.replace(columns["ward"], "south", "süd"), "y": np.where(columns["y"], "yes", "no")}
    return lite.train(as_csv(columns), predictors=list(NEW), missing="impute")["name"]


@pytest.fixture(scope="module")
def numeric(lite):
    return lite.train(as_csv(clinic()), predictors=["age", "ldl"])["name"]


@pytest.fixture
def client(lite):
    with triton.InferenceServerClient(f"127.0.0.1:{lite.port}") as own:
        yield own


def key(service):
    return {"headers": {"Authorization": f"Bearer {service.key}"}}


def inputs_of(columns, binary):
    return [
        triton.InferInput(name, own.shape, np_to_triton_dtype(own.dtype)).set_data_from_numpy(own, binary)
        for name, own in columns.items()
    ]


def tensor(name, data, shape=None, **more):
    return {"name": name, "shape": shape or [len(data)], "datatype": "FP64", "data": data, **more}


def outputs(service, model, *inputs, **fields):
    return {
        own["name"]: own["data"]
        for own in service.post(f"/v2/models/{model}/infer", inputs=inputs, **fields)["outputs"]
    }


@pytest.mark.parametrize("binary", [True, False])
def test_a_triton_client_gets_what_predict_gives(lite, client, mixed, binary):
    rows = zip(*(own.tolist() for own in NEW.values()), strict=True)
    plain = lite.predict(mixed, [dict(zip(NEW, row, strict=True)) for row in rows])
    wanted = [triton.InferRequestedOutput(name, binary) for name in ("label", "extrapolated", "probability")]

    found = client.infer(mixed, inputs_of(dict(reversed(NEW.items())), binary), "1", wanted, "id-7", **key(lite))

    assert found.as_numpy("probability").tolist() == [own["probability"] for own in plain]
    assert found.as_numpy("label").astype(str).tolist() == [own["label"] for own in plain]
    assert found.as_numpy("extrapolated").tolist() == [False, True, False]
    assert ("data" in found.get_output("label"), found.get_response()["id"]) == (not binary, "id-7")


def test_a_triton_client_reads_metadata_health_and_errors(lite, client, mixed):
    assert client.is_server_live(**key(lite))
    assert client.is_server_ready(**key(lite))
    assert [client.is_model_ready(mixed, version, **key(lite)) for version in ("", "1", "2")] == [True, True, False]
    assert client.get_server_metadata(**key(lite))["extensions"] == ["binary_tensor_data"]
    metadata = client.get_model_metadata(mixed, **key(lite))
    assert [own["name"] for own in metadata["inputs"]] == list(NEW)
    answer = client.infer(mixed, inputs_of(NEW, True), **key(lite)).get_response()
    assert [(own["name"], own["datatype"]) for own in answer["outputs"]] == [
        (own["name"], own["datatype"]) for own in metadata["outputs"]
    ]
    with pytest.raises(InferenceServerException, match="Authorization"):
        client.infer(mixed, inputs_of(NEW, True))
    with pytest.raises(InferenceServerException, match="no such path"):
        client.get_model_config(mixed, **key(lite))


def test_one_tensor_holds_the_predictors_row_by_row(lite, client, numeric):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(30, 80, 40_000), rng.uniform(2, 4, 40_000)])
    plain = lite.predict(numeric, [{"age": age, "ldl": ldl} for age, ldl in x[:50].tolist()], threshold=0.3)

    for data in (x[:50].tolist(), x[:50].ravel().tolist()):
        found = outputs(lite, numeric, tensor("x", data, [50, 2]), parameters={"threshold": 0.3, "content_type": "np"})
        assert found["probability"] == [own["probability"] for own in plain]
        assert found["label"] == [own["label"] for own in plain]
    large = client.infer(numeric, inputs_of({"x": x}, True), **key(lite)).as_numpy("probability")
    assert large[:50] == pytest.approx(found["probability"], rel=1e-12)


def test_nan_and_null_are_missing_values(lite, client, mixed, numeric):
    gaps = {"ldl": np.array([np.nan, 3, 3])}
    for binary in (True, False):
        result = client.infer(mixed, inputs_of(NEW | gaps, binary), request_id='"NaN\\', **key(lite))
        assert (result.as_numpy("imputed").tolist(), result.get_response()["id"]) == ([1, 0, 0], '"NaN\\')
    refused = lite.post(f"/v2/models/{numeric}/infer", 400, inputs=[tensor("age", [50]), tensor("ldl", [None])])
    assert "'ldl': The value is missing" in refused["error"]


@pytest.mark.parametrize("binary", [True, False])
def test_many_rows_get_the_risks_of_few(lite, client, mixed, binary):
    many = {name: np.tile(own, 10_000) for name, own in NEW.items()}
    wanted = [triton.InferRequestedOutput("probability", binary)]

    few, found = (client.infer(mixed, inputs_of(own, binary), outputs=wanted, **key(lite)) for own in (NEW, many))

    np.testing.assert_allclose(found.as_numpy("probability"), np.tile(few.as_numpy("probability"), 10_000), rtol=1e-12)


def test_no_patients_get_no_risks(lite, numeric):
    assert outputs(lite, numeric, tensor("x", [], [0, 2]))["probability"] == []


AGE = tensor("age", [50])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"inputs": [AGE]}, "each of 'ldl'"),
        ({"inputs": [AGE, AGE, tensor("ldl", [3])]}, "each of 'age'"),
        ({"inputs": [AGE, tensor("ldl", [3, 3])]}, "must have the shape [2]"),
        ({"inputs": [AGE, tensor("ldl", [3, 3], [1])]}, "does not hold the 1 values"),
        ({"inputs": [AGE, tensor("ldl", [True])]}, "not a number"),
        ({"inputs": [AGE, tensor("ldl", [[[3]]])]}, "Send a number"),
        ({"inputs": [AGE, tensor("ldl", 3, [1])]}, "needs a list"),
        ({"inputs": [AGE, tensor("ldl", [155])]}, "155 is outside"),
        ({"inputs": [AGE, tensor("ldl", [3], datatype="FP8")]}, "datatype"),
        ({"inputs": [tensor("x", [[50, 3, 60], [3]], [2, 2])]}, "do not fit its shape"),
        ({"inputs": [tensor("x", [50, 3, 1], [1, 3])]}, "shape [patients, 2]"),
        ({"inputs": [tensor("x", [], [10**12, 2])]}, "takes up to"),
        ({"inputs": [tensor("x", [50, 3], [1, 2])], "outputs": [{"name": "risk"}]}, "no output 'risk'"),
        ({"inputs": [tensor("x", [50, 3], [1, 2])], "parameters": {"treshold": 0.1}}, "'threshold'"),
        ({"instances": []}, "inputs"),
    ],
)
def test_an_unusable_request_gets_the_protocols_error(lite, numeric, fields, cause):
    assert cause in lite.post(f"/v2/models/{numeric}/infer", 400, **fields)["error"]


@pytest.mark.parametrize(
    ("datatype", "size", "content", "length", "cause"),
    [
        ("FP64", 8, b"\0" * 7, None, "does not hold"),
        ("FP64", 7, b"\0" * 7, None, "ends within a value"),
        ("FP64", 8, b"\0" * 9, None, "belong to no input"),
        ("FP64", 8, np.array([np.inf]).tobytes(), None, "'ldl'"),
        ("BYTES", 5, b"\2\0\0\0a", None, "texts in UTF-8"),
        ("BYTES", 5, b"\1\0\0\0\xff", None, "texts in UTF-8"),
        ("FP64", 8, b"\0" * 8, "-1", "length of the JSON"),
        ("FP64", 8, b"\0" * 8, "9999", "length of the JSON"),
    ],
)
def test_broken_binary_data_are_refused(lite, numeric, datatype, size, content, length, cause):
    ldl = tensor("ldl", None, [1], datatype=datatype, parameters={"binary_data_size": size})
    head = json.dumps({"inputs": [AGE, ldl]}).encode()
    headers = {"Inference-Header-Content-Length": length or str(len(head))}
    assert (
        cause in lite.call("POST", f"/v2/models/{numeric}/infer", 400, content=head + content, headers=headers)["error"]
    )


@pytest.mark.parametrize(
    ("column", "cell"), [("age", True), ("age", "old"), ("ward", 1), ("ward", "east"), ("smoker", [1])]
)
def test_a_bad_cell_among_many_patients_is_refused_as_it_is_alone(lite, mixed, column, cell):
    good = {"age": 50, "ldl": 3, "smoker": 1, "ward": "west"}
    alone, among = (
        lite.refusal("/predict", "bad_patients", model=mixed, patients=[good | {column: cell}, *[good] * n])
        for n in (0, 99)
    )
    assert among == alone


@pytest.mark.parametrize("number", [np.inf, -np.inf, 1e308, 0.5])
def test_a_number_that_is_no_level_is_refused(lite, client, mixed, number):
    with pytest.raises(InferenceServerException, match=r"400.*not one of the levels"):
        client.infer(mixed, inputs_of(NEW | {"ward": np.full(3, number)}, True), **key(lite))
