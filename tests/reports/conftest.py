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

    makers = {
        "plain": trained,
        "one predictor": lambda: trained(predictors=["age"], threshold=0),
        "only categorical": lambda: trained(predictors=["ward", "smoker"], threshold=1),
        "flexible": lambda: trained(splines={"age": 4}, interactions=[["ldl", "ward"]]),
        "separated": lambda: trained(
            {"a": [1, 2, 3, 4, 5], "b": [2, 1, 3, 1, 2], "y": [0, 0, 0, 0, 1]}, predictors=["a", "b"]
        ),
        "no predictor": lambda: trained({"a": [1, 1, 2, 2] * 5, "y": [0, 1] * 10}, select="backward"),
        "imported": lambda: lite.post("/models/import", 201, name=unique("published"), **EQUATION),
        "recalibrated": recalibrated,
        "deleted": deleted,
        "wide": wide,
    }
    return cache(lambda kind: makers[kind]()["id"])
