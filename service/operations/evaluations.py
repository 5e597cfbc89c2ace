"""Evaluate a stored model, and keep the result."""

from typing import Self

from pydantic import model_validator

from service.modeling.spec.notices import Notice
from service.modeling.validate.evaluation import evaluate
from service.modeling.validate.plan import EvaluationMethod, EvaluationPlan
from service.operations.context import Context, DatasetReference, OnModel
from service.operations.names import job_operation
from service.store.datasets import open_table
from service.store.evaluations import Evaluation, save_evaluation
from service.store.models import find_model, newer_version


class EvaluationRequest(EvaluationPlan, OnModel):
    dataset: DatasetReference | None = None
    """New data to judge the model on."""

    @property
    def first_choice(self) -> EvaluationMethod:
        return "external" if self.method is None and self.dataset is not None else super().first_choice

    @model_validator(mode="after")
    def _only_external_takes_a_dataset(self) -> Self:
        if (self.dataset is None) == (self.first_choice == "external"):
            raise ValueError('`dataset` and `method: "external"` go together')
        return self


@job_operation("evaluate")
def evaluate_model(context: Context, request: EvaluationRequest) -> Evaluation:
    version = find_model(context.database, request.model)
    table = (
        context.training_table(version) if request.dataset is None else open_table(context.database, request.dataset)
    )
    is_own_file = table.dataset["sha256"] == version.dataset_sha256
    result, rows = evaluate(version.model, table, request, context.work, version.id if is_own_file else None)
    newer = result["newer_version"] = newer_version(context.database, version)
    if newer:
        detail = f"This judges {version.id}. There is a newer version, {newer}: give that as `model` to judge it."
        result["warnings"].append(Notice(code="newer_version", detail=detail))
    return save_evaluation(context.database, version.id, table.dataset["id"], result, rows)
