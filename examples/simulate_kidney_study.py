"""Write the two files of docs/study.md. Every patient in them is simulated."""

import csv
from pathlib import Path

import numpy as np


def patients(n, seed, risk_factor):
    """Status 1 is kidney failure, 2 is death before it, and 0 is the end of follow-up."""
    rng = np.random.default_rng(seed)
    age = rng.normal(64, 13, n).clip(12, 95).round()
    creatinine = rng.lognormal(0.55 + 0.003 * (age - 64), 0.3, n).round(2)
    albuminuria = (rng.lognormal(4.5, 1.1, n) * creatinine).round()
    sbp, diabetes = rng.normal(138, 17, n).round(), rng.random(n) < 0.35
    log_hazard = 2.4 * np.log(creatinine / 1.7) + 0.45 * np.log((albuminuria + 1) / 150) + 0.5 * diabetes
    log_hazard += 0.02 * np.maximum(sbp - 140, 0)
    times = [
        rng.uniform(400, 4000, n),
        rng.exponential(9000 / risk_factor / np.exp(log_hazard)),
        rng.exponential(9000 / np.exp(0.05 * (age - 64))),
    ]
    return rng, age.astype(int), creatinine, albuminuria.astype(int), sbp.astype(int), diabetes, np.array(times)


def write(name, **columns):
    with (Path(__file__).parent / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


rng, age, creatinine, albuminuria, sbp, diabetes, times = patients(1500, seed=1, risk_factor=1)
first_visit = np.datetime64("2012-01-01") + rng.integers(0, 1400, 1500)
write(
    "kidney_study.csv",
    record_id=range(1001, 2501),
    centre=rng.integers(1, 7, 1500),
    first_visit=first_visit,
    last_seen=first_visit + np.ceil(times.min(axis=0)).astype(int),
    status=times.argmin(axis=0),
    age=age,
    creatinine=creatinine,
    albuminuria=np.where(rng.random(1500) < 0.25, "", albuminuria.astype(str)),
    sbp=np.where(rng.random(1500) < 0.02, 999, sbp),
    diabetes=np.where(diabetes, "x", ""),
)

rng, age, creatinine, albuminuria, sbp, diabetes, times = patients(900, seed=2, risk_factor=1.5)
write(
    "kidney_elsewhere.csv",
    age=age,
    creat_umol=(88.4 * creatinine).round().astype(int),
    albuminuria=albuminuria,
    sbp=sbp,
    diabetes=diabetes.astype(int),
    years=(times.min(axis=0) / 365.25).round(2),
    outcome=np.array(["alive", "dialysis", "died"])[times.argmin(axis=0)],
)
