"""Evaluate a stored model, and keep the result."""

from typing import Self

from pydantic import model_validator

from service.modeling.spec.notices import Notice
from service.modeling.validate.evaluation import Plan, evaluate
from service.operations.context import Context, DatasetReference, OnModel
from service.operations.names import job_operation
from service.store.datasets import open_table
from service.store.evaluations import Evaluation, save_evaluation
from service.store.models import find_model


class Evaluating(Plan, OnModel):
    dataset: DatasetReference | None = None

    @model_validator(mode="after")
    def _only_external_takes_a_dataset(self) -> Self:
        if (self.dataset is None) == (self.method == "external"):
            raise ValueError('`dataset` and `method: "external"` go together')
        return self


@job_operation("evaluate")
def evaluate_model(context: Context, request: Evaluating) -> Evaluation:
    version = find_model(context.database, request.model)
    table = (
        context.training_table(version) if request.dataset is None else open_table(context.database, request.dataset)
    )
    findings, rows = evaluate(version.model, table, request, context.work)
    if request.method == "external" and table.dataset["sha256"] == version.dataset_sha256:
        detail = "These are the rows that the model was fitted to, so the result is too good. Use another `method`."
        findings["warnings"].append(Notice(code="not_external", detail=detail))
    return save_evaluation(context.database, version.id, table.dataset["id"], findings, rows)
