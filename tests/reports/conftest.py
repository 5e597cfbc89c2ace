from functools import cache

import numpy as np
import pytest
from harness.data import as_csv, clinic, unique

CLINIC = clinic(120)
EQUATION = {
    "outcome": "y",
    "coefficients": {"(Intercept)": -6, "age": 0.05, "ldl": 0.8, "ward[south]": 0.9, "ward[west]": 0},
    "levels": {"ward": ["north", "south", "west"]},
}
PUBLISHED = {
    "outcome": "y",
    "derive": {"log_ldl": "log(ldl)", "points": "2 if age > 70 else 1 if age > 50 else 0"},
    "coefficients": {"(Intercept)": -3, "log_ldl": 2, "points": 0.6},
}


def study(n=240, seed=0):
    """The clinic's columns, and one for each option of a recipe."""
    columns, rng = clinic(n, seed), np.random.default_rng(seed)
    born = np.datetime64("2020-01-01") - (columns["age"] * 365.25).astype(int)
    return columns | {
        "born": born.astype(str),
        "seen": (np.datetime64("2020-01-01") + rng.integers(0, 300, n)).astype(str),
        "gappy": np.where(rng.random(n) < 0.15, np.nan, columns["ldl"]),
        "code": np.where(np.arange(n) % 20, columns["age"], 999),
        "country": ["uk"] * n,
        "disease": ["Huntington"] * 2 + ["asthma", "gout"] * (n // 2 - 1),
        "weight": rng.uniform(0.5, 3, n).round(2),
        "n": rng.integers(1, 4, n),
        "prior": rng.normal(0, 0.5, n).round(2),
        "days": rng.integers(1, 900, n),
        "pair": np.arange(n) // 2,
        "site": np.arange(n) % 4,
    }


@pytest.fixture(scope="session")
def unusual(lite):
    """Gives the id of a model of the named kind. Tests must not change it."""

    def trained(columns=CLINIC, **recipe):
        return lite.train(as_csv(columns), **recipe)

    def deleted():
        model = trained()
        lite.delete(f"/datasets/{model['dataset']}")
        return model

    def wide():
        rng = np.random.default_rng(0)
        columns = {f"v{j}": rng.normal(size=240).round(2) for j in range(200)}
        return trained(columns | {"y": np.arange(240) % 2}, estimator="ridge", penalty=100)

    def recalibrated():
        return lite.post(f"/models/{trained()['id']}/recalibrate", 201, dataset=lite.upload(as_csv(clinic(80, 1))))

    def studied(**recipe):
        return lambda: trained(study(), **{"predictors": ["age", "ldl"], "as_is": True} | recipe)

    def revised():
        labels = {"y": "Stroke", "age": "Age at entry"}
        return lite.post(f"/models/{trained()['id']}/revise", 201, threshold=0.3, labels=labels)

    def moved():
        document = lite.get(f"/models/{trained()['id']}/export")
        return lite.post("/models/import", 201, **document | {"name": unique("moved")})

    def imported(**equation):
        return lambda: lite.post("/models/import", 201, name=unique("published"), **equation)

    makers = {
        "derived": studied(
            derive={
                "capped": "min(age, 60)",
                "squared": "age ** 2",
                "gap": "log(age - 9 * ldl + 10)",
                "british_smoker": "country == 'uk' and smoker",
                "band": "'high' if ldl > 3 else 'low'",
            },
            predictors=["capped", "squared", "gap", "british_smoker", "band"],
            interactions=[["capped", "band"]],
        ),
        "dates": studied(derive={"years": "days(born, seen) / 365.25"}, predictors=["years", "ldl"]),
        "offset": studied(offset="prior", select="backward", keep=["ldl"], predictors=["age", "ldl", "noise"]),
        "only an offset": studied(offset="prior", predictors=[]),
        "censored": studied(
            follow_up={"time": "days", "horizon": 365}, units={"days": "d"}, weights="weight", patient_id="pair"
        ),
        "counts": studied(
            counts="n",
            where="age > 35",
            within={"ldl": [2, 4]},
            distinct=True,
            recode={"code": {"999": None}},
            missing="drop",
            predictors=["code", "ldl"],
        ),
        "lasso": studied(
            estimator="lasso", penalty=8, keep=["gappy"], predictors=["age", "gappy", "noise", "ward"], missing="impute"
        ),
        "multiple": studied(missing="multiple", imputations=2, predictors=["age", "gappy"]),
        "rare level": studied(predictors=["disease", "age"], reference={"disease": "gout"}, estimator="firth"),
        "revised": revised,
        "moved": moved,
        "imported derived": imported(**PUBLISHED),
        "imported with ranges": imported(**PUBLISHED, ranges={"age": [20, 90], "ldl": [0, 8]}),
        "plain": trained,
        "one predictor": lambda: trained(predictors=["age"], threshold=0),
        "only categorical": lambda: trained(predictors=["ward", "smoker"], threshold=1),
        "flexible": lambda: trained(splines={"age": 4}, interactions=[["ldl", "ward"]]),
        "separated": lambda: trained(
            {"a": [1, 2, 3, 4, 5], "b": [2, 1, 3, 1, 2], "y": [0, 0, 0, 0, 1]}, predictors=["a", "b"]
        ),
        "no predictor": lambda: trained({"a": [1, 1, 2, 2] * 5, "y": [0, 1] * 10}, select="backward"),
        "imported": imported(**EQUATION),
        "recalibrated": recalibrated,
        "deleted": deleted,
        "wide": wide,
    }
    return cache(lambda kind: makers[kind]()["id"])
