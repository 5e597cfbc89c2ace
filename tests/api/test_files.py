"""Files through HTTP. How each form is parsed is tested in tests/tables."""

import http.client
import json
import math
import re
from contextlib import closing

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import sqlalchemy as sa
from harness.data import THERAPY, as_csv, clinic, estimates, unique
from harness.service import ROOT, Service, eventually
from hypothesis import given
from hypothesis import strategies as st

from service.settings import Settings
from service.store.callers import Caller, caller
from service.store.database import Database
from service.store.datasets import open_table
from service.store.packing import pack, unpack
from service.store.tables import dataset_columns

CLEAN = THERAPY.decode()
HEADER, *LINES = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [dict(zip(HEADER.split(","), json.loads(f"[{line}]"), strict=True)) for line in LINES]
FORMS = {
    "german": f"Größen\n\n{GERMAN}".replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "json": json.dumps(RECORDS).encode(),
    **{path.name: path.read_bytes() for path in sorted((ROOT / "tests/data/formats").iterdir())},
}
MOST_BYTES = 100_000


def stored(service, dataset):
    caller.set(Caller("test", ["admin"], "test"))
    database = Database(Settings(**service.settings))
    return database, open_table(database, dataset)


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    limits = {"max_upload_bytes": MOST_BYTES, "max_rows": 100, "max_columns": 6, "max_terms": 5, "max_cells": 300}
    running = Service(tmp_path_factory.mktemp("limited"), code_page="cp1250", **limits).start()
    yield running
    running.kill()


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_the_clean_model_whatever_it_is_called(lite, form):
    dataset = lite.call("POST", "/datasets", 201, files={"file": ("patients.csv", FORMS[form], "text/csv")})
    model = lite.post("/models", 201, dataset=dataset["id"], outcome="RES")

    assert list(estimates(model).values()) == pytest.approx([5.9961, -2.5690, -1.5581], abs=5e-5)


def test_a_dataset_tells_how_it_was_read_and_what_it_holds(service):
    columns = clinic()
    columns["ldl"][:7] = np.nan
    dataset = service.get("/datasets/" + service.upload(b"Study\n" + as_csv(columns)))
    profiles = {column["name"]: column for column in dataset["columns"]}

    assert dataset["read_as"].items() >= {"format": "delimited", "delimiter": ",", "skipped_rows": 1}.items()
    ldl = profiles["ldl"]
    assert (ldl["type"], ldl["n_missing"]) == ("number", 7)
    assert [ldl["min"], *ldl["quartiles"], ldl["max"]] == pytest.approx(np.nanquantile(columns["ldl"], np.r_[:5] / 4))
    counts = {level["level"]: level["count"] for level in profiles["ward"]["levels"]}
    assert counts == dict(zip(*np.unique(columns["ward"], return_counts=True), strict=True))


@pytest.mark.parametrize(
    ("content", "code", "override", "name", "largest"),
    [
        (b"dose;y\n1.250;1\n950;0\n", "ambiguous_decimal", {"decimal": ","}, "dose", 1250),
        (b"0,1\n5,1\n7,0\n", "ambiguous_header", {"header": False}, "x1", 7),
        ("年齡,y\n61,1\n48,0\n".encode("big5"), "ambiguous_encoding", {"encoding": "big5"}, "年齡", 61),
    ],
)
def test_an_unclear_file_names_the_override_that_settles_it(lite, content, code, override, name, largest):
    problem = lite.call("POST", "/datasets", 422, content=content)
    first = lite.get(f"/datasets/{lite.upload(content, **override)}")["columns"][0]

    assert problem["code"] == code
    assert f"{next(iter(override))}=" in problem["detail"]
    assert (first["name"], first["max"]) == (name, largest)


def test_missing_codes_can_be_declared_and_a_misspelt_option_is_refused(lite):
    content = b"age,y\n61,1\n999,0\n?,1\n48,0\n"
    age = lite.get(f"/datasets/{lite.upload(content, missing_values=['999', '?'])}")["columns"][0]

    assert (age["type"], age["n_missing"], age["max"]) == ("number", 2, 61)
    assert "missing_value" in lite.call("POST", "/datasets?missing_value=999", 422, content=content)["detail"]
    assert "repeat the" in lite.call("POST", "/datasets?missing_values=999,-99", 422, content=content)["detail"]


