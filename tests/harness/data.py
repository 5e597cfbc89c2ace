"""Simulated patients."""

import csv
import io
import secrets

import numpy as np

from harness.service import ROOT

THERAPY = (ROOT / "examples" / "bdi_glu.csv").read_bytes()
PATIENT = {"BDI": 1.2, "GLU": 1.4}


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def logistic(eta):
    return 1 / (1 + np.exp(-eta))


def as_csv(columns):
    """From a mapping of names to values. None and NaN are empty cells."""
    text = io.StringIO()
    rows = zip(*(np.asarray(columns[name], object).tolist() for name in columns), strict=True)
    csv.writer(text).writerows([list(columns), *([None if cell != cell else cell for cell in row] for row in rows)])
    return text.getvalue().encode()


def clinic(n=300, seed=0):
    """Columns of a plausible study, in which `noise` has no effect on `y`."""
    rng = np.random.default_rng(seed)
    age, ward = rng.uniform(30, 80, n).round(), rng.choice(["north", "south", "west"], n)
    ldl, smoker = (3 + 0.02 * (age - 55) + rng.normal(0, 0.5, n)).round(2), rng.integers(0, 2, n)
    risk = logistic(0.05 * (age - 55) + 0.8 * (ldl - 3) + 0.7 * smoker + 0.9 * (ward == "south") - 1)
    y = (rng.random(n) < risk).astype(int)
    return {"age": age, "ldl": ldl, "smoker": smoker, "ward": ward, "noise": rng.normal(size=n).round(3), "y": y}


def estimates(model, field="estimate"):
    return {coefficient["term"]: coefficient[field] for coefficient in model["coefficients"]}
