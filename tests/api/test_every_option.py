"""In any recipe, each option changes the model and its validation, or is refused by name. None is ignored."""

import numpy as np
import pytest
from harness.data import as_csv, estimates
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from service.questions import merged

OPTIONS = {
    "recode": {"recode": {"ward": {"west": "north"}}},
    "derive": {"derive": {"log_crp": "log(crp)"}},
    "where": {"where": "age > 35"},
    "within": {"within": {"noise": [-1.5, 9]}},
    "counts": {"counts": "copies"},
    "weights": {"weights": "w"},
    "offset": {"offset": "prior"},
    "follow_up": {"follow_up": {"time": "days", "horizon": 700}},
    "patient_id": {"patient_id": "family"},
    "splines": {"splines": {"age": 3}},
    "interactions": {"interactions": [["age", "ward"]]},
    "select": {"select": "backward"},
}
CHOICES = {
    "missing": [{"missing": "impute"}, {"missing": "multiple", "imputations": 5}],
    "estimator": [{"estimator": "firth"}, {"estimator": "ridge", "penalty": 5}, {"estimator": "lasso", "penalty": 0.1}],
    "solver": [{"solver": "gradient", "tolerance": 0.01}],
}
METHODS = [
    {"method": "kfold", "k": 3, "repeats": 1},
    {"method": "bootstrap", "replicates": 3},
    {"method": "centres", "centre": "site"},
    {"method": "external", "as_is": True},
]
ROLES = ["copies", "w", "prior", "days", "family", "site"]


@pytest.fixture(scope="module")
def dataset(lite):
    rng, n = np.random.default_rng(0), 500
    age, ward, crp = rng.uniform(30, 80, n).round(), rng.choice(["north", "south", "west"], n), rng.lognormal(1, 0.7, n)
    log_odds = (
        0.005 * (age - 50) ** 2 + 0.08 * (age - 55) * (ward == "south") + (ward == "west") + 1.5 * np.log(crp) - 3
    )
    noise = {name: rng.normal(size=n).round(2) for name in ("noise", "static", "hum", "hiss")}
    columns = {"age": age, "ward": ward, "crp": np.where(rng.random(n) < 0.1, np.nan, crp.round(1)), **noise}
    columns |= {"copies": rng.integers(1, 3, n), "w": rng.uniform(0.5, 2, n), "prior": rng.normal(0, 0.5, n)}
    columns |= {"days": rng.integers(400, 800, n), "family": np.arange(n) // 2, "site": rng.choice(list("abc"), n)}
    return lite.upload(as_csv(columns | {"y": (rng.logistic(size=n) < log_odds).astype(int)}))


def results(service, dataset, options, method):
    """The fit and its Brier score, or else the refusal's detail."""
    request = {"dataset": dataset, "outcome": "y", "exclude": ROLES}
    for option in options.values():
        request = merged(request, option)
    trained = service.http.post("/models", json=request)
    if trained.status_code == 422:
        return trained.json()["detail"]
    model = trained.json()
    on = {"dataset": dataset} if method["method"] == "external" else {}
    brier = service.post("/evaluate", model=model["id"], **method, **on)["metrics"]["brier"]
    return (estimates(model), estimates(model, "std_error")), brier


RECIPES = st.fixed_dictionaries(
    {},
    optional={name: st.just(option) for name, option in OPTIONS.items()}
    | {name: st.sampled_from(choices) for name, choices in CHOICES.items()},
)


@settings(max_examples=3, phases=[Phase.generate])
@given(RECIPES, st.sampled_from(METHODS), st.data())
@pytest.mark.parametrize("name", [*OPTIONS, *CHOICES])
def test_an_option_counts_or_is_refused_by_name(lite, dataset, name, others, method, data):
    others = {key: option for key, option in others.items() if key not in (name, "solver")}
    option = OPTIONS[name] if name in OPTIONS else data.draw(st.sampled_from(CHOICES[name]))

    before, after = results(lite, dataset, others, method), results(lite, dataset, others | {name: option}, method)

    assert not isinstance(before, str), before
    if isinstance(after, str):
        assert f"`{name}`" in after
        assert any(other in after for other in others), after
        return
    assert before[0] != after[0], str(others)
    # A solver reaches the same maximum, and patients change how sure a fit is but not what it predicts.
    if name != "solver" and (name != "patient_id" or method["method"] in ("kfold", "bootstrap")):
        assert before[1] != after[1], str(others)