def test_ids_keep_their_zeros_from_upload_to_the_scored_file(service, therapy):
    dataset = service.upload(b"id,BDI,GLU\n007,1,1\n07,2,1\n")
    body = {"model": therapy["id"], "dataset": dataset, "id_column": "id"}
    header, *rows = service.http.post("/predict", json=body, headers={"Accept": "text/csv"}).text.splitlines()

    assert [row.split(",")[header.split(",").index("id")] for row in rows] == ["007", "07"]


@pytest.mark.parametrize(
    "body",
    [
        {"files": [("file", THERAPY), ("file", THERAPY)]},
        {"files": {"file": THERAPY}, "data": {"name": "therapy"}},
        {
            "content": b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + THERAPY,
            "headers": {"Content-Type": "multipart/form-data; boundary=x"},
        },
    ],
    ids=["two files", "an option as a field", "cut short"],
)
def test_a_form_is_taken_whole_or_not_at_all(limited, body):
    before = limited.get("/datasets")["total"]

    assert limited.call("POST", "/datasets", 422, **body)["code"] == "bad_form"
    assert limited.get("/datasets")["total"] == before


@pytest.mark.parametrize(
    ("header", "sent"),
    [
        (("Content-Length", str(2**40)), b""),
        (("Transfer-Encoding", "chunked"), b"%x\r\n%s\r\n" % (MOST_BYTES + 1, b"1" * (MOST_BYTES + 1))),
    ],
    ids=["declared", "streamed"],
)
def test_too_many_bytes_are_refused_before_the_body_ends(limited, header, sent):
    connection = http.client.HTTPConnection("127.0.0.1", limited.port, timeout=30)
    connection.putrequest("POST", "/datasets")
    connection.putheader("Authorization", f"Bearer {limited.key}")
    connection.putheader(*header)
    connection.endheaders(sent)
    response = connection.getresponse()

    assert (response.status, json.load(response)["code"]) == (413, "body_too_large")
    connection.close()


def test_each_limit_is_a_setting(limited):
    def refusal(content):
        return limited.call("POST", "/datasets", 422, content=content)["code"]

    assert refusal(as_csv(clinic(101))) == "too_many_rows"
    assert refusal(as_csv(clinic(100) | {"more": np.ones(100)})) == "too_many_columns"
    dataset = limited.upload(as_csv(clinic(100)))
    limited.refusal("/models", "too_many_terms", dataset=dataset, outcome="y")
    limited.refusal("/models", "too_many_cells", dataset=dataset, outcome="y", predictors=["age", "ward"])


MEASUREMENTS = st.builds(lambda whole, places: whole / 10**places, st.integers(-(2**32), 2**32), st.integers(0, 9))
EDGES = st.sampled_from(
    [math.nan, *(sign * (2**bits - k) for sign in (1, -1) for bits in (7, 15, 31) for k in (0, 1, 2))]
)


@given(st.lists(MEASUREMENTS | EDGES | st.floats(allow_infinity=False), min_size=1, max_size=4), st.integers(0, 3000))
def test_a_stored_column_comes_back_exactly(cells, n_plain):
    values = np.array([*[1.0] * n_plain, *cells], float)

    np.testing.assert_array_equal(unpack(pack(values)), values)


def test_measurements_are_stored_in_few_bytes():
    assert len(pack(clinic(1000)["ldl"])) == 2 + 2 * 1000


def test_what_a_labelled_file_knows_survives_storage(lite, tmp_path):
    frame = pd.DataFrame({"sex": [1, 2], "n": [5, 6]})
    labels = {"column_labels": {"sex": "Sex at birth"}, "variable_value_labels": {"sex": {1: "Mrs A", 2: "Mr B"}}}
    pyreadstat.write_sav(frame, tmp_path / "file", **labels)
    content = bytearray((tmp_path / "file").read_bytes())
    content[76] = 2  # The header's weight index.
    dataset = lite.get(f"/datasets/{lite.upload(bytes(content))}")
    _, table = stored(lite, dataset["id"])

    assert table.weight_column == dataset["weight_column"] == "n"
    assert dataset["columns"][0]["label"] == "Sex at birth"
    assert "Mrs A" not in str(dataset)
    for found in (table.metadata("sex"), table["sex"]):
        assert (found.label, found.value_labels) == ("Sex at birth", {"1": "Mrs A", "2": "Mr B"})


