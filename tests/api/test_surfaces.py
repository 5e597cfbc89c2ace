"""The probability and likelihood surfaces, against their formulas."""

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import THERAPY, as_csv, clinic, estimates, logistic, unique

CLINIC = clinic()


@pytest.fixture(scope="module")
def model(lite):
    return lite.train(as_csv(CLINIC), predictors=["age", "ldl", "ward"])


def log_likelihood(eta, y):
    return (y * eta - np.logaddexp(0, eta)).sum(axis=-1)


def test_a_curve_and_its_band_equal_statsmodels(lite, model):
    curve = lite.get(f"/models/{model['id']}/surface", x="age", at=["ldl=3.5", "ward=SOUTH"], resolution=7)
    terms = np.column_stack([np.ones(300), CLINIC["age"], CLINIC["ldl"], CLINIC["ward"][:, None] == ["south", "west"]])
    fit = sm.Logit(CLINIC["y"], terms).fit(disp=0)
    want = fit.get_prediction([[1, age, 3.5, 1, 0] for age in np.linspace(30, 80, 7)]).summary_frame()

    assert (curve["at"], curve["extrapolated"]) == ({"ldl": 3.5, "ward": "south"}, [])
    for ours, theirs in {"probability": "predicted", "lower": "ci_lower", "upper": "ci_upper"}.items():
        assert curve[ours] == pytest.approx(want[theirs].tolist(), abs=1e-7)


def test_a_surface_equals_the_predictions_of_a_model_with_curves(lite):
    shape = {"splines": {"age": 4}, "interactions": [["age", "ward"]]}
    curved = lite.train(as_csv(CLINIC), predictors=["age", "ldl", "ward"], **shape)["id"]
    grid = lite.get(f"/models/{curved}/surface", x="age", y="ward", resolution=5)
    patients = [{"age": age, "ward": ward, **grid["at"]} for age in grid["x"] for ward in grid["y"]]

    assert grid["y"] == ["north", "south", "west"]
    assert grid["at"] == {"ldl": np.median(CLINIC["ldl"])}
    assert np.ravel(grid["probability"]) == pytest.approx([p["probability"] for p in lite.predict(curved, patients)])


def test_the_other_event_gives_the_map_of_non_response(service, therapy):
    other = service.train(THERAPY, "RES", event=0)
    grid = service.get(f"/models/{other['id']}/surface", x="GLU", y="BDI", y_max=9, resolution=500)
    b0, bdi, glu = estimates(therapy).values()

    assert grid["extrapolated"] == ["BDI"]
    want = 1 - logistic(b0 + glu * np.c_[grid["x"]] + bdi * np.array(grid["y"]))
    np.testing.assert_allclose(grid["probability"], want, atol=1e-7)


def test_an_imported_equation_has_a_curve_but_no_likelihood(lite):
    name = unique("equation")
    lite.post("/models/import", 201, name=name, outcome="y", coefficients={"(Intercept)": -1, "dose": 2})
    curve = lite.get(f"/models/{name}/surface", x_min=0, x_max=1, resolution=3)

    assert (curve["probability"], curve["lower"]) == (pytest.approx(logistic(np.r_[-1, 0, 1])), None)
    assert lite.get(f"/models/{name}/surface", 422)["code"] == "bad_window"
    assert lite.get(f"/models/{name}/likelihood", 422)["code"] == "not_trained"


@pytest.mark.parametrize("window", [{}, {"x_min": -40, "x_max": 10, "y_min": -3, "y_max": 3}], ids=["default", "wide"])
def test_the_likelihood_equals_its_formula(lite, model, window):
    grid = lite.get(f"/models/{model['id']}/likelihood", x="(Intercept)", y="age", resolution=61, **window)
    _, _, ldl, south, west = estimates(model).values()
    rest = ldl * CLINIC["ldl"] + south * (CLINIC["ward"] == "south") + west * (CLINIC["ward"] == "west")
    eta = np.reshape(grid["x"], (-1, 1, 1)) + np.c_[grid["y"]] * CLINIC["age"] + rest

    np.testing.assert_allclose(grid["log_likelihood"], log_likelihood(eta, CLINIC["y"]), rtol=1e-8)


def test_the_default_window_has_the_peak_in_its_middle(lite, model):
    grid = lite.get(f"/models/{model['id']}/likelihood")
    heights = np.array(grid["log_likelihood"])

    assert np.unravel_index(heights.argmax(), heights.shape) == (50, 50)
    assert heights.max() == pytest.approx(model["fit"]["log_likelihood"])
    assert grid["maximum"] == pytest.approx(grid["estimate"])


def test_under_separation_the_likelihood_has_no_peak(lite):
    x, y = np.arange(12.0), np.repeat([0, 1], 6)
    firth = lite.train(as_csv({"x": x, "y": y}), predictors=["x"])
    curve = lite.get(f"/models/{firth['id']}/likelihood", x="x")

    assert lite.get(f"/models/{firth['id']}/likelihood")["maximum"] is None
    want = log_likelihood(estimates(firth)["(Intercept)"] + np.c_[curve["x"]] * x, y)
    assert curve["log_likelihood"] == pytest.approx(want)


@pytest.mark.parametrize(
    ("path", "query", "named"),
    [
        ("surface", {"resolution": 1001}, "1000"),
        ("surface", {"x": "agee"}, "Did you mean 'age'"),
        ("surface", {"x": "age", "y": "age"}, "differ"),
        ("surface", {"x_min": 90}, "below"),
        ("surface", {"x": "ward", "x_max": 1}, "categorical"),
        ("surface", {"at": "ward=east"}, "east"),
        ("surface", {"x": "age", "at": "age=50"}, "axis"),
        ("likelihood", {"x": "ward"}, "ward["),
        ("likelihood", {"x": "age", "y_min": 0}, "need `y`"),
    ],
)
def test_a_bad_window_names_its_fault(lite, model, path, query, named):
    assert named in lite.get(f"/models/{model['id']}/{path}", 422, **query)["detail"]
