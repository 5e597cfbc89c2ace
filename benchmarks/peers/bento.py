"""The saved model behind BentoML. It takes a bare matrix, which is less work than named values."""

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Risk:
    def __init__(self) -> None:
        self.model = joblib.load("model.joblib")

    @bentoml.api
    async def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(rows)[:, 1]
