"""The stored model is a format of its own, which no change to a request or an answer may alter unseen."""

import json
import sqlite3
from contextlib import closing

from harness.data import PATIENT, THERAPY
from harness.service import ROOT

from service.modeling.spec.document import FORMAT
from service.modeling.spec.model import Model


def test_the_fields_are_those_of_the_current_format():
    """If this fails after a release, raise the format and add an upgrade. See `document.py`."""
    schema = Model.model_json_schema()
    fields = {name: sorted(own["properties"]) for name, own in (schema["$defs"] | {"Model": schema}).items()}

    assert fields == json.loads((ROOT / "tests" / "data" / f"model_format_{FORMAT}.json").read_text())


def test_a_newer_format_is_refused_by_name(start_service):
    service = start_service()
    model = service.train(THERAPY, "RES")["id"]
    with closing(sqlite3.connect(service.folder / "clinlogit.db", timeout=30)) as database, database:
        database.execute("UPDATE models SET document = json_set(document, '$.format', ?, '$.more', 1)", [FORMAT + 1])

    problems = [
        service.get(f"/models/{model}", 409),
        service.post("/predict", 409, model=model, patients=[PATIENT]),
        service.post("/evaluate", 409, model=model),
    ]

    assert [problem["code"] for problem in problems] == ["newer_format"] * 3