def test_a_recipe_that_names_a_repeated_column_is_told_the_numbered_names(lite):
    dataset = lite.upload(b"done,done,y\nyes,no,1\nno,no,0\nno,yes,1\n")

    assert "'done_1', 'done_2'" in lite.refusal("/models", "repeated_column", dataset=dataset, outcome="done")


def test_an_upload_warns_when_its_name_is_taken(service):
    name = unique("ward")
    first, second = (service.call("POST", f"/datasets?name={name}", 201, content=as_csv(clinic(n))) for n in (30, 40))

    assert first["warnings"] == []
    assert [warning["code"] for warning in second["warnings"]] == ["name_taken"]
    assert first["id"] in second["warnings"][0]["detail"]


@pytest.mark.parametrize(
    ("cells", "n_reads"), [(["flu", "cold"] * 20, 0), (["flu"] * 39 + ["rare"], 1), ([7.5] * 9 + [""] * 31, 1)]
)
def test_a_profile_that_describes_few_patients_is_audited(lite, cells, n_reads):
    dataset = lite.upload(as_csv({"x": cells, "y": [0, 1] * 20}))
    lite.get(f"/datasets/{dataset}")

    assert lite.get("/audit", kind="read", resource=dataset)["total"] == n_reads


def test_a_profile_shows_no_id_name_or_note_even_if_they_repeat(lite):
    columns = {
        "who": [f"Person{n}" for n in range(20)] * 3,
        "Surname": ["Personson", "Personova"] * 30,
        "mrn": [4711 + n for n in range(60)],
        "v4": [47110000 + n for n in range(60)],
    }
    uploaded = lite.call("POST", "/datasets", 201, content=as_csv(columns))

    for dataset in (uploaded, lite.get(f"/datasets/{uploaded['id']}")):
        assert not re.search("Person|4711", str(dataset["columns"]))


def test_a_large_column_is_stored_in_parts_and_comes_back_whole(service):
    notes = [f"{n} " + "é" * 10**6 for n in range(10)]
    dataset = service.upload(as_csv({"age": range(10), "note": notes, "y": [0, 1] * 5}))
    database, table = stored(service, dataset)
    with database.reading() as connection:
        parts = connection.scalars(sa.select(dataset_columns.c.levels).filter_by(dataset=dataset)).all()

    assert sorted(len(levels) for levels in parts if levels) == [2, 8]
    assert [table["note"].levels[code] for code in table["note"].codes] == notes
    assert table["y"].values.tolist() == [0, 1] * 5


def test_the_clinics_code_page_is_a_setting(limited, lite):
    content = "wiek;płeć\n61;kobieta\n48;mężczyzna\n".encode("cp1250")

    assert lite.call("POST", "/datasets", 422, content=content)["code"] == "ambiguous_encoding"
    assert limited.call("POST", "/datasets", 201, content=content)["columns"][1]["name"] == "płeć"


def test_a_stalled_upload_times_out_and_leaves_no_file(start_service, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    service = start_service(stall_seconds=1)
    with closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=30)) as connection:
        connection.putrequest("POST", "/datasets")
        connection.putheader("Authorization", f"Bearer {service.key}")
        connection.putheader("Content-Length", str(2 * len(THERAPY)))
        connection.endheaders(THERAPY)
        eventually(lambda: list(tmp_path.glob("clinlogit-upload-*")))

        assert connection.getresponse().status == 408
    eventually(lambda: not list(tmp_path.glob("clinlogit-upload-*")))
    assert service.get("/datasets")["total"] == 0


def test_a_percent_is_one_number_in_the_file_and_in_a_prediction(lite):
    lvef, y = [25 + 5 * (n % 8) for n in range(120)], [int(n % 8 < n % 7) for n in range(120)]
    plain, percent = (lite.train(as_csv({"lvef": [f"{n}{sign}" for n in lvef], "y": y})) for sign in ("", "%"))
    risks = [found["probability"] for found in lite.predict(percent["id"], [{"lvef": "42%"}, {"lvef": 42}])]

    assert estimates(percent) == estimates(plain)
    assert risks[0] == risks[1]
