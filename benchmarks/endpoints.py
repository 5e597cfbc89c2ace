"""Time each endpoint, and each awkward shape of data, at a usual size and at ten times that."""

import argparse
import io
import json
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.cohorts import as_csv, cohort, study
from benchmarks.measuring import fresh_service
from benchmarks.tables import duration, publish
from tests.harness.service import Service

USUAL_ROWS = 2000
PLOTS = ["curve", "surface", "boundary", "likelihood", "likelihood-3d", "forest", "roc", "calibration", "decision"]
REFUSALS = {"too_much_work": "refused", "no_tests": "none", "not_comparable": "none", "conflicting_options": "none"}
DERIVED = {"capped": "min(x0, 1)", "size": "log(abs(x1) + 1)", "band": "'high' if x3 > 0.5 else 'low'"}
FOLLOW_UP = {"time": "days", "horizon": 500}
SHAPE_HEAD = ("Shape", "Train", "`loocv`", "`kfold`", "`bootstrap`", "`/terms`", "`/compare`")
ENDPOINT_HEAD = ("Call", "Usual size", "Usual", "Ten times that")


def shapes(n_rows: int) -> dict[str, tuple[pl.DataFrame, dict[str, Any]]]:
    """Each shape's rows and recipe."""
    plain, rng, row = cohort(n_rows, 10), np.random.default_rng(0), pl.int_range(n_rows)
    shares = 1 / np.arange(1, 61)
    sites = rng.choice([f"site {number}" for number in range(60)], n_rows, p=shares / shares.sum())
    is_rare = (pl.col("y") == 0) & ((pl.col("y") == 0).cum_sum() <= 5)
    ward = pl.when(is_rare).then(pl.lit("rare")).otherwise(pl.format("ward {}", row % 3))
    noise = {f"noise{j}": rng.normal(size=n_rows) for j in range(5)}
    with_gaps = plain.with_columns(x0=pl.when(row % 7 > 0).then("x0"))
    return {
        "10 numbers": (plain, {}),
        "60 levels, some rare": (plain.with_columns(site=sites), {}),
        "200 terms": (cohort(n_rows, 200), {}),
        "1% events": (cohort(n_rows, 10, intercept=-5.3), {}),
        "One separated level": (plain.with_columns(ward=ward), {}),
        "Firth": (plain, {"estimator": "firth"}),
        "Five splines": (plain, {"splines": {f"x{j}": 5 for j in range(5)}}),
        "Four rows per patient": (plain.with_columns(patient=row // 4), {"patient_id": "patient"}),
        "Imputed": (with_gaps, {"missing": "impute"}),
        "Selection": (cohort(n_rows, 5).with_columns(**noise), {"select": "backward"}),
        "Tuned ridge": (plain, {"estimator": "ridge"}),
        "Tuned lasso": (plain, {"estimator": "lasso"}),
        "Derived columns, `where`": (plain, {"derive": DERIVED, "where": "x2 > -1.5"}),
        "Counts": (plain.head(n_rows // 5).with_columns(n=rng.integers(1, 10, n_rows // 5)), {"counts": "n"}),
        "Weights, offset": (plain.with_columns(w=rng.lognormal(0, 0.6, n_rows)), {"weights": "w", "offset": "x9"}),
        "Censored": (plain.with_columns(days=rng.integers(1, 900, n_rows)), {"follow_up": FOLLOW_UP}),
        "Multiple imputation": (with_gaps, {"missing": "multiple"}),
    }


class Stopwatch:
    """Each call gives its time as text, and leaves its response in `last`."""

    def __init__(self, service: Service) -> None:
        self.service = service

    def call(self, method: str, path: str, **options: Any) -> str:
        start = time.perf_counter()
        self.last = self.service.http.request(method, path, **options)
        seconds = time.perf_counter() - start
        if self.last.status_code == 422 and (refusal := REFUSALS.get(self.last.json().get("code"))):
            return refusal
        assert self.last.is_success, f"{method} {path}: {self.last.text[:600]}"
        return duration(seconds)

    def get(self, path: str, **query: Any) -> str:
        return self.call("GET", path, params=query)

    def post(self, path: str, **body: Any) -> str:
        return self.call("POST", path, content=json.dumps(body), headers={"Content-Type": "application/json"})

    @property
    def id(self) -> str:
        return self.last.json()["id"]


def time_shape(watch: Stopwatch, frame: pl.DataFrame, recipe: dict[str, Any]) -> Iterator[str]:
    yield watch.post("/models", dataset=watch.service.upload(as_csv(frame)), outcome="y", **recipe)
    model = watch.id
    for method in ("loocv", "kfold", "bootstrap"):
        yield watch.post("/evaluate", model=model, method=method)
    yield watch.get(f"/models/{model}/terms")
    yield watch.post("/compare", model=model)


def time_endpoints(watch: Stopwatch, n_rows: int) -> Iterator[tuple[str, str, str]]:
    """Each call, its size and its time."""
    frame, rows, name = cohort(n_rows, 10), f"{n_rows:,} rows", f"risk{n_rows}"
    frame.write_parquet(parquet := io.BytesIO())
    pd.DataFrame(frame.to_dict(as_series=False)).to_excel(workbook := io.BytesIO(), index=False)
    european = frame.write_csv(separator=";", decimal_comma=True).encode("utf-16")
    files = {"xlsx": workbook.getvalue(), "Parquet": parquet.getvalue(), "JSON": frame.write_json()}
    for kind, content in (files | {"UTF-16 with decimal commas": european, "CSV": frame.write_csv()}).items():
        yield f"Upload {kind}", rows, watch.call("POST", "/datasets", content=content)
    dataset, new = watch.id, watch.service.upload(as_csv(cohort(n_rows, 10, seed=1)))
    yield "Read a dataset's profile", rows, watch.get(f"/datasets/{dataset}")
    for solver in ("iwls", "gradient", "nelder-mead"):
        seconds = watch.post("/models", dataset=dataset, outcome="y", name=name, solver=solver)
        yield f"Train by `{solver}`", rows, seconds
    patients, sections = frame.drop("y").to_dicts(), ["roc", "calibration", "decision_curve"]
    for work, path, body in [
        ("`/predict` a dataset", "/predict", {"dataset": new}),
        ("`/predict` with `explain`", "/predict", {"patients": patients, "explain": True}),
        ("`/predict` with `subjects`", "/predict", {"patients": patients, "subjects": list(map(str, range(n_rows)))}),
        ("`/evaluate` external", "/evaluate", {"method": "external", "dataset": new}),
        ("`/evaluate` with everything", "/evaluate", {"include": sections, "subgroups": ["x0"], "rows": True}),
    ]:
        yield work, rows, watch.post(path, model=name, **body)
    yield from time_study_calls(watch, frame, name, new)
    yield "Monitoring", rows, watch.get(f"/models/{name}/monitoring")
    yield "Recalibrate", rows, watch.post(f"/models/{name}/recalibrate", dataset=new)
    for kind in ("surface", "likelihood"):
        yield f"`/{kind}`, 100 × 100", rows, watch.get(f"/models/{name}/{kind}", x="x0", y="x1", resolution=100)
    for kind in PLOTS:
        yield f"Plot `{kind}.png`", rows, watch.get(f"/models/{name}/plots/{kind}.png")
    yield "Report", rows, watch.get(f"/models/{name}/report")
    yield "Delete a dataset", rows, watch.call("DELETE", f"/datasets/{new}")
    population = {key: study(1, 0)[key] for key in ("coefficients", "features")}
    yield "`/datasets/simulate`", rows, watch.post("/datasets/simulate", n=n_rows, **population)
    yield "`/simulations`", f"4 × {n_rows // 2:,} replicates", watch.post("/simulations", **study(n_rows // 2, 0))
    yield from time_record_systems(watch, n_rows)


def time_study_calls(watch: Stopwatch, frame: pl.DataFrame, name: str, new: str) -> Iterator[tuple[str, str, str]]:
    rows, row = f"{len(frame):,} rows", pl.int_range(len(frame))
    doubtful = frame.with_columns(x0=pl.when(row % 50 == 0).then(999).otherwise("x0"), site=row % 8)
    request = {"dataset": watch.service.upload(as_csv(doubtful)), "outcome": "y"}
    start = time.perf_counter()
    assert len(watch.service.post("/models", 422, **request)["questions"]) == 2
    yield "Two questions", rows, duration(time.perf_counter() - start)
    watch.post("/models", **request, exclude=["x0", "site"])
    yield "`/evaluate` by 8 centres", rows, watch.post("/evaluate", model=watch.id, method="centres", centre="site")
    watch.post("/models", dataset=watch.service.get(f"/models/{name}")["dataset"], outcome="y", exclude=["x0"])
    pair = [watch.id, name]
    yield "`/compare` two models", rows, watch.post("/compare", models=pair)
    yield "The same on new data", rows, watch.post("/compare", models=pair, dataset=new)
    yield "Revise", rows, watch.post(f"/models/{name}/revise", threshold=0.3)
    yield "Export as PMML", rows, watch.get(f"/models/{name}/export", format="pmml")


def time_record_systems(watch: Stopwatch, n_observations: int) -> Iterator[tuple[str, str, str]]:
    name, loinc, equation = f"heart{n_observations}", "http://loinc.org", {"(Intercept)": -6, "age": 0.04, "sbp": 0.01}
    watch.post("/models/import", name=name, outcome="chd", coefficients=equation, units={"sbp": "mm[Hg]"})
    bindings = {"age": {"source": "age"}, "sbp": {"source": "observation", "codes": [f"{loinc}|8480-6"]}}
    watch.call("PUT", f"/models/{name}/fhir", json={"outcome_text": "Heart disease", "predictors": bindings})
    observations = (
        {
            "resourceType": "Observation",
            "id": f"o{i}",
            "status": "final",
            "subject": {"reference": "Patient/p"},
            "code": {"coding": [{"system": loinc, "code": "8867-4" if i % 10 else "8480-6"}]},
            "effectiveDateTime": f"{np.datetime64('2024-01-01T00:00:00') - 3600 * i}Z",
            "valueQuantity": {"value": 120, "system": "http://unitsofmeasure.org", "code": "mm[Hg]"},
        }
        for i in range(n_observations * 3 // 4)
    )
    patient = {"resourceType": "Patient", "id": "p", "birthDate": "1960-01-01"}
    entries = [{"resource": resource} for resource in (patient, *observations)]
    bundle = json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries})
    query, headers = {"model": name, "as_of": "2024-01-02"}, {"Content-Type": "application/fhir+json"}
    seconds = watch.call("POST", "/fhir/RiskAssessment/$predict", content=bundle, params=query, headers=headers)
    yield "FHIR `$predict`", f"{len(bundle) / 1e6:.1f} MB Bundle", seconds


def shape_rows(watch: Stopwatch) -> Iterator[list[str]]:
    usual, large = shapes(USUAL_ROWS), shapes(10 * USUAL_ROWS)
    for name in usual:
        yield [name, *map("{} / {}".format, list(time_shape(watch, *usual[name])), time_shape(watch, *large[name]))]


def endpoint_rows(watch: Stopwatch) -> Iterator[list[str]]:
    usual = list(time_endpoints(watch, USUAL_ROWS))
    for row, (*_, seconds) in zip(usual, time_endpoints(watch, 10 * USUAL_ROWS), strict=True):
        yield [*row, seconds]


def main() -> None:
    tables = {"endpoints": (ENDPOINT_HEAD, endpoint_rows), "shapes": (SHAPE_HEAD, shape_rows)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.endpoints", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--write", action="store_true", help="put the rows in docs/performance.md")
    arguments = parser.parse_args()
    with fresh_service() as service:
        watch = Stopwatch(service)
        list(time_endpoints(watch, 2 * USUAL_ROWS))  # The first call of each kind starts a process, or loads libraries.
        for head, rows in map(tables.get, arguments.only):
            publish(head, rows(watch), arguments.write)
            print()


if __name__ == "__main__":
    main()
