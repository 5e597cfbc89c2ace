"""Compare two stored models, or one with simpler classifiers."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from service.errors import Unusable
from service.modeling.spec.recipe import NewData
from service.modeling.validate.comparators import ClassifierComparison, compare_classifiers
from service.modeling.validate.comparison import (
    ComparedModel,
    ComparisonOptions,
    ModelComparison,
    compare_on_new_data,
    compare_on_own_rows,
)
from service.modeling.validate.plan import is_changed
from service.operations.context import Context, DatasetReference, ModelReference
from service.operations.evaluations import own_rows_notices
from service.operations.names import job_operation
from service.stats.metrics.disclosure import SMALLEST_GROUP
from service.store.audit import disclose
from service.store.datasets import open_table
from service.store.models import Version, find_model


class ComparisonRequest(ComparisonOptions):
    model: ModelReference | None = None
    """One model, to set beside linear discriminant analysis and the linear model."""
    models: Annotated[list[ModelReference], Field(min_length=2, max_length=2)] | None = None
    """Two models, to set beside each other. A difference is the second's less the first's."""
    dataset: DatasetReference | None = None
    """New data for the two `models`. Without it they are cross-validated on their own dataset."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if (self.model is None) == (self.models is None):
            raise ValueError("give either `model` or two `models`")
        needs = {"dataset": "models", "include": "models", **dict.fromkeys(NewData.model_fields, "dataset")}
        for name, needed in needs.items():
            if is_changed(self, name) and getattr(self, needed) is None:
                raise ValueError(f"`{name}` needs `{needed}`")
        return self


@job_operation("compare")
def compare(context: Context, request: ComparisonRequest) -> ClassifierComparison | ModelComparison:
    if request.models is not None:
        first, second = (find_model(context.database, reference) for reference in request.models)
        return compare_versions(context, first, second, request.dataset, request)
    version = find_model(context.database, request.model or "")
    table = context.training_table(version)
    comparison = compare_classifiers(version.model, table, request.threshold, request.seed, context.work)
    if comparison["n_patients"] < SMALLEST_GROUP:
        disclose(context.database, table.dataset["id"])
    return comparison


def compare_versions(
    context: Context, first: Version, second: Version, dataset: str | None, options: ComparisonOptions
) -> ModelComparison:
    """On a dataset, or else on the rows that both were fitted to. `options.include` adds each one's curves."""
    if dataset is None and (first.dataset_sha256 is None or first.dataset_sha256 != second.dataset_sha256):
        detail = f"{first.id} and {second.id} were not fitted to the same dataset. Give a `dataset` to judge both on."
        raise Unusable("dataset_needed", detail)
    if dataset is None:
        table = context.training_table(first)
        other = table if first.dataset == second.dataset else context.training_table(second)
    else:
        table = other = open_table(context.database, dataset)
    pair = ComparedModel(first.id, first.model, table), ComparedModel(second.id, second.model, other)
    if dataset is None:
        comparison = compare_on_own_rows(pair, options, context.work)
    else:
        comparison = compare_on_new_data(pair, options)
        comparison["warnings"] += [*own_rows_notices(first, table), *own_rows_notices(second, table)]
    if comparison["n_patients"] < SMALLEST_GROUP:
        disclose(context.database, table.dataset["id"])
    return comparison
