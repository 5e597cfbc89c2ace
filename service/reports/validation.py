"""Evaluations as plots and the report present them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import Usage
from service.modeling.validate.answers import CurveName, Limits95
from service.modeling.validate.evaluation import EvaluationResult
from service.modeling.validate.plan import EvaluationMethod
from service.modeling.validate.threshold_notice import LOWEST_SHARE
from service.reports.text import figure
from service.stats.arrays import Floats

TITLES: dict[EvaluationMethod, str] = {
    "loocv": "Leave-one-out",
    "kfold": "Cross-validation",
    "bootstrap": "Bootstrap",
    "centres": "Each centre left out",
    "external": "External validation",
}
DEFAULT_THRESHOLD = Usage().threshold
MOST_THRESHOLDS = 12
FEWEST_CALLED = 0.005
"""A threshold with a smaller share of the patients on one side is left out of the table, unless it is asked for."""

RiskRange = tuple[float | None, float | None]
"""The lowest and highest risk to show. One that is None follows the risks that occur."""


@dataclass(frozen=True, eq=False)
class Validation:
    """An evaluation's `findings`, and where they come from. `id` is the stored evaluation's, if it is one."""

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
    def event_rate(self) -> float:
        return self.findings.get("event_rate", self.findings["n_events"] / self.findings["n_rows"])

    @property
    def has_useful_threshold(self) -> bool:
        return is_useful_threshold(self.findings["threshold"], self.metric("sensitivity"), self.metric("specificity"))

    @property
    def warnings(self) -> list[Notice]:
        """Those that still hold, and that are of use to a reader. A stored one is a plain dictionary."""
        notices = [Notice.model_validate(notice) for notice in self.findings["warnings"]]
        return [notice for notice in notices if notice.code not in ("newer_version", "one_sided_threshold")]

    def threshold_rows(self, risks: RiskRange) -> list[int]:
        """Up to twelve rows of the table by threshold: the roundest of those that split the patients."""
        if "thresholds" not in self.findings:
            return []
        thresholds, called = columns(self.findings["thresholds"], "threshold", "share_called")
        fewest = FEWEST_CALLED if risks == (None, None) else 0
        is_wanted = (thresholds >= (risks[0] or 0)) & (thresholds <= (risks[1] or 1))
        rows = np.flatnonzero(is_wanted & (called > fewest) & (called < 1 - fewest)).tolist()
        rows.sort(key=lambda k: 0 if thresholds[k] == self.findings["threshold"] else _n_digits(thresholds.item(k)))
        return sorted(rows[:MOST_THRESHOLDS])

    def metric(self, name: str) -> float | None:
        return cast(float | None, self.findings["metrics"].get(name))

    def interval(self, name: str) -> Limits95:
        return cast(Limits95, self.findings["intervals"].get(name))


@dataclass(frozen=True)
class Evidence:
    """`internal` resample the model's own rows. `obstacle` is the code of what prevents a cross-validation, if any."""

    external: list[Validation]
    centres: list[Validation]
    internal: list[Validation]
    by_subgroup: list[Validation]
    obstacle: str | None

    @property
    def strongest(self) -> Validation | None:
        """External before centres before internal. Of the internal, the bootstrap has the fairest calibration slope."""
        by_events = sorted(self.external, key=lambda found: -found.findings["n_events"])
        internal = sorted(self.internal, key=lambda found: found.method != "bootstrap")
        return next(iter([*by_events, *self.centres, *internal]), None)


def is_useful_threshold(threshold: float, sensitivity: float | None, specificity: float | None) -> bool:
    """Whether somebody chose it, or it happens to split the patients."""
    return threshold != DEFAULT_THRESHOLD or min(sensitivity or 0, specificity or 0) >= LOWEST_SHARE


def columns(curve: Mapping[str, object], *names: str) -> list[Floats]:
    """Null becomes NaN."""
    return [np.array(curve[name], float) for name in names]


def _n_digits(threshold: float) -> int:
    return len(figure(threshold, 6).lstrip("0."))
