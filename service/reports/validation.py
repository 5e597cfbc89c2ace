"""An evaluation as plots and the report present it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from service.modeling.validate.answers import CurveName
from service.modeling.validate.evaluation import EvaluationResult
from service.modeling.validate.plan import EvaluationMethod
from service.stats.arrays import Floats
from service.stats.metrics.disclosure import SMALLEST_GROUP

TITLES: dict[EvaluationMethod, str] = {
    "loocv": "Leave-one-out",
    "kfold": "Cross-validation",
    "bootstrap": "Bootstrap",
    "centres": "Each centre left out",
    "external": "New data",
}


@dataclass(frozen=True, eq=False)
class Validation:
    """`id` is the stored evaluation's, if it is one."""

    findings: EvaluationResult
    id: str | None
    dataset: str
    dataset_name: str

    @property
    def has_curves(self) -> bool:
        return self.findings.keys() >= set(get_args(CurveName))

    @property
    def method(self) -> EvaluationMethod:
        return self.findings["method"]

    @property
    def title(self) -> str:
        return TITLES[self.method]

    @property
    def rate(self) -> float:
        return self.findings["n_events"] / self.findings["n_rows"]

    @property
    def telling_thresholds(self) -> list[int]:
        """Up to ten rows of the table by threshold, among those that split the patients."""
        thresholds, called = columns(self.findings["thresholds"], "threshold", "share_called")
        splitting = (called > 0) & (called < 1) & np.isin(thresholds, self.grouped_thresholds())
        is_round = np.isin(np.rint(100 * thresholds), [5, *range(10, 100, 10)])
        return np.flatnonzero(splitting & (is_round | (splitting.sum() <= 10))).tolist()

    def grouped_thresholds(self) -> Floats:
        thresholds, called = columns(self.findings["thresholds"], "threshold", "share_called")
        return thresholds[group_ends((1 - called) * self.findings["n_rows"], self.findings["n_rows"])]

    def metric(self, name: str) -> float | None:
        return cast(float | None, self.findings["metrics"].get(name))

    def interval(self, name: str) -> tuple[float, float] | None:
        return cast(tuple[float, float] | None, self.findings["intervals"].get(name))


@dataclass(frozen=True)
class Evidence:
    """`own` resample the model's own rows. `obstacle` is the code of what prevents a cross-validation, if any."""

    own: list[Validation]
    external: list[Validation]
    by_subgroup: list[Validation]
    obstacle: str | None


def columns(curve: Mapping[str, object], *names: str) -> list[Floats]:
    """Null becomes NaN."""
    return [np.array(curve[name], float) for name in names]


def group_ends(passed: Floats, n_rows: int) -> list[int]:
    """The places along a rising count of patients that cut off no small group, before them or after."""
    kept, last = [], 0
    for index, count in enumerate(map(round, passed.tolist())):
        if count == n_rows or not any(0 < size < SMALLEST_GROUP for size in (count - last, n_rows - count)):
            kept.append(index)
            last = count
    return kept
